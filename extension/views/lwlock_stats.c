/*-------------------------------------------------------------------------
 *
 * lwlock_stats.c
 *	  The rows of the lwlock_stats view.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "collect/server_totals.h"
#include "collect/source.h"
#include "views/result_row.h"

#define COLUMNS_1_0 "text int4 int8 int8 int8 float8 float8 int8"

PG_FUNCTION_INFO_V1(pgc_lwlock_stats);
PG_FUNCTION_INFO_V1(pgc_lwlock_stats_1_1);

static void
emit_lwlocks(PgcRow *row)
{
	bool		exact = pgc_source->counts_events;
	int			nlocks;
	LockStatsLWLockRow *locks = pgc_lwlock_totals(&nlocks);

	for (const LockStatsLWLockRow *lock = locks; lock < locks + nlocks; lock++)
	{
		bool		timed = lock->untimed_waits == 0 || lock->untimed_waits < lock->waits;

		pgc_row_text(row, lock->name);
		pgc_row_add(row, Int32GetDatum(lock->instance), lock->instance >= 0);
		pgc_row_count(row, lock->shared_acquires, exact);
		pgc_row_count(row, lock->exclusive_acquires, exact);
		pgc_row_count(row, lock->waits, true);
		pgc_row_time(row, lock->wait_us, timed);
		pgc_row_time(row, lock->max_wait_us, timed);
		pgc_row_count(row, lock->spin_delays, exact);
		pgc_row_count(row, lock->turn_waits, exact);
		pgc_row_time(row, lock->turn_wait_us, exact && timed);
		pgc_row_count(row, lock->untimed_waits, exact);
		pgc_row_emit(row);
	}
}

Datum
pgc_lwlock_stats(PG_FUNCTION_ARGS)
{
	PgcRow		row;

	pgc_require_preload();
	pgc_row_init_older(&row, fcinfo, COLUMNS_1_0);
	emit_lwlocks(&row);
	return (Datum) 0;
}

Datum
pgc_lwlock_stats_1_1(PG_FUNCTION_ARGS)
{
	PgcRow		row;

	pgc_require_preload();
	pgc_row_init(&row, fcinfo, COLUMNS_1_0 " int8 float8 int8");
	emit_lwlocks(&row);
	return (Datum) 0;
}
