/*-------------------------------------------------------------------------
 *
 * lock_waits.c
 *	  The rows of the lock_waits view.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "inspect/lock_forest.h"
#include "utils/memutils.h"
#include "views/object_text.h"
#include "views/reader.h"
#include "views/result_row.h"
#include "views/wait_columns.h"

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
	MemoryContext row_context;
} WaitScan;

PG_FUNCTION_INFO_V1(pg_contention_lock_waits);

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
		wait->root_pid = scan->graph->groups[scan->nodes[edge.group].root].leader.pid;
		texts->blocker_query = scan->leaders[edge.group].query;
	}
	pgc_wait_columns(scan->reader, wait, texts, wait_time, scan->row.values, scan->row.nulls);
	scan->row.ncolumns = PGC_WAIT_COLUMNS;
	pgc_row_emit(&scan->row);

	MemoryContextSwitchTo(caller_context);
	MemoryContextReset(scan->row_context);
}

static void
emit_waiter(WaitScan *scan, const PgcWaiter *waiter, const Party *party)
{
	const PgcHolderSet *set = &scan->graph->holder_sets[waiter->holder_set];
	double		wait_time = pgc_graph_wait_time(scan->graph, waiter);
	PgcWait		wait = {.waiter = party->session,.target = waiter->target,.wait_start = waiter->wait_start};
	PgcWaitTexts texts = {.query = party->query};
	bool		blocked = false;

	pgc_target_add_context(&wait.target, waiter->ref.procno, &wait.waiter);
	texts.object = pgc_object_text(scan->reader, &wait.target, InvalidTransactionId);

	for (int i = 0; i < set->count; i++)
	{
		if (set->holders[i].group == waiter->group)
			continue;
		emit_row(scan, &wait, &texts, wait_time, set->holders[i]);
		blocked = true;
	}

	/* Workers of one group can wait for each other to extend a relation. */
	if (waiter->ahead.group != PGC_NONE || !blocked)
		emit_row(scan, &wait, &texts, wait_time, waiter->ahead);
}

Datum
pg_contention_lock_waits(PG_FUNCTION_ARGS)
{
	WaitScan	scan;
	char	   *buffer = palloc(pgstat_track_activity_query_size);

	pgc_row_init(&scan.row, fcinfo, PGC_WAIT_TYPES);
	scan.reader = pgc_reader_begin();
	scan.graph = pgc_graph_snapshot();

	/* Read the sessions at once, while they still match the snapshot. */
	scan.leaders = palloc(sizeof(Party) * scan.graph->ngroups);
	for (int i = 0; i < scan.graph->ngroups; i++)
		read_party(&scan.leaders[i], scan.graph->groups[i].leader, buffer);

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
	return (Datum) 0;
}
