/*-------------------------------------------------------------------------
 *
 * lock_forest.c
 *	  Arranging a snapshot of the lock graph as a forest.
 *
 * The graph has cycles until the deadlock detector runs, and many paths from
 * a waiter to a root, so nothing here enumerates paths.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "inspect/blame.h"
#include "inspect/lock_forest.h"
#include "nodes/bitmapset.h"
#include "nodes/pg_list.h"

/* A group or a holder set, for counting those behind it. */
typedef struct Vertex
{
	List	   *followers;		/* vertexes that wait for it directly */
	Bitmapset  *behind;			/* groups known so far to wait for it */
	int			pass;			/* the last pass that visited it */
} Vertex;

static PgcBlameRank
cycle_rank(const PgcGraph *graph, int group)
{
	const PgcGroup *member = &graph->groups[group];

	return pgc_cycle_rank(member->leader.procno, graph->waiters[member->waiter].wait_start);
}

/* Give the cycle through "start" a root. */
static void
break_cycle(const PgcGraph *graph, PgcNode *nodes, int start)
{
	int			root = start;

	for (int i = nodes[start].parent; i != start; i = nodes[i].parent)
	{
		if (pgc_blamed_before(cycle_rank(graph, i), cycle_rank(graph, root)))
			root = i;
	}
	nodes[root].parent = PGC_NONE;
	nodes[root].closes_cycle = true;
}

static void
break_cycles(const PgcGraph *graph, PgcNode *nodes)
{
	int		   *climb = palloc0(sizeof(int) * graph->ngroups);

	/* A climb that meets its own trail has gone round. */
	for (int start = 0; start < graph->ngroups; start++)
	{
		int			i = start;

		for (; i != PGC_NONE && climb[i] == 0; i = nodes[i].parent)
			climb[i] = start + 1;
		if (i != PGC_NONE && climb[i] == start + 1)
			break_cycle(graph, nodes, i);
	}
	pfree(climb);
}

/* Going backwards leaves each list of children in queue order. */
static void
link_children(const PgcGraph *graph, PgcNode *nodes)
{
	for (int i = graph->nwaiters - 1; i >= 0; i--)
	{
		const PgcWaiter *waiter = &graph->waiters[i];
		PgcNode    *node = &nodes[waiter->group];

		if (graph->groups[waiter->group].waiter != i || node->parent == PGC_NONE)
			continue;
		node->next_sibling = nodes[node->parent].first_child;
		nodes[node->parent].first_child = waiter->group;
	}
}

/*
 * Two ALTER TABLEs can be queued ahead of a reader, which hangs under only one
 * of them.  Both must go before it moves, so walk each queue from its end.
 */
static void
find_queue_heads(const PgcGraph *graph, PgcNode *nodes)
{
	LOCKMASK	held_up = 0;	/* wanted further back, and by no holder kept */

	for (int i = graph->nwaiters - 1; i >= 0; i--)
	{
		const PgcWaiter *waiter = &graph->waiters[i];
		const LOCKTAG *tag = &waiter->target.tag;

		if (i + 1 < graph->nwaiters && memcmp(tag, &waiter[1].target.tag, sizeof(LOCKTAG)) != 0)
			held_up = 0;
		if (!pgc_graph_first_blocker(graph, waiter).holds)
			held_up |= LOCKBIT_ON(waiter->target.mode);
		else if (GetLockTagsMethodTable(tag)->conflictTab[waiter->target.mode] & held_up)
			nodes[waiter->group].heads_queue = true;
	}
}

/* "order" has room for every group. */
static void
measure_tree(PgcNode *nodes, int root, int *order)
{
	int			count = 0;

	nodes[root].root = root;
	for (int i = pgc_tree_next(nodes, root); i != PGC_NONE; i = pgc_tree_next(nodes, i))
	{
		const PgcNode *parent = &nodes[nodes[i].parent];

		nodes[i].root = root;
		nodes[i].depth = parent->depth + 1;
		nodes[i].top = parent->depth == 0 ? i : parent->top;
		order[count++] = i;
	}

	/* Children before parents, and of equal siblings the first one last */
	while (count > 0)
	{
		int			i = order[--count];
		PgcNode    *parent = &nodes[nodes[i].parent];

		parent->below += nodes[i].below + 1;
		if (parent->main_child == PGC_NONE || nodes[i].below >= nodes[parent->main_child].below)
			parent->main_child = i;
	}
	nodes[root].top = nodes[root].main_child;
}

int
pgc_tree_next(const PgcNode *nodes, int node)
{
	if (nodes[node].first_child != PGC_NONE)
		return nodes[node].first_child;
	while (node != PGC_NONE && nodes[node].next_sibling == PGC_NONE)
		node = nodes[node].parent;
	return node == PGC_NONE ? PGC_NONE : nodes[node].next_sibling;
}

PgcNode *
pgc_tree_build(const PgcGraph *graph)
{
	PgcNode    *nodes = palloc0(sizeof(PgcNode) * graph->ngroups);
	int		   *order = palloc(sizeof(int) * graph->ngroups);

	for (int i = 0; i < graph->ngroups; i++)
	{
		int			waiter = graph->groups[i].waiter;

		nodes[i].parent = nodes[i].first_child = nodes[i].next_sibling = nodes[i].main_child = PGC_NONE;
		if (waiter != PGC_NONE)
			nodes[i].parent = pgc_graph_first_blocker(graph, &graph->waiters[waiter]).group;
	}
	break_cycles(graph, nodes);
	link_children(graph, nodes);
	find_queue_heads(graph, nodes);

	for (int root = 0; root < graph->ngroups; root++)
	{
		if (nodes[root].parent == PGC_NONE)
			measure_tree(nodes, root, order);
	}
	pfree(order);
	return nodes;
}

/* Groups come first.  Holder sets stand between many waiters and many holders. */
static Vertex *
make_vertexes(const PgcGraph *graph)
{
	Vertex	   *vertexes = palloc0(sizeof(Vertex) * (graph->ngroups + graph->nholder_sets));

	for (int i = 0; i < graph->nwaiters; i++)
	{
		const PgcWaiter *waiter = &graph->waiters[i];
		Vertex	   *set = &vertexes[graph->ngroups + waiter->holder_set];

		set->followers = lappend_int(set->followers, waiter->group);
		if (waiter->ahead.group != PGC_NONE)
		{
			Vertex	   *ahead = &vertexes[waiter->ahead.group];

			ahead->followers = lappend_int(ahead->followers, waiter->group);
		}
	}

	for (int i = 0; i < graph->nholder_sets; i++)
	{
		for (int j = 0; j < graph->holder_sets[i].count; j++)
		{
			Vertex	   *holder = &vertexes[graph->holder_sets[i].holders[j].group];

			holder->followers = lappend_int(holder->followers, graph->ngroups + i);
		}
	}
	return vertexes;
}

/* Add to a vertex's set those of its followers.  Returns true if any set grew. */
static bool
gather(Vertex *vertexes, int index, int pass)
{
	Vertex	   *vertex = &vertexes[index];
	bool		grew = false;
	ListCell   *cell;

	if (vertex->pass == pass)
		return false;
	vertex->pass = pass;
	check_stack_depth();
	CHECK_FOR_INTERRUPTS();

	foreach(cell, vertex->followers)
	{
		Vertex	   *follower = &vertexes[lfirst_int(cell)];

		grew |= gather(vertexes, lfirst_int(cell), pass);
		if (!bms_is_subset(follower->behind, vertex->behind))
		{
			vertex->behind = bms_add_members(vertex->behind, follower->behind);
			grew = true;
		}
	}
	return grew;
}

int *
pgc_tree_count_waiters(const PgcGraph *graph)
{
	Vertex	   *vertexes = make_vertexes(graph);
	int		   *counts = palloc(sizeof(int) * graph->ngroups);
	bool		grew = true;

	/* Each group starts with itself, which is taken off again below. */
	for (int i = 0; i < graph->ngroups; i++)
		vertexes[i].behind = bms_make_singleton(i);

	/*
	 * Without cycles, one pass does it and a second confirms.  Later groups
	 * tend to be further back in their queues, so starting with them keeps
	 * the recursion shallow.
	 */
	for (int pass = 1; grew; pass++)
	{
		grew = false;
		for (int i = graph->ngroups - 1; i >= 0; i--)
			grew |= gather(vertexes, i, pass);
	}

	for (int i = 0; i < graph->ngroups; i++)
		counts[i] = bms_num_members(vertexes[i].behind) - 1;
	return counts;
}
