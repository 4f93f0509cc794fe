/*-------------------------------------------------------------------------
 *
 * server_totals.h
 *	  Totals since the last reset, across clean restarts.
 *
 *-------------------------------------------------------------------------
 */
#ifndef PGC_SERVER_TOTALS_H
#define PGC_SERVER_TOTALS_H

#include "compat/core_api.h"

/* As the source's functions, but with what it counted before a restart */
extern LockStatsLWLockRow *pgc_lwlock_totals(int *nrows);
extern LockStatsSpinSiteRow *pgc_spin_site_totals(int *nrows);
extern LockStatsProcessRow *pgc_process_totals(int *nrows);

/* Once the stores exist: load the saved totals, and save them again at exit. */
extern void pgc_totals_start(void);

#endif							/* PGC_SERVER_TOTALS_H */
