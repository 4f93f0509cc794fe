/*-------------------------------------------------------------------------
 *
 * sample_requests.c
 *	  Asking the activity worker for a sample ahead of its time.
 *
 * Whoever reads diagnosis right after a deadlock expects to find it there.
 * Having the worker look again keeps it the only writer of the evidence.
 *
 * A spinlock guards all fields but the condition variable.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "storage/condition_variable.h"
#include "storage/spin.h"
#include "store/sample_requests.h"
#include "utils/timestamp.h"

/* A reader goes on without a fresh sample after this long. */
#define PATIENCE_MS 1000

typedef struct RequestsShared
{
	slock_t		mutex;
	Latch	   *worker;			/* NULL if it is not running */
	uint64		asked;			/* requests are numbered from 1 */
	uint64		taken;
	uint64		answered;
	TimestampTz fresh_from;		/* in this span, the last sample will do */
	TimestampTz fresh_until;
	ConditionVariable changed;
} RequestsShared;

static RequestsShared *shared;

static Size
requests_size(void)
{
	return sizeof(RequestsShared);
}

static void
requests_init(void *memory, LWLockPadded *locks, bool found)
{
	shared = memory;
	if (found)
		return;
	memset(shared, 0, sizeof(RequestsShared));
	SpinLockInit(&shared->mutex);
	ConditionVariableInit(&shared->changed);
}

const PgcStore pgc_sample_requests_store = {
	.name = "pg_contention sample requests",
	.size = requests_size,
	.init = requests_init,
};

static bool
is_settled(uint64 request)
{
	bool		settled;

	SpinLockAcquire(&shared->mutex);
	settled = shared->answered >= request || shared->worker == NULL;
	SpinLockRelease(&shared->mutex);
	return settled;
}

void
pgc_await_fresh_sample(void)
{
	TimestampTz now = GetCurrentTimestamp();
	Latch	   *worker;
	uint64		request = 0;

	SpinLockAcquire(&shared->mutex);
	worker = shared->worker;
	if (worker != NULL && (now < shared->fresh_from || now >= shared->fresh_until))
		request = ++shared->asked;
	SpinLockRelease(&shared->mutex);
	if (request == 0)
		return;

	/* With no wait event, or the sample would find us waiting for it. */
	SetLatch(worker);
	while (!is_settled(request))
	{
		if (ConditionVariableTimedSleep(&shared->changed, PATIENCE_MS, 0))
			break;
	}
	ConditionVariableCancelSleep();
}

bool
pgc_activity_worker_is_running(void)
{
	bool		running;

	SpinLockAcquire(&shared->mutex);
	running = shared->worker != NULL;
	SpinLockRelease(&shared->mutex);
	return running;
}

void
pgc_requests_set_worker(Latch *latch)
{
	SpinLockAcquire(&shared->mutex);
	shared->worker = latch;
	SpinLockRelease(&shared->mutex);
	ConditionVariableBroadcast(&shared->changed);
}

bool
pgc_requests_take(void)
{
	bool		any;

	SpinLockAcquire(&shared->mutex);
	shared->taken = shared->asked;
	any = shared->taken > shared->answered;
	SpinLockRelease(&shared->mutex);
	return any;
}

void
pgc_requests_answer(int64 rest_us)
{
	TimestampTz now = GetCurrentTimestamp();

	SpinLockAcquire(&shared->mutex);
	shared->answered = shared->taken;
	shared->fresh_from = now;
	shared->fresh_until = now + rest_us;
	SpinLockRelease(&shared->mutex);
	ConditionVariableBroadcast(&shared->changed);
}
