/*-------------------------------------------------------------------------
 *
 * blame.h
 *	  The one rule for whom to blame.
 *
 * Many sessions can be in a waiter's way, but every view names the same one:
 *
 * 1. A holder of a conflicting lock comes before anybody who is only queued.
 * 2. Among holders it is the oldest transaction.  On a busy table the others
 *    are passing readers, which will be gone in a moment.
 * 3. With no holder, it is the nearest conflicting request ahead in the queue,
 *    not counting any that stands aside.
 *
 * A wait's root is found by applying the rule again and again.  Where that
 * leads round a cycle, the root is the member that has waited longest.
 *
 * lock_graph.c applies the rule to all waits at once, and lock_wait.c to a
 * single wait.  Both leave every choice to the functions here.
 *
 *-------------------------------------------------------------------------
 */
#ifndef PGC_BLAME_H
#define PGC_BLAME_H

#include "compat/server_version.h"

/* What decides between two candidates */
typedef struct PgcBlameRank
{
	TimestampTz since;
	int			procno;
} PgcBlameRank;

/* Of a lock group that holds a lock.  Takes no lock, so any may be held. */
extern PgcBlameRank pgc_holder_rank(const PGPROC *leader);

/* Of a cycle's member.  wait_start is 0 for a moment after a wait begins. */
extern PgcBlameRank pgc_cycle_rank(int leader_procno, TimestampTz wait_start);

static inline bool
pgc_blamed_before(PgcBlameRank a, PgcBlameRank b)
{
	return a.since != b.since ? a.since < b.since : a.procno < b.procno;
}

/*
 * If several processes of a parallel query wait, one wait stands for the
 * query.  Is it that of process "a" rather than that of "b"?
 */
static inline bool
pgc_speaks_for_group(int a, int b, int leader_procno)
{
	return b != leader_procno && (a == leader_procno || a < b);
}

#endif							/* PGC_BLAME_H */
