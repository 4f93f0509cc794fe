/*-------------------------------------------------------------------------
 *
 * error_watch.c
 *	  Noticing the errors that end lock waits.
 *
 * emit_log_hook would miss an error that PL/pgSQL catches, and any that is not
 * logged.  An error context callback is called for all of them, while they are
 * raised.  So we keep one at the bottom of error_context_stack.  It adds nothing
 * to the error.
 *
 * The server empties that stack after an error.  We put the callback back when
 * a transaction or a subtransaction ends, or else at the next parse.  A session
 * starts in a transaction, so we are in place before its first statement.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "collect/deadlock_capture.h"
#include "collect/error_watch.h"
#include "collect/recorder.h"
#include "storage/ipc.h"
#include "store/wait_marks.h"
#include "utils/memutils.h"
#include "utils/timeout.h"

/* The start of the latest failed wait that we have dealt with */
static TimestampTz handled_start;

/*
 * If our latest wait failed and we have yet to deal with it, return when it
 * began, else 0.  waitStatus stays as it is until the next wait.  waitStart
 * does not in every release, but it is a copy of this timer's starting time.
 */
static TimestampTz
unhandled_failure(void)
{
	TimestampTz start;

	if (MyProc->waitStatus == PROC_WAIT_STATUS_OK)
		return 0;
	start = get_timeout_start_time(DEADLOCK_TIMEOUT);
	return start != handled_start ? start : 0;
}

static TimestampTz
take_failed_wait(void)
{
	TimestampTz start = unhandled_failure();

	if (start != 0)
		handled_start = start;
	return start;
}

/* One code stands for several causes, so we go by the untranslated message. */
static PgcOutcome
outcome_of(const ErrorData *error)
{
	const char *message = error->message_id != NULL ? error->message_id : "";

	if (strstr(message, "conflict with recovery") != NULL)
		return PGC_OUTCOME_RECOVERY_CONFLICT;
	if (error->elevel >= FATAL)
		return PGC_OUTCOME_TERMINATED;
	if (error->sqlerrcode == ERRCODE_T_R_DEADLOCK_DETECTED)
		return PGC_OUTCOME_DEADLOCK;
	if (error->sqlerrcode == ERRCODE_LOCK_NOT_AVAILABLE)
		return PGC_OUTCOME_LOCK_TIMEOUT;
	if (strstr(message, "statement timeout") != NULL)
		return PGC_OUTCOME_STATEMENT_TIMEOUT;
	return PGC_OUTCOME_CANCELLED;
}

static void
on_lock_error(const ErrorData *error)
{
	TimestampTz wait_start = take_failed_wait();

	/* A deadlock that is found at once starts no timer. */
	if (wait_start < GetCurrentStatementStartTimestamp())
		wait_start = 0;
	if (wait_start != 0)
		pgc_mark_failure(wait_start, outcome_of(error));

	/* A user's RAISE can have this code too. */
	if (pgc_enabled && error->sqlerrcode == ERRCODE_T_R_DEADLOCK_DETECTED && error->detail != NULL &&
		error->funcname != NULL && strcmp(error->funcname, "DeadLockReport") == 0)
		pgc_capture_deadlock(error->detail, wait_start);
}

/* Called for every message, whatever its level. */
static void
on_error(void *arg)
{
	int			code = geterrcode();
	MemoryContext error_context;
	MemoryContext copy_context;
	ErrorData  *error;

	if (MyProc == NULL || CritSectionCount > 0 || code == ERRCODE_SUCCESSFUL_COMPLETION)
		return;
	if (code != ERRCODE_T_R_DEADLOCK_DETECTED && unhandled_failure() == 0)
		return;

	/* CopyErrorData() will not work in the context that we are called in. */
	copy_context = AllocSetContextCreate(TopMemoryContext, "pg_contention error", ALLOCSET_SMALL_SIZES);
	error_context = MemoryContextSwitchTo(copy_context);
	error = CopyErrorData();
	if (error->elevel >= ERROR)
		on_lock_error(error);
	MemoryContextSwitchTo(error_context);
	MemoryContextDelete(copy_context);
}

void
pgc_watch_errors(void)
{
	static ErrorContextCallback watcher = {.callback = on_error};
	TimestampTz missed;

	if (likely(error_context_stack != NULL) || proc_exit_inprogress || MyProc == NULL)
		return;
	error_context_stack = &watcher;

	missed = take_failed_wait();
	if (missed != 0)
		pgc_mark_failure(missed, PGC_OUTCOME_UNKNOWN);

	/* Other kinds of process may empty the stack without our noticing. */
	if (MyBackendType == B_BACKEND)
		pgc_mark_watching();
}
