/*-------------------------------------------------------------------------
 *
 * wait_history.h
 *	  The ring of finished waits behind lock_wait_history.
 *
 *-------------------------------------------------------------------------
 */
#ifndef PGC_WAIT_HISTORY_H
#define PGC_WAIT_HISTORY_H

#include "inspect/wait_record.h"
#include "store/store.h"

typedef struct PgcHistoryEntry
{
	PgcOutcome	outcome;
	uint64		microseconds;
	PgcWaitRecord record;
} PgcHistoryEntry;

extern const PgcStore pgc_history_store;
extern int	pgc_history_size;

extern uint64 pgc_history_append(const PgcWaitRecord *record, PgcOutcome outcome,
								 uint64 microseconds);
extern void pgc_history_set_queryid(uint64 seq, int64 queryid);
extern uint64 pgc_history_overwritten(void);
extern void pgc_history_range(uint64 *first, uint64 *end);
extern bool pgc_history_read(uint64 seq, PgcHistoryEntry *copy);

#endif							/* PGC_WAIT_HISTORY_H */
