/*-------------------------------------------------------------------------
 *
 * store_list.c
 *	  The list of stores, and operations on all of them.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "common/hashfn.h"
#include "storage/ipc.h"
#include "storage/shmem.h"
#include "store/counter_table.h"
#include "store/deadlock_ring.h"
#include "store/earlier_totals.h"
#include "store/history_status.h"
#include "store/leader_statements.h"
#include "store/lock_histogram.h"
#include "store/recent_causes.h"
#include "store/sample_queue.h"
#include "store/sample_requests.h"
#include "store/sampled_totals.h"
#include "store/session_reports.h"
#include "store/store_list.h"
#include "store/transaction_log.h"
#include "store/wait_history.h"
#include "store/wait_inbox.h"
#include "store/wait_marks.h"
#include "utils/timestamp.h"

#define TRANCHE_NAME "pg_contention"

static const PgcStore *const stores[] = {
	&pgc_counter_store,
	&pgc_history_store,
	&pgc_deadlock_store,
	&pgc_transaction_store,
	&pgc_wait_mark_store,
	&pgc_histogram_store,
	&pgc_sampled_store,
	&pgc_leader_store,
	&pgc_recent_causes_store,
	&pgc_sample_requests_store,
	&pgc_session_reports_store,
	&pgc_earlier_store,
	&pgc_sample_queue_store,
	&pgc_wait_inbox_store,
	&pgc_history_status_store,
};

typedef struct StoresShared
{
	LWLockPadded *locks;		/* those of each store, in the list's order */
	pg_atomic_uint64 reset_time;	/* a TimestampTz */
} StoresShared;

static StoresShared *shared;	/* NULL unless preloaded */

/* For shmem_request_hook */
void
pgc_stores_request(void)
{
	int			nlocks = 0;

	RequestAddinShmemSpace(sizeof(StoresShared));
	for (size_t i = 0; i < lengthof(stores); i++)
	{
		RequestAddinShmemSpace(CACHELINEALIGN(stores[i]->size()));
		nlocks += stores[i]->nlocks;
	}
	RequestNamedLWLockTranche(TRANCHE_NAME, nlocks);
}

/* For shmem_startup_hook */
void
pgc_stores_init(void)
{
	LWLockPadded *locks;
	bool		found;

	LWLockAcquire(AddinShmemInitLock, LW_EXCLUSIVE);
	shared = ShmemInitStruct("pg_contention", sizeof(StoresShared), &found);
	if (!found)
	{
		shared->locks = GetNamedLWLockTranche(TRANCHE_NAME);
		pg_atomic_init_u64(&shared->reset_time, GetCurrentTimestamp());
	}

	locks = shared->locks;
	for (size_t i = 0; i < lengthof(stores); i++)
	{
		void	   *memory = ShmemInitStruct(stores[i]->name, stores[i]->size(), &found);

		stores[i]->init(memory, locks, found);
		locks += stores[i]->nlocks;
	}
	LWLockRelease(AddinShmemInitLock);
}

void
pgc_stores_reset(void)
{
	/* Set the time first, so that no count that survives is older than it. */
	pg_atomic_write_u64(&shared->reset_time, GetCurrentTimestamp());

	for (size_t i = 0; i < lengthof(stores); i++)
	{
		if (stores[i]->reset != NULL)
			stores[i]->reset();
	}
}

/* A hash that changes with the layout of what pgc_stores_save() writes */
uint32
pgc_stores_saved_layout(void)
{
	uint32		hash = 0;

	for (size_t i = 0; i < lengthof(stores); i++)
	{
		if (stores[i]->save != NULL)
			hash = hash_combine(hash, hash_bytes((const unsigned char *) stores[i]->saved_layout,
												 sizeof(stores[i]->saved_layout)));
	}
	return hash;
}

void
pgc_stores_save(StringInfo out)
{
	TimestampTz reset_time = pgc_stores_reset_time();

	PGC_SAVE(out, reset_time);
	for (size_t i = 0; i < lengthof(stores); i++)
	{
		if (stores[i]->save != NULL)
			stores[i]->save(out);
	}
}

void
pgc_stores_load(StringInfo in)
{
	TimestampTz reset_time;

	PGC_LOAD(in, reset_time);
	pg_atomic_write_u64(&shared->reset_time, reset_time);
	for (size_t i = 0; i < lengthof(stores); i++)
	{
		if (stores[i]->load != NULL)
			stores[i]->load(in);
	}
	pq_getmsgend(in);
}

bool
pgc_stores_exist(void)
{
	return shared != NULL;
}

TimestampTz
pgc_stores_reset_time(void)
{
	return (TimestampTz) pg_atomic_read_u64(&shared->reset_time);
}
