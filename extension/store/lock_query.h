/*-------------------------------------------------------------------------
 *
 * lock_query.h
 *	  Finding the statement that took the lock in somebody's way.
 *
 * Nothing declared here allocates memory, reads a catalog or raises an error,
 * so a wait hook may call it, and so may a worker that has no database.  The
 * caller must hold no LWLock.
 *
 *-------------------------------------------------------------------------
 */
#ifndef PGC_LOCK_QUERY_H
#define PGC_LOCK_QUERY_H

#include "inspect/lock_forest.h"
#include "inspect/wait_record.h"

/*
 * Find the statement with which "blocker" got in the way of a request for
 * "target".  Returns false, with an empty text, if several statements could
 * have, or if the statement is no longer known.  Without preloading it is
 * known only where it must be the session's latest.
 */
extern bool pgc_lock_query(const PgcBlocker *blocker, const PgcTarget *target,
						   PgcLockQuery *result);

/*
 * The same for one step of a forest: the lock by which the parent of group
 * "child" is in that group's way.  For a waiter's root pass its node's "top",
 * and for a root by itself pass its node's "main_child".
 */
extern bool pgc_lock_query_above(const PgcGraph *graph, int child, PgcLockQuery *result);

/* Fill in the two lock queries of a record that has just been made. */
extern void pgc_add_lock_queries(PgcWaitRecord *record);

#endif							/* PGC_LOCK_QUERY_H */
