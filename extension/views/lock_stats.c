/*-------------------------------------------------------------------------
 *
 * lock_stats.c
 *	  The rows of the lock_stats view.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "collect/source.h"
#include "storage/lmgr.h"
#include "views/lock_stats.h"
#include "views/result_row.h"

PG_FUNCTION_INFO_V1(pgc_lock_stats);

/* The columns that both views have.  A sampler does not see how a wait ends. */
void
pgc_lock_counter_columns(PgcRow *row, const PgcCounterEntry *entry)
{
	bool		exact = pgc_source->knows_outcomes;

	pgc_row_count(row, entry->counts[PGC_LOCK_WAITS], true);
	pgc_row_time(row, entry->counts[PGC_LOCK_WAIT_US], true);
	pgc_row_time(row, entry->peak, true);
	pgc_row_count(row, entry->counts[PGC_LOCK_TIMEOUTS], exact);
	pgc_row_count(row, entry->counts[PGC_LOCK_DEADLOCKS], exact);
	pgc_row_count(row, entry->counts[PGC_LOCK_CANCELS], exact);
	pgc_row_count(row, entry->counts[PGC_LOCK_NOWAIT_FAILURES], pgc_source->counts_events);
}

Datum
pgc_lock_stats(PG_FUNCTION_ARGS)
{
	PgcCounterEntry *entries;
	PgcRow		row;
	int			nentries;

	pgc_require_preload();
	pgc_row_init(&row, fcinfo, "text text int8 float8 float8 int8 int8 int8 int8");
	entries = pgc_counters_snapshot(PGC_TABLE_LOCKS, &nentries);

	for (const PgcCounterEntry *entry = entries; entry < entries + nentries; entry++)
	{
		pgc_row_text(&row, GetLockNameFromTagType(entry->key.lock.type));
		pgc_row_text(&row, GetLockmodeName(DEFAULT_LOCKMETHOD, entry->key.lock.mode));
		pgc_lock_counter_columns(&row, entry);
		pgc_row_emit(&row);
	}
	return (Datum) 0;
}
