/*-------------------------------------------------------------------------
 *
 * history_batch.h
 *	  Waits and blame that the writer holds for a few seconds, to fold them.
 *
 *-------------------------------------------------------------------------
 */
#ifndef PGC_HISTORY_BATCH_H
#define PGC_HISTORY_BATCH_H

#include "store/history_rows.h"

/* The wait has no row yet.  It gets a seq, and its detail if its role can afford that. */
extern void pgc_batch_new_wait(const PgcPastWait *wait);

extern void pgc_batch_blame(const PgcPastBlame *blame);

/* The bytes that a wait's row would add to the current file, roughly */
extern size_t pgc_wait_cost(const PgcPastWait *wait);

/* Encode all that is held; or drop it, and return how many waits that was. */
extern void pgc_encode_batch(TimestampTz time);
extern uint64 pgc_drop_batch(void);

#endif							/* PGC_HISTORY_BATCH_H */
