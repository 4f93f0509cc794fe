/*-------------------------------------------------------------------------
 *
 * recent_causes.c
 *	  The causes of waiting in the last quarter of an hour.
 *
 * A ring of slices, each of which holds the totals of its half minute of the
 * wall clock.  Nothing is aged: a reader passes over slices that are too old,
 * or that lie in the future because the clock has stepped back.
 *
 * One LWLock guards everything.  Only the activity worker, readers of
 * diagnosis and reset() take it, never a session that is being watched.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "store/recent_causes.h"
#include "utils/timestamp.h"

#define NUM_SLICES	((int) (15 * USECS_PER_MINUTE / PGC_SLICE_US))
#define SLICE_SIZE	MAXALIGN(PGC_CAUSE_TABLE_SIZE(PGC_SLICE_CAPACITY))
#define NO_SLICE	PG_INT64_MIN

/* The slices follow. */
typedef struct RecentShared
{
	TimestampTz reset_at;
	int64		numbers[NUM_SLICES];	/* time / PGC_SLICE_US, or NO_SLICE */
} RecentShared;

static RecentShared *shared;
static LWLock *lock;

static int
place_of(int64 number)
{
	return (int) ((number % NUM_SLICES + NUM_SLICES) % NUM_SLICES);
}

static PgcCauseTable *
slice_at(int place)
{
	return (PgcCauseTable *) ((char *) shared + MAXALIGN(sizeof(RecentShared)) + place * SLICE_SIZE);
}

static Size
recent_size(void)
{
	return MAXALIGN(sizeof(RecentShared)) + NUM_SLICES * SLICE_SIZE;
}

static void
forget_all(void)
{
	shared->reset_at = GetCurrentTimestamp();
	for (int i = 0; i < NUM_SLICES; i++)
		shared->numbers[i] = NO_SLICE;
}

static void
recent_init(void *memory, LWLockPadded *locks, bool found)
{
	shared = memory;
	lock = &locks[0].lock;
	if (!found)
		forget_all();
}

static void
recent_reset(void)
{
	LWLockAcquire(lock, LW_EXCLUSIVE);
	forget_all();
	LWLockRelease(lock);
}

const PgcStore pgc_recent_causes_store = {
	.name = "pg_contention recent causes",
	.nlocks = 1,
	.size = recent_size,
	.init = recent_init,
	.reset = recent_reset,
};

void
pgc_recent_causes_add(const PgcSample *sample)
{
	int64		number = sample->time / PGC_SLICE_US;
	int			place = place_of(number);
	PgcSample	kept = *sample;

	LWLockAcquire(lock, LW_EXCLUSIVE);

	/*
	 * The first sample after a reset counts only from then on.  If it was
	 * taken before the reset, it does not count at all.
	 */
	if (shared->reset_at != 0)
	{
		if (sample->time > shared->reset_at)
			kept.duration_us = Min(sample->duration_us, (uint64) (sample->time - shared->reset_at));
		else
			kept.nsessions = kept.nnotes = 0;
		shared->reset_at = 0;
	}

	if (shared->numbers[place] != number)
	{
		shared->numbers[place] = number;
		pgc_cause_table_init(slice_at(place), PGC_SLICE_CAPACITY);
	}
	pgc_cause_table_add(slice_at(place), &kept);

	LWLockRelease(lock);
}

void
pgc_recent_causes_read(PgcSummary *summary)
{
	int64		latest = GetCurrentTimestamp() / PGC_SLICE_US;
	PgcCauseTable *copy = palloc(SLICE_SIZE);

	for (int64 number = latest - NUM_SLICES + 1; number <= latest; number++)
	{
		const PgcCauseTable *slice = slice_at(place_of(number));
		bool		found;

		/* The summary's mask may read catalogs, so it gets a copy. */
		LWLockAcquire(lock, LW_SHARED);
		found = shared->numbers[place_of(number)] == number;
		if (found)
			memcpy(copy, slice, PGC_CAUSE_TABLE_SIZE(slice->count));
		LWLockRelease(lock);

		if (found)
			pgc_summary_add_slice(summary, copy);
	}
	pfree(copy);
}
