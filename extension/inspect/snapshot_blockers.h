/*-------------------------------------------------------------------------
 *
 * snapshot_blockers.h
 *	  Who is in the way of a process that waits for a snapshot, not for a lock.
 *
 *-------------------------------------------------------------------------
 */
#ifndef PGC_SNAPSHOT_BLOCKERS_H
#define PGC_SNAPSHOT_BLOCKERS_H

#include "compat/server_version.h"

/*
 * Of the serializable transactions that a DEFERRABLE reader waits for, the
 * oldest; NULL if none is left.  The caller holds no LWLock.
 */
extern PGPROC *pgc_safe_snapshot_blocker(int pid);

/* A reader whose snapshot replay waits for, or NULL if that cannot be told */
extern PGPROC *pgc_replay_snapshot_blocker(void);

/* The process with the oldest XID, or NULL.  A standby has none of its own. */
extern PGPROC *pgc_oldest_transaction(TransactionId *xid);

#endif							/* PGC_SNAPSHOT_BLOCKERS_H */
