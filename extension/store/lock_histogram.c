/*-------------------------------------------------------------------------
 *
 * lock_histogram.c
 *	  Heavyweight waits by duration, in power-of-two buckets.
 *
 * The counters are atomic, and no lock guards them.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "port/pg_bitutils.h"
#include "store/lock_histogram.h"

#define NUM_LOCK_TYPES (LOCKTAG_LAST_TYPE + 1)

typedef struct Histogram
{
	pg_atomic_uint64 waits[LOCKSTATS_BUCKETS];
} Histogram;

static Histogram *histograms;	/* by LockTagType */

static Size
histogram_size(void)
{
	return NUM_LOCK_TYPES * sizeof(Histogram);
}

static void
histogram_init(void *memory, LWLockPadded *locks, bool found)
{
	histograms = memory;
	for (int type = 0; !found && type < NUM_LOCK_TYPES; type++)
	{
		for (int bucket = 0; bucket < LOCKSTATS_BUCKETS; bucket++)
			pg_atomic_init_u64(&histograms[type].waits[bucket], 0);
	}
}

/* The same buckets as core's; see LOCKSTATS_BUCKETS. */
int
pgc_histogram_bucket(uint64 microseconds)
{
	return (int) Min(pg_ceil_log2_64(microseconds), LOCKSTATS_BUCKETS - 1);
}

void
pgc_histogram_add(LockTagType type, uint64 microseconds)
{
	pg_atomic_fetch_add_u64(&histograms[type].waits[pgc_histogram_bucket(microseconds)], 1);
}

static void
histogram_reset(void)
{
	for (int type = 0; type < NUM_LOCK_TYPES; type++)
	{
		for (int bucket = 0; bucket < LOCKSTATS_BUCKETS; bucket++)
			pg_atomic_write_u64(&histograms[type].waits[bucket], 0);
	}
}

/* Fill waits[], which has LOCKSTATS_BUCKETS elements. */
void
pgc_histogram_read(LockTagType type, uint64 *waits)
{
	for (int bucket = 0; bucket < LOCKSTATS_BUCKETS; bucket++)
		waits[bucket] = pg_atomic_read_u64(&histograms[type].waits[bucket]);
}

static void
histogram_save(StringInfo out)
{
	for (int type = 0; type < NUM_LOCK_TYPES; type++)
	{
		uint64		waits[LOCKSTATS_BUCKETS];

		pgc_histogram_read(type, waits);
		PGC_SAVE(out, waits);
	}
}

static void
histogram_load(StringInfo in)
{
	for (int type = 0; type < NUM_LOCK_TYPES; type++)
	{
		uint64		waits[LOCKSTATS_BUCKETS];

		PGC_LOAD(in, waits);
		for (int bucket = 0; bucket < LOCKSTATS_BUCKETS; bucket++)
			pg_atomic_write_u64(&histograms[type].waits[bucket], waits[bucket]);
	}
}

const PgcStore pgc_histogram_store = {
	.name = "pg_contention histogram",
	.nlocks = 0,
	.size = histogram_size,
	.init = histogram_init,
	.reset = histogram_reset,
	.save = histogram_save,
	.load = histogram_load,
	.saved_layout = {sizeof(Histogram), NUM_LOCK_TYPES},
};
