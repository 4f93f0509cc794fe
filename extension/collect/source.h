/*-------------------------------------------------------------------------
 *
 * source.h
 *	  Where the statistics come from.
 *
 * A patched server reports each wait and counts for us: exact_source.c.  On a
 * stock server a worker samples: sampled_source.c.  _PG_init() picks one of
 * the two, and no other code asks which kind of server this is.
 *
 *-------------------------------------------------------------------------
 */
#ifndef PGC_SOURCE_H
#define PGC_SOURCE_H

#include "compat/core_api.h"
#include "store/statement_totals.h"

typedef struct PgcSource
{
	const char *name;			/* as in info.source */

	/*
	 * Does it count what a sample cannot show: acquisitions, spins, the fast
	 * path, invalidations and failed try-locks?  If not, those are NULL.
	 */
	bool		counts_events;

	/* Does it know how every wait ended? */
	bool		knows_outcomes;

	/*
	 * If the library is preloaded, _PG_init() calls preload(), and start()
	 * follows once the stores exist.  Either can be NULL.
	 */
	void		(*preload) (void);
	void		(*start) (void);

	bool		(*is_running) (void);

	/* This process's running totals, and a word that changes when they do */
	void		(*read_usage) (PgcUsage *totals);
	const volatile uint64 *(*usage_changes) (void);

	/*
	 * Each returns a palloc'd array, and its length in *nrows.  Only
	 * spins_per_delay() may be called without preloading.
	 */
	LockStatsProcessRow *(*processes) (int *nrows);
	LockStatsLWLockRow *(*lwlocks) (int *nrows);
	LockStatsSpinSiteRow *(*spin_sites) (int *nrows);
	LockStatsSpinRow *(*spins_per_delay) (int *nrows);

	/* The locks in a process's fast path.  Only if counts_events is true. */
	uint32		(*fast_path_locks) (int procno);

	/* Zero the totals that it keeps outside the stores; NULL if none. */
	void		(*reset) (void);
} PgcSource;

/* Set by _PG_init(), preloaded or not */
extern const PgcSource *pgc_source;

#endif							/* PGC_SOURCE_H */
