/*-------------------------------------------------------------------------
 *
 * session_sample.h
 *	  One look at every session.
 *
 *-------------------------------------------------------------------------
 */
#ifndef PGC_SESSION_SAMPLE_H
#define PGC_SESSION_SAMPLE_H

#include "inspect/lock_wait.h"
#include "store/sample.h"

/*
 * Fill in the sessions of a sample that has its time and duration.  This
 * allocates in the current context, and remembers what it saw for next time.
 */
extern void pgc_sample_sessions(PgcSample *sample);

/* These copy their strings into the current context. */
extern void pgc_sample_party(PgcSampledParty *who, const PgcSession *session, const char *query);
extern void pgc_sample_object(PgcSampledObject *object, const PgcTarget *target);

#endif							/* PGC_SESSION_SAMPLE_H */
