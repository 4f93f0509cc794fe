/*-------------------------------------------------------------------------
 *
 * sampled_totals.h
 *	  A stock server's stand-in for the counters that a patched one keeps.
 *
 *-------------------------------------------------------------------------
 */
#ifndef PGC_SAMPLED_TOTALS_H
#define PGC_SAMPLED_TOTALS_H

#include "compat/core_api.h"
#include "store/statement_totals.h"
#include "store/store.h"

extern const PgcStore pgc_sampled_store;

/*
 * For the sampler only.
 *
 * pgc_sample_process() feeds statement_stats and backend_stats.  Call it at
 * once for each process found waiting, in every round, with the time that the
 * sample stands for: the process charges it to its statement when it wakes.
 * "first" marks the first sample of a wait.
 *
 * pgc_sample_lwlock_wait() feeds lwlock_stats and wait_histogram.  Call it
 * when a run of samples of one process on one LWLock tranche has ended.
 */
extern void pgc_set_sampler_running(bool running);
extern void pgc_sample_process(int procno, int pid, bool heavyweight,
							   bool first, uint64 microseconds);
extern void pgc_sample_lwlock_wait(uint16 tranche, uint64 microseconds);

extern bool pgc_sampler_is_running(void);
extern const volatile uint64 *pgc_sampled_changes(int procno);
extern void pgc_sampled_usage(int procno, PgcUsage *usage);
extern LockStatsProcessRow *pgc_sampled_processes(int *nrows);
extern LockStatsLWLockRow *pgc_sampled_lwlocks(int *nrows);

#endif							/* PGC_SAMPLED_TOTALS_H */
