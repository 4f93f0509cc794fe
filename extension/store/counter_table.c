/*-------------------------------------------------------------------------
 *
 * counter_table.c
 *	  The tables of totals by lock, by object and by statement.
 *
 * Sessions that wait for the same row must not then queue for our lock, and a
 * statement that only skipped a row must take no lock at all.  So each process
 * counts in a small buffer of its own.  The buffers are in shared memory, and a
 * reader drains them all into the tables before it looks: nothing stays hidden
 * in an idle session, and an exiting process has nothing to hand over.
 *
 * tables_lock guards the tables and the draining of a buffer.  Nobody holds it
 * for more than one buffer, or one chunk of a table, at a time.  A counting
 * process waits for it only when its buffer is full.
 *
 * Only a buffer's owner writes a slot's counts[], with plain stores.  Draining
 * never changes them; it remembers in drained[] how much it has taken.  The
 * owner appends a slot without a lock, and publishes it by raising nused.  The
 * buffer's spinlock guards what a wait adds besides counts: its peak and name.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "storage/shmem.h"
#include "storage/spin.h"
#include "store/counter_table.h"
#include "utils/timestamp.h"

/* A process takes the lock once for this many different keys. */
#define BUFFER_SLOTS	24

/* A reader takes it once for this many entries. */
#define CHUNK_ENTRIES	128

typedef struct Slot
{
	PgcCounterTable id;
	pg_atomic_uint64 counts[PGC_NUM_COUNTERS];
	uint64		drained[PGC_NUM_COUNTERS];

	/* The owner's; see report_if_evicting() */
	bool		reported;
	uint64		evictions_then;

	/* The key, and all but the counts of what has yet to be drained */
	PgcCounterEntry pending;
} Slot;

typedef struct ProcessBuffer
{
	slock_t		mutex;
	pg_atomic_uint32 nused;
	Slot		slots[BUFFER_SLOTS];
} ProcessBuffer;

int			pgc_max_entries = 5000;

static LWLock *tables_lock;
static PgcCounterHash *tables[PGC_NUM_TABLES];
static ProcessBuffer *buffers;	/* by procno */

/* The table of lock types and modes has room for all, and never evicts. */
static int
capacity(PgcCounterTable id)
{
	return id == PGC_TABLE_LOCKS ? (LOCKTAG_LAST_TYPE + 1) * MaxLockMode : pgc_max_entries;
}


static Size
counters_size(void)
{
	Size		size = mul_size(pgc_process_slots(), sizeof(ProcessBuffer));

	for (int id = 0; id < PGC_NUM_TABLES; id++)
		size = add_size(size, pgc_hash_size(capacity(id)));
	return size;
}

static void
counters_init(void *memory, LWLockPadded *locks, bool found)
{
	char	   *next = memory;

	tables_lock = &locks[0].lock;
	for (int id = 0; id < PGC_NUM_TABLES; id++)
	{
		tables[id] = (PgcCounterHash *) next;
		next += pgc_hash_size(capacity(id));
		if (!found)
			pgc_hash_init(tables[id], capacity(id));
	}

	buffers = (ProcessBuffer *) next;
	for (int procno = 0; !found && procno < pgc_process_slots(); procno++)
	{
		SpinLockInit(&buffers[procno].mutex);
		pg_atomic_init_u32(&buffers[procno].nused, 0);
	}
}

/* Move what is new in a slot to *news.  Returns false if there is nothing. */
static bool
take_news(ProcessBuffer *buffer, Slot *slot, PgcCounterEntry *news, TimestampTz now)
{
	bool		any = false;

	SpinLockAcquire(&buffer->mutex);
	memcpy(news, &slot->pending, sizeof(PgcCounterEntry));
	for (int i = 0; i < PGC_NUM_COUNTERS; i++)
	{
		news->counts[i] = pg_atomic_read_u64(&slot->counts[i]) - slot->drained[i];
		slot->drained[i] += news->counts[i];
		any |= news->counts[i] != 0;
	}
	slot->pending.since = now;
	slot->pending.peak = 0;
	slot->pending.named_at = 0;
	memset(&slot->pending.name, 0, sizeof(PgcPastName));
	SpinLockRelease(&buffer->mutex);

	return any;
}

/*
 * Try-locks can fail on ever new advisory keys, and must not push out objects
 * that were waited for.  Once the table is half full, a new key that nobody
 * waited for is counted in its database's entry for unknown objects.
 */
static void
fold_new_key(PgcCounterEntry *news)
{
	PgcCounterHash *objects = tables[PGC_TABLE_OBJECTS];

	if (news->named_at == 0 && pgc_hash_count(objects) >= capacity(PGC_TABLE_OBJECTS) / 2 &&
		!pgc_hash_contains(objects, &news->key))
		memset(&news->key.object.tag, 0, sizeof(LOCKTAG));
}

/* Move what is new in a slot to its table.  The caller holds tables_lock. */
static void
drain_slot(ProcessBuffer *buffer, Slot *slot, TimestampTz now)
{
	PgcCounterEntry news;

	if (!take_news(buffer, slot, &news, now))
		return;
	if (slot->id == PGC_TABLE_OBJECTS)
		fold_new_key(&news);
	pgc_hash_add(tables[slot->id], &news);
}

/* The same for a whole buffer */
static void
drain(ProcessBuffer *buffer, TimestampTz now)
{
	uint32		nused = pg_atomic_read_u32(&buffer->nused);

	/* Read slots after nused; pairs with the write barrier in find_slot(). */
	pg_read_barrier();

	for (Slot *slot = buffer->slots; slot < buffer->slots + nused; slot++)
		drain_slot(buffer, slot, now);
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
		LWLockAcquire(tables_lock, LW_EXCLUSIVE);
		drain(&buffers[procno], now);
		LWLockRelease(tables_lock);
	}
}


static void
empty_own_buffer(ProcessBuffer *buffer)
{
	TimestampTz now = GetCurrentTimestamp();

	LWLockAcquire(tables_lock, LW_EXCLUSIVE);
	drain(buffer, now);
	pg_atomic_write_u32(&buffer->nused, 0);
	LWLockRelease(tables_lock);
}

/*
 * A full table keeps the keys that it has heard of most recently, so it must
 * hear of waits roughly in order.  Otherwise a burst of keys that had been
 * lying in buffers would push out the ones in use.  So a process that has
 * waited reports a new key at once, and an old one again before the table's
 * recent half can have turned over.  If the lock is busy, that can be skipped.
 */
static void
report_if_evicting(ProcessBuffer *buffer, Slot *slot)
{
	PgcCounterHash *table = tables[slot->id];
	uint64		evictions = pgc_hash_evictions(table);
	TimestampTz now;

	/* These unlocked reads are only hints. */
	if (pgc_hash_count(table) < capacity(slot->id) ||
		(slot->reported && evictions - slot->evictions_then <= (uint64) capacity(slot->id) / 8))
		return;

	now = GetCurrentTimestamp();
	if (LWLockConditionalAcquire(tables_lock, LW_EXCLUSIVE))
	{
		drain_slot(buffer, slot, now);
		LWLockRelease(tables_lock);
		slot->reported = true;
		slot->evictions_then = evictions;
	}
}

/*
 * This process's slot for a key.  It may have been made by an earlier process
 * with the same procno, which does no harm: slots do not say whose they are.
 */
static Slot *
find_slot(ProcessBuffer *buffer, PgcCounterTable id, const PgcCounterKey *key)
{
	uint32		nused = pg_atomic_read_u32(&buffer->nused);
	Slot	   *slot;

	for (slot = buffer->slots; slot < buffer->slots + nused; slot++)
	{
		/* NOLINTNEXTLINE(bugprone-suspicious-memory-comparison) */
		if (slot->id == id && memcmp(&slot->pending.key, key, sizeof(PgcCounterKey)) == 0)
			return slot;
	}

	if (nused == BUFFER_SLOTS)
	{
		empty_own_buffer(buffer);
		nused = 0;
	}

	slot = &buffer->slots[nused];
	slot->id = id;
	slot->reported = false;
	memset(&slot->pending, 0, sizeof(PgcCounterEntry));
	memcpy(&slot->pending.key, key, sizeof(PgcCounterKey));
	slot->pending.since = GetCurrentTimestamp();
	for (int i = 0; i < PGC_NUM_COUNTERS; i++)
	{
		pg_atomic_init_u64(&slot->counts[i], 0);
		slot->drained[i] = 0;
	}

	/*
	 * Fill the slot before nused covers it; pairs with the barrier in
	 * drain().
	 */
	pg_write_barrier();
	pg_atomic_write_u32(&buffer->nused, nused + 1);
	return slot;
}

static inline void
add_counts(Slot *slot, const uint64 *counts)
{
	for (int i = 0; i < PGC_NUM_COUNTERS; i++)
	{
		if (counts[i] != 0)
			pg_atomic_write_u64(&slot->counts[i], pg_atomic_read_u64(&slot->counts[i]) + counts[i]);
	}
}

void
pgc_counters_add(PgcCounterTable id, const PgcCounterKey *key, const uint64 *counts)
{
	ProcessBuffer *buffer = &buffers[pgc_procno(MyProc)];
	Slot	   *slot = find_slot(buffer, id, key);

	add_counts(slot, counts);
	if (counts[PGC_COST_COUNTER] != 0)
		report_if_evicting(buffer, slot);
}

void
pgc_counters_add_wait(PgcCounterTable id, const PgcCounterKey *key,
					  const uint64 *counts, const PgcPastName *name)
{
	ProcessBuffer *buffer = &buffers[pgc_procno(MyProc)];
	Slot	   *slot = find_slot(buffer, id, key);
	PgcCounterEntry wait = {.since = DT_NOEND,.peak = counts[PGC_COST_COUNTER]};

	if (name != NULL)
	{
		wait.name = *name;
		wait.named_at = GetCurrentTimestamp();
	}

	SpinLockAcquire(&buffer->mutex);
	add_counts(slot, counts);
	pgc_merge_entry(&slot->pending, &wait);
	SpinLockRelease(&buffer->mutex);

	report_if_evicting(buffer, slot);
}

/*
 * Between two chunks, a key that we have copied can be evicted and come back
 * at a later position.  Leaving out what was admitted since we began keeps any
 * key from appearing twice.
 */
PgcCounterEntry *
pgc_counters_snapshot(PgcCounterTable id, int *nentries)
{
	PgcCounterEntry *copy;
	uint64		admissions;
	int			count;

	drain_all();
	LWLockAcquire(tables_lock, LW_SHARED);
	count = pgc_hash_count(tables[id]);
	admissions = pgc_hash_admissions(tables[id]);
	LWLockRelease(tables_lock);

	/* Zeroing takes the page faults now, instead of under the lock. */
	copy = palloc0(mul_size(count, sizeof(PgcCounterEntry)));
	*nentries = 0;
	for (int first = 0; first < count; first += CHUNK_ENTRIES)
	{
		CHECK_FOR_INTERRUPTS();
		LWLockAcquire(tables_lock, LW_SHARED);
		for (int i = first; i < Min(first + CHUNK_ENTRIES, count); i++)
		{
			const PgcCounterEntry *entry = pgc_hash_entry(tables[id], i, admissions);

			if (entry != NULL)
				memcpy(&copy[(*nentries)++], entry, sizeof(PgcCounterEntry));
		}
		LWLockRelease(tables_lock);
	}
	return copy;
}

uint64
pgc_counters_evicted(PgcCounterTable id)
{
	drain_all();
	return pgc_hash_evictions(tables[id]);
}

static void
counters_reset(void)
{
	drain_all();
	for (int id = 0; id < PGC_NUM_TABLES; id++)
	{
		LWLockAcquire(tables_lock, LW_EXCLUSIVE);
		pgc_hash_clear(tables[id]);
		LWLockRelease(tables_lock);
	}
}

static void
counters_save(StringInfo out)
{
	drain_all();
	for (int id = 0; id < PGC_NUM_TABLES; id++)
	{
		uint64		evictions = pgc_hash_evictions(tables[id]);
		int			count = pgc_hash_count(tables[id]);

		PGC_SAVE(out, evictions);
		PGC_SAVE(out, count);
		for (int i = 0; i < count; i++)
			PGC_SAVE(out, *pgc_hash_entry(tables[id], i, PG_UINT64_MAX));
	}
}

static void
counters_load(StringInfo in)
{
	for (int id = 0; id < PGC_NUM_TABLES; id++)
	{
		uint64		evictions;
		int			count;

		PGC_LOAD(in, evictions);
		pgc_hash_count_evictions(tables[id], evictions);

		/* If pg_contention.max was lowered, this evicts and counts as usual. */
		PGC_LOAD(in, count);
		for (int i = 0; i < count; i++)
		{
			PgcCounterEntry entry;

			PGC_LOAD(in, entry);
			pgc_hash_add(tables[id], &entry);
		}
	}
}

const PgcStore pgc_counter_store = {
	.name = "pg_contention counters",
	.nlocks = 1,
	.size = counters_size,
	.init = counters_init,
	.reset = counters_reset,
	.save = counters_save,
	.load = counters_load,
	.saved_layout = {sizeof(PgcCounterEntry), PGC_NUM_TABLES},
};
