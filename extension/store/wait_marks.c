/*-------------------------------------------------------------------------
 *
 * wait_marks.c
 *	  What is remembered about each process's latest heavyweight waits.
 *
 * Each process has a slot, by procno, whose spinlock guards all of it.  The
 * process writes to it, and so does the sampler on a stock server.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "storage/shmem.h"
#include "storage/spin.h"
#include "store/wait_marks.h"
#include "utils/guc.h"

typedef struct WaitMarks
{
	slock_t		mutex;

	int			waiter_pid;		/* whom the next two are about */
	PgcTarget	request;
	TimestampTz last_waited[LOCKTAG_LAST_TYPE + 1];

	int			unrecorded_pid;
	int			watching_pid;
	TimestampTz failed_start;	/* of the latest wait that failed */
	PgcOutcome	failure;
} WaitMarks;

static WaitMarks *marks;

static Size
marks_size(void)
{
	return mul_size(pgc_process_slots(), sizeof(WaitMarks));
}

static void
marks_init(void *memory, LWLockPadded *locks, bool found)
{
	marks = memory;
	if (found)
		return;
	memset(marks, 0, marks_size());
	for (int i = 0; i < pgc_process_slots(); i++)
		SpinLockInit(&marks[i].mutex);
}

const PgcStore pgc_wait_mark_store = {
	.name = "pg_contention wait marks",
	.size = marks_size,
	.init = marks_init,
};

void
pgc_mark_wait_start(int procno, int pid, const PgcTarget *target)
{
	WaitMarks  *slot = &marks[procno];

	if (target->tag.locktag_type > LOCKTAG_LAST_TYPE)
		return;

	SpinLockAcquire(&slot->mutex);
	if (slot->waiter_pid != pid)
		memset(slot->last_waited, 0, sizeof(slot->last_waited));
	slot->waiter_pid = pid;
	slot->request = *target;
	slot->last_waited[target->tag.locktag_type] = DT_NOEND;
	SpinLockRelease(&slot->mutex);
}

void
pgc_mark_wait_end(int procno, LockTagType type, TimestampTz when)
{
	WaitMarks  *slot = &marks[procno];

	SpinLockAcquire(&slot->mutex);
	slot->last_waited[type] = when;
	SpinLockRelease(&slot->mutex);
}

bool
pgc_waits_are_marked(void)
{
	return marks != NULL && strcmp(GetConfigOption("pg_contention.enabled", false, false), "on") == 0;
}

TimestampTz
pgc_last_waited(PgcProcRef ref, LockTagType type)
{
	WaitMarks  *slot;
	TimestampTz when;

	if (ref.pid == 0)
		return 0;

	slot = &marks[ref.procno];
	SpinLockAcquire(&slot->mutex);
	when = slot->waiter_pid == ref.pid ? slot->last_waited[type] : 0;
	SpinLockRelease(&slot->mutex);
	return when;
}

bool
pgc_marked_request(TimestampTz wait_start, PgcTarget *target)
{
	WaitMarks  *slot = &marks[pgc_procno(MyProc)];
	TimestampTz end;
	bool		found;

	SpinLockAcquire(&slot->mutex);

	/* A patched server times a wait by its own clock, and has marked its end. */
	end = slot->last_waited[slot->request.tag.locktag_type];
	found = slot->waiter_pid == MyProcPid &&
		(slot->request.asked_at == wait_start || (end != DT_NOEND && end >= wait_start));
	if (found)
		*target = slot->request;
	SpinLockRelease(&slot->mutex);
	return found;
}

void
pgc_mark_unrecorded(void)
{
	WaitMarks  *slot = &marks[pgc_procno(MyProc)];

	SpinLockAcquire(&slot->mutex);
	slot->unrecorded_pid = MyProcPid;
	SpinLockRelease(&slot->mutex);
}

bool
pgc_is_marked_unrecorded(int procno, int pid)
{
	WaitMarks  *slot = &marks[procno];
	bool		unrecorded;

	SpinLockAcquire(&slot->mutex);
	unrecorded = slot->unrecorded_pid == pid;
	SpinLockRelease(&slot->mutex);
	return unrecorded;
}

void
pgc_mark_watching(void)
{
	WaitMarks  *slot = &marks[pgc_procno(MyProc)];

	SpinLockAcquire(&slot->mutex);
	slot->watching_pid = MyProcPid;
	SpinLockRelease(&slot->mutex);
}

void
pgc_mark_failure(TimestampTz wait_start, PgcOutcome outcome)
{
	WaitMarks  *slot = &marks[pgc_procno(MyProc)];

	SpinLockAcquire(&slot->mutex);
	slot->failed_start = wait_start;
	slot->failure = outcome;
	SpinLockRelease(&slot->mutex);
}

/* A later failure has overwritten whatever was said about this wait. */
PgcOutcome
pgc_marked_outcome(int procno, int pid, TimestampTz wait_start)
{
	WaitMarks  *slot = &marks[procno];
	PgcOutcome	outcome = PGC_OUTCOME_UNKNOWN;

	SpinLockAcquire(&slot->mutex);
	if (slot->failed_start == wait_start)
		outcome = slot->failure;
	else if (slot->watching_pid == pid && slot->failed_start < wait_start)
		outcome = PGC_OUTCOME_GRANTED;
	SpinLockRelease(&slot->mutex);
	return outcome;
}
