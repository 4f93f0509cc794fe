/*-------------------------------------------------------------------------
 *
 * activity_worker.c
 *	  The background worker that samples every session.
 *
 * One sample a second goes to the history.  That is too few to judge a trouble
 * that is only seconds old, so while it is cheap the worker takes more, which
 * go only into the recent causes.  Each stands for the time since the last.
 *
 * The worker connects to no database and has no transaction, snapshot or
 * invalidation queue slot, so nothing can have a reason to wait for it.  It
 * takes no heavyweight lock and touches no file.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "collect/activity_worker.h"
#include "collect/counter_notes.h"
#include "collect/event_notes.h"
#include "collect/recorder.h"
#include "collect/session_sample.h"
#include "portability/instr_time.h"
#include "postmaster/bgworker.h"
#include "postmaster/interrupt.h"
#include "storage/ipc.h"
#include "store/recent_causes.h"
#include "store/sample_queue.h"
#include "store/sample_requests.h"
#include "utils/guc.h"
#include "utils/memutils.h"
#include "utils/timestamp.h"
#include "utils/wait_event.h"

#define RESTART_SECONDS 5

/* The time between samples, while no more than so many sessions are in them */
#define SHORT_INTERVAL_US	200000
#define FEW_SESSIONS		200

/* If the worker was held up for longer, it cannot say what went on meanwhile. */
#define MAX_DURATION_US		(5 * USECS_PER_SEC)

/*
 * After a sample of many sessions, readers make do with it for this long a
 * session.  So however often they ask, the worker rests most of the time.
 */
#define REST_US_PER_SESSION 50

typedef struct Worker
{
	instr_time	last_sample;
	uint64		unrecorded_us;	/* since the last sample for the history */
	uint64		uncounted_us;	/* since the counters were read */
	int64		recorded_second;
	FullTransactionId horizon;
	int			nsessions;		/* in the last sample */
} Worker;

PGDLLEXPORT void pgc_activity_worker_main(Datum arg);

void
pgc_activity_worker_register(void)
{
	BackgroundWorker worker = {
		.bgw_name = "pg_contention activity",
		.bgw_type = "pg_contention activity",
		.bgw_flags = BGWORKER_SHMEM_ACCESS,
		.bgw_start_time = BgWorkerStart_ConsistentState,
		.bgw_restart_time = RESTART_SECONDS,
		.bgw_library_name = "pg_contention",
		.bgw_function_name = "pgc_activity_worker_main",
	};

	if (!IsBinaryUpgrade)
		RegisterBackgroundWorker(&worker);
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
take_sample(Worker *worker, bool requested)
{
	uint64		elapsed_us = lap_us(&worker->last_sample);
	PgcSample	sample = {.time = GetCurrentTimestamp(),.duration_us = Min(elapsed_us, MAX_DURATION_US)};
	bool		new_second = sample.time / USECS_PER_SEC != worker->recorded_second;
	PgcNoteList notes = {0};

	worker->unrecorded_us += sample.duration_us;
	worker->uncounted_us += elapsed_us;

	/* An older horizon is safe, and XidGenLock may be the very trouble. */
	pgc_try_read_next_xid(&worker->horizon);
	sample.horizon = worker->horizon;
	pgc_sample_sessions(&sample);
	worker->nsessions = sample.nsessions;

	pgc_note_errors(&notes);
	pgc_examine_lwlock_waits(&sample);
	if (new_second || requested)
	{
		pgc_note_lwlock_waits(&notes, &sample);
		pgc_note_counters(&notes, worker->uncounted_us);
		worker->uncounted_us = 0;
	}
	sample.notes = notes.notes;
	sample.nnotes = notes.count;
	pgc_recent_causes_add(&sample);

	if (new_second)
	{
		sample.duration_us = Min(worker->unrecorded_us, MAX_DURATION_US);
		worker->unrecorded_us = 0;
		worker->recorded_second = sample.time / USECS_PER_SEC;
	}
	else
		sample.duration_us = sample.nsessions = 0;
	if (new_second || sample.nnotes > 0)
		pgc_history_offer(&sample);
}

/* Start from now: what went on while nothing was recorded is no evidence. */
static void
start_sampling(Worker *worker)
{
	PgcNoteList ignored = {0};

	pgc_note_counters(&ignored, 0);
	memset(worker, 0, sizeof(Worker));
	worker->horizon = ReadNextFullTransactionId();
	INSTR_TIME_SET_CURRENT(worker->last_sample);
	worker->recorded_second = GetCurrentTimestamp() / USECS_PER_SEC;
}

/* Samples keep step with the wall clock, so that every second has its own. */
static long
ms_to_next_sample(const Worker *worker)
{
	int64		interval = worker->nsessions <= FEW_SESSIONS ? SHORT_INTERVAL_US : USECS_PER_SEC;

	return (long) ((interval - GetCurrentTimestamp() % interval) / 1000 + 1);
}

static void
at_worker_exit(int code, Datum arg)
{
	pgc_requests_set_worker(NULL);
}

void
pgc_activity_worker_main(Datum arg)
{
	MemoryContext context = AllocSetContextCreate(TopMemoryContext, "pg_contention sample", ALLOCSET_DEFAULT_SIZES);
	Worker		worker;

	pqsignal(SIGHUP, SignalHandlerForConfigReload);
	pqsignal(SIGTERM, SignalHandlerForShutdownRequest);
	BackgroundWorkerUnblockSignals();

	MemoryContextSwitchTo(context);
	start_sampling(&worker);
	before_shmem_exit(at_worker_exit, 0);
	pgc_requests_set_worker(MyLatch);
	ereport(LOG, errmsg("pg_contention activity worker started"));

	while (!ShutdownRequestPending)
	{
		bool		was_enabled = pgc_enabled;
		bool		requested;
		int			woken_by;

		woken_by = WaitLatch(MyLatch, WL_LATCH_SET | WL_EXIT_ON_PM_DEATH | (pgc_enabled ? WL_TIMEOUT : 0),
							 ms_to_next_sample(&worker), PG_WAIT_EXTENSION);
		ResetLatch(MyLatch);

		if (ConfigReloadPending)
		{
			ConfigReloadPending = false;
			ProcessConfigFile(PGC_SIGHUP);
		}

		requested = pgc_requests_take();
		if (pgc_enabled && !was_enabled)
			start_sampling(&worker);
		else if (pgc_enabled && (requested || (woken_by & WL_TIMEOUT)))
			take_sample(&worker, requested);
		pgc_requests_answer(worker.nsessions > FEW_SESSIONS ? (int64) worker.nsessions * REST_US_PER_SESSION : 0);
		MemoryContextReset(context);
	}

	/* Not 0, which would keep it from being restarted after a stray SIGTERM. */
	proc_exit(1);
}
