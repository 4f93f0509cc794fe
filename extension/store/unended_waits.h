/*-------------------------------------------------------------------------
 *
 * unended_waits.h
 *	  Joining the rows that a long wait leaves in the history's files.
 *
 *-------------------------------------------------------------------------
 */
#ifndef PGC_UNENDED_WAITS_H
#define PGC_UNENDED_WAITS_H

#include "store/history_rows.h"

typedef struct PgcUnendedWaits PgcUnendedWaits;

/* It lives in the current memory context. */
extern PgcUnendedWaits *pgc_unended_create(void);

/*
 * Take a wait's next row.  A wait that has begun is remembered until it ends.
 * Returns whether the row's wait was being remembered.  If "adopt" is false,
 * no further wait is.
 */
extern bool pgc_unended_follow(PgcUnendedWaits *unended, const PgcPastWait *row, bool adopt);

extern bool pgc_any_unended(const PgcUnendedWaits *unended);

/* Visit those that have not ended, each with its length when last seen. */
extern void pgc_visit_unended(PgcUnendedWaits *unended, void (*visit) (void *arg, const PgcPastWait *wait), void *arg);

#endif							/* PGC_UNENDED_WAITS_H */
