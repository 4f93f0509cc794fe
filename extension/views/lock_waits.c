/*-------------------------------------------------------------------------
 *
 * lock_waits.c
 *	  The rows of the lock_waits view.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "store/lock_query.h"
#include "utils/memutils.h"
#include "views/object_text.h"
#include "views/reader.h"
#include "views/result_row.h"
#include "views/wait_columns.h"
#include "views/yield_text.h"

/* A session as read once for all the rows that it appears in. */
typedef struct Party
{
	PgcSession	session;
	char	   *query;
} Party;

typedef struct WaitScan
{
	PgcRow		row;
	PgcReader  *reader;
	PgcGraph   *graph;
	PgcNode    *nodes;
	Party	   *leaders;		/* by group */
	char	 ***holder_queries; /* lock queries, by holder set and holder */
	MemoryContext row_context;
	const PgcYield *yield;		/* of the waiter whose rows are being made */
	const char *held_locks;		/* likewise */
} WaitScan;

PG_FUNCTION_INFO_V1(pg_contention_lock_waits);
PG_FUNCTION_INFO_V1(pgc_lock_waits_1_1);

/* "buffer" has room for the longest query. */
static void
read_party(Party *party, PgcProcRef ref, char *buffer)
{
	pgc_session_read(ref, &party->session, buffer, pgstat_track_activity_query_size);
	party->query = pstrdup(buffer);
}

static void
emit_row(WaitScan *scan, PgcWait *wait, PgcWaitTexts *texts, double wait_time, PgcEdge edge)
{
	MemoryContext caller_context = MemoryContextSwitchTo(scan->row_context);

	CHECK_FOR_INTERRUPTS();

	if (edge.group != PGC_NONE)
	{
		wait->blocker = scan->leaders[edge.group].session;
		wait->blocker_mode = edge.mode;
		wait->blocker_holds = edge.holds;
		wait->blocker_idle_us = pgc_idle_us(&wait->blocker, scan->graph->taken_at);
		texts->blocker_query = scan->leaders[edge.group].query;
	}
	pgc_wait_columns(scan->reader, wait, texts, wait_time, scan->row.values, scan->row.nulls);
	scan->row.ncolumns = PGC_WAIT_COLUMNS;
	pgc_yield_columns(&scan->row, scan->yield, scan->held_locks);
	pgc_row_emit(&scan->row);

	MemoryContextSwitchTo(caller_context);
	MemoryContextReset(scan->row_context);
}

static char *
lock_query_of(const WaitScan *scan, const PgcWaiter *waiter, PgcEdge edge)
{
	PgcLockQuery query;
	PgcBlocker	blocker;

	if (edge.group == PGC_NONE)
		return NULL;
	blocker = pgc_graph_blocker(scan->graph, edge);
	return pgc_lock_query(&blocker, &waiter->target, &query) ? pstrdup(query.text) : NULL;
}

/*
 * Hundreds of waiters can share hundreds of holders, so look those up once.
 * A transaction has one holder, and its waiters may want different rows.
 */
static char **
holder_queries(WaitScan *scan, const PgcWaiter *waiter)
{
	const PgcHolderSet *set = &scan->graph->holder_sets[waiter->holder_set];
	char	 ***queries = &scan->holder_queries[waiter->holder_set];

	if (*queries == NULL || waiter->target.tag.locktag_type == LOCKTAG_TRANSACTION)
	{
		*queries = palloc(sizeof(char *) * set->count);
		for (int i = 0; i < set->count; i++)
			(*queries)[i] = lock_query_of(scan, waiter, set->holders[i]);
	}
	return *queries;
}

/* The first row is that of the blocker whom the wait is blamed on. */
static void
emit_waiter(WaitScan *scan, const PgcWaiter *waiter, const Party *party)
{
	const PgcHolderSet *set = &scan->graph->holder_sets[waiter->holder_set];
	const PgcNode *node = &scan->nodes[waiter->group];
	double		wait_time = pgc_graph_wait_time(scan->graph, waiter);
	PgcWait		wait = {.waiter = party->session,.target = waiter->target,.wait_start = waiter->wait_start};
	PgcWaitTexts texts = {.query = party->query};
	char	  **lock_queries = holder_queries(scan, waiter);
	PgcLockQuery root_query;
	bool		blocked = false;

	texts.object = pgc_object_text(scan->reader, &wait.target, InvalidTransactionId);
	scan->yield = waiter->yield;
	scan->held_locks = pgc_held_locks_text(scan->reader, waiter->yield);
	if (node->parent != PGC_NONE || node->closes_cycle)
	{
		wait.root = scan->leaders[node->root].session;
		wait.root_pid = wait.root.pid;
		if (pgc_lock_query_above(scan->graph, node->top, &root_query))
			texts.root_lock_query = root_query.text;
	}

	for (int i = 0; i < set->count; i++)
	{
		if (set->holders[i].group == waiter->group && pgc_group_shares(&waiter->target.tag))
			continue;
		texts.blocker_lock_query = lock_queries[i];
		emit_row(scan, &wait, &texts, wait_time, set->holders[i]);
		blocked = true;
	}

	/* A wait gets a row even if nobody is in its way at this instant. */
	if (waiter->ahead.group != PGC_NONE || !blocked)
	{
		texts.blocker_lock_query = lock_query_of(scan, waiter, waiter->ahead);
		emit_row(scan, &wait, &texts, wait_time, waiter->ahead);
	}
}

static void
emit_waits(const PgcRow *row)
{
	WaitScan	scan = {.row = *row};
	char	   *buffer = palloc(pgstat_track_activity_query_size);

	scan.reader = pgc_reader_begin();
	scan.graph = pgc_graph_snapshot();

	/* Read the sessions at once, while they still match the snapshot. */
	scan.leaders = palloc(sizeof(Party) * scan.graph->ngroups);
	for (int i = 0; i < scan.graph->ngroups; i++)
		read_party(&scan.leaders[i], scan.graph->groups[i].leader, buffer);

	for (int i = 0; i < scan.graph->nwaiters; i++)
		pgc_expect_relation(scan.reader, scan.graph->waiters[i].target.dbid, scan.graph->waiters[i].target.relid);
	scan.holder_queries = palloc0(sizeof(char **) * scan.graph->nholder_sets);
	scan.nodes = pgc_tree_build(scan.graph);
	scan.row_context = AllocSetContextCreate(CurrentMemoryContext, "lock_waits row", ALLOCSET_DEFAULT_SIZES);

	for (int i = 0; i < scan.graph->nwaiters; i++)
	{
		const PgcWaiter *waiter = &scan.graph->waiters[i];
		Party		party = scan.leaders[waiter->group];

		if (waiter->duplicate)
			continue;
		if (waiter->ref.pid != party.session.pid)
			read_party(&party, waiter->ref, buffer);
		emit_waiter(&scan, waiter, &party);
	}

	MemoryContextDelete(scan.row_context);
	pgc_reader_end(scan.reader);
}

Datum
pgc_lock_waits_1_1(PG_FUNCTION_ARGS)
{
	PgcRow		row;

	pgc_row_init(&row, fcinfo, PGC_WAIT_TYPES " " PGC_YIELD_TYPES);
	emit_waits(&row);
	return (Datum) 0;
}

/* For a database that has version 1.0 */
Datum
pg_contention_lock_waits(PG_FUNCTION_ARGS)
{
	PgcRow		row;

	pgc_row_init_older(&row, fcinfo, PGC_WAIT_TYPES_1_0);
	emit_waits(&row);
	return (Datum) 0;
}
