/*-------------------------------------------------------------------------
 *
 * reset.c
 *	  contention.reset()
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "collect/source.h"
#include "collect/statement_usage.h"
#include "store/history_status.h"
#include "store/sample_requests.h"
#include "store/store_list.h"
#include "views/reset.h"
#include "views/result_row.h"

PG_FUNCTION_INFO_V1(pgc_reset);

void
pgc_reset_all(void)
{
	pgc_require_preload();

	/* Count this session's own waits now, so that they are zeroed too. */
	pgc_settle_usage();

	/*
	 * Likewise, the errors and counts that the activity worker has yet to
	 * see.
	 */
	pgc_await_fresh_sample();

	/* The files get their deadlocks from the ring that we are about to empty. */
	pgc_flush_history();

	pgc_stores_reset();
	if (pgc_source->reset != NULL)
		pgc_source->reset();
}

Datum
pgc_reset(PG_FUNCTION_ARGS)
{
	pgc_reset_all();
	PG_RETURN_VOID();
}
