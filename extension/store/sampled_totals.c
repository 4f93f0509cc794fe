/*-------------------------------------------------------------------------
 *
 * sampled_totals.c
 *	  A stock server's stand-in for the counters that a patched one keeps.
 *
 * The sampler cannot tell which statement a process is running while that is
 * being parsed, or inside a function.  So it only adds up each process's
 * waits here, and the process charges them to its own statements, the way it
 * charges core's counters on a patched server.
 *
 * sampled_lock guards everything, but a process reads its own "changes"
 * without it, as a hint.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "inspect/session.h"
#include "storage/shmem.h"
#include "store/lock_histogram.h"
#include "store/sampled_totals.h"
#include "utils/wait_event.h"

/* Higher ids, which extensions take at run time, share the last element. */
#define MAX_TRANCHES 256

typedef struct SampledProcess
{
	uint64		changes;		/* moves whenever "ever" does */
	PgcUsage	ever;			/* of all owners of the slot; never reset */
	int			pid;			/* the last owner that was seen waiting */
	LockStatsCounters counters; /* its waits since the reset */
} SampledProcess;

typedef struct SampledShared
{
	volatile bool sampler_running;
	LockStatsLWLockRow tranches[MAX_TRANCHES];	/* without their names */
	LockStatsCounters exited;
	SampledProcess processes[FLEXIBLE_ARRAY_MEMBER];	/* by procno */
} SampledShared;

static SampledShared *shared;
static LWLock *sampled_lock;

static Size
sampled_size(void)
{
	return add_size(offsetof(SampledShared, processes),
					mul_size(pgc_process_slots(), sizeof(SampledProcess)));
}

static void
sampled_init(void *memory, LWLockPadded *locks, bool found)
{
	shared = memory;
	sampled_lock = &locks[0].lock;
	if (!found)
		memset(shared, 0, sampled_size());
}

static void
add_counters(LockStatsCounters *sum, const LockStatsCounters *counters)
{
#define ADD_COUNTER(name) sum->name += counters->name;
	LOCKSTATS_COUNTERS(ADD_COUNTER)
#undef ADD_COUNTER
}

void
pgc_sample_process(int procno, int pid, bool heavyweight, bool first, uint64 microseconds)
{
	SampledProcess *process = &shared->processes[procno];
	volatile PgBackendStatus *status = pgc_status_entry(&ProcGlobal->allProcs[procno]);
	PgcUsage	unclaimed = {0};
	PgcUsage   *usage = &process->ever;

	/* A function call runs no hook, so the next statement would pay for it. */
	if (status != NULL && status->st_state == STATE_FASTPATH)
		usage = &unclaimed;

	LWLockAcquire(sampled_lock, LW_EXCLUSIVE);
	if (process->pid != pid)
	{
		add_counters(&shared->exited, &process->counters);
		memset(&process->counters, 0, sizeof(LockStatsCounters));
		process->pid = pid;
	}
	if (heavyweight)
	{
		process->counters.lock_waits += first;
		process->counters.lock_wait_us += microseconds;
		usage->lock_waits += first;
		usage->lock_wait_us += microseconds;
	}
	else
	{
		process->counters.lwlock_waits += first;
		process->counters.lwlock_wait_us += microseconds;
		usage->lwlock_waits += first;
		usage->lwlock_wait_us += microseconds;
	}
	process->changes++;
	LWLockRelease(sampled_lock);
}

void
pgc_sample_lwlock_wait(uint16 tranche, uint64 microseconds)
{
	LockStatsLWLockRow *row = &shared->tranches[Min(tranche, MAX_TRANCHES - 1)];

	LWLockAcquire(sampled_lock, LW_EXCLUSIVE);
	row->waits++;
	row->wait_us += microseconds;
	row->max_wait_us = Max(row->max_wait_us, microseconds);
	row->histogram[pgc_histogram_bucket(microseconds)]++;
	LWLockRelease(sampled_lock);
}

const volatile uint64 *
pgc_sampled_changes(int procno)
{
	return &shared->processes[procno].changes;
}

/* Running totals: subtract two copies to charge a statement. */
void
pgc_sampled_usage(int procno, PgcUsage *usage)
{
	LWLockAcquire(sampled_lock, LW_SHARED);
	*usage = shared->processes[procno].ever;
	LWLockRelease(sampled_lock);
}

/* A row for each live process, after one for all that have exited. */
LockStatsProcessRow *
pgc_sampled_processes(int *nrows)
{
	int			nslots = pgc_process_slots();
	SampledProcess *copy = palloc(mul_size(nslots, sizeof(SampledProcess)));
	LockStatsProcessRow *rows = palloc0(mul_size(nslots + 1, sizeof(LockStatsProcessRow)));

	LWLockAcquire(sampled_lock, LW_SHARED);
	memcpy(copy, shared->processes, nslots * sizeof(SampledProcess));
	rows[0].counters = shared->exited;
	LWLockRelease(sampled_lock);

	*nrows = 1;
	for (int procno = 0; procno < nslots; procno++)
	{
		PgcProcRef	ref = {.procno = procno,.pid = ProcGlobal->allProcs[procno].pid};
		LockStatsProcessRow *charged = &rows[0];
		PgcSession	session;

		if (ref.pid != 0 && pgc_session_read(ref, &session, NULL, 0))
		{
			LockStatsProcessRow *row = &rows[(*nrows)++];

			row->pid = ref.pid;
			row->procno = procno;
			row->backend_type = session.backend_type;
			row->userid = session.userid;
			if (copy[procno].pid == ref.pid)
				charged = row;
		}
		add_counters(&charged->counters, &copy[procno].counters);
	}
	return rows;
}

/* The row with this name, which is appended if there is none. */
static LockStatsLWLockRow *
named_row(LockStatsLWLockRow *rows, int *nrows, const char *name)
{
	LockStatsLWLockRow *row;

	for (row = rows; row < rows + *nrows; row++)
	{
		if (strncmp(row->name, name, NAMEDATALEN - 1) == 0)
			return row;
	}
	(*nrows)++;
	strlcpy(row->name, name, NAMEDATALEN);
	row->instance = -1;
	return row;
}

/* Tranches whose names this process was never told are all "extension". */
LockStatsLWLockRow *
pgc_sampled_lwlocks(int *nrows)
{
	LockStatsLWLockRow *copy = palloc(sizeof(shared->tranches));
	LockStatsLWLockRow *rows = palloc0(sizeof(shared->tranches));

	LWLockAcquire(sampled_lock, LW_SHARED);
	memcpy(copy, shared->tranches, sizeof(shared->tranches));
	LWLockRelease(sampled_lock);

	*nrows = 0;
	for (int id = 0; id < MAX_TRANCHES; id++)
	{
		LockStatsLWLockRow *row;

		if (copy[id].waits == 0)
			continue;
		row = named_row(rows, nrows,
						id < MAX_TRANCHES - 1 ? GetLWLockIdentifier(PG_WAIT_LWLOCK, id) : "extension");
		row->waits += copy[id].waits;
		row->wait_us += copy[id].wait_us;
		row->max_wait_us = Max(row->max_wait_us, copy[id].max_wait_us);
		for (int bucket = 0; bucket < LOCKSTATS_BUCKETS; bucket++)
			row->histogram[bucket] += copy[id].histogram[bucket];
	}
	return rows;
}

static void
sampled_reset(void)
{
	LWLockAcquire(sampled_lock, LW_EXCLUSIVE);
	memset(shared->tranches, 0, sizeof(shared->tranches));
	memset(&shared->exited, 0, sizeof(LockStatsCounters));
	for (int procno = 0; procno < pgc_process_slots(); procno++)
		memset(&shared->processes[procno].counters, 0, sizeof(LockStatsCounters));
	LWLockRelease(sampled_lock);
}

void
pgc_set_sampler_running(bool running)
{
	shared->sampler_running = running;
}

bool
pgc_sampler_is_running(void)
{
	return shared->sampler_running;
}

const PgcStore pgc_sampled_store = {
	.name = "pg_contention samples",
	.nlocks = 1,
	.size = sampled_size,
	.init = sampled_init,
	.reset = sampled_reset,
};
