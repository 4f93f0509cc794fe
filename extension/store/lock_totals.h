/*-------------------------------------------------------------------------
 *
 * lock_totals.h
 *	  Totals of heavyweight waits, by lock type and mode and by object.
 *
 *-------------------------------------------------------------------------
 */
#ifndef PGC_LOCK_TOTALS_H
#define PGC_LOCK_TOTALS_H

#include "store/counter_table.h"

/* The counters of PGC_TABLE_LOCKS and PGC_TABLE_OBJECTS */
enum
{
	PGC_LOCK_WAIT_US = PGC_COST_COUNTER,
	PGC_LOCK_WAITS,
	PGC_LOCK_TIMEOUTS,
	PGC_LOCK_DEADLOCKS,
	PGC_LOCK_CANCELS,
	PGC_LOCK_NOWAIT_FAILURES,
	PGC_LOCK_ROW_WAITS,
	PGC_LOCK_ROW_WAIT_US,
	PGC_LOCK_NUM_COUNTERS,
};

extern void pgc_count_wait(const PgcWaitRecord *record, PgcOutcome outcome,
						   uint64 microseconds);
extern void pgc_count_skipped(const PgcTarget *target);

#endif							/* PGC_LOCK_TOTALS_H */
