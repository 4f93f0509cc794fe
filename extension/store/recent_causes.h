/*-------------------------------------------------------------------------
 *
 * recent_causes.h
 *	  The causes of waiting in the last quarter of an hour.
 *
 *-------------------------------------------------------------------------
 */
#ifndef PGC_RECENT_CAUSES_H
#define PGC_RECENT_CAUSES_H

#include "store/store.h"
#include "store/summary.h"

extern const PgcStore pgc_recent_causes_store;

extern void pgc_recent_causes_add(const PgcSample *sample);

/* Add the last 15 minutes by the wall clock, or all since the last reset. */
extern void pgc_recent_causes_read(PgcSummary *summary);

#endif							/* PGC_RECENT_CAUSES_H */
