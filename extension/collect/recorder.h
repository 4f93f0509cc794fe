/*-------------------------------------------------------------------------
 *
 * recorder.h
 *	  The one way in which a finished wait reaches the stores.
 *
 * Nothing declared here allocates memory, reads a catalog or raises an error.
 * The caller must hold no LWLock.
 *
 *-------------------------------------------------------------------------
 */
#ifndef PGC_RECORDER_H
#define PGC_RECORDER_H

#include "inspect/wait_record.h"

/* Settings */
extern bool pgc_enabled;
extern int	pgc_history_min_duration;	/* milliseconds */

/* True while we try a catalog lock: a failure is not the user's NOWAIT. */
extern bool pgc_probing_catalog;

/*
 * Account for a finished wait, in everything but statements and backends.
 * Returns its sequence number in the history, or 0 if it was too short.
 */
extern uint64 pgc_record_wait(const PgcWaitRecord *record, PgcOutcome outcome,
							  uint64 microseconds);

#endif							/* PGC_RECORDER_H */
