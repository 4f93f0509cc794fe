/*-------------------------------------------------------------------------
 *
 * statement_usage.c
 *	  Charging waits to the statements that had them.
 *
 * A wait is charged to the top-level statement and to every nested statement
 * in progress, as pg_stat_statements charges time; see statement_stack.c.  The
 * top-level one also pays for deferred triggers and for the commit.
 *
 * A statement takes its first locks before we can know of it: while it is
 * parsed, or while its cached plan is checked.  At top level such waits are
 * held until there is a query id.  A nested statement looks back, as it
 * starts, for the waits on its own tables.
 *
 * All state here is the process's own.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "collect/recorder.h"
#include "collect/source.h"
#include "collect/statement_usage.h"
#include "nodes/nodeFuncs.h"
#include "nodes/plannodes.h"
#include "store/statement_totals.h"
#include "store/wait_history.h"

/* How many of one statement's early waits are remembered one by one */
#define MAX_EARLY_WAITS 16

/* A value of the gate's "seen" that makes the next hook call us */
#define UNFINISHED PG_UINT64_MAX

typedef struct RelationWait
{
	Oid			relid;
	LOCKMODE	mode;
	uint64		microseconds;
} RelationWait;

static const PgcUsage no_usage;
static const uint64 not_attached;

PgcChargeGate pgc_charge_gate = {.changes = &not_attached,.seen = UNFINISHED};

static PgcUsage last_totals;	/* the source's running totals, as last read */
static uint64 last_changes;		/* and its count of changes then */
static PgcUsage held;			/* not yet charged */
static TimestampTz held_in;		/* start of the client message that it is from */

/* History entries that lack their query id */
static uint64 anonymous[MAX_EARLY_WAITS];
static int	nanonymous;

/* Waits since the last hook, which a nested statement may turn out to own */
static RelationWait recent[MAX_EARLY_WAITS];
static int	nrecent;

static void charge(int64 queryid);

/* See pgc_stack_alias().  The next hook has to call us, as the id may change. */
void
pgc_charge_alias(int64 queryid)
{
	pgc_stack_alias(queryid);
	pgc_charge_gate.seen = UNFINISHED;
}

/* Add to "held" what core or the sampler has counted since the last call. */
static void
collect(void)
{
	bool		attached = pgc_charge_gate.changes != &not_attached;
	PgcUsage	totals;

	/*
	 * If an earlier client message left something uncharged, it never got a
	 * query id.  A fast-path function call is an example.
	 */
	if (held_in != GetCurrentStatementStartTimestamp())
	{
		charge(0);
		held_in = GetCurrentStatementStartTimestamp();
	}

	if (!attached)
		pgc_charge_gate.changes = pgc_source->usage_changes();

	pgc_charge_gate.seen = *pgc_charge_gate.changes;
	if (attached && pgc_charge_gate.seen == last_changes)
		return;
	last_changes = pgc_charge_gate.seen;

	pgc_source->read_usage(&totals);
	if (attached && pgc_enabled)
	{
		held.lock_waits += totals.lock_waits - last_totals.lock_waits;
		held.lock_wait_us += totals.lock_wait_us - last_totals.lock_wait_us;
		held.lwlock_waits += totals.lwlock_waits - last_totals.lwlock_waits;
		held.lwlock_wait_us += totals.lwlock_wait_us - last_totals.lwlock_wait_us;
		held.spin_delays += totals.spin_delays - last_totals.spin_delays;
		held.fastpath_overflows += totals.fastpath_overflows - last_totals.fastpath_overflows;
	}
	last_totals = totals;
}

static bool
is_zero(const PgcUsage *usage)
{
	return memcmp(usage, &no_usage, sizeof(PgcUsage)) == 0;
}

static void
charge_nested_statements(void)
{
	const PgcLeaderStatements *leader = pgc_stack_of_leader();

	for (const PgcNested *nested = pgc_stack.innermost; nested != NULL; nested = nested->outer)
	{
		/* A recursive statement pays once. */
		if (!pgc_stack_has(nested->outer, nested->queryid, nested->userid))
			pgc_count_statement(nested->userid, false, nested->queryid, &held);
	}
	for (int i = 0; leader != NULL && i < leader->nnested; i++)
		pgc_count_statement(leader->nested[i].userid, false, leader->nested[i].queryid, &held);
}

/* Charge what is held to this top-level statement and to the nested ones. */
static void
charge(int64 queryid)
{
	for (int i = 0; i < nanonymous && queryid != 0; i++)
		pgc_history_set_queryid(anonymous[i], queryid);
	nanonymous = 0;

	/* Neither a process that is starting nor autovacuum runs statements. */
	if (!is_zero(&held) && OidIsValid(MyDatabaseId) && IsNormalProcessingMode() &&
		MyBackendType != B_AUTOVAC_WORKER)
	{
		pgc_count_statement(pgc_toplevel_role(), true, queryid, &held);
		charge_nested_statements();
		pgc_charge_gate.eventful = true;
	}
	held = no_usage;
}

static void
charge_or_hold(int64 queryid)
{
	if (queryid != 0)
		charge(queryid);
	else if (nanonymous > 0 || !is_zero(&held))
		pgc_charge_gate.seen = UNFINISHED;
}

/* At a boundary between statements: charge the usage so far, if we can. */
void
pgc_settle_usage(void)
{
	collect();
	charge_or_hold(pgc_toplevel_queryid());
	nrecent = 0;
}

/* The top-level statement is over: if it has no query id, it never will. */
void
pgc_charge_finish(void)
{
	collect();
	charge(pgc_toplevel_queryid());
	nrecent = 0;
}

/* Charge a heavyweight wait that core has reported, or its NOWAIT failure. */
void
pgc_charge_lock_wait(const PgcTarget *target, bool waited, uint64 microseconds,
					 uint64 history_seq)
{
	int64		queryid = pgc_toplevel_queryid();

	collect();
	held.lock_waits += waited;
	held.lock_wait_us += microseconds;
	if (queryid == 0 && history_seq != 0 && nanonymous < MAX_EARLY_WAITS)
		anonymous[nanonymous++] = history_seq;
	charge_or_hold(queryid);

	if (waited && target->tag.locktag_type == LOCKTAG_RELATION && nrecent < MAX_EARLY_WAITS)
	{
		recent[nrecent].relid = target->relid;
		recent[nrecent].mode = target->mode;
		recent[nrecent++].microseconds = microseconds;
	}
	pgc_charge_gate.seen = UNFINISHED;
}

/* Tree walker: move the recent waits for this tree's tables into *usage. */
static bool
claim_waits(Node *node, void *context)
{
	PgcUsage   *usage = context;

	if (node == NULL)
		return false;
	if (IsA(node, Query))
		return query_tree_walker((Query *) node, claim_waits, usage, QTW_EXAMINE_RTES_BEFORE);
	if (IsA(node, PlannedStmt))
		return claim_waits((Node *) ((PlannedStmt *) node)->rtable, usage);
	if (!IsA(node, RangeTblEntry))
		return expression_tree_walker(node, claim_waits, usage);

	for (int i = 0; i < nrecent; i++)
	{
		const RangeTblEntry *rte = (RangeTblEntry *) node;

		if (recent[i].relid == rte->relid && recent[i].mode == rte->rellockmode)
		{
			usage->lock_waits++;
			usage->lock_wait_us += recent[i].microseconds;
			recent[i].mode = -1;
		}
	}
	return false;
}

/* Give a nested statement the waits that it had before we knew of it. */
static void
charge_early_waits(int64 queryid, Node *tree)
{
	PgcUsage	usage = no_usage;

	if (nrecent == 0 || pgc_stack_has(pgc_stack.innermost, queryid, GetUserId()))
		return;
	claim_waits(tree, &usage);
	if (!is_zero(&usage))
		pgc_count_statement(GetUserId(), false, queryid, &usage);
}

/* A statement has been analyzed, and has its query id. */
void
pgc_charge_parsed(Node *node)
{
	Query	   *query = castNode(Query, node);
	int64		queryid = (int64) query->queryId;
	bool		is_execute = query->utilityStmt != NULL && IsA(query->utilityStmt, ExecuteStmt);

	if (pgc_toplevel_queryid() == 0 && !is_execute)
	{
		pgc_stack_resolve_alias(queryid);
		collect();

		/*
		 * Without track_activities no statement ever shows an id, so what is
		 * held may belong to an earlier one.
		 */
		charge(pgstat_track_activities ? queryid : 0);
		nrecent = 0;
		return;
	}
	if (queryid != 0 && pgc_stack_is_nested(queryid))
		charge_early_waits(queryid, node);
	pgc_settle_usage();
}

/* A nested statement starts a phase.  "tree" is its Query or PlannedStmt. */
void
pgc_charge_enter(PgcNested *statement, int64 queryid, Node *tree)
{
	if (pgc_charge_due())
	{
		charge_early_waits(queryid, tree);
		pgc_settle_usage();
	}
	statement->outer = pgc_stack.innermost;
	statement->queryid = queryid;
	statement->userid = GetUserId();
	pgc_stack.innermost = statement;
}

/* The phase has ended, perhaps in an error. */
void
pgc_charge_leave(const PgcNested *statement)
{
	if (pgc_charge_due())
		pgc_settle_usage();
	pgc_stack.innermost = statement->outer;
}
