/*-------------------------------------------------------------------------
 *
 * wait_histogram.c
 *	  The rows of the wait_histogram view.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "collect/server_totals.h"
#include "compat/server_version.h"
#include "storage/lmgr.h"
#include "store/lock_histogram.h"
#include "utils/float.h"
#include "views/result_row.h"

PG_FUNCTION_INFO_V1(pgc_wait_histogram);

static void
emit_buckets(PgcRow *row, const char *wait_type, const char *name, const uint64 *waits)
{
	for (int bucket = 0; bucket < LOCKSTATS_BUCKETS; bucket++)
	{
		if (waits[bucket] == 0)
			continue;
		pgc_row_text(row, wait_type);
		pgc_row_text(row, name);
		if (bucket == LOCKSTATS_BUCKETS - 1)
			pgc_row_add(row, Float8GetDatum(get_float8_infinity()), true);
		else
			pgc_row_time(row, UINT64CONST(1) << bucket, true);
		pgc_row_count(row, waits[bucket], true);
		pgc_row_emit(row);
	}
}

/* Each partition of an LWLock has rows of its own; the view adds them up. */
Datum
pgc_wait_histogram(PG_FUNCTION_ARGS)
{
	LockStatsLWLockRow *lwlocks;
	LockStatsSpinSiteRow *sites;
	PgcRow		row;
	int			nrows;

	pgc_require_preload();
	pgc_row_init(&row, fcinfo, "text text float8 int8");

	for (int type = 0; type <= LOCKTAG_LAST_TYPE; type++)
	{
		uint64		waits[LOCKSTATS_BUCKETS];

		pgc_histogram_read(type, waits);
		emit_buckets(&row, "Lock", GetLockNameFromTagType(type), waits);
	}

	lwlocks = pgc_lwlock_totals(&nrows);
	for (int i = 0; i < nrows; i++)
		emit_buckets(&row, "LWLock", lwlocks[i].name, lwlocks[i].histogram);

	sites = pgc_spin_site_totals(&nrows);
	for (int i = 0; i < nrows; i++)
		emit_buckets(&row, "Spinlock", psprintf("%s:%d", sites[i].file, sites[i].line),
					 sites[i].histogram);
	return (Datum) 0;
}
