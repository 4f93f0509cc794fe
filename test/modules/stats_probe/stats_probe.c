/*-------------------------------------------------------------------------
 *
 * stats_probe.c
 *	  Spinlock collisions, LWLock waits and awkward lock waits on demand.
 *
 * Loads into stock and patched servers.  If preloaded into a patched one, it
 * prints the final LWLock counts when the postmaster exits.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include <signal.h>
#include <sys/resource.h>
#include <sys/time.h>

#include "access/table.h"
#include "catalog/pg_ts_parser.h"
#include "common/pg_prng.h"
#include "compat/core_api.h"
#include "miscadmin.h"
#include "storage/bufmgr.h"
#include "storage/ipc.h"
#include "storage/lmgr.h"
#include "storage/proc.h"
#include "storage/spin.h"
#include "utils/builtins.h"
#include "utils/memutils.h"
#include "utils/wait_event.h"

PG_MODULE_MAGIC;

PG_FUNCTION_INFO_V1(probe_collide);
PG_FUNCTION_INFO_V1(probe_backoff);
PG_FUNCTION_INFO_V1(probe_stuck);
PG_FUNCTION_INFO_V1(probe_hold_lwlock);
PG_FUNCTION_INFO_V1(probe_new_tranche);
PG_FUNCTION_INFO_V1(probe_wait_inside_catalog);
PG_FUNCTION_INFO_V1(probe_extend_forever);
PG_FUNCTION_INFO_V1(probe_stale_wait_starts);

#define TRANCHE "stats_probe"

static shmem_request_hook_type previous_request_hook;
static shmem_startup_hook_type previous_startup_hook;
static volatile sig_atomic_t sleeps_cut_short;
static LockWaitHook previous_wait_hook;
static int	stale_wait_starts = -1;

/* Lock a table with a catalog's page locked, as a catalog index does to grow */
Datum
probe_wait_inside_catalog(PG_FUNCTION_ARGS)
{
	Relation	catalog = table_open(TSParserRelationId, AccessShareLock);
	Buffer		buffer = ReadBuffer(catalog, 0);
	LOCKTAG		tag;

	SET_LOCKTAG_RELATION(tag, MyDatabaseId, PG_GETARG_OID(0));
	LockBuffer(buffer, BUFFER_LOCK_EXCLUSIVE);
	(void) LockAcquire(&tag, AccessShareLock, false, false);
	UnlockReleaseBuffer(buffer);
	table_close(catalog, AccessShareLock);
	PG_RETURN_VOID();
}

/* Hold the lock to extend a table until we are cancelled */
Datum
probe_extend_forever(PG_FUNCTION_ARGS)
{
	LockRelationForExtension(table_open(PG_GETARG_OID(0), AccessShareLock), ExclusiveLock);
	for (;;)
	{
		CHECK_FOR_INTERRUPTS();
		pg_usleep(10000L);
	}
	PG_RETURN_BOOL(false);
}

/* Wait as the server's spin loops do: for one spin, or until the first sleep */
Datum
probe_collide(PG_FUNCTION_ARGS)
{
	for (int i = 0; i < PG_GETARG_INT32(0); i++)
	{
		SpinDelayStatus status;

		init_local_spin_delay(&status);
		do
			perform_spin_delay(&status);
		while (PG_GETARG_BOOL(1) && status.delays == 0);
		finish_spin_delay(&status);
	}
	PG_RETURN_VOID();
}

static void
on_tick(SIGNAL_ARGS)
{
	if (*my_wait_event_info == WAIT_EVENT_SPIN_DELAY)
		sleeps_cut_short++;
}

/*
 * A signal ends pg_usleep(), so minutes of back-off pass in half a second.
 * The session loses its timeouts.
 */
static void
cut_sleeps_short(bool on)
{
	struct itimerval timer = {0};

	timer.it_interval.tv_usec = timer.it_value.tv_usec = on ? 500 : 0;
	pqsignal(SIGALRM, on_tick);
	if (setitimer(ITIMER_REAL, &timer, NULL) != 0)
		elog(ERROR, "could not set the timer: %m");
}

/* Microseconds that a waiter asks to sleep in 1000 delays, with a fixed seed */
Datum
probe_backoff(PG_FUNCTION_ARGS)
{
	SpinDelayStatus status;
	int64		total = 0;

	pg_prng_seed(&pg_global_prng_state, 1);
	cut_sleeps_short(true);
	init_local_spin_delay(&status);
	while (status.delays < 1000)
	{
		int			delays = status.delays;
		int			next_sleep = status.cur_delay;

		perform_spin_delay(&status);
		if (status.delays != delays)
			total += next_sleep;
	}
	cut_sleeps_short(false);
	PG_RETURN_INT64(total);
}

static void
report_sleeps(void *arg)
{
	errcontext("after %d sleeps", (int) sleeps_cut_short);
}

/* Wait for a spinlock that nobody will release */
Datum
probe_stuck(PG_FUNCTION_ARGS)
{
	static ErrorContextCallback context = {.callback = report_sleeps};
	static slock_t lock;
	struct rlimit no_core = {0};

	if (setrlimit(RLIMIT_CORE, &no_core) != 0)
		elog(ERROR, "could not turn core dumps off: %m");
	context.previous = error_context_stack;
	error_context_stack = &context;

	sleeps_cut_short = 0;
	cut_sleeps_short(true);
	SpinLockInit(&lock);
	SpinLockAcquire(&lock);
	SpinLockAcquire(&lock);
	elog(FATAL, "acquired a spinlock twice");
}

/* Hold our LWLock long enough for others to block.  Needs preloading. */
Datum
probe_hold_lwlock(PG_FUNCTION_ARGS)
{
	LWLock	   *lock = &GetNamedLWLockTranche(TRANCHE)->lock;

	LWLockAcquire(lock, PG_GETARG_BOOL(0) ? LW_EXCLUSIVE : LW_SHARED);
	pg_usleep(500L);
	LWLockRelease(lock);
	PG_RETURN_VOID();
}

/* Take a lock once, in a tranche whose name only this process knows */
Datum
probe_new_tranche(PG_FUNCTION_ARGS)
{
	char	   *name = text_to_cstring(PG_GETARG_TEXT_PP(0));
	int			tranche = LWLockNewTrancheId();
	LWLock		lock;

	LWLockRegisterTranche(tranche, MemoryContextStrdup(TopMemoryContext, name));
	LWLockInitialize(&lock, tranche);
	LWLockAcquire(&lock, LW_EXCLUSIVE);
	LWLockRelease(&lock);
	PG_RETURN_VOID();
}

/* LWLOCK_STATS knows a partition only by its address */
static void *
partition_address(const LockStatsLWLockRow *row)
{
	if (strcmp(row->name, "BufferMapping") == 0)
		return &MainLWLockArray[BUFFER_MAPPING_LWLOCK_OFFSET + row->instance];
	if (strcmp(row->name, "LockManager") == 0)
		return &MainLWLockArray[LOCK_MANAGER_LWLOCK_OFFSET + row->instance];
	return &MainLWLockArray[PREDICATELOCK_MANAGER_LWLOCK_OFFSET + row->instance];
}

/* NULL on a stock server */
static const LockStatsInterface *
core_interface(void)
{
	return *find_rendezvous_variable(LOCKSTATS_RENDEZVOUS);
}

/* We are in the lock's queue already, so pg_locks shows this waitStart */
static void
check_wait_start(const LockWaitEvent *event)
{
	if (pg_atomic_read_u64(&MyProc->waitStart) != 0)
		stale_wait_starts++;
	if (previous_wait_hook)
		previous_wait_hook(event);
}

/* Our waits since the first call that began with the time of an earlier one */
Datum
probe_stale_wait_starts(PG_FUNCTION_ARGS)
{
	if (core_interface() == NULL)
		PG_RETURN_NULL();
	if (stale_wait_starts < 0)
	{
		stale_wait_starts = 0;
		previous_wait_hook = *core_interface()->wait_start_hook;
		*core_interface()->wait_start_hook = check_wait_start;
	}
	PG_RETURN_INT32(stale_wait_starts);
}

/* Every child has exited, so the counts are final */
static void
print_final_counts(int code, Datum arg)
{
	int			nrows;
	LockStatsLWLockRow *rows = core_interface()->lwlocks(&nrows);

	for (LockStatsLWLockRow *row = rows; row < rows + nrows; row++)
		elog(LOG, "final count %s%s: shacq " UINT64_FORMAT " exacq " UINT64_FORMAT
			 " blk " UINT64_FORMAT " spindelay " UINT64_FORMAT,
			 row->name,
			 row->instance < 0 ? "" : psprintf(" %p", partition_address(row)),
			 row->shared_acquires, row->exclusive_acquires, row->waits,
			 row->spin_delays);
}

static void
request_shmem(void)
{
	if (previous_request_hook)
		previous_request_hook();
	RequestNamedLWLockTranche(TRANCHE, 1);
}

static void
start_shmem(void)
{
	if (previous_startup_hook)
		previous_startup_hook();
	if (!IsUnderPostmaster && core_interface() != NULL)
		on_shmem_exit(print_final_counts, 0);
}

void
_PG_init(void)
{
	if (!process_shared_preload_libraries_in_progress)
		return;

	previous_request_hook = shmem_request_hook;
	shmem_request_hook = request_shmem;
	previous_startup_hook = shmem_startup_hook;
	shmem_startup_hook = start_shmem;
}
