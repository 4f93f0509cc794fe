/*-------------------------------------------------------------------------
 *
 * jitter.c
 *		Disturbances for a load: random pauses at injection points, and evictions.
 *
 * A race's window may be a few instructions long, so that a load hardly ever
 * stops a process inside it.  A pause there is what the kernel does when it
 * takes the CPU away, but it comes far more often.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "common/pg_prng.h"
#include "fmgr.h"
#include "storage/bufmgr.h"
#include "utils/builtins.h"
#include "utils/injection_point.h"

#define LONGEST_PAUSE_US 20000

PG_MODULE_MAGIC;

PG_FUNCTION_INFO_V1(jitter_attach);
PG_FUNCTION_INFO_V1(jitter_evict);

extern PGDLLEXPORT void jitter_pause(const char *name, const void *private_data, void *arg);

void
jitter_pause(const char *name, const void *private_data, void *arg)
{
	int32		one_in;

	memcpy(&one_in, private_data, sizeof(one_in));
	if (pg_prng_uint64_range(&pg_global_prng_state, 1, one_in) != 1)
		return;

	/* This lets a test check that its load reaches the point. */
	ereport(LOG_SERVER_ONLY, errmsg_internal("pausing at %s", name), errhidestmt(true), errhidecontext(true));
	pg_usleep((long) pg_prng_uint64_range(&pg_global_prng_state, 1, LONGEST_PAUSE_US));
}

Datum
jitter_attach(PG_FUNCTION_ARGS)
{
	int32		one_in = PG_GETARG_INT32(1);

	InjectionPointAttach(text_to_cstring(PG_GETARG_TEXT_PP(0)), "jitter", "jitter_pause",
						 &one_in, sizeof(one_in));
	PG_RETURN_VOID();
}

Datum
jitter_evict(PG_FUNCTION_ARGS)
{
	int32		evicted;
	int32		flushed;
	int32		skipped;

	EvictAllUnpinnedBuffers(&evicted, &flushed, &skipped);
	PG_RETURN_INT32(evicted);
}
