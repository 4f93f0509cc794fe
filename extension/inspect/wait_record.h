/*-------------------------------------------------------------------------
 *
 * wait_record.h
 *	  A heavyweight wait, described so that it can be kept after it has ended.
 *
 * Nothing declared here allocates memory, reads a catalog or raises an error.
 * The caller must hold no LWLock.
 *
 *-------------------------------------------------------------------------
 */
#ifndef PGC_WAIT_RECORD_H
#define PGC_WAIT_RECORD_H

#include "access/transam.h"
#include "compat/core_api.h"
#include "inspect/lock_wait.h"

/* Bytes kept of a query's text, terminator included */
#define PGC_HISTORY_QUERY_SIZE 1024

/* Blockers whose pid is kept */
#define PGC_HISTORY_BLOCKERS 16

/* How a heavyweight lock request ended */
typedef enum PgcOutcome
{
	PGC_OUTCOME_UNKNOWN,		/* a sampler cannot always tell */
	PGC_OUTCOME_GRANTED,
	PGC_OUTCOME_LOCK_TIMEOUT,
	PGC_OUTCOME_STATEMENT_TIMEOUT,
	PGC_OUTCOME_DEADLOCK,
	PGC_OUTCOME_CANCELLED,
	PGC_OUTCOME_TERMINATED,
	PGC_OUTCOME_RECOVERY_CONFLICT,
	PGC_OUTCOME_NOWAIT,
} PgcOutcome;

/* What is needed to give a relation, later, the name that it had at a wait */
typedef struct PgcPastName
{
	FullTransactionId horizon;	/* the next XID at the time */
	char		nspname[NAMEDATALEN];	/* empty unless the waiter had it */
	char		relname[NAMEDATALEN];	/* likewise */
} PgcPastName;

/* The statement that took a lock.  The text is empty if it is not known. */
typedef struct PgcLockQuery
{
	int64		queryid;
	char text[	PGC_HISTORY_QUERY_SIZE];
} PgcLockQuery;

/* A wait as it was when first seen.  Holds no pointer, so it can be copied. */
typedef struct PgcWaitRecord
{
	PgcWait		wait;			/* with the blocker that it is blamed on */
	int			nblockers;		/* 0 if none was seen */
	int			blocker_pids[PGC_HISTORY_BLOCKERS];
	bool		sampled;		/* seen by the sampler, not reported by core */
	bool		type_only;		/* sampled too late to tell its object */
	uint64		seen_us;		/* if sampled, its age when last seen */
	PgcPastName name;
	PgcProcRef	blocker_ref;	/* these two are for pgc_add_lock_queries() */
	PgcLink		root_link;
	char		query[PGC_HISTORY_QUERY_SIZE];
	char		blocker_query[PGC_HISTORY_QUERY_SIZE];
	PgcLockQuery blocker_lock_query;
	PgcLockQuery root_lock_query;
} PgcWaitRecord;

/*
 * Fill in *record for the lock that proc is waiting for now.  Takes lock
 * partition locks, one at a time.  Returns false if proc is not waiting, or
 * has not yet published when its wait began.
 */
extern bool pgc_describe_current_wait(PgcWaitRecord *record, PGPROC *proc);

/* The same for this process's own wait, which a patched server is reporting. */
extern void pgc_describe_event(PgcWaitRecord *record, const LockWaitEvent *event);
extern void pgc_target_of_event(PgcTarget *target, const LockWaitEvent *event);

/* As in lock_wait_history.outcome; NULL for PGC_OUTCOME_UNKNOWN. */
extern const char *pgc_outcome_name(PgcOutcome outcome);

#endif							/* PGC_WAIT_RECORD_H */
