/*-------------------------------------------------------------------------
 *
 * statement_stack.c
 *	  Which statements this process is in the middle of, and as which roles.
 *
 * The top-level statement is the one whose query id pg_stat_activity shows.  It
 * keeps that id while it commits.  Its role is the one that started it: a
 * function with a SET role clause changes GetOuterUserId() while it runs.
 *
 * The server tells a parallel worker only its leader's top-level query id.  So
 * a leader publishes its stack, and a worker's own is stacked on top of that.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "access/parallel.h"
#include "collect/statement_stack.h"
#include "utils/backend_status.h"

/*
 * Sometimes pg_stat_activity shows the id of a wrapper, such as EXECUTE, where
 * pg_stat_statements counts the statement inside.  As long as it shows "shown"
 * and the same client message is running, we use "meant" instead.
 */
typedef struct QueryAlias
{
	TimestampTz message_start;
	int64		shown;
	int64		meant;
} QueryAlias;

PgcStatementStack pgc_stack;

static QueryAlias top_alias;

static bool
alias_applies(int64 shown)
{
	return top_alias.message_start != 0 && top_alias.shown == shown &&
		top_alias.message_start == GetCurrentStatementStartTimestamp();
}


/* Use this id for the top-level statement; 0 if parsing has yet to tell it. */
void
pgc_stack_alias(int64 queryid)
{
	top_alias.message_start = GetCurrentStatementStartTimestamp();
	top_alias.shown = (int64) pgstat_get_my_query_id();
	top_alias.meant = queryid;
}

/* The top-level statement has been parsed.  If it has an alias, this is it. */
void
pgc_stack_resolve_alias(int64 queryid)
{
	if (alias_applies((int64) pgstat_get_my_query_id()))
		top_alias.meant = queryid;
}

/*
 * The statement has run.  Its alias stays, so that it pays for its commit.  But
 * an alias for id 0 must go: the next statement shows 0 too until it is parsed.
 */
void
pgc_stack_end_alias(void)
{
	if (top_alias.shown == 0)
		top_alias.message_start = 0;
}

/* In a parallel worker, what its leader has published for it; else NULL. */
const PgcLeaderStatements *
pgc_stack_of_leader(void)
{
	const PgcLeaderStatements *leader;

	if (!IsParallelWorker() || MyProc->lockGroupLeader == NULL)
		return NULL;

	/* A module can start workers from a place that none of our hooks sees. */
	leader = pgc_leader_statements(MyProc->lockGroupLeader);
	return leader->message_start == GetCurrentStatementStartTimestamp() ? leader : NULL;
}

int64
pgc_toplevel_queryid(void)
{
	const PgcLeaderStatements *leader = pgc_stack_of_leader();
	int64		shown = (int64) pgstat_get_my_query_id();

	if (leader != NULL)
		return leader->toplevel.queryid;

	/* These still show the last statement, though it has ended. */
	if (MyBEEntry == NULL || MyBEEntry->st_state == STATE_IDLE || MyBEEntry->st_state == STATE_FASTPATH)
		return 0;
	return alias_applies(shown) ? top_alias.meant : shown;
}

Oid
pgc_toplevel_role(void)
{
	const PgcLeaderStatements *leader = pgc_stack_of_leader();

	if (leader != NULL)
		return leader->toplevel.userid;
	if (OidIsValid(pgc_stack.role) && pgc_stack.role_noted_in == GetCurrentStatementStartTimestamp())
		return pgc_stack.role;
	return GetOuterUserId();
}

bool
pgc_stack_is_nested(int64 queryid)
{
	int64		toplevel = pgc_toplevel_queryid();

	return toplevel != 0 && queryid != toplevel;
}

static bool
leader_has(const PgcLeaderStatements *leader, int64 queryid, Oid userid)
{
	for (int i = 0; i < leader->nnested; i++)
	{
		if (leader->nested[i].queryid == queryid && leader->nested[i].userid == userid)
			return true;
	}
	return false;
}

/* Is this statement "from", or one of the nested statements around that? */
bool
pgc_stack_has(const PgcNested *from, int64 queryid, Oid userid)
{
	const PgcLeaderStatements *leader = pgc_stack_of_leader();

	for (const PgcNested *statement = from; statement != NULL; statement = statement->outer)
	{
		if (statement->queryid == queryid && statement->userid == userid)
			return true;
	}
	return leader != NULL && leader_has(leader, queryid, userid);
}

/*
 * Publish the stack for the workers that this process may be about to start.
 * If it has workers already, they may be reading the last one, so that stays.
 * It is still true of the new workers, and lacks only their inner statements.
 */
void
pgc_stack_publish(void)
{
	PgcLeaderStatements *mine = pgc_leader_statements(MyProc);

	if (IsInParallelMode())
		return;

	mine->message_start = GetCurrentStatementStartTimestamp();
	mine->toplevel.queryid = pgc_toplevel_queryid();
	mine->toplevel.userid = pgc_toplevel_role();
	mine->nnested = 0;
	for (const PgcNested *statement = pgc_stack.innermost;
		 statement != NULL && mine->nnested < PGC_LEADER_DEPTH;
		 statement = statement->outer)
	{
		if (leader_has(mine, statement->queryid, statement->userid))
			continue;
		mine->nested[mine->nnested].queryid = statement->queryid;
		mine->nested[mine->nnested++].userid = statement->userid;
	}
	pgc_stack.published = pgc_stack.innermost;
}
