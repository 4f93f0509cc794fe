/*-------------------------------------------------------------------------
 *
 * history_rows.h
 *	  What the history's files hold besides samples: waits, blame and deadlocks.
 *
 * The conventions of sample.h apply.  Statements have been through redaction.c.
 *
 *-------------------------------------------------------------------------
 */
#ifndef PGC_HISTORY_ROWS_H
#define PGC_HISTORY_ROWS_H

#include "store/sample.h"

/* A wait of this length has a row of its own, and is followed while it lasts. */
#define PGC_LONG_WAIT_US USECS_PER_SEC

#define PGC_PAST_BLOCKERS 16

/* These numbers are written to files. */
typedef enum PgcWaitPhase
{
	PGC_WAIT_ENDED = 0,
	PGC_WAIT_BEGUN = 1,			/* it had not ended when this was written */
	PGC_WAIT_STILL = 2,			/* nor later: has only seq and wait_us */
} PgcWaitPhase;

/* One wait for a heavyweight lock, or several that were alike */
typedef struct PgcPastWait
{
	uint64		seq;
	PgcWaitPhase phase;
	uint64		repeats;
	TimestampTz wait_start;		/* of the first */
	TimestampTz wait_end;		/* of the last */
	uint64		wait_us;		/* of them all */
	uint64		longest_us;
	const char *outcome;

	PgcSampledParty who;
	int			leader_pid;
	PgcSampledObject object;
	LOCKMODE	mode;
	const char *operation;
	const char *row_lock_mode;
	FullTransactionId horizon;

	int			nblockers;
	int			blocker_pids[PGC_PAST_BLOCKERS];
	PgcSampledParty blocker;
	const char *blocker_kind;
	const char *blocker_gid;
	LOCKMODE	blocker_mode;
	bool		blocker_holds;
	const char *blocker_state;
	const char *blocker_wait_event;
	TimestampTz blocker_xact_start;
	uint64		blocker_idle_us;	/* 0 unless it was idle */
	const char *blocker_lock_query;

	int			root_pid;
	Oid			root_dbid;
	const char *root_application_name;
	const char *root_lock_query;
} PgcPastWait;

/* The waiting that one root caused between two times */
typedef struct PgcPastBlame
{
	TimestampTz from;
	TimestampTz to;
	uint64		wait_us;
	uint64		new_waits;		/* charged to this root for the first time */
	uint64		old_waits;		/* charged to it before "from" too */
	PgcSampledParty root;		/* with its lock query, and no pid */
	const char *kind;
	const char *last_query;		/* the root's latest statement */
	PgcSampledObject object;	/* one that was waited for */
	FullTransactionId horizon;
} PgcPastBlame;

/* One member of a deadlock's cycle */
typedef struct PgcPastDeadlock
{
	uint64		deadlock_id;
	TimestampTz detected_at;
	bool		victim;
	PgcSampledParty who;
	PgcSampledObject object;
	LOCKMODE	mode;
	const char *row_lock_mode;
	FullTransactionId horizon;
	int			blocker_pid;
	const char *blocker_lock_query;
} PgcPastDeadlock;

/*
 * Do the tag's numbers say what was waited for?  Those of a row or a transaction
 * differ from one wait to the next, and there the object is the table.
 */
static inline bool
pgc_tag_is_the_object(const LOCKTAG *tag)
{
	return tag->locktag_type == LOCKTAG_ADVISORY || tag->locktag_type == LOCKTAG_OBJECT;
}

#endif							/* PGC_HISTORY_ROWS_H */
