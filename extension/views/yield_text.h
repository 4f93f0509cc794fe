/*-------------------------------------------------------------------------
 *
 * yield_text.h
 *	  What the views say about a request with lock_yield_timeout set.
 *
 *-------------------------------------------------------------------------
 */
#ifndef PGC_YIELD_TEXT_H
#define PGC_YIELD_TEXT_H

#include "inspect/lock_yield.h"
#include "views/reader.h"
#include "views/result_row.h"

/* yield_state, yield_count, yield_timeout, yield_timeout_needed, yield_held_locks */
#define PGC_YIELD_TYPES "text int4 float8 float8 text"

/* The strong locks that it already holds, in words; NULL if it has none. */
extern char *pgc_held_locks_text(PgcReader *reader, const PgcYield *yield);

/* Append those columns.  "yield" is NULL for a request that does not. */
extern void pgc_yield_columns(PgcRow *row, const PgcYield *yield, const char *held_locks);

/* A few sentences for blockers.advice on the request of this pid. */
extern char *pgc_yield_advice(PgcReader *reader, const PgcYield *yield, int pid);

#endif							/* PGC_YIELD_TEXT_H */
