/*-------------------------------------------------------------------------
 *
 * activity_worker.h
 *	  The background worker that samples every session.
 *
 *-------------------------------------------------------------------------
 */
#ifndef PGC_ACTIVITY_WORKER_H
#define PGC_ACTIVITY_WORKER_H

/* For _PG_init(), when the library is preloaded */
extern void pgc_activity_worker_register(void);

#endif							/* PGC_ACTIVITY_WORKER_H */
