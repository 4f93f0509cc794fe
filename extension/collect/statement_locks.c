/*-------------------------------------------------------------------------
 *
 * statement_locks.c
 *	  Telling the transaction log where statements begin, and what they lock.
 *
 * The log has the statements that the client sent.  Whatever a function or a
 * trigger locks is put down to the client's statement that ran it.  So we need
 * not know how deeply a hook is nested.  A statement begins when a hook first
 * runs for a new client message, or for a later part of a message that has
 * several statements, and its text is always that of the message.
 *
 * With the extended protocol one statement is up to three messages: Parse, Bind
 * and Execute.  We join those.
 *
 * This runs in every statement, and takes no lock.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "access/parallel.h"
#include "catalog/namespace.h"
#include "catalog/pg_class.h"
#include "catalog/pg_inherits.h"
#include "collect/recorder.h"
#include "collect/statement_locks.h"
#include "nodes/nodeFuncs.h"
#include "parser/scansup.h"
#include "store/transaction_log.h"
#include "tcop/tcopprot.h"
#include "utils/fmgroids.h"
#include "utils/lsyscache.h"
#include "utils/rel.h"

/* How many of a plan's tables are noted by name */
#define MAX_TABLES 32

/* The client's statement that this process is in, or was in last */
typedef struct ClientStatement
{
	TimestampTz message;		/* when its latest message arrived */
	LocalTransactionId lxid;
	int			location;		/* where the parser says that it starts */
	int			from;			/* its text within the message */
	int			length;
	bool		more_follows;
	bool		is_logged;
	bool		has_run;		/* it has got further than being parsed */
	bool		is_alone;		/* the first of a transaction that is no block */
	const QueryDesc *started;	/* its plan, if that has yet to run */
} ClientStatement;

static ClientStatement current;

/* Where the parser gives no length, the statement is the rest of the message. */
static void
find_text(const Query *query, bool is_first)
{
	const char *message = debug_query_string;
	int			end;
	int			next;

	current.location = query != NULL ? Max(query->stmt_location, 0) : 0;
	current.from = is_first ? 0 : current.location;
	while (!is_first && scanner_isspace(message[current.from]))
		current.from++;

	if (query == NULL || query->stmt_len <= 0)
	{
		current.length = (int) strnlen(message + current.from, PGC_HISTORY_QUERY_SIZE);
		current.more_follows = false;
		return;
	}

	end = current.location + query->stmt_len;
	if (message[end] == ';')
		end++;
	for (next = end; scanner_isspace(message[next]);)
		next++;
	current.length = end - current.from;
	current.more_follows = message[next] != '\0';
}

static void
note_unknown_tables(LOCKMODE strongest)
{
	for (LOCKMODE mode = AccessShareLock; mode <= strongest; mode++)
		pgc_log_note((PgcNoteType) mode, InvalidOid);
}

/* "query" is the client's statement if it has just been parsed, else NULL. */
static pg_noinline void
begin_statement(const Query *query, int64 queryid, TimestampTz message)
{
	bool		same_message = message == current.message;
	bool		same_transaction = pgc_lxid(MyProc) == current.lxid;
	bool		was_logged = current.is_logged;
	int64		shown_queryid;

	current.message = message;
	current.lxid = pgc_lxid(MyProc);
	current.is_logged = pgc_enabled && pgstat_track_activities && debug_query_string != NULL &&
		!IsParallelWorker() && (!same_message || was_logged || query != NULL);
	if (!current.is_logged)
	{
		current.location = query != NULL ? query->stmt_location : 0;
		pgc_log_abandon();
		return;
	}

	/* A procedure that commits goes on with the same text. */
	if (!same_message || query != NULL)
		find_text(query, !same_message);

	if (was_logged && same_transaction && !current.has_run)
	{
		if (!same_message && pgc_log_latest_is(debug_query_string, current.length))
		{
			pgc_log_next_message();
			return;
		}

		/* It was only prepared, which locks tables that we have not seen. */
		note_unknown_tables(RowExclusiveLock);
		pgc_log_note(PGC_DID_ANYTHING, InvalidOid);
	}
	else if (was_logged && same_transaction && current.is_alone)
	{
		/* It was the start of a pipeline after all. */
		note_unknown_tables(RowExclusiveLock);
		pgc_log_note(PGC_LOCKED_ROWS, InvalidOid);
	}

	shown_queryid = MyBEEntry != NULL ? (int64) MyBEEntry->st_query_id : 0;
	pgc_log_statement(debug_query_string + current.from, current.length,
					  shown_queryid != 0 ? shown_queryid : queryid, current.more_follows);
	if (!was_logged && same_transaction)
		pgc_log_note_unseen();
	current.has_run = false;
	current.is_alone = !same_transaction && !IsTransactionBlock();
	current.started = NULL;
}

/* Returns whether the statement that we are in is being logged. */
static inline bool
enter_statement(int64 queryid)
{
	TimestampTz message = GetCurrentStatementStartTimestamp();

	if (message != current.message || pgc_lxid(MyProc) != current.lxid)
		begin_statement(NULL, queryid, message);
	return current.is_logged;
}

void
pgc_locks_parsed(const char *source, const Query *query)
{
	TimestampTz message = GetCurrentStatementStartTimestamp();

	if (source == debug_query_string && source != NULL &&
		(message != current.message || query->stmt_location > current.location))
		begin_statement(query, (int64) query->queryId, message);
}

/* Tree walker.  Of the built-in functions, only these few keep a lock. */
static bool
may_lock(Node *node, void *context)
{
	if (node == NULL || IsA(node, Const))
		return false;
	if (IsA(node, FuncExpr))
	{
		Oid			function = ((FuncExpr *) node)->funcid;

		if (function >= FirstNormalObjectId || function == F_NEXTVAL || function == F_CURRVAL ||
			function == F_LASTVAL || function == F_SETVAL_REGCLASS_INT8 ||
			function == F_SETVAL_REGCLASS_INT8_BOOL)
			return true;
	}
	return expression_tree_walker(node, may_lock, context);
}

/* Is it like the SELECT 1 with which a pool checks its connections? */
static bool
reads_no_table(const PlannedStmt *pstmt)
{
	return IsA(pstmt->planTree, Result) && list_length(pstmt->rtable) == 1 &&
		linitial_node(RangeTblEntry, pstmt->rtable)->rtekind == RTE_RESULT &&
		!may_lock((Node *) pstmt->planTree->targetlist, NULL);
}

/* What the plan can do to the rows of the tables that it writes to */
static PgcNoteType
kind_of_write(const PlannedStmt *pstmt)
{
	if (pstmt->commandType == CMD_INSERT && !pstmt->hasModifyingCTE && IsA(pstmt->planTree, ModifyTable) &&
		((ModifyTable *) pstmt->planTree)->onConflictAction != ONCONFLICT_UPDATE)
		return PGC_ADDED_ROWS;
	return PGC_LOCKED_ROWS;
}

static pg_noinline void
note_plan(const PlannedStmt *pstmt)
{
	int			room = MAX_TABLES;
	ListCell   *cell;

	if (reads_no_table(pstmt))
		return;
	pgc_log_note(PGC_DID_ANYTHING, InvalidOid);

	foreach(cell, pstmt->rtable)
	{
		const RangeTblEntry *rte = lfirst_node(RangeTblEntry, cell);

		if (rte->relid < FirstNormalObjectId || rte->rellockmode == NoLock || rte->rellockmode > RowExclusiveLock)
			continue;
		if (room-- == 0)
		{
			bool		only_reads = pstmt->resultRelations == NIL && pstmt->rowMarks == NIL;

			note_unknown_tables(only_reads ? AccessShareLock : RowExclusiveLock);
			if (!only_reads)
				pgc_log_note(PGC_LOCKED_ROWS, InvalidOid);
			break;
		}

		pgc_log_note((PgcNoteType) rte->rellockmode, rte->relid);
		if (rte->rellockmode == RowShareLock)
			pgc_log_note(PGC_LOCKED_ROWS, rte->relid);
		else if (rte->rellockmode == RowExclusiveLock && rte->relkind == RELKIND_PARTITIONED_TABLE)
			pgc_log_rows_pending();
		else if (rte->rellockmode == RowExclusiveLock)
			pgc_log_note(kind_of_write(pstmt), rte->relid);
	}
}

void
pgc_locks_executor_start(const QueryDesc *desc)
{
	if (!enter_statement((int64) desc->plannedstmt->queryId))
		return;
	current.has_run = true;
	current.started = desc;

	/* A transaction's only statement took all its locks, whichever they are. */
	if (current.is_alone)
		pgc_log_note(PGC_DID_ANYTHING, InvalidOid);
	else
		note_plan(desc->plannedstmt);
}

/* Bind starts a query's plan, and Execute, a message of its own, runs it. */
void
pgc_locks_executor_run(const QueryDesc *desc)
{
	TimestampTz message = GetCurrentStatementStartTimestamp();

	if (message == current.message)
		return;
	if (desc == current.started && current.is_logged && pgc_lxid(MyProc) == current.lxid)
	{
		current.message = message;
		pgc_log_next_message();
	}
	else
		pgc_locks_executor_start(desc);
}

/* The plan has ended.  It names no partition that it only routed rows to. */
void
pgc_locks_routed_rows(const QueryDesc *desc)
{
	ListCell   *cell;

	if (!current.is_logged)
		return;
	foreach(cell, desc->estate->es_tuple_routing_result_relations)
	{
		Oid			relid = RelationGetRelid(((ResultRelInfo *) lfirst(cell))->ri_RelationDesc);

		pgc_log_note(PGC_TOOK_ROW_EXCLUSIVE, relid);
		pgc_log_note(kind_of_write(desc->plannedstmt), relid);
	}
}

void
pgc_locks_utility_start(const PlannedStmt *pstmt)
{
	const Node *node = pstmt->utilityStmt;

	if (!enter_statement((int64) pstmt->queryId))
		return;
	current.has_run = true;
	current.started = NULL;
	current.is_alone = current.is_alone && !IsA(node, TransactionStmt) && !IsA(node, VariableSetStmt);

	switch (nodeTag(node))
	{
		case T_TransactionStmt:
		case T_VariableSetStmt:
		case T_VariableShowStmt:
		case T_ConstraintsSetStmt:
		case T_DeallocateStmt:
		case T_ClosePortalStmt:
		case T_ListenStmt:
		case T_NotifyStmt:
			return;
		case T_CallStmt:
		case T_DeclareCursorStmt:
		case T_DoStmt:
		case T_ExecuteStmt:
		case T_ExplainStmt:
		case T_FetchStmt:
			break;				/* we will see the plans that they run */
		case T_CopyStmt:
			if (((const CopyStmt *) node)->is_from)
				pgc_log_rows_pending();
			break;
		case T_LockStmt:
			if (((const LockStmt *) node)->mode > RowExclusiveLock)
				pgc_log_note(PGC_RAN_DDL, InvalidOid);
			break;
		case T_PrepareStmt:
			note_unknown_tables(RowExclusiveLock);
			break;
		default:
			note_unknown_tables(AccessShareLock);
			pgc_log_note(PGC_RAN_DDL, InvalidOid);
			break;
	}
	pgc_log_note(PGC_DID_ANYTHING, InvalidOid);
}

/*
 * The statement has just looked this name up and locked the table, so the
 * lookups here are answered from the caches that it filled.  Returns the
 * table, or InvalidOid if its children or a view's tables are locked too.
 */
static Oid
note_named_table(const RangeVar *name, LOCKMODE mode)
{
	Oid			relid = IsTransactionBlock() ? RangeVarGetRelid(name, NoLock, true) : InvalidOid;

	pgc_log_note((PgcNoteType) mode, relid);
	if (OidIsValid(relid) && get_rel_relkind(relid) == RELKIND_RELATION && !has_subclass(relid))
		return relid;
	pgc_log_note((PgcNoteType) mode, InvalidOid);
	return InvalidOid;
}

/* LOCK and COPY take weak locks without a plan. */
void
pgc_locks_utility_end(const Node *statement)
{
	if (!current.is_logged)
		return;

	if (IsA(statement, LockStmt) && ((const LockStmt *) statement)->mode <= RowExclusiveLock)
	{
		const LockStmt *lock = (const LockStmt *) statement;
		ListCell   *cell;

		foreach(cell, lock->relations)
			note_named_table(lfirst_node(RangeVar, cell), lock->mode);
	}
	else if (IsA(statement, CopyStmt) && ((const CopyStmt *) statement)->relation != NULL)
	{
		const CopyStmt *copy = (const CopyStmt *) statement;
		Oid			relid = note_named_table(copy->relation, copy->is_from ? RowExclusiveLock : AccessShareLock);

		if (copy->is_from)
			pgc_log_note(PGC_ADDED_ROWS, relid);
	}
}
