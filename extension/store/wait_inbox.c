/*-------------------------------------------------------------------------
 *
 * wait_inbox.c
 *	  Finished waits on their way to the history's writer, with repeats folded.
 *
 * A loop of NOWAIT requests wraps lock_wait_history many times a second, so the
 * writer does not read that.  Here a short wait adds to the entry of one like it.
 * If the waits are all different and room runs short, they are folded by less
 * and less, beginning with the role that has most entries.
 *
 * Long waits have a partition to themselves, and are not folded.  No process can
 * end more than one a second, and the writer comes by more often than that.
 *
 * Each partition has a lock.  Entries are matched by a 64-bit hash alone.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "common/hashfn.h"
#include "store/history_folder.h"
#include "store/history_rows.h"
#include "store/history_status.h"
#include "store/wait_inbox.h"

#define SHORT_PARTITIONS 8
#define SHORT_SLOTS 24
#define LONG_PARTITION SHORT_PARTITIONS
#define NUM_PARTITIONS (SHORT_PARTITIONS + 1)

typedef struct Partition
{
	int			used;
	uint64		keys[SHORT_SLOTS];	/* these two are for short waits only */
	Oid			roles[SHORT_SLOTS];
} Partition;

typedef struct Inbox
{
	Partition	partitions[NUM_PARTITIONS];
	PgcInboxEntry entries[FLEXIBLE_ARRAY_MEMBER];
} Inbox;

/* A wait that is being added */
typedef struct Arrival
{
	const PgcWaitRecord *record;
	PgcOutcome	outcome;
	uint64		wait_us;
	uint64		blamed_us;
	uint64		history_seq;
} Arrival;

static Inbox *inbox;
static LWLockPadded *partition_locks;

static Size
inbox_size(void)
{
	return offsetof(Inbox, entries) +
		((Size) SHORT_PARTITIONS * SHORT_SLOTS + pgc_process_slots()) * sizeof(PgcInboxEntry);
}

static void
inbox_init(void *memory, LWLockPadded *locks, bool found)
{
	inbox = memory;
	partition_locks = locks;
	if (!found)
		memset(inbox->partitions, 0, sizeof(inbox->partitions));
}

const PgcStore pgc_wait_inbox_store = {
	.name = "pg_contention wait inbox",
	.nlocks = NUM_PARTITIONS,
	.size = inbox_size,
	.init = inbox_init,
};

static PgcInboxEntry *
entry_at(int partition, int slot)
{
	return &inbox->entries[partition * SHORT_SLOTS + slot];
}

static inline uint64
mix(uint64 hash, uint64 value)
{
	hash = (hash ^ value) * UINT64CONST(0x9E3779B97F4A7C15);
	return hash ^ hash >> 32;
}

static uint64
mix_string(uint64 hash, const char *string)
{
	return hash_bytes_extended((const unsigned char *) string, (int) strlen(string), hash);
}

/*
 * Without a query id, statements that differ in their constants count as
 * different here.  The writer folds them once the constants are gone.
 */
static uint64
mix_statement(uint64 hash, int64 queryid, const char *query)
{
	return queryid != 0 ? mix(hash, queryid) : mix_string(hash, query);
}

static uint64
key_of(const Arrival *arrival, PgcLikeness likeness)
{
	const PgcWaitRecord *record = arrival->record;
	const PgcWait *wait = &record->wait;
	const LOCKTAG *tag = &wait->target.tag;
	uint64		key;

	key = mix(likeness | arrival->outcome << 2 | (arrival->history_seq != 0) << 8, (uint64) wait->waiter.userid << 32);
	key = mix(key, (uint64) (wait->wait_start / USECS_PER_MINUTE) << 32 | wait->waiter.dbid);
	if (likeness == PGC_ALIKE_IN_ROLE)
		return key;

	key = mix(key, (uint64) wait->root.userid << 32 | wait->root.dbid);
	key = mix_string(key, wait->root.application_name);
	key = mix_statement(key, record->root_lock_query.queryid, record->root_lock_query.text);
	if (likeness == PGC_ALIKE_IN_ROOT)
		return key;

	key = mix(key, (uint64) wait->target.relid << 32 | tag->locktag_type << 8 | wait->target.mode);
	if (pgc_tag_is_the_object(tag))
		key = hash_bytes_extended((const unsigned char *) tag, sizeof(LOCKTAG), key);
	key = mix_string(key, wait->waiter.application_name);
	return mix_statement(key, wait->waiter.queryid, record->query);
}

static void
add_to_entry(PgcInboxEntry *entry, const Arrival *arrival)
{
	entry->repeats++;
	entry->wait_us += arrival->wait_us;
	entry->longest_us = Max(entry->longest_us, arrival->wait_us);
	entry->blamed_us += arrival->blamed_us;
	entry->last_end = Max(entry->last_end, arrival->record->wait.wait_start + (int64) arrival->wait_us);
}

static void
start_entry(PgcInboxEntry *entry, const Arrival *arrival, PgcLikeness likeness)
{
	memset(entry, 0, offsetof(PgcInboxEntry, record));
	entry->likeness = likeness;
	entry->outcome = arrival->outcome;
	entry->history_seq = arrival->history_seq;
	entry->record = *arrival->record;
	add_to_entry(entry, arrival);
}

static bool
add_long_wait(const Arrival *arrival)
{
	Partition  *partition = &inbox->partitions[LONG_PARTITION];
	bool		fits;

	LWLockAcquire(&partition_locks[LONG_PARTITION].lock, LW_EXCLUSIVE);
	fits = partition->used < pgc_process_slots();
	if (fits)
		start_entry(entry_at(LONG_PARTITION, partition->used++), arrival, PGC_ALIKE_IN_ALL);
	LWLockRelease(&partition_locks[LONG_PARTITION].lock);
	return fits;
}

/* A role may take another slot only while it has fewer than are free. */
static bool
has_room(const Partition *partition, Oid role, PgcLikeness likeness)
{
	int			free_slots = SHORT_SLOTS - partition->used;
	int			taken = 0;

	if (likeness == PGC_ALIKE_IN_ROLE)
		return free_slots > 0;
	for (int i = 0; i < partition->used; i++)
		taken += partition->roles[i] == role;
	return taken < (likeness == PGC_ALIKE_IN_ALL ? free_slots : 2 * free_slots);
}

static bool
add_short_wait(const Arrival *arrival, PgcLikeness likeness)
{
	uint64		key = key_of(arrival, likeness);
	int			number = (int) (key % SHORT_PARTITIONS);
	Partition  *partition = &inbox->partitions[number];
	Oid			role = arrival->record->wait.waiter.userid;
	bool		added = true;
	int			slot = 0;

	LWLockAcquire(&partition_locks[number].lock, LW_EXCLUSIVE);
	while (slot < partition->used && partition->keys[slot] != key)
		slot++;
	if (slot < partition->used)
		add_to_entry(entry_at(number, slot), arrival);
	else if (has_room(partition, role, likeness))
	{
		partition->keys[slot] = key;
		partition->roles[slot] = role;
		partition->used++;
		start_entry(entry_at(number, slot), arrival, likeness);
	}
	else
		added = false;
	LWLockRelease(&partition_locks[number].lock);
	return added;
}

void
pgc_inbox_add(const PgcWaitRecord *record, PgcOutcome outcome, uint64 wait_us, uint64 blamed_us, uint64 history_seq)
{
	Arrival		arrival = {record, outcome, wait_us, blamed_us, history_seq};
	bool		is_listed = history_seq != 0;

	if (pgc_retention == 0)
		return;

	/* A wait too short to be listed still counts against its root. */
	if (!(wait_us >= PGC_LONG_WAIT_US && add_long_wait(&arrival)) &&
		!(is_listed && add_short_wait(&arrival, PGC_ALIKE_IN_ALL)) &&
		!add_short_wait(&arrival, PGC_ALIKE_IN_ROOT) &&
		!(is_listed && add_short_wait(&arrival, PGC_ALIKE_IN_ROLE)))
		pgc_count_history_loss(0, is_listed);

	/* The writer should look up the table's name before anybody drops it. */
	pgc_wake_writer_for_wait();
}

List *
pgc_take_waits(void)
{
	List	   *entries = NIL;

	for (int number = 0; number < NUM_PARTITIONS; number++)
	{
		Partition  *partition = &inbox->partitions[number];
		bool		found;

		/* One at a time, so that a session never waits for more than one copy */
		for (int left = pgc_process_slots() + SHORT_SLOTS; left > 0; left--)
		{
			PgcInboxEntry *copy = palloc(sizeof(PgcInboxEntry));

			LWLockAcquire(&partition_locks[number].lock, LW_EXCLUSIVE);
			found = partition->used > 0;
			if (found)
				*copy = *entry_at(number, --partition->used);
			LWLockRelease(&partition_locks[number].lock);

			if (!found)
			{
				pfree(copy);
				break;
			}
			entries = lappend(entries, copy);
		}
	}
	return entries;
}
