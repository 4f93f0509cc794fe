/*-------------------------------------------------------------------------
 *
 * earlier_totals.c
 *	  The totals of LWLocks, spinlocks and processes from before a restart.
 *
 * A patched server keeps these counters itself, and starts them from zero.  We
 * keep what they had reached, by name, and add it whenever they are read.  The
 * sampler's totals take the same path, since a tranche's number can change from
 * one start to the next.
 *
 * The rows are written only while no other process runs.  After that a reset
 * can only hide them, by clearing one flag, so no lock is needed.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "store/earlier_totals.h"

/* About twice what one server has.  Names pile up only if binaries change. */
#define MAX_LWLOCKS 1024
#define MAX_SITES	512

typedef struct EarlierTotals
{
	volatile bool valid;
	LockStatsCounters exited;
	int			nlwlocks;
	int			nsites;
	LockStatsLWLockRow lwlocks[MAX_LWLOCKS];
	LockStatsSpinSiteRow sites[MAX_SITES];
} EarlierTotals;

/* Add up two rows' fields from "first" on, all of which are uint64. */
#define ADD_FIELDS(type, first, sum, other) \
	add_words((char *) (sum) + offsetof(type, first), (const char *) (other) + offsetof(type, first), \
			  sizeof(type) - offsetof(type, first))

static EarlierTotals *earlier;

static void
add_words(void *sum, const void *other, size_t bytes)
{
	for (size_t i = 0; i < bytes / sizeof(uint64); i++)
		((uint64 *) sum)[i] += ((const uint64 *) other)[i];
}

LockStatsLWLockRow *
pgc_earlier_add_lwlocks(const LockStatsLWLockRow *rows, int *nrows)
{
	int			nearlier = earlier->valid ? earlier->nlwlocks : 0;
	int			ncurrent = *nrows;
	LockStatsLWLockRow *sums = palloc((ncurrent + nearlier) * sizeof(LockStatsLWLockRow));

	for (int i = 0; i < ncurrent; i++)
		sums[i] = rows[i];
	for (const LockStatsLWLockRow *old = earlier->lwlocks; old < earlier->lwlocks + nearlier; old++)
	{
		int			i = 0;

		while (i < ncurrent && (rows[i].instance != old->instance || strcmp(rows[i].name, old->name) != 0))
			i++;
		if (i == ncurrent)
			sums[(*nrows)++] = *old;
		else
		{
			ADD_FIELDS(LockStatsLWLockRow, shared_acquires, &sums[i], old);
			sums[i].max_wait_us = Max(rows[i].max_wait_us, old->max_wait_us);
		}
	}
	return sums;
}

static bool
same_site(const LockStatsSpinSiteRow *a, const LockStatsSpinSiteRow *b)
{
	return a->line == b->line && strcmp(a->file, b->file) == 0 && strcmp(a->function, b->function) == 0;
}

LockStatsSpinSiteRow *
pgc_earlier_add_spin_sites(const LockStatsSpinSiteRow *rows, int *nrows)
{
	int			nearlier = earlier->valid ? earlier->nsites : 0;
	int			ncurrent = *nrows;
	LockStatsSpinSiteRow *sums = palloc((ncurrent + nearlier) * sizeof(LockStatsSpinSiteRow));

	for (int i = 0; i < ncurrent; i++)
		sums[i] = rows[i];
	for (const LockStatsSpinSiteRow *old = earlier->sites; old < earlier->sites + nearlier; old++)
	{
		int			i = 0;

		while (i < ncurrent && !same_site(&rows[i], old))
			i++;
		if (i == ncurrent)
			sums[(*nrows)++] = *old;
		else
			ADD_FIELDS(LockStatsSpinSiteRow, collisions, &sums[i], old);
	}
	return sums;
}

void
pgc_earlier_add_exited(LockStatsCounters *exited)
{
	if (earlier->valid)
		add_words(exited, &earlier->exited, sizeof(LockStatsCounters));
}

void
pgc_earlier_replace(const LockStatsLWLockRow *lwlocks, int nlwlocks,
					const LockStatsSpinSiteRow *sites, int nsites,
					const LockStatsProcessRow *processes, int nprocesses)
{
	/* The rows at the end are those that this run has not used. */
	if (nlwlocks > MAX_LWLOCKS || nsites > MAX_SITES)
		ereport(LOG,
				(errmsg("pg_contention drops the totals of %d LWLocks and spinlock call sites that are no longer used",
						Max(nlwlocks - MAX_LWLOCKS, 0) + Max(nsites - MAX_SITES, 0))));

	earlier->nlwlocks = Min(nlwlocks, MAX_LWLOCKS);
	memcpy(earlier->lwlocks, lwlocks, earlier->nlwlocks * sizeof(LockStatsLWLockRow));
	earlier->nsites = Min(nsites, MAX_SITES);
	memcpy(earlier->sites, sites, earlier->nsites * sizeof(LockStatsSpinSiteRow));

	memset(&earlier->exited, 0, sizeof(LockStatsCounters));
	for (int i = 0; i < nprocesses; i++)
		add_words(&earlier->exited, &processes[i].counters, sizeof(LockStatsCounters));
}

static Size
earlier_size(void)
{
	return sizeof(EarlierTotals);
}

static void
earlier_init(void *memory, LWLockPadded *locks, bool found)
{
	earlier = memory;
	if (!found)
		memset(earlier, 0, offsetof(EarlierTotals, lwlocks));
}

static void
earlier_reset(void)
{
	earlier->valid = false;
}

static void
earlier_save(StringInfo out)
{
	PGC_SAVE(out, earlier->exited);
	PGC_SAVE(out, earlier->nlwlocks);
	for (int i = 0; i < earlier->nlwlocks; i++)
		PGC_SAVE(out, earlier->lwlocks[i]);
	PGC_SAVE(out, earlier->nsites);
	for (int i = 0; i < earlier->nsites; i++)
		PGC_SAVE(out, earlier->sites[i]);
}

static void
earlier_load(StringInfo in)
{
	PGC_LOAD(in, earlier->exited);
	PGC_LOAD(in, earlier->nlwlocks);
	for (int i = 0; i < earlier->nlwlocks; i++)
		PGC_LOAD(in, earlier->lwlocks[i]);
	PGC_LOAD(in, earlier->nsites);
	for (int i = 0; i < earlier->nsites; i++)
		PGC_LOAD(in, earlier->sites[i]);
	earlier->valid = true;
}

const PgcStore pgc_earlier_store = {
	.name = "pg_contention earlier totals",
	.size = earlier_size,
	.init = earlier_init,
	.reset = earlier_reset,
	.save = earlier_save,
	.load = earlier_load,
	.saved_layout = {sizeof(LockStatsCounters), sizeof(LockStatsLWLockRow), sizeof(LockStatsSpinSiteRow)},
};
