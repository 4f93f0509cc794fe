/*-------------------------------------------------------------------------
 *
 * event_notes.c
 *	  Notes that any server can give: errors, and the background to a wait.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "collect/event_notes.h"
#include "collect/session_sample.h"
#include "collect/source.h"
#include "inspect/snapshot_blockers.h"
#include "store/deadlock_ring.h"
#include "store/session_reports.h"
#include "utils/wait_event.h"

/* The first member in the deadlock ring that has not been looked at, or 0 */
static uint64 next_deadlock_member;

/* Since the last pgc_note_lwlock_waits() */
static bool saw_transaction_cache_wait;
static uint64 lock_manager_waits;
static uint64 lock_manager_waits_when_full;

static void
note_deadlocks(PgcNoteList *list)
{
	uint64		first;
	uint64		end;

	pgc_deadlock_range(&first, &end);
	for (uint64 seq = Max(first, next_deadlock_member); seq < end; seq++)
	{
		PgcDeadlockMember victim;
		PgcDeadlockMember other;
		PgcNote    *note;

		if (!pgc_deadlock_read(seq, &victim) || victim.position != 0)
			continue;

		note = pgc_note_add(list, PGC_NOTE_DEADLOCK, 1);
		pgc_sample_party(&note->who, &victim.session, victim.query);
		if (victim.target.tag.locktag_lockmethodid != 0)
			pgc_sample_object(&note->object, &victim.target);
		if (victim.target.row_mode == AccessShareLock)
			note->subject = pgc_row_lock_name(&victim.target);

		if (victim.nmembers > 1 && pgc_deadlock_read(seq + 1, &other))
		{
			note->detail = pstrdup(other.query);
			if (other.target.row_mode == AccessShareLock)
				note->subject = pgc_row_lock_name(&other.target);
		}
	}
	next_deadlock_member = end;
}

void
pgc_note_errors(PgcNoteList *list)
{
	static PgcErrorReport reports[PGC_MAX_ERROR_REPORTS];
	int			count = pgc_take_error_reports(reports);

	for (const PgcErrorReport *report = reports; report < reports + count; report++)
	{
		PgcNote    *note = pgc_note_add(list, report->kind, report->count);

		note->who.pid = report->pid;
		note->who.userid = report->userid;
		note->who.dbid = report->dbid;
		note->who.application_name = report->application_name;
		note->who.queryid = report->queryid;
		note->who.query = report->query;
		note->subject = report->subject;
	}
	note_deadlocks(list);
}

/*
 * A stock server does not count overflows of the fast path.  But a process
 * that waits for the lock table can be seen to have no room left in its own.
 */
static void
examine_lock_manager_waiters(void)
{
	for (int procno = 0; procno < MaxBackends; procno++)
	{
		volatile PGPROC *proc = &ProcGlobal->allProcs[procno];

		if (proc->wait_event_info != (PG_WAIT_LWLOCK | LWTRANCHE_LOCK_MANAGER))
			continue;
		lock_manager_waits++;
		if (pgc_fast_path_is_full(proc))
			lock_manager_waits_when_full++;
	}
}

void
pgc_examine_lwlock_waits(const PgcSample *sample)
{
	bool		saw_lock_manager = false;

	for (int i = 0; i < sample->nsessions; i++)
	{
		const char *event = sample->sessions[i].wait_event;

		if (event == NULL)
			continue;
		if (strncmp(event, "Subtrans", strlen("Subtrans")) == 0 ||
			strncmp(event, "MultiXact", strlen("MultiXact")) == 0)
			saw_transaction_cache_wait = true;
		else if (strcmp(event, "LockManager") == 0)
			saw_lock_manager = true;
	}
	if (saw_lock_manager && !pgc_source->counts_events)
		examine_lock_manager_waiters();
}

void
pgc_note_lwlock_waits(PgcNoteList *list, const PgcSample *sample)
{
	TransactionId xid = InvalidTransactionId;
	PGPROC	   *oldest = saw_transaction_cache_wait ? pgc_oldest_transaction(&xid) : NULL;
	int32		age = (int32) (XidFromFullTransactionId(sample->horizon) - xid);

	if (oldest != NULL && age > 0)
		pgc_note_blame(pgc_note_add(list, PGC_NOTE_OLDEST_TRANSACTION, age), pgc_proc_ref(oldest));
	if (lock_manager_waits > 0)
		pgc_note_add(list, PGC_NOTE_FAST_PATH_FULL, lock_manager_waits_when_full)->total = lock_manager_waits;

	saw_transaction_cache_wait = false;
	lock_manager_waits = lock_manager_waits_when_full = 0;
}
