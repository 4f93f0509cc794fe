/*-------------------------------------------------------------------------
 *
 * lock_forest.h
 *	  The lock graph arranged as a forest.
 *
 *-------------------------------------------------------------------------
 */
#ifndef PGC_LOCK_FOREST_H
#define PGC_LOCK_FOREST_H

#include "inspect/lock_graph.h"

/* A group hangs only under the blocker that it blames, so that it appears once. */
typedef struct PgcNode
{
	int			parent;			/* PGC_NONE for a root */
	int			root;
	int			top;			/* the root's child that leads to it */
	int			depth;
	int			below;			/* how many descendants it has */
	int			main_child;		/* the child with the most, or PGC_NONE */
	int			first_child;
	int			next_sibling;
	bool		closes_cycle;	/* a root that waits for its own descendant */
	bool		heads_queue;	/* it waits for a holder, and its request
								 * alone keeps a later one waiting */
} PgcNode;

/* Returns one node per group, with the same index. */
extern PgcNode *pgc_tree_build(const PgcGraph *graph);

/* For each group, how many others wait for it, through any of their blockers. */
extern int *pgc_tree_count_waiters(const PgcGraph *graph);

/* The node after this one in its tree, parents first; PGC_NONE at the end. */
extern int	pgc_tree_next(const PgcNode *nodes, int node);

#endif							/* PGC_LOCK_FOREST_H */
