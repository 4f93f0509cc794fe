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
	TimestampTz asked_at;		/* when the wait began; 0 if unknown */
	Oid			dbid;			/* of relid or the object; 0 if shared */
	Oid			relid;			/* 0 if unknown */
	ItemPointerData ctid;		/* invalid if unknown */
	LOCKMODE	row_mode;		/* of the row's tuple lock; NoLock if unknown */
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
	int64		blocker_idle_us;	/* -1 unless the blocker was idle */
	int			root_pid;		/* 0 if unknown, or a prepared transaction */
	PgcSession	root;
} PgcWait;

/* One step of a wait chain: a request, and whom it is blamed on. */
typedef struct PgcLink
{
	PgcTarget	target;
	PgcBlocker	blocker;
} PgcLink;

/* Fill *target with what the tag itself tells. */
extern void pgc_target_init(PgcTarget *target, const LOCKTAG *tag, LOCKMODE mode);

/*
 * If the process waits for a transaction while it holds a tuple lock, that is
 * the row it wants: add it.  The caller holds every partition lock, or none.
 */
extern void pgc_target_add_tuple(PgcTarget *target, PGPROC *proc, bool have_locks);

/* The same for this process, but without taking any lock. */
extern void pgc_target_add_own_tuple(PgcTarget *target);

/*
 * Add the table, row and operation behind the wait that a process is in, from
 * what the patched core publishes or else from its index build.  "waiter" is
 * needed only for the latter, and may be NULL.
 */
extern void pgc_target_add_context(PgcTarget *target, int procno, const PgcSession *waiter);

/* As in lock_waits.row_lock_mode, NULL included. */
extern const char *pgc_row_lock_name(const PgcTarget *target);

/* Is it the lock that a commit holds while it queues its notifications? */
extern bool pgc_is_notify_lock(const LOCKTAG *tag);

/*
 * Walk this process's PROCLOCKs in one partition, without the partition's
 * lock.  Pass NULL to get the first.  Weak relation locks can be missed.
 */
extern PROCLOCK *pgc_next_my_proclock(int partition, PROCLOCK *previous);

/* A parallel query's processes share their locks, except those to extend a relation. */
static inline bool
pgc_group_shares(const LOCKTAG *tag)
{
	return tag->locktag_type != LOCKTAG_RELATION_EXTEND;
}

/* The modes that conflict with "mode", and the strongest mode in a mask. */
extern LOCKMASK pgc_conflicts(const LOCK *lock, LOCKMODE mode);
extern LOCKMODE pgc_strongest_mode(LOCKMASK modes);

/*
 * Find who keeps "waiter" from getting the lock that it waits for.  Blockers
 * are the conflicting holders and the nearest conflicting waiter ahead, one
 * per lock group.  The first "max" are stored, the one to blame in front, and
 * the number of all is returned: 0 if the process is not waiting.  *target,
 * unless NULL, is set to the request.
 *
 * This and the two below take partition locks, one at a time, so the caller
 * holds no LWLock.
 */
extern int	pgc_blockers(PGPROC *waiter, PgcTarget *target, PgcBlocker *blockers, int max);

/* How the lock group of "proc" is in the way of a request, given that it is. */
extern PgcBlocker pgc_as_blocker(PGPROC *proc, const PgcTarget *target);

/* Follow a wait chain from "first", and return its step that ends at the root. */
extern PgcLink pgc_find_root(const PgcLink *first);

#endif							/* PGC_LOCK_WAIT_H */
