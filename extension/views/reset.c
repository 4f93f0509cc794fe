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
#include "store/sample_requests.h"
#include "store/store_list.h"
#include "views/result_row.h"

PG_FUNCTION_INFO_V1(pgc_reset);

Datum
pgc_reset(PG_FUNCTION_ARGS)
{
	pgc_require_preload();

	/* Count this session's own waits now, so that they are zeroed too. */
	pgc_settle_usage();

	/* Likewise, the errors and counts that the activity worker has yet to see. */
	pgc_await_fresh_sample();

	pgc_stores_reset();
	if (pgc_source->reset != NULL)
		pgc_source->reset();
	PG_RETURN_VOID();
}
