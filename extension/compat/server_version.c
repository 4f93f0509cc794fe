/*-------------------------------------------------------------------------
 *
 * server_version.c
 *	  Access to the server's structures where the supported versions differ.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "access/twophase.h"
#include "compat/server_version.h"
#include "storage/shmem.h"

#if PG_VERSION_NUM >= 160000
typedef dlist_node ListLink;
#define WAIT_QUEUE(lock) (&(lock)->waitProcs.dlist.head)
#define LIST_HEAD_LINK(list) (&(list).head)
#else
typedef SHM_QUEUE ListLink;
#define WAIT_QUEUE(lock) (&(lock)->waitProcs.links)
#define LIST_HEAD_LINK(list) (&(list))
#endif

#if PG_VERSION_NUM >= 170000
#define STATUS_SLOTS (MaxBackends + NUM_AUXILIARY_PROCS)
#else
#define STATUS_SLOTS (MaxBackends + NUM_AUXPROCTYPES)
#endif

/*
 * twophase.c keeps these two to itself, and its only way to a GID is an SQL
 * function that reads the catalogs, which a wait hook and the sampler cannot
 * do.  pgc_attach_server_state() and pgc_prepared_details() check the layout,
 * so that a server that differs gives "unknown" and nothing worse.
 */
typedef struct PreparedEntry
{
	void	   *next;
	int			pgprocno;
#if PG_VERSION_NUM < 170000
	int			dummyBackendId;
#endif
	TimestampTz prepared_at;
	XLogRecPtr	prepare_start_lsn;
	XLogRecPtr	prepare_end_lsn;
	TransactionId xid;
	Oid			owner;
	int			locking_backend;
	bool		valid;
	bool		ondisk;
	bool		inredo;
	char		gid[GIDSIZE];
} PreparedEntry;

typedef struct PreparedTable
{
	void	   *free_list;
	int			count;
	PreparedEntry *entries[FLEXIBLE_ARRAY_MEMBER];
} PreparedTable;

/* Set by pgc_attach_server_state(); NULL if the server's layout is not ours */
static bool attached = false;
static PgBackendStatus *status_entries;
static PreparedTable *prepared_table;

/* Step along a circular list whose items have their link at "offset". */
static void *
next_item(ListLink *head, void *previous, size_t offset)
{
	ListLink   *link = previous ? (ListLink *) ((char *) previous + offset) : head;

	if (link->next == NULL || link->next == head)
		return NULL;
	return (char *) link->next - offset;
}

PGPROC *
pgc_next_waiter(LOCK *lock, PGPROC *previous)
{
	return next_item(WAIT_QUEUE(lock), previous, offsetof(PGPROC, links));
}

PROCLOCK *
pgc_next_proclock(LOCK *lock, PROCLOCK *previous)
{
	return next_item(LIST_HEAD_LINK(lock->procLocks), previous, offsetof(PROCLOCK, lockLink));
}

PROCLOCK *
pgc_next_own_proclock(PGPROC *proc, int partition, PROCLOCK *previous)
{
	return next_item(LIST_HEAD_LINK(proc->myProcLocks[partition]), previous,
					 offsetof(PROCLOCK, procLink));
}

/* The same list from its end, where the server adds new entries */
PROCLOCK *
pgc_older_own_proclock(PGPROC *proc, int partition, PROCLOCK *newer)
{
	ListLink   *head = LIST_HEAD_LINK(proc->myProcLocks[partition]);
	ListLink   *link = newer != NULL ? &newer->procLink : head;

	if (link->prev == NULL || link->prev == head)
		return NULL;
	return (PROCLOCK *) ((char *) link->prev - offsetof(PROCLOCK, procLink));
}

uint32
pgc_partitions_in_use(const PGPROC *proc)
{
	uint32		partitions = 0;

	StaticAssertStmt(NUM_LOCK_PARTITIONS <= 32, "a partition's bit must fit");

	/* This runs before every statement, and unrolling halves its cost. */
#ifdef __GNUC__
#pragma GCC unroll 32
#endif
	for (int i = 0; i < NUM_LOCK_PARTITIONS; i++)
	{
		const ListLink *head = LIST_HEAD_LINK(proc->myProcLocks[i]);

		if (unlikely(head->next != head))
			partitions |= 1U << i;
	}
	return partitions;
}

/* Each of a group's 16 slots has three bits, one for each weak mode. */
static bool
fast_path_group_is_full(uint64 bits)
{
	const uint64 slots = UINT64CONST(0x249249249249);

	return ((bits | bits >> 1 | bits >> 2) & slots) == slots;
}

/* This reads without the process's fpInfoLock, so it is only a hint. */
bool
pgc_fast_path_is_full(const volatile PGPROC *proc)
{
#if PG_VERSION_NUM >= 180000
	for (int group = 0; group < FastPathLockGroupsPerBackend; group++)
	{
		if (fast_path_group_is_full(proc->fpLockBits[group]))
			return true;
	}
	return false;
#else
	return fast_path_group_is_full(proc->fpLockBits);
#endif
}

void
pgc_try_read_next_xid(FullTransactionId *next)
{
	if (!LWLockConditionalAcquire(XidGenLock, LW_SHARED))
		return;
#if PG_VERSION_NUM >= 170000
	*next = TransamVariables->nextXid;
#else
	*next = ShmemVariableCache->nextXid;
#endif
	LWLockRelease(XidGenLock);
}

/* Find a structure that the server made in shared memory when it started. */
static void *
attach(const char *name, Size size)
{
	bool		found;
	void	   *address = ShmemInitStruct(name, size, &found);

	return found ? address : NULL;
}

/*
 * This takes ShmemIndexLock and can raise an error, which a wait hook must not.
 * So a preloaded library calls it whenever shared memory has been made.
 * Otherwise there are no hooks, and it is called on first use.
 */
void
pgc_attach_server_state(void)
{
	Size		size;

	status_entries = attach("Backend Status Array", sizeof(PgBackendStatus) * STATUS_SLOTS);

	size = MAXALIGN(offsetof(PreparedTable, entries) + max_prepared_xacts * sizeof(void *));
	size += max_prepared_xacts * sizeof(PreparedEntry);
	prepared_table = size == TwoPhaseShmemSize() ? attach("Prepared Transaction Table", size) : NULL;

	attached = true;
}

/*
 * The live pg_stat_activity entry of a process, or NULL.  The caller checks
 * st_procpid, since the entry can be empty or reused.
 *
 * The server's own accessors would not do: they copy every entry, and then
 * keep the copy until the end of the transaction.
 */
volatile PgBackendStatus *
pgc_status_entry(const PGPROC *proc)
{
	int			slot = pgc_procno(proc);

	if (!attached)
		pgc_attach_server_state();
	if (status_entries == NULL || slot >= (int) ProcGlobal->allProcCount)
		return NULL;

#if PG_VERSION_NUM < 170000
	if (slot < MaxBackends)
		slot = proc->backendId - 1;
	else
	{
		/* Auxiliary processes have a slot per type, which PGPROC omits. */
		slot = MaxBackends;
		while (slot < STATUS_SLOTS && status_entries[slot].st_procpid != proc->pid)
			slot++;
	}
#endif

	return (slot >= 0 && slot < STATUS_SLOTS) ? &status_entries[slot] : NULL;
}

/*
 * Get the GID (GIDSIZE bytes) and time of preparation of transaction "xid",
 * whose dummy PGPROC is "proc".  Returns false if it has been finished.
 */
bool
pgc_prepared_details(const PGPROC *proc, TransactionId xid,
					 char *gid, TimestampTz *prepared_at)
{
	bool		found = false;

	if (!attached)
		pgc_attach_server_state();
	if (prepared_table == NULL)
		return false;

	LWLockAcquire(TwoPhaseStateLock, LW_SHARED);
	for (int i = 0; i < prepared_table->count && !found; i++)
	{
		const PreparedEntry *entry = prepared_table->entries[i];

		if (entry->pgprocno != pgc_procno(proc) || entry->xid != xid ||
			entry->owner != proc->roleId)
			continue;
		memcpy(gid, entry->gid, GIDSIZE - 1);
		gid[GIDSIZE - 1] = '\0';
		*prepared_at = entry->prepared_at;
		found = true;
	}
	LWLockRelease(TwoPhaseStateLock);

	return found;
}

/*
 * When the transaction of a dummy PGPROC was prepared, or 0.  The caller knows
 * that it holds a lock, which keeps its entry from being reused.
 *
 * This must not take TwoPhaseStateLock.  Our caller can hold a partition lock,
 * and COMMIT PREPARED takes those two the other way round.
 */
TimestampTz
pgc_prepared_at(const PGPROC *proc)
{
	int			index = pgc_procno(proc) - (int) ProcGlobal->allProcCount;
	const PreparedEntry *entries;

	if (prepared_table == NULL || index < 0 || index >= max_prepared_xacts)
		return 0;
	entries = (const PreparedEntry *) MAXALIGN(&prepared_table->entries[max_prepared_xacts]);
	return entries[index].pgprocno == pgc_procno(proc) ? entries[index].prepared_at : 0;
}

/* As in pg_stat_activity.state, NULL included. */
const char *
pgc_state_name(BackendState state)
{
	switch (state)
	{
#if PG_VERSION_NUM >= 180000
		case STATE_STARTING:
			return "starting";
#endif
		case STATE_IDLE:
			return "idle";
		case STATE_RUNNING:
			return "active";
		case STATE_IDLEINTRANSACTION:
			return "idle in transaction";
		case STATE_FASTPATH:
			return "fastpath function call";
		case STATE_IDLEINTRANSACTION_ABORTED:
			return "idle in transaction (aborted)";
		case STATE_DISABLED:
			return "disabled";
		case STATE_UNDEFINED:
			break;
	}
	return NULL;
}
