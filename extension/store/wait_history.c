/*-------------------------------------------------------------------------
 *
 * wait_history.c
 *	  The ring of finished waits behind lock_wait_history.
 *
 * history_lock guards all of it.  A reader holds it for one entry at a
 * time, so that a slow reader cannot hold up a session that was granted its
 * lock.  Sequence numbers start at 1 and go on across resets.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "storage/shmem.h"
#include "store/wait_history.h"

typedef struct History
{
	uint64		first_seq;		/* of the first wait since the reset */
	uint64		next_seq;
	PgcHistoryEntry entries[FLEXIBLE_ARRAY_MEMBER];	/* by seq, modulo the size */
} History;

int			pgc_history_size = 2000;

static History *history;
static LWLock *history_lock;

static Size
history_size(void)
{
	return add_size(offsetof(History, entries), mul_size(pgc_history_size, sizeof(PgcHistoryEntry)));
}

static void
history_init(void *memory, LWLockPadded *locks, bool found)
{
	history = memory;
	history_lock = &locks[0].lock;
	if (!found)
		history->first_seq = history->next_seq = 1;
}

/* The oldest wait still in the ring.  The caller holds the lock. */
static uint64
oldest_seq(void)
{
	if (history->next_seq - history->first_seq > (uint64) pgc_history_size)
		return history->next_seq - pgc_history_size;
	return history->first_seq;
}

/* NULL if it was overwritten or reset.  The caller holds the lock. */
static PgcHistoryEntry *
find_entry(uint64 seq)
{
	return seq >= oldest_seq() ? &history->entries[seq % pgc_history_size] : NULL;
}

uint64
pgc_history_append(const PgcWaitRecord *record, PgcOutcome outcome, uint64 microseconds)
{
	PgcHistoryEntry *entry;
	uint64		seq;

	LWLockAcquire(history_lock, LW_EXCLUSIVE);
	seq = history->next_seq++;
	entry = &history->entries[seq % pgc_history_size];
	entry->outcome = outcome;
	entry->microseconds = microseconds;
	entry->record = *record;
	LWLockRelease(history_lock);
	return seq;
}

/* Complete the entry of a wait that ended before its statement had an id. */
void
pgc_history_set_queryid(uint64 seq, int64 queryid)
{
	PgcHistoryEntry *entry;

	LWLockAcquire(history_lock, LW_EXCLUSIVE);
	entry = find_entry(seq);
	if (entry != NULL)
		entry->record.wait.waiter.queryid = queryid;
	LWLockRelease(history_lock);
}

uint64
pgc_history_overwritten(void)
{
	uint64		overwritten;

	LWLockAcquire(history_lock, LW_SHARED);
	overwritten = oldest_seq() - history->first_seq;
	LWLockRelease(history_lock);
	return overwritten;
}

static void
history_reset(void)
{
	LWLockAcquire(history_lock, LW_EXCLUSIVE);
	history->first_seq = history->next_seq;
	LWLockRelease(history_lock);
}

/* Returns false if the entry has been overwritten or reset. */
bool
pgc_history_read(uint64 seq, PgcHistoryEntry *copy)
{
	PgcHistoryEntry *entry;

	LWLockAcquire(history_lock, LW_SHARED);
	entry = find_entry(seq);
	if (entry != NULL)
		*copy = *entry;
	LWLockRelease(history_lock);
	return entry != NULL;
}

/* The ring holds the entries from *first up to, but not including, *end. */
void
pgc_history_range(uint64 *first, uint64 *end)
{
	LWLockAcquire(history_lock, LW_SHARED);
	*first = oldest_seq();
	*end = history->next_seq;
	LWLockRelease(history_lock);
}

const PgcStore pgc_history_store = {
	.name = "pg_contention history",
	.nlocks = 1,
	.size = history_size,
	.init = history_init,
	.reset = history_reset,
};
