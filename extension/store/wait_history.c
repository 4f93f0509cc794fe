/*-------------------------------------------------------------------------
 *
 * wait_history.c
 *	  The ring of finished waits behind lock_wait_history.
 *
 * Around a hot row nearly every wait is long enough to be kept, so no one lock
 * guards the ring.  A writer takes its sequence number from an atomic counter,
 * and then locks only the stripe that its position belongs to.  A stripe's lock
 * guards the entries and their written[] numbers, and is held for one entry at
 * a time.  Sequence numbers start at 1 and go on across resets.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "storage/shmem.h"
#include "store/wait_history.h"

#define NUM_STRIPES 16

/* How many milliseconds a reader allows a writer that has lost the CPU */
#define WRITER_PATIENCE 1000

typedef struct History
{
	pg_atomic_uint64 first_seq; /* of the first wait since the reset */
	pg_atomic_uint64 next_seq;
	pg_atomic_uint64 before_restart;	/* waits since the reset, now gone */
	uint64		written[FLEXIBLE_ARRAY_MEMBER]; /* each entry's seq, or 0 */
} History;

int			pgc_history_size = 2000;

static History *history;
static PgcHistoryEntry *entries;	/* by seq, modulo the size */
static LWLockPadded *stripes;

static Size
history_size(void)
{
	return add_size(offsetof(History, written),
					mul_size(pgc_history_size, sizeof(uint64) + sizeof(PgcHistoryEntry)));
}

static void
history_init(void *memory, LWLockPadded *locks, bool found)
{
	history = memory;
	entries = (PgcHistoryEntry *) &history->written[pgc_history_size];
	stripes = locks;
	if (found)
		return;

	pg_atomic_init_u64(&history->first_seq, 1);
	pg_atomic_init_u64(&history->next_seq, 1);
	pg_atomic_init_u64(&history->before_restart, 0);
	memset(history->written, 0, pgc_history_size * sizeof(uint64));
}

/* Lock the position that "seq" has in the ring, and return it. */
static int
lock_position(uint64 seq, LWLockMode mode)
{
	int			position = (int) (seq % pgc_history_size);

	LWLockAcquire(&stripes[position % NUM_STRIPES].lock, mode);
	return position;
}

static void
unlock_position(int position)
{
	LWLockRelease(&stripes[position % NUM_STRIPES].lock);
}

uint64
pgc_history_append(const PgcWaitRecord *record, PgcOutcome outcome, uint64 microseconds)
{
	uint64		seq = pg_atomic_fetch_add_u64(&history->next_seq, 1);
	int			position = lock_position(seq, LW_EXCLUSIVE);

	/* Others may have gone round the whole ring since we took our number. */
	if (history->written[position] < seq)
	{
		history->written[position] = seq;
		entries[position].outcome = outcome;
		entries[position].microseconds = microseconds;
		entries[position].record = *record;
	}
	unlock_position(position);
	return seq;
}

/* Complete the entry of a wait that ended before its statement had an id. */
void
pgc_history_set_queryid(uint64 seq, int64 queryid)
{
	int			position = lock_position(seq, LW_EXCLUSIVE);

	if (history->written[position] == seq)
		entries[position].record.wait.waiter.queryid = queryid;
	unlock_position(position);
}

/* How many waits have been appended since the reset; *end is the next seq. */
static uint64
count_since_reset(uint64 *end)
{
	uint64		first = pg_atomic_read_u64(&history->first_seq);

	/* A concurrent reset can make the first number the greater. */
	*end = pg_atomic_read_u64(&history->next_seq);
	return *end - Min(first, *end);
}

/* The ring holds the entries from *first up to, but not including, *end. */
void
pgc_history_range(uint64 *first, uint64 *end)
{
	uint64		count = count_since_reset(end);

	*first = *end - Min(count, (uint64) pgc_history_size);
}

uint64
pgc_history_overwritten(void)
{
	uint64		end;
	uint64		count = count_since_reset(&end);

	return pg_atomic_read_u64(&history->before_restart) + count - Min(count, (uint64) pgc_history_size);
}

/*
 * "seq" comes from pgc_history_range().  Returns false if its entry has been
 * overwritten or reset.  If it has yet to be written, wait a little, so that a
 * caller who follows the ring by number does not miss it.
 */
bool
pgc_history_read(uint64 seq, PgcHistoryEntry *copy)
{
	if (seq < pg_atomic_read_u64(&history->first_seq))
		return false;

	for (int tries = 0; tries < WRITER_PATIENCE; tries++)
	{
		int			position = lock_position(seq, LW_SHARED);
		uint64		written = history->written[position];

		if (written == seq)
			*copy = entries[position];
		unlock_position(position);

		if (written >= seq)
			return written == seq;
		pg_usleep(1000L);
	}
	return false;
}

static void
history_reset(void)
{
	pg_atomic_write_u64(&history->before_restart, 0);
	pg_atomic_write_u64(&history->first_seq, pg_atomic_read_u64(&history->next_seq));
}

/* The entries hold users' constants, so only their number goes to the file. */
static void
history_save(StringInfo out)
{
	uint64		end;
	uint64		count = pg_atomic_read_u64(&history->before_restart) + count_since_reset(&end);

	PGC_SAVE(out, count);
}

static void
history_load(StringInfo in)
{
	uint64		count;

	PGC_LOAD(in, count);
	pg_atomic_write_u64(&history->before_restart, count);
}

const PgcStore pgc_history_store = {
	.name = "pg_contention history",
	.nlocks = NUM_STRIPES,
	.size = history_size,
	.init = history_init,
	.reset = history_reset,
	.save = history_save,
	.load = history_load,
	.saved_layout = {sizeof(uint64)},
};
