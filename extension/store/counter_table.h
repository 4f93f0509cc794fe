/*-------------------------------------------------------------------------
 *
 * counter_table.h
 *	  The tables of totals by lock, by object and by statement.
 *
 *-------------------------------------------------------------------------
 */
#ifndef PGC_COUNTER_TABLE_H
#define PGC_COUNTER_TABLE_H

#include "store/counter_hash.h"
#include "store/store.h"

typedef enum PgcCounterTable
{
	PGC_TABLE_LOCKS,
	PGC_TABLE_OBJECTS,
	PGC_TABLE_STATEMENTS,
	PGC_NUM_TABLES,
} PgcCounterTable;

extern const PgcStore pgc_counter_store;
extern int	pgc_max_entries;

/*
 * Count something.  These allocate nothing and raise no error.  The caller
 * holds no LWLock.  For a wait, the cost counter is its duration, and "name"
 * is what the waiter knew of its table, or NULL.
 */
extern void pgc_counters_add(PgcCounterTable id, const PgcCounterKey *key, const uint64 *counts);
extern void pgc_counters_add_wait(PgcCounterTable id, const PgcCounterKey *key,
								  const uint64 *counts, const PgcPastName *name);

/* A palloc'd copy of a table, with everything that was counted before the call */
extern PgcCounterEntry *pgc_counters_snapshot(PgcCounterTable id, int *nentries);

/* How many entries a table has dropped since the last reset */
extern uint64 pgc_counters_evicted(PgcCounterTable id);

#endif							/* PGC_COUNTER_TABLE_H */
