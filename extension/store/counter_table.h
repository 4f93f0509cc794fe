/*-------------------------------------------------------------------------
 *
 * counter_table.h
 *	  Tables of counters in fixed shared memory, which evict when full.
 *
 *-------------------------------------------------------------------------
 */
#ifndef PGC_COUNTER_TABLE_H
#define PGC_COUNTER_TABLE_H

#include "inspect/wait_record.h"
#include "store/store.h"

typedef enum PgcCounterTable
{
	PGC_TABLE_LOCKS,
	PGC_TABLE_OBJECTS,
	PGC_TABLE_STATEMENTS,
	PGC_NUM_TABLES,
} PgcCounterTable;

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
#define PGC_COST_COUNTER		0

typedef struct PgcCounterEntry
{
	PgcCounterKey key;			/* hash key; must be first */
	TimestampTz since;
	uint64		counts[PGC_NUM_COUNTERS];
	uint64		peak;			/* greatest cost given to pgc_counters_add_wait() */
	PgcPastName name;			/* see pgc_update_name() */
} PgcCounterEntry;

extern const PgcStore pgc_counter_store;
extern int	pgc_max_entries;

extern Size pgc_counters_hash_size(void);

/* Count something.  These allocate nothing and raise no error. */
extern void pgc_counters_add(PgcCounterTable id, const PgcCounterKey *key, const uint64 *counts);
extern void pgc_counters_add_wait(const PgcCounterKey *lock, const PgcCounterKey *object,
							   const uint64 *counts, const PgcPastName *name);
extern void pgc_update_name(PgcPastName *name, const PgcPastName *later);

extern PgcCounterEntry *pgc_counters_snapshot(PgcCounterTable id, int *nentries);
extern uint64 pgc_counters_evicted(PgcCounterTable id);

#endif							/* PGC_COUNTER_TABLE_H */
