/*-------------------------------------------------------------------------
 *
 * lock_yield.h
 *	  What the patched server says of a request with lock_yield_timeout set.
 *
 * On a stock server no request yields.
 *
 *-------------------------------------------------------------------------
 */
#ifndef PGC_LOCK_YIELD_H
#define PGC_LOCK_YIELD_H

#include "compat/core_api.h"
#include "compat/server_version.h"

#define PGC_MAX_HELD_LOCKS 5

typedef struct PgcStrongLock
{
	LOCKTAG		tag;
	LOCKMODE	mode;			/* the strongest that is held */
} PgcStrongLock;

typedef struct PgcYield
{
	LockYieldStatus status;

	/*
	 * The relations on which its transaction holds ShareLock or more, which
	 * block others whatever the request does.  Those with the lowest OIDs are
	 * listed, as a parent is usually older than its partitions and indexes.
	 */
	int			nheld;
	PgcStrongLock held[PGC_MAX_HELD_LOCKS];
} PgcYield;

/*
 * Does this member of a wait queue let those behind it by?  The caller holds
 * that queue's partition lock.
 */
extern bool pgc_stands_aside(const PGPROC *waiter);

/*
 * Allocate a description of its request; NULL unless it yields.  The caller
 * holds that queue's partition lock.
 */
extern PgcYield *pgc_read_yield(PGPROC *waiter);

/* Fill in nheld and held.  The caller holds no partition lock. */
extern void pgc_yield_add_held_locks(PgcYield *yield, PGPROC *waiter);

#endif							/* PGC_LOCK_YIELD_H */
