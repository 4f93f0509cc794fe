/*-------------------------------------------------------------------------
 *
 * row_folding.h
 *	  Lists of the history's rows, and making one row of several that are alike.
 *
 *-------------------------------------------------------------------------
 */
#ifndef PGC_ROW_FOLDING_H
#define PGC_ROW_FOLDING_H

#include "store/history_rows.h"

/* These start as all zeroes.  They do not own the rows' strings. */
typedef struct PgcWaitList
{
	PgcPastWait *rows;
	int			count;
	int			room;
} PgcWaitList;

typedef struct PgcBlameList
{
	PgcPastBlame *rows;
	int			count;
	int			room;
} PgcBlameList;

extern void pgc_append_wait(PgcWaitList *list, const PgcPastWait *wait);
extern void pgc_append_blame(PgcBlameList *list, const PgcPastBlame *blame);

/* Fold the rows that are alike and begin in the same "span_us" of the clock. */
extern void pgc_fold_waits(PgcWaitList *list, int64 span_us);
extern void pgc_fold_blame(PgcBlameList *list, int64 span_us);

/* Leave only the role, database, times and outcome, so that more rows are alike. */
extern void pgc_strip_wait(PgcPastWait *wait);
extern void pgc_strip_blame(PgcPastBlame *blame);

/* Orders roots by what top_blockers groups them by. */
extern int	pgc_compare_roots(const PgcSampledParty *a, const PgcSampledParty *b);

#endif							/* PGC_ROW_FOLDING_H */
