/*-------------------------------------------------------------------------
 *
 * sample_requests.h
 *	  Asking the activity worker for a sample ahead of its time.
 *
 *-------------------------------------------------------------------------
 */
#ifndef PGC_SAMPLE_REQUESTS_H
#define PGC_SAMPLE_REQUESTS_H

#include "storage/latch.h"
#include "store/store.h"

extern const PgcStore pgc_sample_requests_store;

/*
 * Return once the recent causes are up to date, or the worker has been too
 * slow.  Returns at once if there is no worker.
 */
extern void pgc_await_fresh_sample(void);

extern bool pgc_activity_worker_is_running(void);

/* The rest is for the worker.  It passes NULL when it stops. */
extern void pgc_requests_set_worker(Latch *latch);

/*
 * Before a sample: take the requests that it will answer, and return whether
 * there are any.  After it: wake those who asked, and let nobody ask for
 * "rest_us".
 */
extern bool pgc_requests_take(void);
extern void pgc_requests_answer(int64 rest_us);

#endif							/* PGC_SAMPLE_REQUESTS_H */
