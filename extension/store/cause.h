/*-------------------------------------------------------------------------
 *
 * cause.h
 *	  What a sampled wait is put down to.
 *
 *-------------------------------------------------------------------------
 */
#ifndef PGC_CAUSE_H
#define PGC_CAUSE_H

#include "store/sample.h"

/* What tells two instances of a cause apart */
#define PGC_BY_OBJECT	0x01
#define PGC_BY_ROOT		0x02
#define PGC_BY_EVENT	0x04	/* the wait event, or a note's subject */

/* Any role could tell the cause from pg_locks or from the public totals. */
#define PGC_PUBLIC		0x08

/* It tells what the root was doing, which not every role may know. */
#define PGC_ABOUT_ROOT	0x10

/*
 * The SQL function findings() knows a cause by its name, and decides which are
 * worth a row.  The causes that come from notes are last.
 */
#define PGC_CAUSES(X) \
	X(HOT_ROW, "hot row", PGC_BY_OBJECT | PGC_PUBLIC) \
	X(FOREIGN_KEY, "foreign key", PGC_BY_OBJECT) \
	X(DUPLICATE_KEY, "duplicate key", PGC_BY_OBJECT) \
	X(DDL_QUEUE, "DDL queue", PGC_BY_OBJECT | PGC_PUBLIC) \
	X(ADVISORY_LOCK, "advisory lock", PGC_BY_OBJECT | PGC_PUBLIC) \
	X(RELATION_EXTENSION, "relation extension", PGC_BY_OBJECT | PGC_PUBLIC) \
	X(NOTIFY, "NOTIFY", PGC_PUBLIC) \
	X(LOCK_WAIT, "lock wait", PGC_BY_OBJECT | PGC_PUBLIC) \
	X(SLOT_CREATION, "slot creation", 0) \
	X(INDEX_BUILD, "concurrent index build", PGC_BY_OBJECT) \
	X(DETACH, "concurrent detach", PGC_BY_OBJECT) \
	X(DEFERRABLE_READER, "deferrable reader", 0) \
	X(REPLAY_BLOCKED, "replay blocked", PGC_BY_EVENT) \
	X(REPLAY_LOCK, "replay lock", PGC_BY_OBJECT | PGC_ABOUT_ROOT) \
	X(IDLE_TRANSACTION, "idle transaction", PGC_BY_ROOT | PGC_ABOUT_ROOT) \
	X(IDLE_ADVISORY_LOCK, "idle advisory lock", PGC_BY_ROOT | PGC_ABOUT_ROOT) \
	X(PREPARED_TRANSACTION, "prepared transaction", PGC_BY_ROOT | PGC_PUBLIC) \
	X(LONG_TRANSACTION, "long transaction", PGC_BY_ROOT | PGC_ABOUT_ROOT) \
	X(BACKUP, "backup", PGC_BY_ROOT | PGC_ABOUT_ROOT) \
	X(AUTOVACUUM, "autovacuum", PGC_BY_ROOT | PGC_ABOUT_ROOT) \
	X(SYNCHRONOUS_STANDBY, "synchronous standby", PGC_ABOUT_ROOT) \
	X(BUFFER_PIN, "buffer pin", 0) \
	X(WAL_FLUSH, "WAL flush", PGC_PUBLIC) \
	X(WAL_INSERTION, "WAL insertion", PGC_PUBLIC) \
	X(NOTIFY_QUEUE, "NOTIFY queue", PGC_PUBLIC) \
	X(SUBTRANSACTIONS, "subtransactions", PGC_PUBLIC) \
	X(MULTIXACTS, "MultiXacts", PGC_PUBLIC) \
	X(SKIP_LOCKED, "SKIP LOCKED queue", 0) \
	X(HOT_PAGE, "hot page", PGC_PUBLIC) \
	X(BUFFER_MAPPING, "buffer mapping", PGC_PUBLIC) \
	X(LOCK_MANAGER, "lock manager", PGC_PUBLIC) \
	X(INVALIDATIONS, "invalidations", PGC_BY_EVENT | PGC_PUBLIC) \
	X(LWLOCK, "LWLock", PGC_BY_EVENT | PGC_PUBLIC) \
	X(WAIT_EVENT, "wait event", PGC_BY_EVENT) \
	X(DEADLOCK, "deadlock", PGC_BY_OBJECT) \
	X(LOCK_TABLE_FULL, "lock table full", PGC_BY_EVENT) \
	X(LOCK_TABLE_LOAD, "lock table overcommitted", PGC_PUBLIC) \
	X(SKIPPED_ROWS, "skipped rows", PGC_BY_OBJECT) \
	X(FAST_PATH_OVERFLOWS, "fast-path overflow", PGC_PUBLIC) \
	X(FAST_PATH_FULL, "fast path full", PGC_PUBLIC) \
	X(STRONG_LOCKS, "strong locks", PGC_PUBLIC) \
	X(CACHE_RESETS, "cache resets", PGC_PUBLIC) \
	X(SPINLOCK_SLEEPS, "sleeping spinlock", PGC_BY_EVENT | PGC_PUBLIC) \
	X(LWLOCK_PARTITION, "hot LWLock partition", PGC_BY_EVENT | PGC_PUBLIC) \
	X(OLDEST_TRANSACTION, "oldest transaction", 0) \
	X(RECOVERY_CONFLICT, "recovery conflict", PGC_BY_EVENT)

typedef enum PgcCause
{
	PGC_CAUSE_NONE,
#define PGC_CAUSE_SYMBOL(symbol, name, flags) PGC_CAUSE_##symbol,
	PGC_CAUSES(PGC_CAUSE_SYMBOL)
#undef PGC_CAUSE_SYMBOL
	PGC_NUM_CAUSES
} PgcCause;

/*
 * A wait has up to two causes.  A reader behind an ALTER TABLE behind a
 * forgotten transaction is in a DDL queue, and the transaction is the culprit.
 */
typedef struct PgcVerdict
{
	PgcCause	symptom;		/* the kind of wait */
	PgcCause	culprit;		/* what a root that does not move is doing */
	const char *remark;			/* a detail that goes with the symptom, or
								 * NULL */
} PgcVerdict;

extern const char *pgc_cause_name(PgcCause cause);
extern int	pgc_cause_flags(PgcCause cause);

/* Both causes are PGC_CAUSE_NONE unless the session is kept waiting. */
extern PgcVerdict pgc_judge_session(const PgcSample *sample, const PgcSampledSession *session);

/* PGC_CAUSE_NONE for a kind of note that this version does not know */
extern PgcCause pgc_cause_of_note(const PgcNote *note);

/* Is it running a statement for a client?  That is what "session time" counts. */
extern bool pgc_is_at_work(const PgcSampledSession *session);

#endif							/* PGC_CAUSE_H */
