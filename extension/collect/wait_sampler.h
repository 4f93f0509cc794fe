/*-------------------------------------------------------------------------
 *
 * wait_sampler.h
 *	  The worker that samples lock waits on a stock server.
 *
 *-------------------------------------------------------------------------
 */
#ifndef PGC_WAIT_SAMPLER_H
#define PGC_WAIT_SAMPLER_H

extern int	pgc_sample_interval;	/* milliseconds */

extern void pgc_sampler_register(void);

#endif							/* PGC_WAIT_SAMPLER_H */
