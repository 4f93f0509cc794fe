/*-------------------------------------------------------------------------
 *
 * transaction_statements.c
 *	  The rows of the transaction_statements view.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "access/twophase.h"
#include "inspect/secrets.h"
#include "store/transaction_log.h"
#include "utils/memutils.h"
#include "utils/timestamp.h"
#include "views/result_row.h"
#include "views/text_encoding.h"

typedef struct StatementScan
{
	PgcRow		row;
	PgcReader  *reader;
	PgcSession	session;
	PgcTransactionLog log;		/* a copy of that session's */
	char		running[PGC_HISTORY_QUERY_SIZE];	/* from pg_stat_activity */
} StatementScan;

PG_FUNCTION_INFO_V1(pgc_transaction_statements);

static void
copy_log(const PgcTransactionLog *log, void *arg)
{
	PgcTransactionLog *copy = arg;

	memcpy(copy, log, offsetof(PgcTransactionLog, notes));
	memcpy(copy->texts, log->texts, copy->text_used);
}

static void
emit_statement(StatementScan *scan, uint64 seq, TimestampTz start, int64 queryid, char *query)
{
	const PgcSession *session = &scan->session;
	const char *gid = pgc_text(scan->reader, session->gid, session->dbid);

	pgc_hide_secrets(query);
	pgc_row_add(&scan->row, Int32GetDatum(session->pid), session->pid != 0);
	pgc_row_count(&scan->row, seq, true);
	pgc_row_add(&scan->row, TimestampTzGetDatum(start), true);
	pgc_row_add(&scan->row, Int64GetDatum(queryid), queryid != 0);
	pgc_row_text(&scan->row, pgc_text(scan->reader, query, session->dbid));
	pgc_row_text(&scan->row, session->pid == 0 && gid == NULL ? "" : gid);
	pgc_row_emit(&scan->row);
}

static void
emit_transaction(StatementScan *scan, PgcProcRef ref)
{
	const PgcTransactionLog *log = &scan->log;
	const PgcSession *session = &scan->session;
	bool		logged = pgc_log_visit(ref, copy_log, &scan->log) && (ref.pid == 0 || log->lxid == ref.lxid);
	char		query[PGC_HISTORY_QUERY_SIZE] = "";

	for (int i = 0; logged && i < log->nstatements; i++)
	{
		const PgcLoggedStatement *statement = &log->statements[i];

		if (statement->id < log->first)
			continue;
		pgc_log_copy_text(log, statement, query);
		emit_statement(scan, statement->id - log->first + 1, statement->start, statement->queryid, query);
	}

	/* A statement that waits for a table is not in the log until it has it. */
	pgc_hide_secrets(scan->running);
	if (session->kind != PGC_KIND_CLIENT || session->state != STATE_RUNNING)
		return;
	if (logged && session->query_start > log->message_start && strcmp(query, scan->running) != 0)
		emit_statement(scan, log->latest - log->first + 2, session->query_start, session->queryid, scan->running);
	else if (!logged && session->query_start == session->xact_start)
		emit_statement(scan, 1, session->query_start, session->queryid, scan->running);
}

Datum
pgc_transaction_statements(PG_FUNCTION_ARGS)
{
	StatementScan *scan = palloc(sizeof(StatementScan));
	MemoryContext session_context;

	pgc_require_preload();
	pgc_row_init(&scan->row, fcinfo, "int4 int8 timestamptz int8 text text");
	scan->reader = pgc_reader_begin();
	session_context = AllocSetContextCreate(CurrentMemoryContext, "pg_contention transaction",
											ALLOCSET_DEFAULT_SIZES);

	for (int procno = 0; procno < (int) ProcGlobal->allProcCount + max_prepared_xacts; procno++)
	{
		PgcProcRef	ref = pgc_proc_ref(&ProcGlobal->allProcs[procno]);
		bool		is_open = ref.pid != 0 ? LocalTransactionIdIsValid(ref.lxid) : TransactionIdIsValid(ref.prepared_xid);

		CHECK_FOR_INTERRUPTS();
		if (is_open && pgc_session_read(ref, &scan->session, scan->running, sizeof(scan->running)) &&
			pgc_may_see(scan->reader, scan->session.userid))
		{
			MemoryContext outer = MemoryContextSwitchTo(session_context);

			emit_transaction(scan, ref);
			MemoryContextSwitchTo(outer);
			MemoryContextReset(session_context);
		}
	}
	MemoryContextDelete(session_context);
	pgc_reader_end(scan->reader);
	return (Datum) 0;
}
