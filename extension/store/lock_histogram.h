/*-------------------------------------------------------------------------
 *
 * lock_histogram.h
 *	  Heavyweight waits by duration, in power-of-two buckets.
 *
 *-------------------------------------------------------------------------
 */
#ifndef PGC_LOCK_HISTOGRAM_H
#define PGC_LOCK_HISTOGRAM_H

#include "compat/core_api.h"
#include "store/store.h"

extern const PgcStore pgc_histogram_store;

extern int	pgc_histogram_bucket(uint64 microseconds);
extern void pgc_histogram_add(LockTagType type, uint64 microseconds);
extern void pgc_histogram_read(LockTagType type, uint64 *waits);

#endif							/* PGC_LOCK_HISTOGRAM_H */
