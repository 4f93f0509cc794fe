/*-------------------------------------------------------------------------
 *
 * error_reports.c
 *	  Telling the activity worker of the errors that findings are about.
 *
 * These are a full lock table, and a statement that replay has cancelled.
 * Both are seen on their way to the server's log, so one that PL/pgSQL catches
 * is not, nor is any while log_min_messages is above "error".
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "collect/error_reports.h"
#include "collect/recorder.h"
#include "store/session_reports.h"

static emit_log_hook_type prev_emit_log;

/* The setting that sizes the table that is full.  Translations keep its name. */
static const char *
exhausted_setting(const ErrorData *error)
{
	static const char *const settings[] = {"max_locks_per_transaction", "max_pred_locks_per_transaction"};

	/* RAISE can imitate the code and the hint, but not the message's id. */
	if (error->sqlerrcode != ERRCODE_OUT_OF_MEMORY || error->hint == NULL ||
		error->message_id == NULL || strcmp(error->message_id, "out of shared memory") != 0)
		return NULL;
	for (size_t i = 0; i < lengthof(settings); i++)
	{
		if (strstr(error->hint, settings[i]) != NULL)
			return settings[i];
	}
	return NULL;
}

/* Its SQLSTATE is that of any serialization failure, so go by the untranslated text. */
static bool
is_recovery_conflict(const ErrorData *error)
{
	return error->message_id != NULL && strstr(error->message_id, "due to conflict with recovery") != NULL;
}

static void
report(PgcNoteKind kind, const char *subject)
{
	PgcErrorReport error = {.kind = kind,.count = 1};
	PgcSession	session;

	pgc_session_read(pgc_proc_ref(MyProc), &session, error.query, sizeof(error.query));
	error.pid = session.pid;
	error.userid = session.userid;
	error.dbid = session.dbid;
	error.queryid = session.queryid;
	strlcpy(error.application_name, session.application_name, sizeof(error.application_name));
	strlcpy(error.subject, subject, sizeof(error.subject));
	pgc_report_error(&error);
}

static void
on_emit_log(ErrorData *error)
{
	if (pgc_enabled && (error->elevel == ERROR || error->elevel == FATAL) &&
		IsUnderPostmaster && MyProc != NULL && MyBackendType == B_BACKEND)
	{
		const char *setting = exhausted_setting(error);

		if (setting != NULL)
			report(PGC_NOTE_LOCK_TABLE_FULL, setting);
		else if (is_recovery_conflict(error))
			report(PGC_NOTE_RECOVERY_CONFLICT, error->detail != NULL ? error->detail : "");
	}

	if (prev_emit_log)
		prev_emit_log(error);
}

void
pgc_error_reports_init(void)
{
	prev_emit_log = emit_log_hook;
	emit_log_hook = on_emit_log;
}
