/*-------------------------------------------------------------------------
 *
 * recorder.c
 *	  The one way in which a finished wait reaches the stores.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "collect/recorder.h"
#include "store/lock_histogram.h"
#include "store/lock_totals.h"
#include "store/wait_history.h"
#include "store/wait_inbox.h"

bool		pgc_enabled = true;
int			pgc_history_min_duration = 10;
bool		pgc_probing_catalog = false;

uint64
pgc_record_wait(const PgcWaitRecord *record, PgcOutcome outcome, uint64 microseconds)
{
	bool		failed = outcome != PGC_OUTCOME_GRANTED && outcome != PGC_OUTCOME_UNKNOWN;
	uint64		blamed_us = microseconds;
	uint64		seq = 0;

	pgc_count_wait(record, outcome, microseconds);
	if (outcome != PGC_OUTCOME_NOWAIT)
		pgc_histogram_add(record->wait.target.tag.locktag_type, microseconds);

	/* A sample stands for many short waits, but a history row for only one. */
	if (record->sampled)
		microseconds = record->seen_us;
	if (record->type_only)
		return 0;
	if (failed || microseconds >= (uint64) pgc_history_min_duration * 1000)
		seq = pgc_history_append(record, outcome, microseconds);
	pgc_inbox_add(record, outcome, microseconds, blamed_us, seq);
	return seq;
}
