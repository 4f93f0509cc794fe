/*-------------------------------------------------------------------------
 *
 * counter_table.c
 *	  Tables of counters in fixed shared memory, which evict when full.
 *
 * Some of what we count, such as a skipped row or a fast-path overflow,
 * happens in statements that never wait, and must cost them neither a lock
 * nor an atomic operation.  So each process counts in a small buffer of its
 * own, with plain stores.  The buffers are in shared memory, and a reader
 * drains them all into the tables before it looks: nothing stays hidden in an
 * idle session, and an exiting process has nothing to hand over.
 *
 * counters_lock guards everything except a slot's counts[], which only its
 * owner writes, and the appending of a slot, which the owner publishes by
 * raising nused.  Draining never writes counts[]; it remembers in drained[]
 * how much of them it has taken.  The lock is held for one wait, one buffer
 * or one table at a time.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "storage/shmem.h"
#include "store/counter_table.h"
#include "utils/timestamp.h"

/* A process takes the lock once for this many different keys. */
#define BUFFER_SLOTS		24

/* A full table drops this share of its entries, to spread the cost of a scan. */
#define EVICT_PERCENT		5

typedef struct Slot
{
	PgcCounterKey key;
	PgcCounterTable	id;
	TimestampTz since;			/* no count left to drain is older */
	pg_atomic_uint64 counts[PGC_NUM_COUNTERS];
	uint64		drained[PGC_NUM_COUNTERS];
} Slot;

typedef struct ProcessBuffer
{
	pg_atomic_uint32 nused;
	Slot		slots[BUFFER_SLOTS];
} ProcessBuffer;

typedef struct CountersShared
{
	uint64		evicted[PGC_NUM_TABLES];
	PgcCounterEntry *ranking[FLEXIBLE_ARRAY_MEMBER];	/* work space of evict() */
} CountersShared;

static const char *const table_names[PGC_NUM_TABLES] = {
	[PGC_TABLE_LOCKS] = "pg_contention locks",
	[PGC_TABLE_OBJECTS] = "pg_contention objects",
	[PGC_TABLE_STATEMENTS] = "pg_contention statements",
};

int			pgc_max_entries = 5000;

static CountersShared *shared;
static LWLock *counters_lock;
static ProcessBuffer *buffers;	/* by procno */
static HTAB *tables[PGC_NUM_TABLES];

/* The table of lock types and modes has room for all, and never evicts. */
static int
capacity(PgcCounterTable id)
{
	return id == PGC_TABLE_LOCKS ? (LOCKTAG_LAST_TYPE + 1) * MaxLockMode : pgc_max_entries;
}

static Size
shared_size(void)
{
	return add_size(offsetof(CountersShared, ranking),
					mul_size(pgc_max_entries, sizeof(PgcCounterEntry *)));
}

static Size
buffers_size(void)
{
	return mul_size(pgc_process_slots(), sizeof(ProcessBuffer));
}

static Size
counters_size(void)
{
	return add_size(shared_size(), buffers_size());
}

Size
pgc_counters_hash_size(void)
{
	Size		size = 0;

	for (int id = 0; id < PGC_NUM_TABLES; id++)
		size = add_size(size, hash_estimate_size(capacity(id), sizeof(PgcCounterEntry)));
	return size;
}

static void
counters_init(void *memory, LWLockPadded *locks, bool found)
{
	HASHCTL		info = {.keysize = sizeof(PgcCounterKey),.entrysize = sizeof(PgcCounterEntry)};

	shared = memory;
	buffers = (ProcessBuffer *) ((char *) memory + shared_size());
	counters_lock = &locks[0].lock;
	if (!found)
	{
		memset(shared->evicted, 0, sizeof(shared->evicted));
		for (int procno = 0; procno < pgc_process_slots(); procno++)
			pg_atomic_init_u32(&buffers[procno].nused, 0);
	}
	for (int id = 0; id < PGC_NUM_TABLES; id++)
		tables[id] = ShmemInitHash(table_names[id], capacity(id), capacity(id), &info,
								   HASH_ELEM | HASH_BLOBS | HASH_FIXED_SIZE);
}

static uint64
sum_of_counts(const PgcCounterEntry *entry)
{
	uint64		sum = 0;

	for (int i = 0; i < PGC_NUM_COUNTERS; i++)
		sum += entry->counts[i];
	return sum;
}

/* Cheapest first.  Of those that cost no time, the least eventful go first. */
static int
compare_cost(const PgcCounterEntry *a, const PgcCounterEntry *b)
{
	uint64		cost_a = a->counts[PGC_COST_COUNTER];
	uint64		cost_b = b->counts[PGC_COST_COUNTER];

	if (cost_a == cost_b)
	{
		cost_a = sum_of_counts(a);
		cost_b = sum_of_counts(b);
	}
	return (cost_a > cost_b) - (cost_a < cost_b);
}

/* Move the "wanted" cheapest entries to the front: Hoare's linear selection. */
static void
select_cheapest(PgcCounterEntry **entries, int nentries, int wanted)
{
	int			low = 0;
	int			high = nentries - 1;

	while (low < high)
	{
		const PgcCounterEntry *pivot = entries[wanted - 1];
		int			i = low;
		int			j = high;

		while (i <= j)
		{
			while (compare_cost(entries[i], pivot) < 0)
				i++;
			while (compare_cost(entries[j], pivot) > 0)
				j--;
			if (i <= j)
			{
				PgcCounterEntry *swapped = entries[i];

				entries[i++] = entries[j];
				entries[j--] = swapped;
			}
		}
		if (j < wanted - 1)
			low = i;
		if (i > wanted - 1)
			high = j;
	}
}

static void
evict(PgcCounterTable id)
{
	HASH_SEQ_STATUS scan;
	PgcCounterEntry *entry;
	int			nentries = 0;
	int			nvictims;

	Assert(id != PGC_TABLE_LOCKS);
	hash_seq_init(&scan, tables[id]);
	while ((entry = hash_seq_search(&scan)) != NULL)
		shared->ranking[nentries++] = entry;

	nvictims = Max(1, nentries * EVICT_PERCENT / 100);
	select_cheapest(shared->ranking, nentries, nvictims);
	for (int i = 0; i < nvictims; i++)
		hash_search(tables[id], &shared->ranking[i]->key, HASH_REMOVE, NULL);
	shared->evicted[id] += nvictims;
}

/* Add to an entry, making one if need be.  The caller holds the lock. */
static PgcCounterEntry *
accumulate(PgcCounterTable id, const PgcCounterKey *key, const uint64 *counts, TimestampTz since)
{
	PgcCounterEntry *entry = hash_search(tables[id], key, HASH_FIND, NULL);

	if (entry == NULL)
	{
		if (hash_get_num_entries(tables[id]) >= capacity(id))
			evict(id);
		/* Cannot fail: every element was allocated at startup. */
		entry = hash_search(tables[id], key, HASH_ENTER, NULL);
		memset(&entry->since, 0, sizeof(PgcCounterEntry) - offsetof(PgcCounterEntry, since));
		entry->since = since;
	}
	for (int i = 0; i < PGC_NUM_COUNTERS; i++)
		entry->counts[i] += counts[i];
	return entry;
}

/*
 * Try-locks can fail on ever new advisory keys, and must not push out objects
 * that were waited for.  Once the table is half full, a new key is counted in
 * its database's entry for unknown objects.  The caller holds the lock.
 */
static void
admit_key(const Slot *slot, PgcCounterKey *key)
{
	HTAB	   *table = tables[slot->id];

	memcpy(key, &slot->key, sizeof(PgcCounterKey));
	if (slot->id == PGC_TABLE_OBJECTS &&
		hash_get_num_entries(table) >= capacity(slot->id) / 2 &&
		hash_search(table, key, HASH_FIND, NULL) == NULL)
		memset(&key->object.tag, 0, sizeof(LOCKTAG));
}

/* Move what is new in a buffer to the tables.  The caller holds the lock. */
static void
drain(ProcessBuffer *buffer, TimestampTz now)
{
	uint32		nused = pg_atomic_read_u32(&buffer->nused);

	/* Read slots after nused; pairs with the write barrier in find_slot(). */
	pg_read_barrier();

	for (Slot *slot = buffer->slots; slot < buffer->slots + nused; slot++)
	{
		uint64		news[PGC_NUM_COUNTERS];
		bool		any = false;

		for (int i = 0; i < PGC_NUM_COUNTERS; i++)
		{
			news[i] = pg_atomic_read_u64(&slot->counts[i]) - slot->drained[i];
			slot->drained[i] += news[i];
			any |= news[i] != 0;
		}
		if (any)
		{
			PgcCounterKey key;

			admit_key(slot, &key);
			accumulate(slot->id, &key, news, slot->since);
		}
		slot->since = now;
	}
}

/* Bring the tables up to date. */
static void
drain_all(void)
{
	TimestampTz now = GetCurrentTimestamp();

	for (int procno = 0; procno < pgc_process_slots(); procno++)
	{
		if (pg_atomic_read_u32(&buffers[procno].nused) == 0)
			continue;
		LWLockAcquire(counters_lock, LW_EXCLUSIVE);
		drain(&buffers[procno], now);
		LWLockRelease(counters_lock);
	}
}

/* This process's slot for a key.  It may be a predecessor's, which is as good. */
static Slot *
find_slot(PgcCounterTable id, const PgcCounterKey *key)
{
	ProcessBuffer *buffer = &buffers[pgc_procno(MyProc)];
	uint32		nused = pg_atomic_read_u32(&buffer->nused);
	TimestampTz now;
	Slot	   *slot;

	for (slot = buffer->slots; slot < buffer->slots + nused; slot++)
	{
		/* NOLINTNEXTLINE(bugprone-suspicious-memory-comparison) */
		if (slot->id == id && memcmp(&slot->key, key, sizeof(PgcCounterKey)) == 0)
			return slot;
	}

	now = GetCurrentTimestamp();
	if (nused == BUFFER_SLOTS)
	{
		LWLockAcquire(counters_lock, LW_EXCLUSIVE);
		drain(buffer, now);
		nused = 0;
		pg_atomic_write_u32(&buffer->nused, 0);
		LWLockRelease(counters_lock);
	}

	slot = &buffer->slots[nused];
	memcpy(&slot->key, key, sizeof(PgcCounterKey));
	slot->id = id;
	slot->since = now;
	for (int i = 0; i < PGC_NUM_COUNTERS; i++)
	{
		pg_atomic_init_u64(&slot->counts[i], 0);
		slot->drained[i] = 0;
	}

	/* Fill the slot before nused covers it; pairs with drain(). */
	pg_write_barrier();
	pg_atomic_write_u32(&buffer->nused, nused + 1);
	return slot;
}

/* Count in this process's buffer. */
void
pgc_counters_add(PgcCounterTable id, const PgcCounterKey *key, const uint64 *counts)
{
	Slot	   *slot = find_slot(id, key);

	for (int i = 0; i < PGC_NUM_COUNTERS; i++)
	{
		if (counts[i] != 0)
			pg_atomic_write_u64(&slot->counts[i], pg_atomic_read_u64(&slot->counts[i]) + counts[i]);
	}
}

/* Take a later name, unless its waiter knew less of it than *name says. */
void
pgc_update_name(PgcPastName *name, const PgcPastName *later)
{
	if (name->relname[0] != '\0' && later->nspname[0] == '\0' &&
		(later->relname[0] == '\0' || strcmp(later->relname, name->relname) == 0))
		return;
	*name = *later;
}

/* Count a wait in the tables themselves.  "object" is NULL if it is unknown. */
void
pgc_counters_add_wait(const PgcCounterKey *lock, const PgcCounterKey *object,
				   const uint64 *counts, const PgcPastName *name)
{
	TimestampTz now = GetCurrentTimestamp();
	PgcCounterEntry *entry;

	LWLockAcquire(counters_lock, LW_EXCLUSIVE);
	entry = accumulate(PGC_TABLE_LOCKS, lock, counts, now);
	entry->peak = Max(entry->peak, counts[PGC_COST_COUNTER]);
	if (object != NULL)
	{
		entry = accumulate(PGC_TABLE_OBJECTS, object, counts, now);
		entry->peak = Max(entry->peak, counts[PGC_COST_COUNTER]);
		pgc_update_name(&entry->name, name);
	}
	LWLockRelease(counters_lock);
}

/* A palloc'd copy of a table, with everything counted up to now. */
PgcCounterEntry *
pgc_counters_snapshot(PgcCounterTable id, int *nentries)
{
	PgcCounterEntry *copy = palloc(mul_size(capacity(id), sizeof(PgcCounterEntry)));
	HASH_SEQ_STATUS scan;
	PgcCounterEntry *entry;

	*nentries = 0;
	drain_all();
	LWLockAcquire(counters_lock, LW_SHARED);
	hash_seq_init(&scan, tables[id]);
	while ((entry = hash_seq_search(&scan)) != NULL)
		copy[(*nentries)++] = *entry;
	LWLockRelease(counters_lock);
	return copy;
}

/* How many entries a table has dropped since the last reset. */
uint64
pgc_counters_evicted(PgcCounterTable id)
{
	uint64		evicted;

	drain_all();
	LWLockAcquire(counters_lock, LW_SHARED);
	evicted = shared->evicted[id];
	LWLockRelease(counters_lock);
	return evicted;
}

static void
counters_reset(void)
{
	drain_all();
	for (int id = 0; id < PGC_NUM_TABLES; id++)
	{
		HASH_SEQ_STATUS scan;
		PgcCounterEntry *entry;

		LWLockAcquire(counters_lock, LW_EXCLUSIVE);
		hash_seq_init(&scan, tables[id]);
		while ((entry = hash_seq_search(&scan)) != NULL)
			hash_search(tables[id], &entry->key, HASH_REMOVE, NULL);
		shared->evicted[id] = 0;
		LWLockRelease(counters_lock);
	}
}

const PgcStore pgc_counter_store = {
	.name = "pg_contention counters",
	.nlocks = 1,
	.size = counters_size,
	.init = counters_init,
	.reset = counters_reset,
};
