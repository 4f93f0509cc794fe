/*-------------------------------------------------------------------------
 *
 * earlier_totals.h
 *	  The totals of LWLocks, spinlocks and processes from before a restart.
 *
 *-------------------------------------------------------------------------
 */
#ifndef PGC_EARLIER_TOTALS_H
#define PGC_EARLIER_TOTALS_H

#include "compat/core_api.h"
#include "store/store.h"

extern const PgcStore pgc_earlier_store;

/*
 * Add the earlier totals to a palloc'd array of the source's rows.  Rows that
 * it lacks are appended, so these return a new array and update *nrows.
 */
extern LockStatsLWLockRow *pgc_earlier_add_lwlocks(const LockStatsLWLockRow *rows, int *nrows);
extern LockStatsSpinSiteRow *pgc_earlier_add_spin_sites(const LockStatsSpinSiteRow *rows, int *nrows);

/* Add to the counters of the processes that have exited. */
extern void pgc_earlier_add_exited(LockStatsCounters *exited);

/* At shutdown: these totals, earlier ones included, are the next start's. */
extern void pgc_earlier_replace(const LockStatsLWLockRow *lwlocks, int nlwlocks,
								const LockStatsSpinSiteRow *sites, int nsites,
								const LockStatsProcessRow *processes, int nprocesses);

#endif							/* PGC_EARLIER_TOTALS_H */
