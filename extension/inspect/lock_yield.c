/*-------------------------------------------------------------------------
 *
 * lock_yield.c
 *	  Reading the state of a request with lock_yield_timeout set.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "inspect/lock_yield.h"
#include "port/pg_bitutils.h"

bool
pgc_stands_aside(const PGPROC *waiter)
{
	const LockYieldStatus *status = pgc_core_lock_yield(waiter);

	return status != NULL && status->aside;
}

/* Count a lock, and insert it in the list if its OID is among the lowest. */
static void
add_held_lock(PgcYield *yield, const PROCLOCK *proclock)
{
	const LOCKTAG *tag = &proclock->tag.myLock->tag;
	int			at = Min(yield->nheld, PGC_MAX_HELD_LOCKS);

	yield->nheld++;
	for (; at > 0 && yield->held[at - 1].tag.locktag_field2 > tag->locktag_field2; at--)
	{
		if (at < PGC_MAX_HELD_LOCKS)
			yield->held[at] = yield->held[at - 1];
	}
	if (at < PGC_MAX_HELD_LOCKS)
	{
		yield->held[at].tag = *tag;
		yield->held[at].mode = pg_leftmost_one_pos32(proclock->holdMask);
	}
}

PgcYield *
pgc_read_yield(PGPROC *waiter)
{
	const LockYieldStatus *status = pgc_core_lock_yield(waiter);
	PgcYield   *yield;

	if (status == NULL)
		return NULL;

	yield = palloc0(sizeof(PgcYield));
	yield->status = *status;
	return yield;
}

void
pgc_yield_add_held_locks(PgcYield *yield, PGPROC *waiter)
{
	for (int partition = 0; partition < NUM_LOCK_PARTITIONS; partition++)
	{
		PROCLOCK   *held = NULL;

		LWLockAcquire(LockHashPartitionLockByIndex(partition), LW_SHARED);
		while ((held = pgc_next_own_proclock(waiter, partition, held)) != NULL)
		{
			if (LOCK_LOCKTAG(*held->tag.myLock) == LOCKTAG_RELATION &&
				held->holdMask >= LOCKBIT_ON(ShareLock))
				add_held_lock(yield, held);
		}
		LWLockRelease(LockHashPartitionLockByIndex(partition));
	}
}
