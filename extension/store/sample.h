/*-------------------------------------------------------------------------
 *
 * sample.h
 *	  What the sessions were doing at one moment, and what had just happened.
 *
 * Samples are the only evidence that findings rest on.  The activity worker
 * makes them, the history's files keep them, and a summary (summary.h) adds
 * them up, whichever of the two they come from.
 *
 * A sample is lent for the length of a call: copy what you keep.  Whatever
 * PostgreSQL numbers differently from version to version is given by name.
 * A string is NULL, and a number or a time is 0, if it is not known.
 * Statements are in the encoding of their session's database, with their
 * constants, and can end in the middle of a character.
 *
 *-------------------------------------------------------------------------
 */
#ifndef PGC_SAMPLE_H
#define PGC_SAMPLE_H

#include "access/transam.h"
#include "datatype/timestamp.h"
#include "storage/itemptr.h"
#include "storage/lock.h"

/* In place of an index into PgcSample.sessions */
#define PGC_SAMPLE_NOBODY (-1)

/* Who a session is, and its current or latest statement */
typedef struct PgcSampledParty
{
	int			pid;			/* 0 for a prepared transaction */
	Oid			userid;
	Oid			dbid;
	const char *usename;		/* the worker leaves these two NULL */
	const char *datname;
	const char *application_name;
	int64		queryid;
	const char *query;
} PgcSampledParty;

/* The object of a heavyweight lock, and the table and row behind it */
typedef struct PgcSampledObject
{
	LOCKTAG		tag;			/* but for locktag_type, go by "locktype" */
	const char *locktype;		/* as in pg_locks; NULL if there is no lock */
	Oid			dbid;			/* of the table or object; 0 if it is shared */
	Oid			relid;
	ItemPointerData ctid;
	bool		is_private;		/* pg_locks does not reveal relid and ctid */
	const char *name;			/* as in lock_waits.object; the worker leaves
								 * it NULL */
} PgcSampledObject;

/* A session that is not idle, or is in the way of one that waits */
typedef struct PgcSampledSession
{
	PgcSampledParty who;
	int			leader_pid;		/* 0 unless it is a parallel worker */
	const char *client_addr;
	const char *backend_type;	/* as in pg_stat_activity */
	const char *kind;			/* as in lock_waits.blocker_kind */
	bool		is_backup;		/* see pgc_is_backup() */
	const char *gid;			/* of a prepared transaction */
	const char *state;			/* as in pg_stat_activity */
	const char *wait_event_type;	/* both NULL while it is on a CPU */
	const char *wait_event;
	TimestampTz xact_start;
	TimestampTz state_change;	/* when it went idle, or began its statement */

	/* The heavyweight lock that it waits for, if object.locktype is set */
	PgcSampledObject object;
	LOCKMODE	mode;
	const char *operation;		/* as in lock_waits */
	const char *row_lock_mode;	/* likewise */

	/*
	 * When its wait began.  For a lock this is exact.  For other waits it is
	 * when the worker first saw the wait event, without a break since.
	 */
	TimestampTz wait_start;

	/*
	 * Whom it waits for, and the head of that chain, as indexes into the
	 * sample.  Waits for a safe snapshot, and replay's waits for a standby's
	 * readers, have these too, though they have no lock.
	 */
	int			blocker;
	int			root;
	LOCKMODE	blocker_mode;
	bool		blocker_holds;	/* if not, it is queued ahead */
	bool		blocker_yields; /* queued ahead, with lock_yield_timeout set */

	/* If it is a blocker: the statement that took the lock in the way */
	int64		lock_queryid;
	const char *lock_query;

	/* If it is a root: since when it has been seen to be one */
	TimestampTz blocking_since;
} PgcSampledSession;

/* These numbers are written to files: add new ones at the end. */
typedef enum PgcNoteKind
{
	/* "who" was the victim, on "object"; detail is the other's statement */
	PGC_NOTE_DEADLOCK = 1,
	/* a statement failed for want of the setting in "subject" */
	PGC_NOTE_LOCK_TABLE_FULL = 2,
	/* "count" locks are held, fast path included, and "total" would fit */
	PGC_NOTE_LOCK_TABLE_LOAD = 3,
	/* SKIP LOCKED passed over "count" rows of "object" */
	PGC_NOTE_SKIPPED_ROWS = 4,
	/* "count" of "total" weak locks found the fast path full */
	PGC_NOTE_FAST_PATH_OVERFLOWS = 5,
	/* strong locks moved or refused "count" of "total" weak locks */
	PGC_NOTE_STRONG_LOCKS = 6,
	/* "count" cache resets; "who" sent most of the "total" messages */
	PGC_NOTE_CACHE_RESETS = 7,
	/* "count" sleeps in "total" collisions at the call site in "subject" */
	PGC_NOTE_SPINLOCK_SLEEPS = 8,
	/* "count" sleeps on "subject", whose whole tranche waited "total" us */
	PGC_NOTE_LWLOCK_PARTITION = 9,
	/* "who" has the oldest transaction, "count" XIDs old */
	PGC_NOTE_OLDEST_TRANSACTION = 10,
	/* replay cancelled a statement; "subject" says over what */
	PGC_NOTE_RECOVERY_CONFLICT = 11,
	/* "count" of "total" waiters for LockManager had a full fast path */
	PGC_NOTE_FAST_PATH_FULL = 12,
} PgcNoteKind;

/*
 * Evidence that a look at the sessions cannot give: an error, or how much a
 * counter has grown.  A quiet server has none.  A reader ignores kinds that
 * it does not know.
 */
typedef struct PgcNote
{
	PgcNoteKind kind;
	PgcSampledParty who;
	PgcSampledObject object;
	const char *subject;		/* a name, never a user's data */
	const char *detail;			/* a statement, like who.query */
	uint64		count;
	uint64		total;
	uint64		wait_us;
} PgcNote;

typedef struct PgcSample
{
	TimestampTz time;

	/*
	 * The time that each session stands for: normally a second.  Whoever
	 * thins samples adds the dropped ones' durations to those that stay, and
	 * keeps their notes.  A sample with only notes has 0.
	 */
	uint64		duration_us;
	FullTransactionId horizon;	/* the next XID; later catalog rows may not
								 * name this sample's objects */
	int			nsessions;
	int			nnotes;
	const PgcSampledSession *sessions;
	const PgcNote *notes;
} PgcSample;

#endif							/* PGC_SAMPLE_H */
