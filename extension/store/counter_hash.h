/*-------------------------------------------------------------------------
 *
 * counter_hash.h
 *	  A hash table of counters that has a fixed size, and evicts when it is full.
 *
 * It takes no lock: that is the caller's business.  No operation allocates, and
 * none but pgc_hash_clear() takes longer in a larger table.
 *
 *-------------------------------------------------------------------------
 */
#ifndef PGC_COUNTER_HASH_H
#define PGC_COUNTER_HASH_H

#include "inspect/wait_record.h"

/* Compared as bytes: zero it before filling it in. */
typedef union PgcCounterKey
{
	struct
	{
		LockTagType type;
		LOCKMODE	mode;
	}			lock;
	struct
	{
		Oid			dbid;
		Oid			relid;
		LOCKTAG		tag;		/* only of an object that is not a relation */
		bool		is_private; /* as in PgcTarget */
	}			object;
	struct
	{
		int64		queryid;
		Oid			userid;
		Oid			dbid;
		bool		toplevel;
	}			statement;
} PgcCounterKey;

/* Each table gives the counters their meaning, but the first ranks entries. */
#define PGC_NUM_COUNTERS	8
#define PGC_COST_COUNTER	0

typedef struct PgcCounterEntry
{
	PgcCounterKey key;
	TimestampTz since;			/* no count in it is older */
	uint64		counts[PGC_NUM_COUNTERS];

	/* Set only by pgc_counters_add_wait() */
	uint64		peak;			/* the cost of the costliest wait */
	TimestampTz named_at;		/* end of the wait that gave the name, or 0 */
	PgcPastName name;
} PgcCounterEntry;

typedef struct PgcCounterHash PgcCounterHash;

extern Size pgc_hash_size(int capacity);
extern void pgc_hash_init(PgcCounterHash *hash, int capacity);
extern void pgc_hash_clear(PgcCounterHash *hash);

extern bool pgc_hash_contains(PgcCounterHash *hash, const PgcCounterKey *key);

/* Add "news" to the entry with its key.  A new key may evict another. */
extern void pgc_hash_add(PgcCounterHash *hash, const PgcCounterEntry *news);

/* Entries are at the positions from 0 to this count, and never move. */
extern int	pgc_hash_count(const PgcCounterHash *hash);

/* How many keys have ever been admitted.  Clearing does not lower it. */
extern uint64 pgc_hash_admissions(const PgcCounterHash *hash);

/* The entry at a position, if it was one of the first "admissions"; else NULL. */
extern const PgcCounterEntry *pgc_hash_entry(const PgcCounterHash *hash, int position,
											 uint64 admissions);

/* How many entries were evicted since it was cleared.  This needs no lock. */
extern uint64 pgc_hash_evictions(PgcCounterHash *hash);
extern void pgc_hash_count_evictions(PgcCounterHash *hash, uint64 more);

/* Add one entry to another, whatever their keys. */
extern void pgc_merge_entry(PgcCounterEntry *sum, const PgcCounterEntry *other);

#endif							/* PGC_COUNTER_HASH_H */
