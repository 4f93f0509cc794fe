/*-------------------------------------------------------------------------
 *
 * lock_tree.c
 *	  The rows of the lock_tree view.
 *
 * This is C rather than a recursive query over lock_waits, which can have a
 * row for every pair of sessions, and whose planning could need a catalog
 * that is locked.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include <math.h>

#include "inspect/lock_forest.h"
#include "lib/stringinfo.h"
#include "mb/pg_wchar.h"
#include "views/reader.h"
#include "views/result_row.h"
#include "views/text_encoding.h"

/*
 * psql's line is to fit in 120 columns.  Its separators take 23, and the five
 * numbers at most 36.  The tree gets what state and advice leave of the rest.
 */
#define TEXT_WIDTH (120 - 23 - 36)

/* Deeper levels are indented no further. */
#define MAX_INDENTED_DEPTH 5

/* More of a query than this is never shown. */
#define QUERY_SIZE 1024

typedef struct Line
{
	int			group;
	int			pid;
	int			waiters;
	const char *label;
	bool		is_gid;
	const char *state;
	const char *advice;
} Line;

PG_FUNCTION_INFO_V1(pg_contention_lock_tree);

static const char *
root_advice(const PgcSession *session, bool holds_advisory)
{
	switch (session->kind)
	{
		case PGC_KIND_UNKNOWN:
			return NULL;
		case PGC_KIND_PREPARED:
			return "ROLLBACK/COMMIT PREPARED";
		case PGC_KIND_AUTOVACUUM:
			return "wait: it yields";
		case PGC_KIND_AUTOVACUUM_WRAPAROUND:
			return "will not yield";
		case PGC_KIND_STARTUP:
			return "wait for replay";
		default:
			break;
	}

	switch (session->state)
	{
		case STATE_IDLE:
		case STATE_IDLEINTRANSACTION:
		case STATE_IDLEINTRANSACTION_ABORTED:
			return "terminate";
		case STATE_RUNNING:
		case STATE_FASTPATH:
			/* An advisory lock can outlive the cancelled transaction. */
			return holds_advisory ? "wait or terminate" : "wait or cancel";
		default:
			return "wait or terminate";
	}
}

static const char *
waiter_advice(const PgcSession *session, const PgcNode *node)
{
	if (session->kind == PGC_KIND_STARTUP)
		return NULL;			/* it cannot be cancelled */
	if (node->closes_cycle)
		return "cycle: cancel";
	return node->heads_queue ? "cancel" : NULL;
}

static const char *
root_state(const PgcSession *session)
{
	if (session->kind == PGC_KIND_PREPARED)
		return "prepared";
	if (session->state == STATE_IDLEINTRANSACTION_ABORTED)
		return "idle (aborted)";	/* core's name for it would not fit */
	return pgc_state_name(session->state);
}

static const char *
describe_request(const PgcTarget *target)
{
	return psprintf("(wants %s)", GetLockmodeName(target->tag.locktag_lockmethodid, target->mode));
}

static void
describe_group(Line *line, PgcReader *reader, const PgcGraph *graph, const PgcNode *node, bool holds_advisory)
{
	const PgcGroup *group = &graph->groups[line->group];
	bool		waiting = group->waiter != PGC_NONE;
	PgcSession	session;
	char		query[QUERY_SIZE];
	bool		found = pgc_session_read(group->leader, &session, query, sizeof(query));

	line->pid = session.pid;
	if (session.kind == PGC_KIND_PREPARED || pgc_may_see(reader, session.userid))
	{
		line->label = pgc_text(reader, query, session.dbid);
		line->state = root_state(&session);
		line->advice = waiting ? waiter_advice(&session, node) : root_advice(&session, holds_advisory);
		if (line->label == NULL && session.kind != PGC_KIND_UNKNOWN)
			line->label = psprintf("(%s)", pgc_kind_name(session.kind));
	}

	if (session.kind == PGC_KIND_PREPARED && found)
	{
		const char *gid = pgc_text(reader, session.gid, session.dbid);

		line->label = quote_literal_cstr(gid ? gid : "");
		line->is_gid = true;
	}
	if (waiting)
		line->state = "waiting";
	if (line->label == NULL)
		line->label = waiting ? describe_request(&graph->waiters[group->waiter].target) : "(holds a lock)";
}

/* For each group, does anybody wait for an advisory lock of its? */
static bool *
find_advisory_holders(const PgcGraph *graph)
{
	bool	   *holders = palloc0(sizeof(bool) * graph->ngroups);
	bool	   *seen = palloc0(sizeof(bool) * graph->nholder_sets);

	for (int i = 0; i < graph->nwaiters; i++)
	{
		const PgcWaiter *waiter = &graph->waiters[i];
		const PgcHolderSet *set = &graph->holder_sets[waiter->holder_set];

		if (waiter->target.tag.locktag_type != LOCKTAG_ADVISORY || seen[waiter->holder_set])
			continue;
		seen[waiter->holder_set] = true;
		for (int j = 0; j < set->count; j++)
			holders[set->holders[j].group] = true;
	}
	return holders;
}

/* Append "text" on one line, cut to "width" screen columns. */
static void
append_clipped(StringInfo out, const char *text, int width)
{
	int			encoding = pgc_text_encoding();
	int			before_dots = out->len;
	int			used = 0;
	bool		gap = false;

	for (int size; *text !='\0'; text +=size)
	{
		int			columns = pg_encoding_dsplen(encoding, text);

		size = pg_encoding_mblen(encoding, text);
		if (columns < 0 || *text == ' ')
		{
			/* A run of blanks and control characters becomes one space. */
			gap = used > 0;
			continue;
		}

		used += columns + (gap ? 1 : 0);
		if (used > width)
		{
			out->len = before_dots;
			appendStringInfoString(out, "...");
			return;
		}
		if (gap)
			appendStringInfoChar(out, ' ');
		appendBinaryStringInfo(out, text, size);
		gap = false;
		if (used <= width - 3)
			before_dots = out->len;
	}
}

static char *
tree_text(const Line *line, int depth, int width)
{
	StringInfoData out;

	initStringInfo(&out);
	if (depth > 0)
	{
		appendStringInfoSpaces(&out, 2 * (Min(depth, MAX_INDENTED_DEPTH) - 1));
		appendStringInfoString(&out, "-> ");
	}

	/* A GID is of no use unless it is whole. */
	if (line->is_gid)
		appendStringInfoString(&out, line->label);
	else
		append_clipped(&out, line->label, width - out.len);
	return out.data;
}

static int
tree_width(const Line *lines, int count)
{
	size_t		state = strlen("state");
	size_t		advice = strlen("advice");

	for (int i = 0; i < count; i++)
	{
		if (lines[i].state != NULL)
			state = Max(state, strlen(lines[i].state));
		if (lines[i].advice != NULL)
			advice = Max(advice, strlen(lines[i].advice));
	}
	return TEXT_WIDTH - (int) (state + advice);
}

/* The root with most waiters comes first. */
static int
compare_roots(const void *a, const void *b)
{
	const Line *left = a;
	const Line *right = b;

	if (left->waiters != right->waiters)
		return right->waiters - left->waiters;
	return left->group - right->group;
}

static void
emit_line(PgcRow *row, const PgcGraph *graph, const PgcNode *node, const Line *line, int width)
{
	int			waiter = graph->groups[line->group].waiter;
	int			root_pid = graph->groups[node->root].leader.pid;
	double		wait_time = waiter == PGC_NONE ? -1 : pgc_graph_wait_time(graph, &graph->waiters[waiter]);
	char	   *tree = tree_text(line, node->depth, width);

	pgc_row_add(row, Int32GetDatum(root_pid), root_pid != 0);
	pgc_row_add(row, Int32GetDatum(node->depth), true);
	pgc_row_add(row, Int32GetDatum(line->pid), line->pid != 0);
	pgc_row_text(row, tree);
	pgc_row_text(row, line->state);
	pgc_row_add(row, Int32GetDatum(line->waiters), true);
	pgc_row_add(row, Float8GetDatum(rint(wait_time)), wait_time >= 0);
	pgc_row_text(row, line->advice);
	pgc_row_emit(row);
	pfree(tree);
}

static void
emit_forest(PgcRow *row, const PgcGraph *graph, const PgcNode *nodes, const Line *lines)
{
	int			width = tree_width(lines, graph->ngroups);
	Line	   *roots = palloc(sizeof(Line) * graph->ngroups);
	int			nroots = 0;

	for (int i = 0; i < graph->ngroups; i++)
	{
		if (nodes[i].parent == PGC_NONE)
			roots[nroots++] = lines[i];
	}
	qsort(roots, nroots, sizeof(Line), compare_roots);

	for (int r = 0; r < nroots; r++)
	{
		for (int i = roots[r].group; i != PGC_NONE; i = pgc_tree_next(nodes, i))
			emit_line(row, graph, &nodes[i], &lines[i], width);
	}
}

Datum
pg_contention_lock_tree(PG_FUNCTION_ARGS)
{
	PgcReader  *reader;
	PgcGraph   *graph;
	PgcNode    *nodes;
	Line	   *lines;
	int		   *waiters;
	bool	   *holds_advisory;
	PgcRow		row;

	pgc_row_init(&row, fcinfo, "int4 int4 int4 text text int4 float8 text");
	reader = pgc_reader_begin();
	graph = pgc_graph_snapshot();
	nodes = pgc_tree_build(graph);
	waiters = pgc_tree_count_waiters(graph);
	holds_advisory = find_advisory_holders(graph);

	lines = palloc0(sizeof(Line) * graph->ngroups);
	for (int i = 0; i < graph->ngroups; i++)
	{
		lines[i].group = i;
		lines[i].waiters = waiters[i];
		describe_group(&lines[i], reader, graph, &nodes[i], holds_advisory[i]);
	}
	pgc_reader_end(reader);

	emit_forest(&row, graph, nodes, lines);
	return (Datum) 0;
}
