/*-------------------------------------------------------------------------
 *
 * long_waits.h
 *	  Following waits of a second or more from sample to sample.
 *
 *-------------------------------------------------------------------------
 */
#ifndef PGC_LONG_WAITS_H
#define PGC_LONG_WAITS_H

#include "store/history_rows.h"

/* Write the rows and the blame that a sample gives for such waits. */
extern void pgc_follow_long_waits(const PgcSample *sample);

/*
 * If this finished wait was being followed, give it the seq and the table's name
 * that it had.  Returns true if its blame has now been charged to its end.
 */
extern bool pgc_end_long_wait(PgcPastWait *wait);

/* Did the latest sample have one that has not ended since? */
extern bool pgc_any_long_wait(void);

extern void pgc_reset_long_waits(void);

#endif							/* PGC_LONG_WAITS_H */
