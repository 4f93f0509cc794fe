/*-------------------------------------------------------------------------
 *
 * statement_hooks.c
 *	  Telling statement_usage.c where statements and transactions begin and end.
 *
 * These hooks run in every statement, and are all that we cost one that does
 * not wait.  For a top-level statement they only compare a few words.  A nested
 * one also pays for a PG_TRY block.
 *
 * We do not ask for query ids to be computed, which would cost several times
 * as much.  pg_stat_statements does, or compute_query_id = on.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "collect/error_watch.h"
#include "collect/statement_hooks.h"
#include "collect/statement_locks.h"
#include "collect/statement_usage.h"
#include "commands/prepare.h"
#include "executor/executor.h"
#include "optimizer/planner.h"
#include "parser/analyze.h"
#include "store/transaction_log.h"
#include "tcop/pquery.h"
#include "tcop/tcopprot.h"
#include "tcop/utility.h"
#include "utils/memutils.h"

/*
 * Make "call" as a phase of a nested statement.  If the statement published
 * itself for parallel workers, that is taken back, unless it fails: its
 * workers are then still there, and have yet to count their last waits.
 */
#define CALL_NESTED(queryid, tree, call) \
	do { \
		PgcNested	statement; \
		pgc_charge_enter(&statement, (int64) (queryid), (Node *) (tree)); \
		PG_TRY(); \
		{ \
			call; \
		} \
		PG_FINALLY(); \
		{ \
			pgc_charge_leave(&statement); \
		} \
		PG_END_TRY(); \
		if (unlikely(pgc_stack.published == &statement)) \
			pgc_stack_publish(); \
	} while (0)

/* The hooks that we replaced, or else the standard functions */
static post_parse_analyze_hook_type next_post_parse_analyze;
static planner_hook_type next_planner;
static ExecutorStart_hook_type next_ExecutorStart;
static ExecutorRun_hook_type next_ExecutorRun;
static ExecutorFinish_hook_type next_ExecutorFinish;
static ProcessUtility_hook_type next_ProcessUtility;

/* A statement with no id of its own is part of the one around it. */
static inline bool
is_nested(int64 queryid)
{
	return queryid != 0 && MyBEEntry != NULL &&
		unlikely(queryid != (int64) MyBEEntry->st_query_id) && pgc_stack_is_nested(queryid);
}

static inline void
settle(void)
{
	if (pgc_charge_due())
		pgc_settle_usage();
}

static void
on_post_parse_analyze(ParseState *pstate, Query *query, JumbleState *jstate)
{
	if (next_post_parse_analyze)
		next_post_parse_analyze(pstate, query, jstate);

	/* One client message can hold several top-level statements. */
	if (pstate->p_sourcetext == debug_query_string)
		pgc_stack_note_role();
	pgc_watch_errors();
	pgc_locks_parsed(pstate->p_sourcetext, query);
	if (pgc_charge_due())
		pgc_charge_parsed((Node *) query);
}

/* The nested cases are out of line, to keep sigsetjmp() out of the others. */
static pg_noinline PlannedStmt *
plan_nested(Query *query, const char *text, int options, ParamListInfo params)
{
	PlannedStmt *volatile plan = NULL;

	CALL_NESTED(query->queryId, query, plan = next_planner(query, text, options, params));
	return plan;
}

static PlannedStmt *
on_planner(Query *query, const char *text, int options, ParamListInfo params)
{
	pgc_stack_note_message();
	if (is_nested((int64) query->queryId))
		return plan_nested(query, text, options, params);
	settle();
	return next_planner(query, text, options, params);
}

static pg_noinline void
start_nested(QueryDesc *desc, int eflags)
{
	CALL_NESTED(desc->plannedstmt->queryId, desc->plannedstmt, next_ExecutorStart(desc, eflags));
}

static void
on_ExecutorStart(QueryDesc *desc, int eflags)
{
	pgc_stack_note_message();
	pgc_locks_executor_start(desc);
	if (is_nested((int64) desc->plannedstmt->queryId))
		start_nested(desc, eflags);
	else
	{
		next_ExecutorStart(desc, eflags);
		settle();
	}
}

static inline void
run_plan(PGC_EXECUTOR_RUN_PARAMS)
{
	if (unlikely(queryDesc->plannedstmt->parallelModeNeeded))
		pgc_stack_publish();
	next_ExecutorRun(PGC_EXECUTOR_RUN_ARGS);
}

static pg_noinline void
run_nested(PGC_EXECUTOR_RUN_PARAMS)
{
	CALL_NESTED(queryDesc->plannedstmt->queryId, NULL, run_plan(PGC_EXECUTOR_RUN_ARGS));
}

static void
on_ExecutorRun(PGC_EXECUTOR_RUN_PARAMS)
{
	pgc_stack_note_message();
	pgc_locks_executor_run(queryDesc);
	if (is_nested((int64) queryDesc->plannedstmt->queryId))
		run_nested(PGC_EXECUTOR_RUN_ARGS);
	else
	{
		run_plan(PGC_EXECUTOR_RUN_ARGS);
		settle();
	}
}

static pg_noinline void
finish_nested(QueryDesc *desc)
{
	CALL_NESTED(desc->plannedstmt->queryId, NULL, next_ExecutorFinish(desc));
}

static void
on_ExecutorFinish(QueryDesc *desc)
{
	if (unlikely(desc->estate->es_tuple_routing_result_relations != NIL))
		pgc_locks_routed_rows(desc);
	if (is_nested((int64) desc->plannedstmt->queryId))
		finish_nested(desc);
	else
	{
		next_ExecutorFinish(desc);
		settle();
	}
}

static int64
prepared_queryid(const char *name)
{
	PreparedStatement *prepared = FetchPreparedStatement(name, false);

	if (prepared != NULL)
	{
		ListCell   *cell;

		foreach(cell, prepared->plansource->query_list)
		{
			if (lfirst_node(Query, cell)->queryId != 0)
				return (int64) lfirst_node(Query, cell)->queryId;
		}
	}
	return 0;
}

/*
 * pg_stat_statements counts PREPARE and EXECUTE as the statement that they
 * carry, and so do we.  Returns true for those two.
 */
static bool
identify_utility(const PlannedStmt *pstmt)
{
	const Node *node = pstmt->utilityStmt;

	if (IsA(node, PrepareStmt))
		pgc_charge_alias(0);
	else if (IsA(node, ExecuteStmt))
		pgc_charge_alias(prepared_queryid(((const ExecuteStmt *) node)->name));
	else
	{
		/* The first run under pg_stat_statements erases a cached plan's id. */
		if (pstmt->queryId == 0 && ActivePortal != NULL && ActivePortal->prepStmtName != NULL &&
			pgstat_get_my_query_id() == 0)
			pgc_charge_alias(prepared_queryid(ActivePortal->prepStmtName));
		return false;
	}
	return true;
}

/* Index builds and VACUUM have parallel workers too. */
static inline void
run_utility(PlannedStmt *pstmt, const char *text, bool read_only,
			ProcessUtilityContext context, ParamListInfo params,
			QueryEnvironment *env, DestReceiver *dest, QueryCompletion *qc)
{
	if (!IsA(pstmt->utilityStmt, TransactionStmt))
		pgc_stack_publish();
	next_ProcessUtility(pstmt, text, read_only, context, params, env, dest, qc);
}

static void
on_ProcessUtility(PlannedStmt *pstmt, const char *text, bool read_only,
				  ProcessUtilityContext context, ParamListInfo params,
				  QueryEnvironment *env, DestReceiver *dest, QueryCompletion *qc)
{
	/*
	 * COMMIT, or a CALL that rolls back, can free pstmt, so it must not be
	 * read once it has run.  LOCK and COPY cannot end the transaction.
	 */
	Node	   *names_tables = IsA(pstmt->utilityStmt, LockStmt) || IsA(pstmt->utilityStmt, CopyStmt) ?
		pstmt->utilityStmt : NULL;

	pgc_stack_note_message();
	pgc_locks_utility_start(pstmt);
	if (context == PROCESS_UTILITY_TOPLEVEL)
	{
		bool		carries_statement = identify_utility(pstmt);
		bool		sets_variable = IsA(pstmt->utilityStmt, VariableSetStmt);

		run_utility(pstmt, text, read_only, context, params, env, dest, qc);
		if (pgc_charge_due())
			pgc_charge_finish();
		if (carries_statement)
			pgc_stack_end_alias();

		/* After SET ROLE, the next statement may wait before any hook runs. */
		if (sets_variable)
			pgc_stack_note_role();
	}
	else if (is_nested((int64) pstmt->queryId))
		CALL_NESTED(pstmt->queryId, NULL,
					run_utility(pstmt, text, read_only, context, params, env, dest, qc));
	else
		run_utility(pstmt, text, read_only, context, params, env, dest, qc);

	if (names_tables != NULL)
		pgc_locks_utility_end(names_tables);
}

static void
after_commit(void *arg)
{
	if (pgc_charge_due())
		pgc_charge_finish();
	pgc_charge_gate.eventful = false;
}

static pg_noinline void
end_transaction(XactEvent event)
{
	static MemoryContextCallback callback = {.func = after_commit};

	if (event == XACT_EVENT_PRE_COMMIT || event == XACT_EVENT_PARALLEL_PRE_COMMIT ||
		event == XACT_EVENT_PRE_PREPARE)
		return;
	pgc_charge_finish();

	/*
	 * Locks are released after the last transaction callback, and one that
	 * has met contention will probably meet more there.  The transaction's
	 * memory is freed later still, so look again then.
	 */
	if (event == XACT_EVENT_COMMIT && pgc_charge_gate.eventful)
		MemoryContextRegisterResetCallback(TopTransactionContext, &callback);
}

static void
on_transaction_event(XactEvent event, void *arg)
{
	if (event == XACT_EVENT_PREPARE)
		pgc_log_hand_over(GetTopTransactionIdIfAny());
	pgc_watch_errors();
	if (pgc_charge_due() || unlikely(pgc_charge_gate.eventful))
		end_transaction(event);
}

/* After a savepoint, a statement's failure aborts only a subtransaction. */
static void
on_subtransaction_event(SubXactEvent event, SubTransactionId id,
						SubTransactionId parent, void *arg)
{
	if (event != SUBXACT_EVENT_ABORT_SUB)
		return;
	pgc_log_roll_back(id);
	pgc_watch_errors();
	if (pgc_charge_due())
		pgc_charge_finish();
}

void
pgc_statement_hooks_init(void)
{
	next_post_parse_analyze = post_parse_analyze_hook;
	post_parse_analyze_hook = on_post_parse_analyze;
	next_planner = planner_hook ? planner_hook : standard_planner;
	planner_hook = on_planner;
	next_ExecutorStart = ExecutorStart_hook ? ExecutorStart_hook : standard_ExecutorStart;
	ExecutorStart_hook = on_ExecutorStart;
	next_ExecutorRun = ExecutorRun_hook ? ExecutorRun_hook : standard_ExecutorRun;
	ExecutorRun_hook = on_ExecutorRun;
	next_ExecutorFinish = ExecutorFinish_hook ? ExecutorFinish_hook : standard_ExecutorFinish;
	ExecutorFinish_hook = on_ExecutorFinish;
	next_ProcessUtility = ProcessUtility_hook ? ProcessUtility_hook : standard_ProcessUtility;
	ProcessUtility_hook = on_ProcessUtility;

	RegisterXactCallback(on_transaction_event, NULL);
	RegisterSubXactCallback(on_subtransaction_event, NULL);
}
