/*-------------------------------------------------------------------------
 *
 * snapshot_blockers.c
 *	  Who is in the way of a process that waits for a snapshot, not for a lock.
 *
 * PGPROCs are read without ProcArrayLock.  What these functions look for has
 * been there for a long time, so a value that is changing does not matter.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "inspect/snapshot_blockers.h"
#include "storage/predicate_internals.h"

/* Blockers of one reader among which the oldest is chosen */
#define MAX_CANDIDATES 16

PGPROC *
pgc_safe_snapshot_blocker(int pid)
{
	int			pids[MAX_CANDIDATES];
	int			count = GetSafeSnapshotBlockingPids(pid, pids, MAX_CANDIDATES);
	PGPROC	   *oldest = NULL;
	TimestampTz oldest_start = 0;

	for (uint32 procno = 0; procno < ProcGlobal->allProcCount && count > 0; procno++)
	{
		PGPROC	   *proc = &ProcGlobal->allProcs[procno];

		for (int i = 0; i < count; i++)
		{
			volatile PgBackendStatus *status;

			if (pids[i] == 0 || proc->pid != pids[i] || (status = pgc_status_entry(proc)) == NULL)
				continue;
			if (oldest == NULL || status->st_xact_start_timestamp < oldest_start)
			{
				oldest = proc;
				oldest_start = status->st_xact_start_timestamp;
			}
		}
	}
	return oldest;
}

/*
 * Replay waits for the snapshots of one database that are older than some XID,
 * and shows neither.  The oldest snapshot is certain to be among them only if
 * no other database has one.
 */
PGPROC *
pgc_replay_snapshot_blocker(void)
{
	PGPROC	   *oldest = NULL;
	TransactionId oldest_xmin = InvalidTransactionId;
	Oid			dbid = InvalidOid;

	for (int procno = 0; procno < MaxBackends; procno++)
	{
		volatile PGPROC *proc = &ProcGlobal->allProcs[procno];
		TransactionId xmin = proc->xmin;

		if (proc->pid == 0 || !TransactionIdIsValid(xmin) || !OidIsValid(proc->databaseId))
			continue;
		if (oldest != NULL && proc->databaseId != dbid)
			return NULL;
		if (oldest == NULL || TransactionIdPrecedes(xmin, oldest_xmin))
		{
			oldest = &ProcGlobal->allProcs[procno];
			oldest_xmin = xmin;
			dbid = proc->databaseId;
		}
	}
	return oldest;
}

PGPROC *
pgc_oldest_transaction(TransactionId *xid)
{
	PGPROC	   *oldest = NULL;

	for (int procno = 0; procno < MaxBackends; procno++)
	{
		volatile PGPROC *proc = &ProcGlobal->allProcs[procno];
		TransactionId its_xid = proc->xid;

		if (proc->pid != 0 && TransactionIdIsNormal(its_xid) &&
			(oldest == NULL || TransactionIdPrecedes(its_xid, *xid)))
		{
			oldest = &ProcGlobal->allProcs[procno];
			*xid = its_xid;
		}
	}
	return oldest;
}
