/*-------------------------------------------------------------------------
 *
 * server_totals.c
 *	  Totals since the last reset, across clean restarts.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "collect/server_totals.h"
#include "collect/source.h"
#include "storage/ipc.h"
#include "store/earlier_totals.h"
#include "store/store_list.h"
#include "store/totals_file.h"

LockStatsLWLockRow *
pgc_lwlock_totals(int *nrows)
{
	return pgc_earlier_add_lwlocks(pgc_source->lwlocks(nrows), nrows);
}

LockStatsSpinSiteRow *
pgc_spin_site_totals(int *nrows)
{
	return pgc_earlier_add_spin_sites(pgc_source->spin_sites(nrows), nrows);
}

LockStatsProcessRow *
pgc_process_totals(int *nrows)
{
	LockStatsProcessRow *rows = pgc_source->processes(nrows);

	for (int i = 0; i < *nrows; i++)
	{
		if (rows[i].pid == 0)
			pgc_earlier_add_exited(&rows[i].counters);
	}
	return rows;
}

/* Sampled totals must not pass for exact ones, nor old rows for new ones. */
static char *
kind_of_totals(void)
{
	return psprintf("%s %d %08x", pgc_source->name, LOCKSTATS_VERSION, pgc_stores_saved_layout());
}

static void
save_totals(int code, Datum arg)
{
	LockStatsLWLockRow *lwlocks;
	LockStatsSpinSiteRow *sites;
	LockStatsProcessRow *processes;
	int			nlwlocks;
	int			nsites;
	int			nprocesses;
	StringInfoData contents;

	if (!pgc_totals_file_wanted())
		return;

	lwlocks = pgc_lwlock_totals(&nlwlocks);
	sites = pgc_spin_site_totals(&nsites);
	processes = pgc_process_totals(&nprocesses);
	pgc_earlier_replace(lwlocks, nlwlocks, sites, nsites, processes, nprocesses);

	initStringInfo(&contents);
	pgc_stores_save(&contents);
	pgc_totals_file_write(kind_of_totals(), &contents);
	pfree(contents.data);
}

void
pgc_totals_start(void)
{
	StringInfoData contents;

	/* With EXEC_BACKEND, every process comes here. */
	if (IsUnderPostmaster)
		return;

	initStringInfo(&contents);
	if (pgc_totals_file_take(kind_of_totals(), &contents))
		pgc_stores_load(&contents);
	pfree(contents.data);

	on_shmem_exit(save_totals, 0);
}
