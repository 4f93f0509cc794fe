/*-------------------------------------------------------------------------
 *
 * lock_wait.h
 *	  One heavyweight lock wait: who waits, for what, and because of whom.
 *
 * Nothing declared here allocates, reads a catalog or needs a database
 * connection, and no struct holds a pointer.
 *
 *-------------------------------------------------------------------------
 */
#ifndef PGC_LOCK_WAIT_H
#define PGC_LOCK_WAIT_H

#include "inspect/session.h"
#include "storage/itemptr.h"

#define PGC_OPERATION_SIZE 32

/* A lock request, and the table and row behind it as far as they are known. */
typedef struct PgcTarget
{
	LOCKTAG		tag;
	LOCKMODE	mode;
	Oid			dbid;			/* of relid or the object; 0 if shared */
	Oid			relid;			/* 0 if unknown */
	ItemPointerData ctid;		/* invalid if unknown */
	bool		is_private;		/* pg_locks does not reveal relid and ctid */
	char		operation[PGC_OPERATION_SIZE];	/* empty if unknown */
} PgcTarget;

/* A blocking lock group, represented by its leader. */
typedef struct PgcBlocker
{
	PgcProcRef	ref;
	LOCKMODE	mode;			/* strongest conflicting one; NoLock: nobody */
	bool		holds;			/* if not, it is queued ahead */
} PgcBlocker;

/* Everything that a row of lock_waits shows, but for the texts. */
typedef struct PgcWait
{
	PgcSession	waiter;
	PgcTarget	target;
	TimestampTz wait_start;		/* 0 if unknown */
	PgcSession	blocker;
	LOCKMODE	blocker_mode;	/* NoLock if no blocker is known */
	bool		blocker_holds;
	int			root_pid;		/* 0 if unknown, or a prepared transaction */
} PgcWait;

/* Fill *target with what the tag itself tells. */
extern void pgc_target_init(PgcTarget *target, const LOCKTAG *tag, LOCKMODE mode);

/*
 * If the process waits for a transaction while it holds a tuple lock, that is
 * the row it wants: add it.  The caller holds every partition lock, or none.
 */
extern void pgc_target_add_tuple(PgcTarget *target, PGPROC *proc, bool have_locks);

/*
 * Add the table, row and operation behind the wait that a process is in, from
 * what the patched core publishes or else from its index build.
 */
extern void pgc_target_add_context(PgcTarget *target, int procno, const PgcSession *waiter);

/* The modes that conflict with "mode", and the strongest mode in a mask. */
extern LOCKMASK pgc_conflicts(const LOCK *lock, LOCKMODE mode);
extern LOCKMODE pgc_strongest_mode(LOCKMASK modes);

/*
 * Find who keeps "waiter" from getting "lock" in "mode"; it need not be in the
 * queue.  Blockers are the conflicting holders and the nearest conflicting
 * waiter ahead, one per lock group.  The first "max" are stored, the holder
 * with the oldest transaction in front, and the number of all is returned.
 * The caller holds the lock's partition lock.
 */
extern int	pgc_blockers_locked(LOCK *lock, LOCKMODE mode, PGPROC *waiter,
								PgcBlocker *blockers, int max);

/*
 * The same for the wait that a process is in now; 0 if it is not waiting.
 * This takes one partition lock, so the caller holds no LWLock.
 */
extern int	pgc_blockers(PGPROC *waiter, PgcBlocker *blockers, int max);

/*
 * Follow first blockers from "blocker" to the head of the chain, and return
 * its pid: 0 for a prepared transaction or a cycle.  Each step takes one
 * partition lock, so the caller holds no LWLock.
 */
extern int	pgc_root_pid(PgcProcRef blocker);

#endif							/* PGC_LOCK_WAIT_H */
