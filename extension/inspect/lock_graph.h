/*-------------------------------------------------------------------------
 *
 * lock_graph.h
 *	  A consistent snapshot of who waits for whom.
 *
 * Its size is linear in the number of waiters and holders: those who wait for
 * one lock in one mode share a single list of the holders in their way.
 *
 *-------------------------------------------------------------------------
 */
#ifndef PGC_LOCK_GRAPH_H
#define PGC_LOCK_GRAPH_H

#include "inspect/lock_wait.h"
#include "inspect/lock_yield.h"

#define PGC_NONE (-1)

/* A session with its parallel workers, or a prepared transaction. */
typedef struct PgcGroup
{
	PgcProcRef	leader;
	int			waiter;			/* the wait that stands for it, or PGC_NONE */
} PgcGroup;

/* One group in the way of a waiter. */
typedef struct PgcEdge
{
	int			group;			/* PGC_NONE if there is none */
	LOCKMODE	mode;
	bool		holds;
} PgcEdge;

/* The groups that hold one lock in conflict with one mode. */
typedef struct PgcHolderSet
{
	int			count;
	PgcEdge    *holders;		/* the two most to blame are in front, since
								 * one can be a waiter's own group */
} PgcHolderSet;

typedef struct PgcWaiter
{
	PgcProcRef	ref;
	int			group;
	PgcTarget	target;
	TimestampTz wait_start;		/* 0 for a moment after the wait begins */
	int			holder_set;
	PgcEdge		ahead;			/* nearest conflicting waiter, unless a holder */
	bool		duplicate;		/* a member of its group has the same wait */
	PgcYield   *yield;			/* NULL unless the request yields */
} PgcWaiter;

/* The ints above index these arrays.  Each lock's waiters are in queue order. */
typedef struct PgcGraph
{
	TimestampTz taken_at;
	int			ngroups;
	int			nwaiters;
	int			nholder_sets;
	PgcGroup   *groups;
	PgcWaiter  *waiters;
	PgcHolderSet *holder_sets;
} PgcGraph;

/* Allocates in the current context.  Takes no lock if nobody is waiting. */
extern PgcGraph *pgc_graph_snapshot(void);

/* Whom the wait is blamed on, by the rule in blame.h. */
extern PgcEdge pgc_graph_first_blocker(const PgcGraph *graph, const PgcWaiter *waiter);

/* An edge in the form that does not depend on the graph. */
extern PgcBlocker pgc_graph_blocker(const PgcGraph *graph, PgcEdge edge);

/* In milliseconds; negative if unknown. */
extern double pgc_graph_wait_time(const PgcGraph *graph, const PgcWaiter *waiter);

#endif							/* PGC_LOCK_GRAPH_H */
