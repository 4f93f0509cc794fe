/*-------------------------------------------------------------------------
 *
 * sampled_source.c
 *	  The source of statistics on a stock server.
 *
 * wait_sampler.c takes the samples, and store/sampled_totals.c adds them up.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "collect/sampled_source.h"
#include "collect/wait_sampler.h"
#include "storage/s_lock.h"
#include "store/sampled_totals.h"

static void
sampled_read_usage(PgcUsage *totals)
{
	pgc_sampled_usage(pgc_procno(MyProc), totals);
}

static const volatile uint64 *
sampled_usage_changes(void)
{
	return pgc_sampled_changes(pgc_procno(MyProc));
}

/* A wait for a spinlock does not say which one it is. */
static LockStatsSpinSiteRow *
sampled_spin_sites(int *nrows)
{
	*nrows = 0;
	return NULL;
}

/*
 * A stock server keeps a process's value v private to s_lock.c.  But
 * update_spins_per_delay(n) changes nothing and returns (15 n + v) / 16,
 * rounded down.  As n goes from 0 to 15, 15 n takes each remainder modulo 16
 * once, so the roundings cancel and the results add up to v + 105.
 */
static int
own_spins_per_delay(void)
{
	int			sum = 0;

	for (int n = 0; n < 16; n++)
		sum += update_spins_per_delay(n);
	return sum - 105;
}

/* The shared estimate and this process's own.  Other processes' are hidden. */
static LockStatsSpinRow *
sampled_spins_per_delay(int *nrows)
{
	LockStatsSpinRow *rows = palloc0(2 * sizeof(LockStatsSpinRow));

	rows[0].spins_per_delay = ProcGlobal->spins_per_delay;
	rows[1].pid = MyProcPid;
	rows[1].backend_type = MyBackendType;
	rows[1].spins_per_delay = own_spins_per_delay();
	*nrows = 2;
	return rows;
}

const PgcSource pgc_sampled_source = {
	.name = "sampled",
	.counts_events = false,
	.knows_outcomes = false,
	.preload = pgc_sampler_register,
	.is_running = pgc_sampler_is_running,
	.read_usage = sampled_read_usage,
	.usage_changes = sampled_usage_changes,
	.processes = pgc_sampled_processes,
	.lwlocks = pgc_sampled_lwlocks,
	.spin_sites = sampled_spin_sites,
	.spins_per_delay = sampled_spins_per_delay,
};
