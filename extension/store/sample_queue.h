/*-------------------------------------------------------------------------
 *
 * sample_queue.h
 *	  Samples on their way from the activity worker to the history's writer.
 *
 *-------------------------------------------------------------------------
 */
#ifndef PGC_SAMPLE_QUEUE_H
#define PGC_SAMPLE_QUEUE_H

#include "store/sample.h"
#include "store/store.h"

extern const PgcStore pgc_sample_queue_store;

/* Pass a sample on, or count it as lost.  This never waits for the disk. */
extern void pgc_history_offer(const PgcSample *sample);

/*
 * Empty the queue into "visit".  Statements have been through pgc_redact(),
 * and strings last as long as the current memory context.
 */
extern void pgc_take_samples(void (*visit) (void *arg, const PgcSample *sample), void *arg);

#endif							/* PGC_SAMPLE_QUEUE_H */
