/*-------------------------------------------------------------------------
 *
 * lock_wait.c
 *	  The target and the blockers of one heavyweight lock wait.
 *
 * A LOCK's lists, and the waitLock, waitProcLock and waitLockMode of those in
 * its queue, are guarded by its partition lock.  Fast-path slots play no part:
 * a request that conflicts with them moves them to the LOCK before it waits.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "compat/core_api.h"
#include "inspect/lock_wait.h"
#include "port/pg_bitutils.h"

void
pgc_target_init(PgcTarget *target, const LOCKTAG *tag, LOCKMODE mode)
{
	memset(target, 0, sizeof(PgcTarget));
	target->tag = *tag;
	target->mode = mode;
	ItemPointerSetInvalid(&target->ctid);

	switch (tag->locktag_type)
	{
		case LOCKTAG_TUPLE:
			ItemPointerSet(&target->ctid, tag->locktag_field3, tag->locktag_field4);
			/* FALLTHROUGH */
		case LOCKTAG_RELATION:
		case LOCKTAG_RELATION_EXTEND:
		case LOCKTAG_PAGE:
			target->dbid = tag->locktag_field1;
			target->relid = tag->locktag_field2;
			break;
		case LOCKTAG_TRANSACTION:
		case LOCKTAG_VIRTUALTRANSACTION:
		case LOCKTAG_SPECULATIVE_TOKEN:
			break;
		default:
			target->dbid = tag->locktag_field1;
			break;
	}
}

void
pgc_target_add_tuple(PgcTarget *target, PGPROC *proc, bool have_locks)
{
	if (target->tag.locktag_type != LOCKTAG_TRANSACTION)
		return;

	for (int i = 0; i < NUM_LOCK_PARTITIONS && !OidIsValid(target->relid); i++)
	{
		PROCLOCK   *held = NULL;

		if (!have_locks)
			LWLockAcquire(LockHashPartitionLockByIndex(i), LW_SHARED);
		while ((held = pgc_next_own_proclock(proc, i, held)) != NULL)
		{
			const LOCKTAG *tag = &held->tag.myLock->tag;

			if (tag->locktag_type == LOCKTAG_TUPLE && held->holdMask != 0)
			{
				target->dbid = tag->locktag_field1;
				target->relid = tag->locktag_field2;
				ItemPointerSet(&target->ctid, tag->locktag_field3, tag->locktag_field4);
				break;
			}
		}
		if (!have_locks)
			LWLockRelease(LockHashPartitionLockByIndex(i));
	}
}

void
pgc_target_add_context(PgcTarget *target, int procno, const PgcSession *waiter)
{
	LockWaitTarget context;

	if (pgc_core != NULL && pgc_core->wait_target(procno, &target->tag, &context))
	{
		strlcpy(target->operation, context.operation, PGC_OPERATION_SIZE);
		if (!OidIsValid(target->relid) && OidIsValid(context.relid))
		{
			target->dbid = context.dbid;
			target->relid = context.relid;
			target->ctid = context.ctid;
			target->is_private = true;
		}
	}

	/* An index build waits for virtual XIDs only on its table's account. */
	if (target->tag.locktag_type == LOCKTAG_VIRTUALTRANSACTION &&
		!OidIsValid(target->relid) && OidIsValid(waiter->index_build_relid))
	{
		target->dbid = waiter->dbid;
		target->relid = waiter->index_build_relid;
		target->is_private = true;
	}
}

LOCKMASK
pgc_conflicts(const LOCK *lock, LOCKMODE mode)
{
	return GetLocksMethodTable(lock)->conflictTab[mode];
}

LOCKMODE
pgc_strongest_mode(LOCKMASK modes)
{
	return modes == 0 ? NoLock : pg_leftmost_one_pos32((uint32) modes);
}

/*
 * The modes among "conflicts" that the lock group of "held" holds.  So that a
 * group counts once, this is 0 for all but its first conflicting PROCLOCK.
 */
static LOCKMASK
group_holds(LOCK *lock, PROCLOCK *held, LOCKMASK conflicts)
{
	LOCKMASK	modes = 0;
	PROCLOCK   *other = NULL;

	if ((held->holdMask & conflicts) == 0 || held->groupLeader->lockGroupLeader == NULL)
		return held->holdMask & conflicts;

	while ((other = pgc_next_proclock(lock, other)) != NULL)
	{
		if (other == held && modes != 0)
			return 0;
		if (other->groupLeader == held->groupLeader)
			modes |= other->holdMask & conflicts;
	}
	return modes;
}

/* Prepared transactions and idle sessions give 0, and so count as oldest. */
static TimestampTz
transaction_start(const PGPROC *proc)
{
	volatile PgBackendStatus *entry = pgc_status_entry(proc);

	return entry != NULL ? entry->st_xact_start_timestamp : 0;
}

/* The last process of another group before "waiter" that wants one of "conflicts". */
static PGPROC *
nearest_ahead(LOCK *lock, LOCKMASK conflicts, const PGPROC *waiter, const PGPROC *own_leader)
{
	PGPROC	   *nearest = NULL;
	PGPROC	   *proc = NULL;

	while ((proc = pgc_next_waiter(lock, proc)) != NULL && proc != waiter)
	{
		if ((conflicts & LOCKBIT_ON(proc->waitLockMode)) != 0 &&
			proc->waitProcLock->groupLeader != own_leader)
			nearest = proc;
	}
	return nearest;
}

int
pgc_blockers_locked(LOCK *lock, LOCKMODE mode, PGPROC *waiter, PgcBlocker *blockers, int max)
{
	LOCKMASK	conflicts = pgc_conflicts(lock, mode);
	PGPROC	   *own_leader = waiter->lockGroupLeader ? waiter->lockGroupLeader : waiter;
	PGPROC	   *ahead = nearest_ahead(lock, conflicts, waiter, own_leader);
	PROCLOCK   *held = NULL;
	TimestampTz oldest = 0;
	int			count = 0;

	while ((held = pgc_next_proclock(lock, held)) != NULL)
	{
		LOCKMASK	modes = group_holds(lock, held, conflicts);
		PgcBlocker	blocker;
		TimestampTz start;

		if (modes == 0 || held->groupLeader == own_leader)
			continue;
		if (ahead != NULL && ahead->waitProcLock->groupLeader == held->groupLeader)
			ahead = NULL;

		blocker = (PgcBlocker)
		{
			pgc_proc_ref(held->groupLeader), pgc_strongest_mode(modes), true
		};
		start = transaction_start(held->groupLeader);
		if (count < max)
			blockers[count] = blocker;
		if (max > 0 && (count == 0 || start < oldest))
		{
			if (count < max)
				blockers[count] = blockers[0];
			blockers[0] = blocker;
			oldest = start;
		}
		count++;
	}

	if (ahead != NULL && count++ < max)
		blockers[count - 1] = (PgcBlocker)
	{
		pgc_proc_ref(ahead->waitProcLock->groupLeader), ahead->waitLockMode, false
	};
	return count;
}

/* Does proc have a PROCLOCK on "lock" in this partition, whose lock we hold? */
static bool
has_proclock(PGPROC *proc, int partition, const LOCK *lock)
{
	PROCLOCK   *own = NULL;

	while ((own = pgc_next_own_proclock(proc, partition, own)) != NULL)
	{
		if (own->tag.myLock == lock)
			return true;
	}
	return false;
}

int
pgc_blockers(PGPROC *waiter, PgcBlocker *blockers, int max)
{
	LOCK	   *lock = *(LOCK *volatile *) &waiter->waitLock;
	int			partition;
	int			count = 0;

	if (lock == NULL)
		return 0;

	/*
	 * The LOCK can be recycled under us, though never unmapped, so its tag
	 * gives only a guess at the partition.  Finding it there proves the
	 * guess, and then the partition lock keeps the wait as it is.
	 */
	partition = LockHashPartition(LockTagHashCode(&lock->tag));

	LWLockAcquire(LockHashPartitionLockByIndex(partition), LW_SHARED);
	if (has_proclock(waiter, partition, lock) && waiter->waitLock == lock)
		count = pgc_blockers_locked(lock, waiter->waitLockMode, waiter, blockers, max);
	LWLockRelease(LockHashPartitionLockByIndex(partition));

	return count;
}

/* A member of this leader's lock group that seems to be waiting, else the leader. */
static PGPROC *
waiting_member(PGPROC *leader)
{
	LWLock	   *group_lock = LockHashPartitionLockByProc(leader);
	PGPROC	   *result = leader;
	dlist_iter	iter;

	if (leader->waitLock != NULL || leader->lockGroupLeader == NULL)
		return leader;

	LWLockAcquire(group_lock, LW_SHARED);
	dlist_foreach(iter, &leader->lockGroupMembers)
	{
		PGPROC	   *member = dlist_container(PGPROC, lockGroupLink, iter.cur);

		if (member->waitLock != NULL)
			result = member;
	}
	LWLockRelease(group_lock);

	return result;
}

int
pgc_root_pid(PgcProcRef blocker)
{
	int			mark = 0;

	/* Brent's method: leave a mark at every power of two, to notice a cycle. */
	for (uint32 step = 1; step <= ProcGlobal->allProcCount && blocker.pid != mark; step++)
	{
		PGPROC	   *proc = &ProcGlobal->allProcs[blocker.procno];
		PgcBlocker	next;

		if (blocker.pid == 0 || proc->pid != blocker.pid ||
			pgc_blockers(waiting_member(proc), &next, 1) == 0)
			return blocker.pid;
		if ((step & (step - 1)) == 0)
			mark = blocker.pid;
		blocker = next.ref;
	}
	return 0;
}
