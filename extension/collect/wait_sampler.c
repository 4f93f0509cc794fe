/*-------------------------------------------------------------------------
 *
 * wait_sampler.c
 *	  A background worker that feeds the recorder on a stock server.
 *
 * Each round looks at every PGPROC without a lock.  A process found waiting is
 * charged the whole time since the round before.  That overcharges a short
 * wait which is seen, by just as much as makes up for those which are missed,
 * so totals are right on average.  The lock manager's locks are taken only to
 * describe a heavyweight wait, once, when it is first seen.
 *
 * The worker connects to no database and has no transaction, snapshot or
 * invalidation queue slot, so neither DROP DATABASE nor recovery can have a
 * reason to wait for it.  It allocates its memory once.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "collect/recorder.h"
#include "collect/wait_sampler.h"
#include "portability/instr_time.h"
#include "postmaster/bgworker.h"
#include "postmaster/interrupt.h"
#include "storage/ipc.h"
#include "storage/latch.h"
#include "store/lock_query.h"
#include "store/sampled_totals.h"
#include "store/wait_marks.h"
#include "utils/guc.h"
#include "utils/timestamp.h"
#include "utils/wait_event.h"

#define WAIT_CLASS_MASK 0xFF000000U
#define RESTART_SECONDS 10

/*
 * If the sampler itself was held up, a wait that has only just begun is
 * charged no more than this many intervals.
 */
#define MAX_FIRST_INTERVALS 5

/* How many rounds we give a process whose wait has failed to tell us why */
#define MAX_ROUNDS_FOR_REPORT 20

/* The waits that one PGPROC was in at the last round. */
typedef struct Watch
{
	int			pid;
	uint32		lock_event;		/* 0: no heavyweight wait */
	uint64		lock_us;
	int			rounds_since_failure;
	uint32		lwlock_event;	/* 0: no LWLock wait */
	uint64		lwlock_us;
} Watch;

typedef struct Round
{
	uint64		elapsed_us;		/* since the round before */
	uint64		first_us;		/* charge for a wait of unknown or little age */
} Round;

int			pgc_sample_interval = 10;

/* By procno.  Apart, so that a quiet round touches little memory. */
static Watch *watches;
static PgcWaitRecord *records;

PGDLLEXPORT void pgc_sampler_main(Datum arg);

void
pgc_sampler_register(void)
{
	BackgroundWorker worker = {
		.bgw_name = "pg_contention sampler",
		.bgw_type = "pg_contention sampler",
		.bgw_flags = BGWORKER_SHMEM_ACCESS,
		.bgw_start_time = BgWorkerStart_ConsistentState,
		.bgw_restart_time = RESTART_SECONDS,
		.bgw_library_name = "pg_contention",
		.bgw_function_name = "pgc_sampler_main",
	};

	if (!IsBinaryUpgrade)
		RegisterBackgroundWorker(&worker);
}

/*
 * How a wait that is over ended.  A process that reports its errors (see
 * error_watch.c) and has reported none was granted the lock, unless it has yet
 * to raise the error.  Sets *pending in that case.
 */
static PgcOutcome
outcome_of_wait(int procno, bool *pending)
{
	PGPROC	   *proc = &ProcGlobal->allProcs[procno];
	TimestampTz start = records[procno].wait.wait_start;
	ProcWaitStatus status;
	PgcOutcome	outcome;

	/* Read this first: a process reports a failure before it waits again. */
	status = ((volatile PGPROC *) proc)->waitStatus;
	*pending = status == PROC_WAIT_STATUS_ERROR ||
		(status == PROC_WAIT_STATUS_WAITING && (TimestampTz) pg_atomic_read_u64(&proc->waitStart) == start);
	if (records[procno].type_only)
		outcome = PGC_OUTCOME_UNKNOWN;
	else
		outcome = pgc_marked_outcome(procno, watches[procno].pid, start);

	*pending = *pending && outcome == PGC_OUTCOME_GRANTED;
	return *pending ? PGC_OUTCOME_UNKNOWN : outcome;
}

static void
end_lock_wait(int procno)
{
	Watch	   *watch = &watches[procno];
	const PgcWaitRecord *record = &records[procno];
	bool		pending;

	/* A module can make up a type of lock, for which we have no counters. */
	if (watch->lock_event != 0 && record->wait.target.tag.locktag_type <= LOCKTAG_LAST_TYPE)
	{
		pgc_mark_wait_end(procno, record->wait.target.tag.locktag_type, GetCurrentTimestamp());
		pgc_record_wait(record, outcome_of_wait(procno, &pending), watch->lock_us);
	}
	watch->lock_event = 0;
}

static void
end_lwlock_wait(int procno)
{
	Watch	   *watch = &watches[procno];

	if (watch->lwlock_event != 0)
		pgc_sample_lwlock_wait((uint16) watch->lwlock_event, watch->lwlock_us);
	watch->lwlock_event = 0;
}

static uint64
age_us(TimestampTz start)
{
	TimestampTz now = GetCurrentTimestamp();

	return now > start ? (uint64) (now - start) : 0;
}

/*
 * Start to follow a wait.  If it has been granted already, and the process has
 * yet to run, only the kind of lock can still be told.  Such time has to count
 * all the same: around a hot row it can be a tenth of the total.
 */
static void
begin_lock_wait(int procno, uint32 event)
{
	PGPROC	   *proc = &ProcGlobal->allProcs[procno];
	Watch	   *watch = &watches[procno];
	PgcWaitRecord *record = &records[procno];

	if (!pgc_describe_current_wait(record, proc))
	{
		LOCKTAG		tag = {.locktag_type = (uint8) event,.locktag_lockmethodid = DEFAULT_LOCKMETHOD};

		memset(record, 0, sizeof(PgcWaitRecord));
		pgc_target_init(&record->wait.target, &tag, proc->waitLockMode);
		record->sampled = record->type_only = true;
	}
	pgc_add_lock_queries(record);
	pgc_mark_wait_start(procno, watch->pid, &record->wait.target);
	watch->rounds_since_failure = 0;
	watch->lock_event = event;
	watch->lock_us = 0;
}

/* A wait is known by when it began, and "start" is 0 once it has been granted. */
static void
sample_lock_wait(int procno, uint32 event, TimestampTz start, const Round *round)
{
	Watch	   *watch = &watches[procno];
	PgcWaitRecord *record = &records[procno];
	uint64		charge = round->elapsed_us;
	bool		first;

	/* Going by start first: a waiter is awake while it looks for a deadlock. */
	first = watch->lock_event == 0 ||
		(start != 0 ? start != record->wait.wait_start : event != watch->lock_event);
	if (first)
	{
		bool		pending = false;

		if (watch->lock_event != 0)
			(void) outcome_of_wait(procno, &pending);
		if (pending && watch->rounds_since_failure++ < MAX_ROUNDS_FOR_REPORT)
			return;
		end_lock_wait(procno);

		/*
		 * An error leaves waitStart behind: trust a new value only in a
		 * sleeper.
		 */
		if (event == 0)
			return;
		begin_lock_wait(procno, event);
	}

	if (start != 0 && !record->type_only)
		record->seen_us = age_us(record->wait.wait_start);
	if (first)
		charge = Min(charge, Max(record->seen_us, round->first_us));
	watch->lock_us += charge;
	pgc_sample_process(procno, watch->pid, true, first, charge);
}

/* Waits for one tranche in successive rounds cannot be told apart. */
static void
sample_lwlock_wait(int procno, uint32 event, const Round *round)
{
	Watch	   *watch = &watches[procno];
	bool		first = event != watch->lwlock_event;
	uint64		charge = first ? round->first_us : round->elapsed_us;

	if (first)
	{
		end_lwlock_wait(procno);
		if (event == 0)
			return;
		watch->lwlock_event = event;
		watch->lwlock_us = 0;
	}
	watch->lwlock_us += charge;
	pgc_sample_process(procno, watch->pid, false, first, charge);
}

static void
sample_process(int procno, const Round *round)
{
	volatile PGPROC *proc = &ProcGlobal->allProcs[procno];
	Watch	   *watch = &watches[procno];
	int			pid = pgc_enabled ? proc->pid : 0;
	uint32		event;
	uint32		lock_event;
	uint32		lwlock_event;

	if (pid != watch->pid)
	{
		end_lock_wait(procno);
		end_lwlock_wait(procno);
		watch->pid = pid;
	}
	if (pid == 0)
		return;

	event = proc->wait_event_info;
	lock_event = (event & WAIT_CLASS_MASK) == PG_WAIT_LOCK ? event : 0;
	lwlock_event = (event & WAIT_CLASS_MASK) == PG_WAIT_LWLOCK ? event : 0;
	if (lock_event != 0 && watch->lock_event == 0 && pgc_is_marked_unrecorded(procno, pid))
		lock_event = 0;

	if (lock_event != 0 || watch->lock_event != 0)
		sample_lock_wait(procno, lock_event,
						 proc->waitLock ? (TimestampTz) pg_atomic_read_u64(&proc->waitStart) : 0, round);
	if (lwlock_event != 0 || watch->lwlock_event != 0)
		sample_lwlock_wait(procno, lwlock_event, round);
}

/* Time since *since by the monotonic clock; sets *since to now. */
static uint64
lap_us(instr_time *since)
{
	instr_time	before = *since;
	instr_time	lap;

	INSTR_TIME_SET_CURRENT(*since);
	lap = *since;
	INSTR_TIME_SUBTRACT(lap, before);
	return INSTR_TIME_GET_MICROSEC(lap);
}

static void
sample_all(uint64 elapsed_us)
{
	Round		round = {
		.elapsed_us = elapsed_us,
		.first_us = Min(elapsed_us, (uint64) pgc_sample_interval * 1000 * MAX_FIRST_INTERVALS),
	};

	for (int procno = 0; procno < (int) ProcGlobal->allProcCount; procno++)
		sample_process(procno, &round);
}

static void
at_sampler_exit(int code, Datum arg)
{
	pgc_set_sampler_running(false);
}

void
pgc_sampler_main(Datum arg)
{
	instr_time	last_round;

	pqsignal(SIGHUP, SignalHandlerForConfigReload);
	pqsignal(SIGTERM, SignalHandlerForShutdownRequest);
	BackgroundWorkerUnblockSignals();

	watches = palloc0(sizeof(Watch) * ProcGlobal->allProcCount);
	records = palloc(sizeof(PgcWaitRecord) * ProcGlobal->allProcCount);
	before_shmem_exit(at_sampler_exit, 0);
	pgc_set_sampler_running(true);
	ereport(LOG, errmsg("pg_contention sampler started"));

	INSTR_TIME_SET_CURRENT(last_round);
	while (!ShutdownRequestPending)
	{
		bool		was_enabled = pgc_enabled;

		(void) WaitLatch(MyLatch, WL_LATCH_SET | WL_EXIT_ON_PM_DEATH | (pgc_enabled ? WL_TIMEOUT : 0),
						 pgc_sample_interval, PG_WAIT_EXTENSION);
		ResetLatch(MyLatch);

		if (ConfigReloadPending)
		{
			ConfigReloadPending = false;
			ProcessConfigFile(PGC_SIGHUP);
		}

		/* Time spent switched off is charged to nobody. */
		if (!was_enabled)
			INSTR_TIME_SET_CURRENT(last_round);
		sample_all(lap_us(&last_round));
	}

	/* Not 0, which would keep it from being restarted after a stray SIGTERM. */
	proc_exit(1);
}
