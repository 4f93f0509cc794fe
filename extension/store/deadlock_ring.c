/*-------------------------------------------------------------------------
 *
 * deadlock_ring.c
 *	  The latest deadlocks, with every member of each cycle.
 *
 * ring_lock guards all of it.  A reader holds it for one member at a time.  The
 * members of a cycle are added together, and leave the ring together.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "store/deadlock_ring.h"

#define RING_SIZE 512

typedef struct DeadlockRing
{
	uint64		first_seq;
	uint64		next_seq;
	uint64		next_id;
	PgcDeadlockMember members[RING_SIZE];	/* by seq, modulo the size */
} DeadlockRing;

static DeadlockRing *ring;
static LWLock *ring_lock;

static Size
ring_size(void)
{
	return sizeof(DeadlockRing);
}

static void
ring_init(void *memory, LWLockPadded *locks, bool found)
{
	ring = memory;
	ring_lock = &locks[0].lock;
	if (!found)
		ring->first_seq = ring->next_seq = ring->next_id = 1;
}

static void
ring_reset(void)
{
	LWLockAcquire(ring_lock, LW_EXCLUSIVE);
	ring->first_seq = ring->next_seq;
	LWLockRelease(ring_lock);
}

const PgcStore pgc_deadlock_store = {
	.name = "pg_contention deadlocks",
	.nlocks = 1,
	.size = ring_size,
	.init = ring_init,
	.reset = ring_reset,
};

void
pgc_deadlock_append(PgcDeadlockMember *members, int nmembers)
{
	Assert(nmembers <= PGC_DEADLOCK_MAX_MEMBERS);

	LWLockAcquire(ring_lock, LW_EXCLUSIVE);
	while (ring->next_seq - ring->first_seq + nmembers > RING_SIZE)
		ring->first_seq += ring->members[ring->first_seq % RING_SIZE].nmembers;
	for (int i = 0; i < nmembers; i++)
	{
		members[i].deadlock_id = ring->next_id;
		members[i].position = i;
		members[i].nmembers = nmembers;
		ring->members[ring->next_seq++ % RING_SIZE] = members[i];
	}
	ring->next_id++;
	LWLockRelease(ring_lock);
}

void
pgc_deadlock_range(uint64 *first, uint64 *end)
{
	LWLockAcquire(ring_lock, LW_SHARED);
	*first = ring->first_seq;
	*end = ring->next_seq;
	LWLockRelease(ring_lock);
}

bool
pgc_deadlock_read(uint64 seq, PgcDeadlockMember *copy)
{
	bool		found;

	LWLockAcquire(ring_lock, LW_SHARED);
	found = seq >= ring->first_seq && seq < ring->next_seq;
	if (found)
		*copy = ring->members[seq % RING_SIZE];
	LWLockRelease(ring_lock);
	return found;
}
