/*-------------------------------------------------------------------------
 *
 * wait_marks.h
 *	  What is remembered about each process's latest heavyweight waits.
 *
 *-------------------------------------------------------------------------
 */
#ifndef PGC_WAIT_MARKS_H
#define PGC_WAIT_MARKS_H

#include "inspect/wait_record.h"
#include "store/store.h"

extern const PgcStore pgc_wait_mark_store;

/*
 * A process that has just got a lock after queueing for it has not been in the
 * way for long, however long those behind it have waited.  Whoever sees a wait
 * begin and end says so here.  pgc_last_waited() gives DT_NOEND during a wait
 * for that type of lock, and 0 if there was none.  It may be asked only if
 * pgc_waits_are_marked(), which needs preloading and recording to be on.
 */
extern bool pgc_waits_are_marked(void);
extern void pgc_mark_wait_start(int procno, int pid, const PgcTarget *target);
extern void pgc_mark_wait_end(int procno, LockTagType type, TimestampTz when);
extern TimestampTz pgc_last_waited(PgcProcRef ref, LockTagType type);

/* The request that this process made at "wait_start", if its start was seen. */
extern bool pgc_marked_request(TimestampTz wait_start, PgcTarget *target);

/* The waits of our own short-lived workers are nothing that a user did. */
extern void pgc_mark_unrecorded(void);
extern bool pgc_is_marked_unrecorded(int procno, int pid);

/* This process promises to report each wait that fails, and reports one. */
extern void pgc_mark_watching(void);
extern void pgc_mark_failure(TimestampTz wait_start, PgcOutcome outcome);

/*
 * How a wait ended, by its process's reports.  The caller knows that the
 * process has had time to report.
 */
extern PgcOutcome pgc_marked_outcome(int procno, int pid, TimestampTz wait_start);

#endif							/* PGC_WAIT_MARKS_H */
