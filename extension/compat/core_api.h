/*-------------------------------------------------------------------------
 *
 * core_api.h
 *	  The interface that a patched server offers to this extension.
 *
 * One binary serves stock and patched servers, so it can neither include the
 * patched server's storage/lockstats_api.h nor link to its symbols.  This
 * file repeats that header's declarations; test/t/core_api.pl compares them.
 *
 *-------------------------------------------------------------------------
 */
#ifndef PGC_CORE_API_H
#define PGC_CORE_API_H

#include "datatype/timestamp.h"
#include "storage/itemptr.h"
#include "storage/lock.h"

/* BEGIN INTERFACE */

/* The rendezvous variable that points to the LockStatsInterface */
#define LOCKSTATS_RENDEZVOUS	"lockstats_interface"

/* Raised by any release that changes the declarations below */
#define LOCKSTATS_VERSION		6

/* Histogram bucket b counts waits of (2^(b-1), 2^b] us; the last, all longer */
#define LOCKSTATS_BUCKETS		32

#define LOCKWAIT_MAX_BLOCKERS	16
#define LOCKWAIT_OPERATION_LEN	24

/* The counters that every process keeps */
#define LOCKSTATS_COUNTERS(X) \
	X(lock_waits)			/* finished heavyweight waits */ \
	X(lock_wait_us)			/* ... timed only while a hook is set */ \
	X(lwlock_waits)			/* sleeps on an LWLock */ \
	X(lwlock_wait_us) \
	X(fastpath_grants)		/* weak locks taken by the fast path */ \
	X(fastpath_overflows)	/* ... refused for want of a slot */ \
	X(fastpath_conflicts)	/* ... refused because of a strong lock */ \
	X(fastpath_transfers)	/* locks that it moved to the main table */ \
	X(vxid_materialized)	/* vxid locks that it moved there */ \
	X(sinval_sent)			/* invalidation messages */ \
	X(sinval_received) \
	X(sinval_resets)		/* times that it lost all its caches */ \
	X(row_queue_joins)		/* times that it entered a row's queue */ \
	X(row_queue_waits)		/* ... and slept behind another member */ \
	X(row_queue_overtakes)	/* times that it went ahead of a queue */ \
	X(lock_yields)			/* times that a request of its stood aside */ \
	X(lock_yield_passes)	/* locks that it got at once past such requests */ \
	X(notify_group_commits) /* NOTIFY commits that let the next one in early */ \
	X(notify_order_waits)		/* times that it slept for an earlier one */

typedef struct LockStatsCounters
{
#define LOCKSTATS_FIELD(name) uint64 name;
	LOCKSTATS_COUNTERS(LOCKSTATS_FIELD)
#undef LOCKSTATS_FIELD
} LockStatsCounters;

/*
 * This process's running totals, which no reset touches.  Subtract two copies
 * to charge a statement.  "changes" moves whenever another field does.
 */
typedef struct LockStatsUsage
{
	uint64		changes;
	uint64		lwlock_waits;
	uint64		lwlock_wait_us;
	uint64		spin_delays;
	uint64		fastpath_overflows;
} LockStatsUsage;

typedef struct LockStatsProcessRow
{
	int			pid;			/* 0: all processes that have exited */
	int			procno;			/* index in ProcGlobal->allProcs, or -1 */
	int			backend_type;	/* a BackendType */
	Oid			userid;			/* session's login role, or InvalidOid */
	LockStatsCounters counters;
} LockStatsProcessRow;

typedef struct LockStatsSpinRow
{
	int			pid;			/* 0: the shared estimate, and server totals */
	int			procno;
	int			backend_type;
	Oid			userid;
	int			spins_per_delay;
	uint64		collisions;		/* since the process or server started */
	uint64		delays;
} LockStatsSpinRow;

/* Unique by name and instance */
typedef struct LockStatsLWLockRow
{
	char		name[NAMEDATALEN];
	int			instance;		/* partition number, or -1 */
	uint64		shared_acquires;	/* calls of LWLockAcquire() */
	uint64		exclusive_acquires;
	uint64		waits;
	uint64		wait_us;
	uint64		max_wait_us;
	uint64		spin_delays;	/* sleeps on the wait list's spinlock */
	uint64		turn_waits;		/* of the waits: a reader giving way */
	uint64		turn_wait_us;
	uint64		untimed_waits;	/* of the waits: track_lwlock_timing off */
	uint64		histogram[LOCKSTATS_BUCKETS];	/* the timed waits */
} LockStatsLWLockRow;

/* Unique by file, line and function.  Line 0: sites that found no room. */
typedef struct LockStatsSpinSiteRow
{
	char		file[NAMEDATALEN];	/* without its directory */
	char		function[NAMEDATALEN];
	int			line;
	uint64		collisions;
	uint64		spins;
	uint64		delays;
	uint64		delay_us;
	uint64		histogram[LOCKSTATS_BUCKETS];	/* adds up to delays */
} LockStatsSpinSiteRow;

typedef enum LockWaitOutcome
{
	LOCKWAIT_WAITING,			/* not over yet */
	LOCKWAIT_GRANTED,
	LOCKWAIT_LOCK_TIMEOUT,
	LOCKWAIT_STATEMENT_TIMEOUT,
	LOCKWAIT_DEADLOCK,
	LOCKWAIT_CANCELLED,			/* by request, or by any other error */
	LOCKWAIT_TERMINATED,		/* includes transaction_timeout */
	LOCKWAIT_RECOVERY_CONFLICT,
	LOCKWAIT_NOWAIT,			/* did not wait, and will raise an error */
	LOCKWAIT_SKIPPED,			/* did not wait: SKIP LOCKED, or a try-lock */
} LockWaitOutcome;

/*
 * What a wait is about.  Unknown fields are zero.
 *
 * operation is update, delete, lock, lock_updated, fetch_updated,
 * insert_index, check_unique, check_exclusion, wait_for_lockers,
 * wait_for_snapshots, or empty.
 */
typedef struct LockWaitTarget
{
	Oid			dbid;			/* InvalidOid for a shared catalog */
	Oid			relid;			/* the table, even if the lock is on an xid */
	ItemPointerData ctid;		/* the contended row, if valid */
	char		operation[LOCKWAIT_OPERATION_LEN];
} LockWaitTarget;

typedef struct LockWaitBlocker
{
	int			pid;			/* group leader's; 0 if a prepared transaction */
	int			procno;			/* index in ProcGlobal->allProcs */
	TransactionId xid;			/* top-level, if it has one */
	LOCKMODE	mode;			/* strongest conflicting mode */
	bool		holds;			/* else it is queued ahead */
} LockWaitBlocker;

/*
 * One heavyweight wait, or failed attempt.  The blockers are those at its
 * start: each lock group that held a conflicting mode, then the nearest
 * conflicting waiter ahead.
 */
typedef struct LockWaitEvent
{
	LOCKTAG		tag;
	LOCKMODE	mode;
	LockWaitOutcome outcome;
	TimestampTz start;			/* 0 for LOCKWAIT_SKIPPED */
	uint64		wait_us;		/* set at the end; 0 if it never slept */
	LockWaitTarget target;
	int			nblockers;		/* at most LOCKWAIT_MAX_BLOCKERS are listed */
	LockWaitBlocker blockers[LOCKWAIT_MAX_BLOCKERS];
} LockWaitEvent;

/* A waiting request that has lock_yield_timeout set */
typedef struct LockYieldStatus
{
	int			timeout_ms;		/* the setting */
	int			needed_ms;		/* a setting that its latest attempts would
								 * have succeeded with; 0 if none is known */
	int			yields;			/* how often it has stood aside */
	bool		aside;			/* it does now, and so blocks nobody */
} LockYieldStatus;

/*
 * Runs in the waiter with interrupts held and no lock manager LWLock.  It may
 * take LWLocks.  It must not raise an error, take a heavyweight lock, read a
 * catalog or touch the latch, and should not allocate.
 */
typedef void (*LockWaitHook) (const LockWaitEvent *event);

typedef struct LockStatsInterface
{
	int			version;		/* use nothing else unless this matches */
	const char *patches;		/* names, separated by commas */

	/*
	 * Hook variables; save the old value and call it.  Every event gets one
	 * call of each, start first, while the blockers are still there to be
	 * looked at.  If it never sleeps (NOWAIT, a deadlock found at once) the
	 * two calls are back to back.  But LOCKWAIT_SKIPPED, which can come once
	 * a row, gets only the end call, with no blockers.
	 */
	LockWaitHook *wait_start_hook;
	LockWaitHook *wait_end_hook;

	const LockStatsUsage *usage;

	/*
	 * What is that process's wait for that lock about?  False if it is not in
	 * such a wait.  Never waits, so the caller may hold partition locks.
	 */
	bool		(*wait_target) (int procno, const LOCKTAG *tag,
								LockWaitTarget *target);

	/*
	 * Copy a relation's schema and name from this process's caches, into two
	 * buffers of NAMEDATALEN bytes.  A name that is not cached comes out
	 * empty.  Reads no catalog, so a hook may call it.
	 */
	void		(*cached_name) (Oid dbid, Oid relid, char *nspname, char *relname);

	/*
	 * Snapshots: each returns a palloc'd array, and its length in *nrows.
	 * They take no LWLock.  LWLocks and sites with no counts are left out.
	 */
	LockStatsProcessRow *(*processes) (int *nrows);
	LockStatsSpinRow *(*spins_per_delay) (int *nrows);
	LockStatsLWLockRow *(*lwlocks) (int *nrows);
	LockStatsSpinSiteRow *(*spin_sites) (int *nrows);

	/* Start processes(), lwlocks() and spin_sites() from zero again */
	void		(*reset) (void);

	/*
	 * On about how many relations does a process of processes() hold locks
	 * that are not in the main table?  Does not disturb that process, but may
	 * wait briefly for the pool of lock sets.
	 */
	uint32		(*fastpath_held) (int procno);

	/*
	 * NULL unless this member of a wait queue yields.  Call it, and use its
	 * result, under that queue's partition lock.
	 */
	const LockYieldStatus *(*lock_yield) (const PGPROC *waiter);
} LockStatsInterface;

/* END INTERFACE */

/* The patched server's interface; NULL on a stock server.  Set at load time. */
extern const LockStatsInterface *pgc_core;

extern const LockStatsInterface *pgc_find_core_interface(void);

/* As in the interface, but safe on a stock server, where they find nothing */
extern const char *pgc_core_patches(void);
extern bool pgc_core_wait_target(int procno, const LOCKTAG *tag, LockWaitTarget *target);
extern void pgc_core_cached_name(Oid dbid, Oid relid, char *nspname, char *relname);
extern const LockYieldStatus *pgc_core_lock_yield(const PGPROC *waiter);

#endif							/* PGC_CORE_API_H */
