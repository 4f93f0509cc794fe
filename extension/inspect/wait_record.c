/*-------------------------------------------------------------------------
 *
 * wait_record.c
 *	  Making the record of a wait, from a process's state or from core's event.
 *
 * A record is made when its wait begins, because by the end the blocker has
 * usually gone.  This code runs inside the lock manager.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "inspect/blame.h"
#include "inspect/wait_record.h"

StaticAssertDecl(PGC_HISTORY_BLOCKERS <= LOCKWAIT_MAX_BLOCKERS,
				 "core lists fewer blockers than the history keeps");

static void
begin_record(PgcWaitRecord *record, const PGPROC *waiter, TimestampTz start)
{
	memset(record, 0, sizeof(PgcWaitRecord));
	record->wait.wait_start = start;
	record->wait.blocker_idle_us = -1;
	record->name.horizon = ReadNextFullTransactionId();
	pgc_session_read(pgc_proc_ref(waiter), &record->wait.waiter,
					 record->query, sizeof(record->query));
}

/* There are "count" blockers, of which the array has as many as we keep. */
static void
add_blockers(PgcWaitRecord *record, const PgcBlocker *blockers, int count)
{
	PgcLink		first;

	record->nblockers = count;
	if (count <= 0)
		return;

	for (int i = 0; i < Min(count, PGC_HISTORY_BLOCKERS); i++)
		record->blocker_pids[i] = blockers[i].ref.pid;
	record->wait.blocker_mode = blockers[0].mode;
	record->wait.blocker_holds = blockers[0].holds;
	pgc_session_read(blockers[0].ref, &record->wait.blocker,
					 record->blocker_query, sizeof(record->blocker_query));
	record->wait.blocker_idle_us = pgc_idle_us(&record->wait.blocker, record->wait.wait_start);
	record->blocker_ref = blockers[0].ref;

	first.target = record->wait.target;
	first.blocker = blockers[0];
	record->root_link = pgc_find_root(&first);
	record->wait.root_pid = record->root_link.blocker.ref.pid;
	if (record->root_link.blocker.ref.procno == blockers[0].ref.procno)
		record->wait.root = record->wait.blocker;
	else
		pgc_session_read(record->root_link.blocker.ref, &record->wait.root, NULL, 0);
}

bool
pgc_describe_current_wait(PgcWaitRecord *record, PGPROC *proc)
{
	volatile PGPROC *waiter = proc;
	TimestampTz start = (TimestampTz) pg_atomic_read_u64(&proc->waitStart);
	PgcBlocker	blockers[PGC_HISTORY_BLOCKERS];
	int			count;
	LOCK	   *lock;

	/*
	 * Without knowing the lock we cannot take its partition lock, so copy the
	 * request first and check at the end that the wait is still the same. A
	 * stale pointer is harmless: it points to some other LOCK.
	 */
	pg_read_barrier();
	lock = waiter->waitLock;
	if (start == 0 || lock == NULL)
		return false;

	begin_record(record, proc, start);
	record->sampled = true;
	pgc_target_init(&record->wait.target, &lock->tag, waiter->waitLockMode);
	record->wait.target.asked_at = start;
	pgc_target_add_tuple(&record->wait.target, proc, false);
	pgc_target_add_context(&record->wait.target, pgc_procno(proc), &record->wait.waiter);
	count = pgc_blockers(proc, NULL, blockers, lengthof(blockers));

	/*
	 * With the barrier above, keeps the copying between two looks at
	 * waitStart.
	 */
	pg_read_barrier();
	if (waiter->waitLock != lock || (TimestampTz) pg_atomic_read_u64(&proc->waitStart) != start)
		return false;

	add_blockers(record, blockers, count);
	return true;
}

void
pgc_target_of_event(PgcTarget *target, const LockWaitEvent *event)
{
	pgc_target_init(target, &event->tag, event->mode);
	target->asked_at = event->start;
	strlcpy(target->operation, event->target.operation, sizeof(target->operation));
	if (!OidIsValid(event->target.relid))
		return;

	target->is_private = !OidIsValid(target->relid);
	target->dbid = event->target.dbid;
	target->relid = event->target.relid;
	if (ItemPointerIsValid(&event->target.ctid))
		target->ctid = event->target.ctid;
}

/* As pgc_blockers(), for this process's own event */
static int
blockers_of_event(const LockWaitEvent *event, PgcBlocker *blockers)
{
	int			count;

	/* Core lists only so many.  If there are more, look while we are queued. */
	if (event->nblockers > PGC_HISTORY_BLOCKERS &&
		(count = pgc_blockers(MyProc, NULL, blockers, PGC_HISTORY_BLOCKERS)) > 0)
		return count;

	for (int i = 0; i < Min(event->nblockers, PGC_HISTORY_BLOCKERS); i++)
	{
		const LockWaitBlocker *listed = &event->blockers[i];
		const PGPROC *proc = &ProcGlobal->allProcs[listed->procno];
		PgcBlocker	blocker = {pgc_proc_ref(proc), listed->mode, listed->holds};

		blocker.ref.pid = listed->pid;
		blocker.ref.prepared_xid = listed->pid == 0 ? listed->xid : InvalidTransactionId;
		blockers[i] = blocker;
		if (i > 0 && listed->holds &&
			pgc_blamed_before(pgc_holder_rank(proc),
							  pgc_holder_rank(&ProcGlobal->allProcs[blockers[0].ref.procno])))
		{
			blockers[i] = blockers[0];
			blockers[0] = blocker;
		}
	}
	return event->nblockers;
}

void
pgc_describe_event(PgcWaitRecord *record, const LockWaitEvent *event)
{
	PgcBlocker	blockers[PGC_HISTORY_BLOCKERS];
	int			count = blockers_of_event(event, blockers);

	begin_record(record, MyProc, event->start);
	pgc_target_of_event(&record->wait.target, event);
	pgc_target_add_own_tuple(&record->wait.target);
	pgc_core_cached_name(event->target.dbid, event->target.relid,
						 record->name.nspname, record->name.relname);
	add_blockers(record, blockers, count);
}

const char *
pgc_outcome_name(PgcOutcome outcome)
{
	static const char *const outcome_names[] = {
		[PGC_OUTCOME_UNKNOWN] = NULL,
		[PGC_OUTCOME_GRANTED] = "granted",
		[PGC_OUTCOME_LOCK_TIMEOUT] = "lock_timeout",
		[PGC_OUTCOME_STATEMENT_TIMEOUT] = "statement_timeout",
		[PGC_OUTCOME_DEADLOCK] = "deadlock",
		[PGC_OUTCOME_CANCELLED] = "cancelled",
		[PGC_OUTCOME_TERMINATED] = "terminated",
		[PGC_OUTCOME_RECOVERY_CONFLICT] = "recovery_conflict",
		[PGC_OUTCOME_NOWAIT] = "nowait",
	};

	return outcome_names[outcome];
}
