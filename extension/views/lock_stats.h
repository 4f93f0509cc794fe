/*-------------------------------------------------------------------------
 *
 * lock_stats.h
 *	  The columns that object_stats shares with lock_stats.
 *
 *-------------------------------------------------------------------------
 */
#ifndef PGC_LOCK_STATS_H
#define PGC_LOCK_STATS_H

#include "store/lock_totals.h"
#include "views/result_row.h"

extern void pgc_lock_counter_columns(PgcRow *row, const PgcCounterEntry *entry);

#endif							/* PGC_LOCK_STATS_H */
