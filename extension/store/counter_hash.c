/*-------------------------------------------------------------------------
 *
 * counter_hash.c
 *	  A hash table of counters that has a fixed size, and evicts when it is full.
 *
 * Evicting by cost alone would let the keys of last month fill the table, so
 * that today's hot table, which starts from nothing, would always be the next
 * to go.  So the half of the entries that were added to most recently are safe.
 * They are on the "recent" list, in order of use.  An entry that falls off its
 * end joins the list of its cost class, and the victim is the oldest entry of
 * the cheapest class.
 *
 * This is not a dynahash table because a reader has to let go of the lock in
 * the middle of a scan, which those do not allow.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "common/hashfn.h"
#include "lib/ilist.h"
#include "port/pg_bitutils.h"
#include "storage/shmem.h"
#include "store/counter_hash.h"

/* A class for each power of two: 64 of event counts, and then 64 of cost */
#define NUM_CLASSES 128

typedef struct Element
{
	PgcCounterEntry entry;
	uint64		admission;		/* how many keys were admitted before it */
	struct Element *next;		/* in its bucket */
	dlist_node	link;			/* in "recent", or in one of "classes" */
	bool		is_recent;
} Element;

struct PgcCounterHash
{
	int			capacity;
	int			count;
	int			nrecent;
	uint64		admissions;
	pg_atomic_uint64 evictions;
	dlist_head	recent;			/* in every list, the oldest is first */
	dlist_head	classes[NUM_CLASSES];
	Element   **buckets;		/* as many as elements, and behind them */
	Element		elements[FLEXIBLE_ARRAY_MEMBER];
};

Size
pgc_hash_size(int capacity)
{
	return MAXALIGN(add_size(offsetof(PgcCounterHash, elements),
							 mul_size(capacity, sizeof(Element) + sizeof(Element *))));
}

void
pgc_hash_init(PgcCounterHash *hash, int capacity)
{
	hash->capacity = capacity;
	hash->admissions = 0;
	hash->buckets = (Element **) &hash->elements[capacity];
	pg_atomic_init_u64(&hash->evictions, 0);
	pgc_hash_clear(hash);
}

void
pgc_hash_clear(PgcCounterHash *hash)
{
	hash->count = 0;
	hash->nrecent = 0;
	pg_atomic_write_u64(&hash->evictions, 0);
	dlist_init(&hash->recent);
	for (int i = 0; i < NUM_CLASSES; i++)
		dlist_init(&hash->classes[i]);
	memset(hash->buckets, 0, hash->capacity * sizeof(Element *));
}

/* The pointer that leads to the key's element, or else the end of its bucket. */
static Element **
find(PgcCounterHash *hash, const PgcCounterKey *key)
{
	uint32		code = hash_bytes((const unsigned char *) key, sizeof(PgcCounterKey));
	Element   **place = &hash->buckets[code % hash->capacity];

	/* NOLINTNEXTLINE(bugprone-suspicious-memory-comparison) */
	while (*place != NULL && memcmp(&(*place)->entry.key, key, sizeof(PgcCounterKey)) != 0)
		place = &(*place)->next;
	return place;
}

bool
pgc_hash_contains(PgcCounterHash *hash, const PgcCounterKey *key)
{
	return *find(hash, key) != NULL;
}

/* Entries that cost no time rank below all others, by how much they counted. */
static int
cost_class(const PgcCounterEntry *entry)
{
	uint64		events = 0;

	if (entry->counts[PGC_COST_COUNTER] != 0)
		return NUM_CLASSES / 2 + pg_leftmost_one_pos64(entry->counts[PGC_COST_COUNTER]);
	for (int i = 0; i < PGC_NUM_COUNTERS; i++)
		events += entry->counts[i];
	return pg_leftmost_one_pos64(Max(events, 1));
}

/* Put an element that is on no list at the newest end of the recent ones. */
static void
make_recent(PgcCounterHash *hash, Element *element)
{
	dlist_push_tail(&hash->recent, &element->link);
	element->is_recent = true;

	if (++hash->nrecent > hash->capacity / 2)
	{
		Element    *oldest = dlist_container(Element, link, dlist_pop_head_node(&hash->recent));

		hash->nrecent--;
		oldest->is_recent = false;
		dlist_push_tail(&hash->classes[cost_class(&oldest->entry)], &oldest->link);
	}
}

/* The table is full, so at least half of its elements are in some class. */
static Element *
evict(PgcCounterHash *hash)
{
	dlist_head *cheapest = hash->classes;
	Element    *victim;

	while (dlist_is_empty(cheapest))
		cheapest++;
	victim = dlist_container(Element, link, dlist_pop_head_node(cheapest));
	*find(hash, &victim->entry.key) = victim->next;
	pgc_hash_count_evictions(hash, 1);
	return victim;
}

void
pgc_hash_add(PgcCounterHash *hash, const PgcCounterEntry *news)
{
	Element    *element = *find(hash, &news->key);

	if (element != NULL)
	{
		pgc_merge_entry(&element->entry, news);
		dlist_delete(&element->link);
		hash->nrecent -= element->is_recent;
	}
	else
	{
		element = hash->count < hash->capacity ? &hash->elements[hash->count++] : evict(hash);
		memcpy(&element->entry, news, sizeof(PgcCounterEntry));
		element->admission = hash->admissions++;
		element->next = NULL;

		/* Search again: the victim may have been the end of the same bucket. */
		*find(hash, &news->key) = element;
	}
	make_recent(hash, element);
}

int
pgc_hash_count(const PgcCounterHash *hash)
{
	return hash->count;
}

uint64
pgc_hash_admissions(const PgcCounterHash *hash)
{
	return hash->admissions;
}

const PgcCounterEntry *
pgc_hash_entry(const PgcCounterHash *hash, int position, uint64 admissions)
{
	if (position >= hash->count || hash->elements[position].admission >= admissions)
		return NULL;
	return &hash->elements[position].entry;
}

uint64
pgc_hash_evictions(PgcCounterHash *hash)
{
	return pg_atomic_read_u64(&hash->evictions);
}

void
pgc_hash_count_evictions(PgcCounterHash *hash, uint64 more)
{
	pg_atomic_write_u64(&hash->evictions, pg_atomic_read_u64(&hash->evictions) + more);
}

/*
 * Keep the newer name, since the table may have been renamed.  But a waiter
 * does not always have the name at hand.  Keep the older one if the newer is
 * missing, or is the same but for a missing schema.
 */
static bool
older_name_is_better(const PgcPastName *older, const PgcPastName *newer)
{
	return older->relname[0] != '\0' && newer->nspname[0] == '\0' &&
		(newer->relname[0] == '\0' || strcmp(newer->relname, older->relname) == 0);
}

void
pgc_merge_entry(PgcCounterEntry *sum, const PgcCounterEntry *other)
{
	bool		take_name;

	for (int i = 0; i < PGC_NUM_COUNTERS; i++)
		sum->counts[i] += other->counts[i];
	sum->since = Min(sum->since, other->since);
	sum->peak = Max(sum->peak, other->peak);

	if (other->named_at == 0)
		return;
	if (other->named_at >= sum->named_at)
		take_name = !older_name_is_better(&sum->name, &other->name);
	else
		take_name = older_name_is_better(&other->name, &sum->name);
	if (take_name)
	{
		sum->name = other->name;
		sum->named_at = other->named_at;
	}
}
