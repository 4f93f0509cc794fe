/*-------------------------------------------------------------------------
 *
 * statement_totals.c
 *	  Totals of waits, by statement.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "store/statement_totals.h"

StaticAssertDecl(PGC_STMT_NUM_COUNTERS <= PGC_NUM_COUNTERS, "too many statement counters");

/* Charge a statement of this process.  A query id of 0 stands for none. */
void
pgc_count_statement(Oid userid, bool toplevel, int64 queryid, const PgcUsage *usage)
{
	const uint64 counts[PGC_NUM_COUNTERS] = {
		[PGC_STMT_TOTAL_US] = usage->lock_wait_us + usage->lwlock_wait_us,
		[PGC_STMT_LOCK_WAITS] = usage->lock_waits,
		[PGC_STMT_LOCK_WAIT_US] = usage->lock_wait_us,
		[PGC_STMT_LWLOCK_WAITS] = usage->lwlock_waits,
		[PGC_STMT_LWLOCK_WAIT_US] = usage->lwlock_wait_us,
		[PGC_STMT_SPIN_DELAYS] = usage->spin_delays,
		[PGC_STMT_FASTPATH_OVERFLOWS] = usage->fastpath_overflows,
	};
	PgcCounterKey key;

	memset(&key, 0, sizeof(key));
	key.statement.queryid = queryid;
	key.statement.userid = userid;
	key.statement.dbid = MyDatabaseId;
	key.statement.toplevel = toplevel;
	pgc_counters_add(PGC_TABLE_STATEMENTS, &key, counts);
}
