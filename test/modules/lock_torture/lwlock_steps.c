/*-------------------------------------------------------------------------
 *
 * lwlock_steps.c
 *	  Single LWLock operations, from which a test builds an exact schedule
 *
 * The install script says what each function does.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "fmgr.h"
#include "lock_torture.h"
#include "miscadmin.h"
#include "storage/proc.h"
#include "storage/procarray.h"
#include "utils/builtins.h"
#include "utils/injection_point.h"
#include "utils/memutils.h"
#include "utils/timestamp.h"
#include "utils/wait_event.h"

PG_FUNCTION_INFO_V1(lock_torture_shared_loop);
PG_FUNCTION_INFO_V1(lw_acquire);
PG_FUNCTION_INFO_V1(lw_try);
PG_FUNCTION_INFO_V1(lw_acquire_or_wait);
PG_FUNCTION_INFO_V1(lw_release);
PG_FUNCTION_INFO_V1(lw_disown);
PG_FUNCTION_INFO_V1(lw_release_disowned);
PG_FUNCTION_INFO_V1(lw_wait_for_var);
PG_FUNCTION_INFO_V1(lw_update_var);
PG_FUNCTION_INFO_V1(lw_held_back);
PG_FUNCTION_INFO_V1(lw_brief_reader_held_back);
PG_FUNCTION_INFO_V1(lw_stop_at);
PG_FUNCTION_INFO_V1(lw_resume);
PG_FUNCTION_INFO_V1(lw_status);
PG_FUNCTION_INFO_V1(lw_post_semaphore);
PG_FUNCTION_INFO_V1(lw_drain_semaphore);

extern PGDLLEXPORT void lw_stop(const char *name, const void *private_data, void *arg);

/* A little less than the shortest hold for which a reader has to give way */
#define SLOW_HOLD_USEC 20

/* How long such a hold counts against it, with lwlock_starvation_timeout = 1ms */
#define SLOW_HOLD_MEMORY_MS 33

/* Names of the injection points at which this process is to stop, in order */
static List *stop_points = NIL;
static int	stops_made = 0;

static TortureLWLock *
target_argument(FunctionCallInfo fcinfo)
{
	int			number = PG_GETARG_INT32(0);

	torture_attach();
	if (number < 0 || number >= NUM_TORTURE_LWLOCKS)
		ereport(ERROR,
				errcode(ERRCODE_INVALID_PARAMETER_VALUE),
				errmsg("lock number must be between 0 and %d", NUM_TORTURE_LWLOCKS - 1));
	return &torture->lwlocks[number];
}

static LWLock *
lock_argument(FunctionCallInfo fcinfo)
{
	return &target_argument(fcinfo)->padded.lock;
}

static LWLockMode
mode_argument(FunctionCallInfo fcinfo)
{
	char	   *mode = text_to_cstring(PG_GETARG_TEXT_PP(1));

	if (strcmp(mode, "shared") == 0)
		return LW_SHARED;
	if (strcmp(mode, "exclusive") != 0)
		ereport(ERROR,
				errcode(ERRCODE_INVALID_PARAMETER_VALUE),
				errmsg("lock mode must be \"shared\" or \"exclusive\""));
	return LW_EXCLUSIVE;
}

static PGPROC *
process_argument(FunctionCallInfo fcinfo)
{
	PGPROC	   *proc = BackendPidGetProc(PG_GETARG_INT32(0));

	torture_attach();
	if (proc == NULL)
		ereport(ERROR,
				errcode(ERRCODE_INVALID_PARAMETER_VALUE),
				errmsg("PID %d is not a backend", PG_GETARG_INT32(0)));
	return proc;
}

Datum
lock_torture_shared_loop(PG_FUNCTION_ARGS)
{
	LWLock	   *lock;

	torture_attach();
	lock = &torture->lwlocks[0].padded.lock;
	for (int64 left = PG_GETARG_INT64(0); left > 0; left--)
	{
		LWLockAcquire(lock, LW_SHARED);
		LWLockRelease(lock);
		CHECK_FOR_INTERRUPTS();
	}
	PG_RETURN_VOID();
}

Datum
lw_acquire(PG_FUNCTION_ARGS)
{
	PG_RETURN_BOOL(LWLockAcquire(lock_argument(fcinfo), mode_argument(fcinfo)));
}

Datum
lw_try(PG_FUNCTION_ARGS)
{
	LWLock	   *lock = lock_argument(fcinfo);
	LWLockMode	mode = mode_argument(fcinfo);

	for (int left = PG_GETARG_INT32(2); left > 0; left--)
	{
		if (LWLockConditionalAcquire(lock, mode))
			PG_RETURN_BOOL(true);
		CHECK_FOR_INTERRUPTS();
	}
	PG_RETURN_BOOL(false);
}

Datum
lw_acquire_or_wait(PG_FUNCTION_ARGS)
{
	PG_RETURN_BOOL(LWLockAcquireOrWait(lock_argument(fcinfo), mode_argument(fcinfo)));
}

Datum
lw_release(PG_FUNCTION_ARGS)
{
	LWLockRelease(lock_argument(fcinfo));
	PG_RETURN_VOID();
}

Datum
lw_disown(PG_FUNCTION_ARGS)
{
	LWLockDisown(lock_argument(fcinfo));
	PG_RETURN_VOID();
}

Datum
lw_release_disowned(PG_FUNCTION_ARGS)
{
	LWLockReleaseDisowned(lock_argument(fcinfo), mode_argument(fcinfo));
	PG_RETURN_VOID();
}

Datum
lw_wait_for_var(PG_FUNCTION_ARGS)
{
	TortureLWLock *target = target_argument(fcinfo);
	uint64		value;

	if (LWLockWaitForVar(&target->padded.lock, &target->variable, PG_GETARG_INT64(1), &value))
		PG_RETURN_NULL();
	PG_RETURN_INT64((int64) value);
}

Datum
lw_update_var(PG_FUNCTION_ARGS)
{
	TortureLWLock *target = target_argument(fcinfo);

	if (!LWLockHeldByMeInMode(&target->padded.lock, LW_EXCLUSIVE))
		ereport(ERROR,
				errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
				errmsg("lock must be held exclusively to update its variable"));
	LWLockUpdateVar(&target->padded.lock, &target->variable, PG_GETARG_INT64(1));
	PG_RETURN_VOID();
}

Datum
lw_held_back(PG_FUNCTION_ARGS)
{
	LWLock	   *lock = lock_argument(fcinfo);
	TimestampTz end = TimestampTzPlusMilliseconds(GetCurrentTimestamp(), PG_GETARG_INT32(1));
	bool		conditional = PG_GETARG_BOOL(2);
	bool		at_once = true;

	while (at_once && GetCurrentTimestamp() < end)
	{
		at_once = conditional ? LWLockConditionalAcquire(lock, LW_SHARED) :
			LWLockAcquire(lock, LW_SHARED);
		pg_usleep(500);
		if (at_once || !conditional)
			LWLockRelease(lock);
		CHECK_FOR_INTERRUPTS();
	}
	PG_RETURN_BOOL(!at_once);
}

Datum
lw_brief_reader_held_back(PG_FUNCTION_ARGS)
{
	LWLock	   *lock = lock_argument(fcinfo);
	TimestampTz end = TimestampTzPlusMilliseconds(GetCurrentTimestamp(), PG_GETARG_INT32(1));

	/* There may have been a slow hold just before this call. */
	TimestampTz last_slow = GetCurrentTimestamp();

	while (GetCurrentTimestamp() < end)
	{
		TimestampTz start = GetCurrentTimestamp();

		if (!LWLockAcquire(lock, LW_SHARED))
		{
			if (TimestampDifferenceExceeds(last_slow, start, SLOW_HOLD_MEMORY_MS))
			{
				LWLockRelease(lock);
				PG_RETURN_BOOL(true);
			}
			last_slow = 0;
			start = GetCurrentTimestamp();
		}
		LWLockRelease(lock);
		if (GetCurrentTimestamp() - start >= SLOW_HOLD_USEC)
			last_slow = GetCurrentTimestamp();

		CHECK_FOR_INTERRUPTS();
		pg_usleep(PG_GETARG_INT32(2));
	}
	PG_RETURN_BOOL(false);
}

/*
 * The injection point callback.  It polls, because it runs in the middle of
 * LWLockAcquire(), where the usual ways to wait are not available.
 */
void
lw_stop(const char *name, const void *private_data, void *arg)
{
	LWLock	   *lock = arg;

	if (stops_made == list_length(stop_points) ||
		strcmp(name, list_nth(stop_points, stops_made)) != 0 ||
		lock->tranche != torture->lwlocks[0].padded.lock.tranche)
		return;

	stops_made++;
	pg_atomic_write_membarrier_u32(&torture->stopped_pid, MyProcPid);
	while (pg_atomic_read_membarrier_u32(&torture->stopped_pid) == MyProcPid)
		pg_usleep(1000);
}

Datum
lw_stop_at(PG_FUNCTION_ARGS)
{
	char	   *point = text_to_cstring(PG_GETARG_TEXT_PP(0));
	MemoryContext context;

	torture_attach();
	if (!IsInjectionPointAttached(point))
		InjectionPointAttach(point, "lock_torture", "lw_stop", NULL, 0);
	InjectionPointLoad(point);

	context = MemoryContextSwitchTo(TopMemoryContext);
	stop_points = lappend(stop_points, pstrdup(point));
	MemoryContextSwitchTo(context);
	PG_RETURN_VOID();
}

Datum
lw_resume(PG_FUNCTION_ARGS)
{
	torture_attach();
	pg_atomic_write_membarrier_u32(&torture->stopped_pid, 0);
	PG_RETURN_VOID();
}

Datum
lw_status(PG_FUNCTION_ARGS)
{
	volatile PGPROC *proc = process_argument(fcinfo);
	uint32		event = PG_WAIT_LWLOCK | torture->lwlocks[0].padded.lock.tranche;
	const char *status = "running";

	if (pg_atomic_read_membarrier_u32(&torture->stopped_pid) == proc->pid)
		status = "stopped";
	else if (proc->wait_event_info == event && proc->lwWaiting == LW_WS_WAITING)
		status = "asleep";
	PG_RETURN_TEXT_P(cstring_to_text(status));
}

Datum
lw_post_semaphore(PG_FUNCTION_ARGS)
{
	PGSemaphoreUnlock(process_argument(fcinfo)->sem);
	PG_RETURN_VOID();
}

Datum
lw_drain_semaphore(PG_FUNCTION_ARGS)
{
	int			posts = 0;

	torture_attach();
	while (PGSemaphoreTryLock(MyProc->sem))
		posts++;
	PG_RETURN_INT32(posts);
}
