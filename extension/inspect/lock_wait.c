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

#include "catalog/pg_database.h"
#include "compat/core_api.h"
#include "inspect/blame.h"
#include "inspect/lock_wait.h"
#include "inspect/lock_yield.h"
#include "port/pg_bitutils.h"

/* How many of its own locks a waiter looks through for a tuple lock */
#define OWN_TUPLE_SEARCH_LIMIT 2000

/*
 * How many of another waiter's newest locks we look through in each partition.
 * A tuple lock is the last that it took before it began to wait.  Behind that
 * come only the awaited lock, and fast-path locks that others have moved since.
 */
#define TUPLE_SEARCH_DEPTH 8

/* The server's limit on the number of processes, MAX_BACKENDS, plus one */
#define MAX_PROCESSES (1 << 18)

/* The blockers found so far, in a walk over one lock's holders */
typedef struct BlockerList
{
	PgcBlocker *blockers;
	int			max;
	int			count;
	PgcBlameRank best;			/* of blockers[0] */
	bool		has_groups;		/* is group_seen in use? */
} BlockerList;

/* A bit for each leader of a parallel query that such a walk has met */
static uint8 group_seen[MAX_PROCESSES / BITS_PER_BYTE];

/* A patched server's queue for a row has offset 0, and its tag names no row. */
static void
take_ctid(PgcTarget *target, const LOCKTAG *tuple_tag)
{
	if (tuple_tag->locktag_field4 != InvalidOffsetNumber)
		ItemPointerSet(&target->ctid, tuple_tag->locktag_field3, tuple_tag->locktag_field4);
}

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
			take_ctid(target, tag);
			target->row_mode = mode;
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

/* If "held" is a granted tuple lock, take it as the target's row. */
static bool
adopt_tuple(PgcTarget *target, const PROCLOCK *held)
{
	const LOCKTAG *tag = &held->tag.myLock->tag;

	if (held->holdMask == 0 || tag->locktag_type != LOCKTAG_TUPLE)
		return false;

	target->row_mode = pgc_strongest_mode(held->holdMask);
	if (!OidIsValid(target->relid))
	{
		target->dbid = tag->locktag_field1;
		target->relid = tag->locktag_field2;
		take_ctid(target, tag);
	}
	return true;
}

void
pgc_target_add_tuple(PgcTarget *target, PGPROC *proc, bool have_locks)
{
	bool		found = false;

	if (target->tag.locktag_type != LOCKTAG_TRANSACTION)
		return;

	for (int i = 0; i < NUM_LOCK_PARTITIONS && !found; i++)
	{
		PROCLOCK   *held = NULL;
		int			budget = TUPLE_SEARCH_DEPTH;

		if (!have_locks)
			LWLockAcquire(LockHashPartitionLockByIndex(i), LW_SHARED);
		while (!found && budget-- > 0 && (held = pgc_older_own_proclock(proc, i, held)) != NULL)
			found = adopt_tuple(target, held);
		if (!have_locks)
			LWLockRelease(LockHashPartitionLockByIndex(i));
	}
}

/*
 * A process can walk its own lists unlocked.  Others only append to them, when
 * they move its fast-path locks, and remove only the lock that it waits for.
 * Whatever it added itself came under the partition lock, and so lies before
 * any entry that is still being linked.  Such an entry can have a stale link,
 * which leads to somebody else's PROCLOCK, or to what is none: we stop there.
 */
PROCLOCK *
pgc_next_my_proclock(int partition, PROCLOCK *previous)
{
	PROCLOCK   *next = pgc_next_own_proclock(MyProc, partition, previous);

	return next != NULL && next->tag.myProc == MyProc && next->tag.myLock != NULL ? next : NULL;
}

void
pgc_target_add_own_tuple(PgcTarget *target)
{
	int			budget = OWN_TUPLE_SEARCH_LIMIT;

	if (target->tag.locktag_type != LOCKTAG_TRANSACTION)
		return;

	for (int i = 0; i < NUM_LOCK_PARTITIONS; i++)
	{
		PROCLOCK   *held = NULL;

		while ((held = pgc_next_my_proclock(i, held)) != NULL)
		{
			if (adopt_tuple(target, held) || --budget == 0)
				return;
		}
	}
}

/* heapam.c has a mode of tuple lock for each strength of row lock. */
const char *
pgc_row_lock_name(const PgcTarget *target)
{
	switch (target->row_mode)
	{
		case AccessShareLock:
			return "FOR KEY SHARE";
		case RowShareLock:
			return "FOR SHARE";
		case ExclusiveLock:
			return "FOR NO KEY UPDATE";
		case AccessExclusiveLock:
			return "FOR UPDATE";
		default:
			return NULL;
	}
}

bool
pgc_is_notify_lock(const LOCKTAG *tag)
{
	return tag->locktag_type == LOCKTAG_OBJECT && tag->locktag_field2 == DatabaseRelationId &&
		!OidIsValid(tag->locktag_field3);
}

void
pgc_target_add_context(PgcTarget *target, int procno, const PgcSession *waiter)
{
	LockWaitTarget context;

	if (pgc_core_wait_target(procno, &target->tag, &context))
	{
		strlcpy(target->operation, context.operation, PGC_OPERATION_SIZE);
		if (!OidIsValid(target->relid) && OidIsValid(context.relid))
		{
			target->dbid = context.dbid;
			target->relid = context.relid;
			target->ctid = context.ctid;
			target->is_private = true;
		}
		else if (target->relid == context.relid && !ItemPointerIsValid(&target->ctid))
			target->ctid = context.ctid;
	}

	/* An index build waits for virtual XIDs only on its table's account. */
	if (target->tag.locktag_type == LOCKTAG_VIRTUALTRANSACTION &&
		!OidIsValid(target->relid) && waiter != NULL && OidIsValid(waiter->index_build_relid))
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

/* Has the walk met this lock group before?  Only parallel queries recur. */
static bool
is_repeat(BlockerList *list, const PGPROC *leader)
{
	int			procno = pgc_procno(leader);
	uint8		bit = 1 << (procno % BITS_PER_BYTE);
	bool		seen;

	if (leader->lockGroupLeader == NULL)
		return false;
	if (!list->has_groups)
		memset(group_seen, 0, (MaxBackends + BITS_PER_BYTE - 1) / BITS_PER_BYTE);
	list->has_groups = true;

	seen = (group_seen[procno / BITS_PER_BYTE] & bit) != 0;
	group_seen[procno / BITS_PER_BYTE] |= bit;
	return seen;
}

static void
add_holder(BlockerList *list, const PGPROC *leader, LOCKMODE mode)
{
	PgcBlocker	blocker = {pgc_proc_ref(leader), mode, true};
	PgcBlameRank rank;

	if (is_repeat(list, leader))
	{
		for (int i = 0; i < Min(list->count, list->max); i++)
		{
			if (list->blockers[i].ref.procno == blocker.ref.procno)
				list->blockers[i].mode = Max(list->blockers[i].mode, mode);
		}
		return;
	}

	rank = pgc_holder_rank(leader);
	if (list->count == 0 || pgc_blamed_before(rank, list->best))
	{
		if (list->count > 0 && list->count < list->max)
			list->blockers[list->count] = list->blockers[0];
		list->blockers[0] = blocker;
		list->best = rank;
	}
	else if (list->count < list->max)
		list->blockers[list->count] = blocker;
	list->count++;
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
			proc->waitProcLock->groupLeader != own_leader && !pgc_stands_aside(proc))
			nearest = proc;
	}
	return nearest;
}

/* The caller holds the partition lock of the lock that "waiter" waits for. */
static int
list_blockers(PGPROC *waiter, PgcBlocker *blockers, int max)
{
	LOCK	   *lock = waiter->waitLock;
	LOCKMASK	conflicts = pgc_conflicts(lock, waiter->waitLockMode);
	PGPROC	   *own_leader = waiter->waitProcLock->groupLeader;
	PGPROC	   *ahead = nearest_ahead(lock, conflicts, waiter, own_leader);
	BlockerList list = {.blockers = blockers,.max = max};
	PROCLOCK   *held = NULL;
	int			grants_left = lock->nGranted;

	/* Waiters have PROCLOCKs too, mostly behind those of the holders. */
	while (grants_left > 0 && (held = pgc_next_proclock(lock, held)) != NULL)
	{
		grants_left -= pg_popcount32((uint32) held->holdMask);
		if ((held->holdMask & conflicts) == 0 ||
			(held->groupLeader == own_leader && pgc_group_shares(&lock->tag)))
			continue;
		if (ahead != NULL && ahead->waitProcLock->groupLeader == held->groupLeader)
			ahead = NULL;
		add_holder(&list, held->groupLeader, pgc_strongest_mode(held->holdMask & conflicts));
	}

	if (ahead != NULL && list.count++ < max)
	{
		PgcBlocker	queued = {pgc_proc_ref(ahead->waitProcLock->groupLeader), ahead->waitLockMode, false};

		blockers[list.count - 1] = queued;
	}
	return list.count;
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
pgc_blockers(PGPROC *waiter, PgcTarget *target, PgcBlocker *blockers, int max)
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
	{
		count = list_blockers(waiter, blockers, max);
		if (target != NULL)
		{
			pgc_target_init(target, &lock->tag, waiter->waitLockMode);
			target->asked_at = (TimestampTz) pg_atomic_read_u64(&waiter->waitStart);
		}
	}
	LWLockRelease(LockHashPartitionLockByIndex(partition));

	return count;
}

PgcBlocker
pgc_as_blocker(PGPROC *proc, const PgcTarget *target)
{
	PGPROC	   *leader = *(PGPROC *volatile *) &proc->lockGroupLeader;
	int			partition = LockHashPartition(LockTagHashCode(&target->tag));
	PgcBlocker	blocker = {pgc_proc_ref(leader != NULL ? leader : proc), NoLock, false};
	PGPROC	   *members[] = {proc, leader};

	LWLockAcquire(LockHashPartitionLockByIndex(partition), LW_SHARED);
	for (size_t i = 0; i < lengthof(members) && members[i] != NULL; i++)
	{
		PROCLOCK   *held = NULL;

		while ((held = pgc_next_own_proclock(members[i], partition, held)) != NULL)
		{
			LOCK	   *lock = held->tag.myLock;

			if (memcmp(&lock->tag, &target->tag, sizeof(LOCKTAG)) == 0)
				blocker.mode = Max(blocker.mode,
								   pgc_strongest_mode(held->holdMask & pgc_conflicts(lock, target->mode)));
		}
	}
	LWLockRelease(LockHashPartitionLockByIndex(partition));

	blocker.holds = blocker.mode != NoLock;
	if (!blocker.holds)
		blocker.mode = proc->waitLockMode;
	return blocker;
}

/* The member whose wait stands for this leader's lock group, else the leader. */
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

		if (member->waitLock != NULL &&
			(result == leader || pgc_speaks_for_group(pgc_procno(member), pgc_procno(result), pgc_procno(leader))))
			result = member;
	}
	LWLockRelease(group_lock);

	return result;
}

/*
 * If the link's blocker waits in its turn, replace the link by that wait and
 * return the waiting process.  Otherwise return NULL.
 */
static PGPROC *
step(PgcLink *link)
{
	PGPROC	   *proc = &ProcGlobal->allProcs[link->blocker.ref.procno];
	PgcLink		next;

	if (link->blocker.ref.pid == 0 || proc->pid != link->blocker.ref.pid)
		return NULL;
	proc = waiting_member(proc);
	if (pgc_blockers(proc, &next.target, &next.blocker, 1) == 0)
		return NULL;
	*link = next;
	return proc;
}

/* Go once round the cycle that the link's blocker is in, to find its root. */
static int
root_of_cycle(PgcLink link)
{
	int			start = link.blocker.ref.procno;
	PgcBlameRank best = {.since = DT_NOEND,.procno = INT_MAX};

	for (uint32 i = 0; i < ProcGlobal->allProcCount; i++)
	{
		int			leader = link.blocker.ref.procno;
		PGPROC	   *waiter = step(&link);
		PgcBlameRank rank;

		if (waiter == NULL)
			return leader;
		rank = pgc_cycle_rank(leader, (TimestampTz) pg_atomic_read_u64(&waiter->waitStart));
		if (pgc_blamed_before(rank, best))
			best = rank;
		if (link.blocker.ref.procno == start)
			break;
	}
	return best.procno;
}

/* The chain can change as we follow it, so every loop here has a limit. */
PgcLink
pgc_find_root(const PgcLink *first)
{
	PgcLink		link = *first;
	PGPROC	   *last_waiter = NULL;
	int			mark = -1;
	int			stop_at = -1;

	for (uint32 steps = 1; steps <= 4 * ProcGlobal->allProcCount; steps++)
	{
		int			procno = link.blocker.ref.procno;
		PGPROC	   *waiter;

		if (stop_at < 0 && procno == mark)
		{
			/* A cycle.  Start again, now that we know where to stop. */
			stop_at = root_of_cycle(link);
			link = *first;
			last_waiter = NULL;
			continue;
		}
		if (procno == stop_at || (waiter = step(&link)) == NULL)
			break;
		last_waiter = waiter;

		/* Brent's method: a mark at every power of two finds any cycle. */
		if ((steps & (steps - 1)) == 0)
			mark = procno;
	}

	if (last_waiter != NULL)
	{
		pgc_target_add_context(&link.target, pgc_procno(last_waiter), NULL);
		if (!OidIsValid(link.target.relid))
			pgc_target_add_tuple(&link.target, last_waiter, false);
	}
	return link;
}
