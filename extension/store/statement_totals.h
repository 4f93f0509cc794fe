/*-------------------------------------------------------------------------
 *
 * statement_totals.h
 *	  Totals of waits, by statement.
 *
 *-------------------------------------------------------------------------
 */
#ifndef PGC_STATEMENT_TOTALS_H
#define PGC_STATEMENT_TOTALS_H

#include "store/counter_table.h"

/* What a statement is charged for */
typedef struct PgcUsage
{
	uint64		lock_waits;
	uint64		lock_wait_us;
	uint64		lwlock_waits;
	uint64		lwlock_wait_us;
	uint64		spin_delays;
	uint64		fastpath_overflows;
} PgcUsage;

/* The counters of PGC_TABLE_STATEMENTS */
enum
{
	PGC_STMT_TOTAL_US = PGC_COST_COUNTER,
	PGC_STMT_LOCK_WAITS,
	PGC_STMT_LOCK_WAIT_US,
	PGC_STMT_LWLOCK_WAITS,
	PGC_STMT_LWLOCK_WAIT_US,
	PGC_STMT_SPIN_DELAYS,
	PGC_STMT_FASTPATH_OVERFLOWS,
	PGC_STMT_NUM_COUNTERS,
};

extern void pgc_count_statement(Oid userid, bool toplevel, int64 queryid,
								const PgcUsage *usage);

#endif							/* PGC_STATEMENT_TOTALS_H */
