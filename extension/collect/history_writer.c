/*-------------------------------------------------------------------------
 *
 * history_writer.c
 *	  The background worker that writes the history's files.
 *
 * It is the only process that does I/O for the history unasked, so a slow or
 * full disk holds up nobody else.  It has no database, transaction or snapshot.
 *
 * Each round takes in what has arrived and appends it.  Every few seconds the
 * batched rows follow, and the file is synced: that bounds what a crash loses.
 * When it may not write, it drops what arrives, and looks again in each round.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "collect/history_batch.h"
#include "collect/history_intake.h"
#include "collect/history_names.h"
#include "collect/history_writer.h"
#include "collect/long_waits.h"
#include "collect/role_budget.h"
#include "portability/instr_time.h"
#include "postmaster/bgworker.h"
#include "postmaster/interrupt.h"
#include "storage/ipc.h"
#include "storage/latch.h"
#include "store/history_folder.h"
#include "store/history_output.h"
#include "store/history_upkeep.h"
#include "utils/guc.h"
#include "utils/memutils.h"
#include "utils/timestamp.h"
#include "utils/wait_event.h"

#define RESTART_SECONDS 2

/* Sleeps between rounds: as a rule, and while waits keep finishing */
#define QUIET_MS 1000
#define BUSY_MS 250

#define SYNC_US (5 * USECS_PER_SEC / 2)
#define SURVEY_US USECS_PER_MINUTE
#define RETRY_US (2 * USECS_PER_SEC)

/* At shutdown, sessions end their waits while we are told to leave. */
#define LAST_ROUNDS 10
#define LAST_ROUND_MS 30

typedef struct Writer
{
	PgcWriterReport report;
	PgcWriterRequests done;
	bool		is_survey_due;
	bool		has_upkeep_left;

	/* By the monotonic clock, in microseconds */
	int64		now;
	int64		next_sync;
	int64		next_survey;
	int64		next_try;		/* after a problem */
} Writer;

PGDLLEXPORT void pgc_history_writer_main(Datum arg);

void
pgc_history_writer_register(void)
{
	BackgroundWorker worker = {
		.bgw_name = "pg_contention history writer",
		.bgw_type = "pg_contention history writer",
		.bgw_flags = BGWORKER_SHMEM_ACCESS,
		.bgw_start_time = BgWorkerStart_ConsistentState,
		.bgw_restart_time = RESTART_SECONDS,
		.bgw_library_name = "pg_contention",
		.bgw_function_name = "pgc_history_writer_main",
	};

	if (!IsBinaryUpgrade)
		RegisterBackgroundWorker(&worker);
}

static int64
monotonic_us(void)
{
	instr_time	now;

	INSTR_TIME_SET_CURRENT(now);
	return (int64) INSTR_TIME_GET_MICROSEC(now);
}

static bool
is_stopped(const Writer *writer)
{
	return writer->report.problem[0] != '\0';
}

/* The log hears of a problem once, however long it lasts and whatever it becomes. */
static void
set_problem(Writer *writer, const char *problem)
{
	if (problem != NULL && !is_stopped(writer))
		ereport(LOG,
				errmsg("pg_contention has stopped writing its history: %s", problem),
				errdetail("It will resume by itself when it can."));
	else if (problem == NULL && is_stopped(writer) && pgc_retention > 0)
		ereport(LOG, errmsg("pg_contention has resumed writing its history"));

	strlcpy(writer->report.problem, problem != NULL ? problem : "", PGC_PROBLEM_SIZE);
	if (problem != NULL)
	{
		pgc_output_abandon();
		writer->next_try = writer->now + RETRY_US;
	}
}

static void
forget_everything(Writer *writer)
{
	int			newer;

	pgc_turn_away(false);
	pgc_output_abandon();
	pgc_reset_long_waits();
	pgc_reset_budgets();

	/* The caller of forget() tries too, and reports any problem. */
	(void) pgc_remove_files(&newer);
	writer->is_survey_due = true;
}

static char *
keep_up(Writer *writer, bool may_write)
{
	if (writer->is_survey_due || writer->now >= writer->next_survey)
	{
		(void) pgc_survey_files();
		writer->is_survey_due = false;
		writer->next_survey = writer->now + SURVEY_US;
	}
	pgc_output_describe(&writer->report);
	return pgc_upkeep(&writer->report, may_write && !ShutdownRequestPending, &writer->has_upkeep_left);
}

/* Make sure that there is a file for what happens now. */
static char *
prepare_file(Writer *writer, TimestampTz now)
{
	char	   *problem = pgc_check_folder(is_stopped(writer));

	/* If room could not be made last time, add nothing until it can. */
	if (problem == NULL && is_stopped(writer))
		problem = keep_up(writer, true);
	if (problem != NULL || !pgc_output_needs_file(now))
		return problem;

	pgc_output_close();
	if ((problem = pgc_claim_folder()) != NULL)
		return problem;
	pgc_output_begin(now, pgc_survey_files());
	writer->is_survey_due = true;
	return NULL;
}

static char *
write_arrivals(Writer *writer, bool must_flush, bool *waits_finished)
{
	TimestampTz now = GetCurrentTimestamp();
	bool		is_sync_due = writer->now >= writer->next_sync || ShutdownRequestPending;
	char	   *problem = prepare_file(writer, now);

	if (problem != NULL)
		return problem;

	*waits_finished = pgc_take_in(now);
	if (is_sync_due || must_flush)
		pgc_encode_batch(now);
	if (is_sync_due)
		writer->next_sync = writer->now + SYNC_US;

	/* An idle server's disk is left in peace. */
	return pgc_output_write(is_sync_due && pgc_took_in_news());
}

/* Returns whether any wait had finished. */
static bool
do_round(Writer *writer)
{
	PgcWriterRequests asked = pgc_writer_requests();
	bool		is_trying = pgc_retention > 0 && writer->now >= writer->next_try;
	bool		waits_finished = false;
	char	   *problem = NULL;
	char	   *upkeep_problem;

	if (asked.forgets != writer->done.forgets || (pgc_retention == 0 && pgc_output_encoder() != NULL))
		forget_everything(writer);
	if (is_trying)
		problem = write_arrivals(writer, asked.flushes != writer->done.flushes, &waits_finished);
	if (!is_trying || problem != NULL)
		pgc_turn_away(pgc_retention > 0);

	upkeep_problem = keep_up(writer, is_trying && problem == NULL);
	if (is_trying)
		set_problem(writer, problem != NULL ? problem : upkeep_problem);
	else if (pgc_retention == 0)
		set_problem(writer, NULL);

	writer->done = asked;
	pgc_output_describe(&writer->report);
	pgc_publish_report(&writer->report, &writer->done);
	return waits_finished;
}

static void
reload_settings(Writer *writer)
{
	/*
	 * The encoder marks statements by keep_constants, which may be about to
	 * change.
	 */
	if (pgc_output_encoder() != NULL)
	{
		pgc_encode_batch(GetCurrentTimestamp());
		set_problem(writer, pgc_output_write(false));
	}

	ConfigReloadPending = false;
	ProcessConfigFile(PGC_SIGHUP);
	writer->is_survey_due = true;
	writer->next_try = 0;
}

void
pgc_history_writer_main(Datum arg)
{
	MemoryContext round_context = AllocSetContextCreate(TopMemoryContext, "pg_contention writer's round",
														ALLOCSET_DEFAULT_SIZES);
	Writer		writer = {.is_survey_due = true,.now = monotonic_us()};
	int			last_rounds = 0;

	pqsignal(SIGHUP, SignalHandlerForConfigReload);
	pqsignal(SIGTERM, SignalHandlerForShutdownRequest);
	BackgroundWorkerUnblockSignals();

	pgc_reset_long_waits();
	pgc_reset_budgets();
	pgc_attach_writer(&writer.done);

	for (;;)
	{
		bool		is_leaving = ShutdownRequestPending;
		int64		before = writer.now;
		long		sleep_ms = QUIET_MS;

		MemoryContextSwitchTo(round_context);
		if (ConfigReloadPending)
			reload_settings(&writer);
		writer.now = monotonic_us();
		pgc_refill_budgets(writer.now - before);
		pgc_begin_naming(writer.now - before);

		if (do_round(&writer) || writer.has_upkeep_left)
			sleep_ms = BUSY_MS;
		else if (!is_stopped(&writer))
			pgc_listen_for_wait();
		MemoryContextReset(round_context);

		if (is_leaving && (!pgc_any_long_wait() || ++last_rounds == LAST_ROUNDS))
			break;
		(void) WaitLatch(MyLatch, WL_LATCH_SET | WL_TIMEOUT | WL_EXIT_ON_PM_DEATH,
						 ShutdownRequestPending ? LAST_ROUND_MS : sleep_ms, PG_WAIT_EXTENSION);
		ResetLatch(MyLatch);
	}

	pgc_output_close();

	/* Not 0, which would keep it from being restarted after a stray SIGTERM. */
	proc_exit(1);
}
