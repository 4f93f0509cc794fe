/*-------------------------------------------------------------------------
 *
 * store.h
 *	  What every store provides.
 *
 * A store is one piece of our shared memory with the code that guards it.  It
 * defines a PgcStore, and has a line in store_list.c.
 *
 *-------------------------------------------------------------------------
 */
#ifndef PGC_STORE_H
#define PGC_STORE_H

#include "lib/stringinfo.h"
#include "libpq/pqformat.h"
#include "miscadmin.h"
#include "storage/lwlock.h"
#include "storage/proc.h"

typedef struct PgcStore
{
	const char *name;			/* in pg_shmem_allocations */
	int			nlocks;			/* LWLocks that it needs */

	/* Bytes of shared memory.  Settings and MaxBackends are known by then. */
	Size		(*size) (void);

	/*
	 * Remember where the memory and the locks are, and unless "found", set
	 * the memory up.  It is not zeroed.  Runs again after a crash, and with
	 * EXEC_BACKEND in every process.
	 */
	void		(*init) (void *memory, LWLockPadded *locks, bool found);

	/* What contention.reset() does to it; NULL for nothing. */
	void		(*reset) (void);

	/*
	 * Append what is to outlast a clean restart, and read that back after
	 * init().  Both are NULL if nothing is.  They run in the postmaster,
	 * which has no PGPROC, while no other process does.  load() must read
	 * exactly what save() wrote, though the settings may differ by then.
	 * Whoever changes the order or the meaning of what is saved raises
	 * FORMAT_VERSION in totals_file.c.
	 */
	void		(*save) (StringInfo out);
	void		(*load) (StringInfo in);

	/*
	 * The size of each type, and each fixed count, that save() writes.  A
	 * file that was written with other values is not loaded.
	 */
	Size		saved_layout[4];
} PgcStore;

/* For save() and load(): the bytes of a variable, as they are in memory */
#define PGC_SAVE(out, variable) appendBinaryStringInfo(out, (const char *) &(variable), sizeof(variable))
#define PGC_LOAD(in, variable) pq_copymsgbytes(in, (char *) &(variable), sizeof(variable))

/* The length of an array that has an element for every process's procno. */
static inline int
pgc_process_slots(void)
{
	return MaxBackends + NUM_AUXILIARY_PROCS;
}

#endif							/* PGC_STORE_H */
