/*-------------------------------------------------------------------------
 *
 * history_status.c
 *	  What the history's writer and the other processes tell each other.
 *
 * status_lock guards all but the atomics and the cursor.  It is never held during file I/O, so
 * a disk that hangs holds up the writer alone.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "storage/ipc.h"
#include "storage/latch.h"
#include "store/history_status.h"
#include "utils/wait_event.h"

#define POLL_MS 2
#define FLUSH_POLLS 500

typedef struct StatusShared
{
	pg_atomic_uint32 writer;	/* its procno plus one, or 0 */
	pg_atomic_uint32 listens_for_wait;
	pg_atomic_uint64 lost_samples;
	pg_atomic_uint64 lost_waits;
	uint64		deadlock_cursor;	/* the writer's own, but it outlasts a
									 * writer */
	PgcWriterRequests asked;
	PgcWriterRequests done;
	PgcWriterReport report;
	int			ndamaged;
	uint64		damaged[PGC_MAX_DAMAGED_FILES]; /* serial numbers */
} StatusShared;

static StatusShared *shared;
static LWLock *status_lock;

static Size
status_size(void)
{
	return sizeof(StatusShared);
}

static void
status_init(void *memory, LWLockPadded *locks, bool found)
{
	shared = memory;
	status_lock = &locks[0].lock;
	if (found)
		return;
	memset(shared, 0, sizeof(StatusShared));
	pg_atomic_init_u32(&shared->writer, 0);
	pg_atomic_init_u32(&shared->listens_for_wait, 0);
	pg_atomic_init_u64(&shared->lost_samples, 0);
	pg_atomic_init_u64(&shared->lost_waits, 0);
}

const PgcStore pgc_history_status_store = {
	.name = "pg_contention writer status",
	.nlocks = 1,
	.size = status_size,
	.init = status_init,
};

static bool
has_writer(void)
{
	return pg_atomic_read_u32(&shared->writer) != 0;
}

void
pgc_get_history_status(PgcHistoryStatus *status)
{
	LWLockAcquire(status_lock, LW_SHARED);
	status->report = shared->report;
	status->damaged_files = shared->ndamaged;
	memcpy(status->damaged, shared->damaged, sizeof(status->damaged));
	LWLockRelease(status_lock);
	status->has_writer = has_writer();
	status->lost_samples = pg_atomic_read_u64(&shared->lost_samples);
	status->lost_waits = pg_atomic_read_u64(&shared->lost_waits);
}

void
pgc_count_history_loss(uint64 samples, uint64 waits)
{
	if (samples > 0)
		pg_atomic_fetch_add_u64(&shared->lost_samples, (int64) samples);
	if (waits > 0)
		pg_atomic_fetch_add_u64(&shared->lost_waits, (int64) waits);
}

void
pgc_set_file_damaged(uint64 serial, bool damaged)
{
	int			i = 0;

	LWLockAcquire(status_lock, LW_EXCLUSIVE);
	while (i < shared->ndamaged && shared->damaged[i] != serial)
		i++;
	if (damaged && i == shared->ndamaged && i < PGC_MAX_DAMAGED_FILES)
		shared->damaged[shared->ndamaged++] = serial;
	else if (!damaged && i < shared->ndamaged)
		shared->damaged[i] = shared->damaged[--shared->ndamaged];
	LWLockRelease(status_lock);
}

/* If the writer has just left, some other process wakes for nothing. */
void
pgc_wake_writer(void)
{
	uint32		writer = pg_atomic_read_u32(&shared->writer);

	if (writer != 0)
		SetLatch(&ProcGlobal->allProcs[writer - 1].procLatch);
}

/* A wake-up that is missed only delays the writer until its next second. */
void
pgc_wake_writer_for_wait(void)
{
	if (pg_atomic_read_u32(&shared->listens_for_wait) != 0 &&
		pg_atomic_exchange_u32(&shared->listens_for_wait, 0) != 0)
		pgc_wake_writer();
}

void
pgc_listen_for_wait(void)
{
	pg_atomic_write_u32(&shared->listens_for_wait, 1);
}

static void
ask_writer(uint64 *asked, const uint64 *done, uint64 max_polls)
{
	uint64		ticket;
	bool		served = false;

	LWLockAcquire(status_lock, LW_EXCLUSIVE);
	ticket = ++*asked;
	LWLockRelease(status_lock);
	pgc_wake_writer();

	for (uint64 i = 0; i < max_polls && !served && has_writer(); i++)
	{
		(void) WaitLatch(MyLatch, WL_LATCH_SET | WL_TIMEOUT | WL_EXIT_ON_PM_DEATH, POLL_MS, PG_WAIT_EXTENSION);
		ResetLatch(MyLatch);
		CHECK_FOR_INTERRUPTS();

		LWLockAcquire(status_lock, LW_SHARED);
		served = *done >= ticket;
		LWLockRelease(status_lock);
	}
}

void
pgc_flush_history(void)
{
	ask_writer(&shared->asked.flushes, &shared->done.flushes, FLUSH_POLLS);
}

void
pgc_make_writer_forget(void)
{
	ask_writer(&shared->asked.forgets, &shared->done.forgets, PG_UINT64_MAX);

	LWLockAcquire(status_lock, LW_EXCLUSIVE);
	shared->ndamaged = 0;
	LWLockRelease(status_lock);
	pg_atomic_write_u64(&shared->lost_samples, 0);
	pg_atomic_write_u64(&shared->lost_waits, 0);
}

static void
detach_writer(int code, Datum arg)
{
	pg_atomic_write_u32(&shared->writer, 0);
}

/* Sets *done to the requests that earlier writers have served. */
void
pgc_attach_writer(PgcWriterRequests *done)
{
	LWLockAcquire(status_lock, LW_SHARED);
	*done = shared->done;
	LWLockRelease(status_lock);
	before_shmem_exit(detach_writer, 0);
	pg_atomic_write_u32(&shared->writer, (uint32) (MyProc - ProcGlobal->allProcs) + 1);
}

uint64
pgc_advance_deadlock_cursor(uint64 seq)
{
	uint64		old = shared->deadlock_cursor;

	shared->deadlock_cursor = seq;
	return old;
}

PgcWriterRequests
pgc_writer_requests(void)
{
	PgcWriterRequests asked;

	LWLockAcquire(status_lock, LW_SHARED);
	asked = shared->asked;
	LWLockRelease(status_lock);
	return asked;
}

void
pgc_publish_report(const PgcWriterReport *report, const PgcWriterRequests *done)
{
	LWLockAcquire(status_lock, LW_EXCLUSIVE);
	shared->report = *report;
	shared->done = *done;
	LWLockRelease(status_lock);
}
