/*-------------------------------------------------------------------------
 *
 * summary.h
 *	  The causes of waiting over a period of any length, in bounded memory.
 *
 *-------------------------------------------------------------------------
 */
#ifndef PGC_SUMMARY_H
#define PGC_SUMMARY_H

#include "store/cause_totals.h"

/* Samples are first added up in slices of the wall clock. */
#define PGC_SLICE_US		(30 * USECS_PER_SEC)
#define PGC_SLICE_CAPACITY	64

typedef struct PgcSummary PgcSummary;

/* Removes what a reader may not see from a total; false drops all of it. */
typedef bool (*PgcMask) (PgcCauseTotal *total, void *arg);

/* Allocates about a megabyte in the current context, and never more. */
extern PgcSummary *pgc_summary_create(void);
extern void pgc_summary_set_mask(PgcSummary *summary, PgcMask mask, void *arg);

/* Add samples, or whole slices, in the order of their times. */
extern void pgc_summary_add(PgcSummary *summary, const PgcSample *sample);
extern void pgc_summary_add_slice(PgcSummary *summary, const PgcCauseTable *slice);

/* The totals of all that has been added */
extern const PgcCauseTable *pgc_summary_totals(PgcSummary *summary);

#endif							/* PGC_SUMMARY_H */
