/*-------------------------------------------------------------------------
 *
 * lwlock_stats.c
 *	  The rows of the lwlock_stats view.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "collect/source.h"
#include "views/result_row.h"

PG_FUNCTION_INFO_V1(pgc_lwlock_stats);

Datum
pgc_lwlock_stats(PG_FUNCTION_ARGS)
{
	bool		exact = pgc_source->counts_events;
	LockStatsLWLockRow *locks;
	PgcRow		row;
	int			nlocks;

	pgc_require_preload();
	pgc_row_init(&row, fcinfo, "text int4 int8 int8 int8 float8 float8 int8");
	locks = pgc_source->lwlocks(&nlocks);

	for (const LockStatsLWLockRow *lock = locks; lock < locks + nlocks; lock++)
	{
		pgc_row_text(&row, lock->name);
		pgc_row_add(&row, Int32GetDatum(lock->instance), lock->instance >= 0);
		pgc_row_count(&row, lock->shared_acquires, exact);
		pgc_row_count(&row, lock->exclusive_acquires, exact);
		pgc_row_count(&row, lock->waits, true);
		pgc_row_time(&row, lock->wait_us, true);
		pgc_row_time(&row, lock->max_wait_us, true);
		pgc_row_count(&row, lock->spin_delays, exact);
		pgc_row_emit(&row);
	}
	return (Datum) 0;
}
