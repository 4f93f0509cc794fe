/*-------------------------------------------------------------------------
 *
 * core_api.c
 *	  Finding the interface of a patched server.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "compat/core_api.h"
#include "fmgr.h"

const LockStatsInterface *pgc_core = NULL;

/*
 * The server's interface, or NULL if it has none that we understand.  Works
 * from _PG_init() on, preloaded or not.  This is a hash lookup: keep the result.
 */
const LockStatsInterface *
pgc_find_core_interface(void)
{
	const LockStatsInterface *core = *find_rendezvous_variable(LOCKSTATS_RENDEZVOUS);

	if (core == NULL || core->version == LOCKSTATS_VERSION)
		return core;

	ereport(LOG,
			(errmsg("pg_contention cannot use this server's lock statistics, and treats it as a stock server"),
			 errdetail("The server has interface version %d, and the extension needs version %d.",
					   core->version, LOCKSTATS_VERSION),
			 errhint("Apply the whole series, from the same release as the extension.")));
	return NULL;
}

const char *
pgc_core_patches(void)
{
	return pgc_core != NULL ? pgc_core->patches : NULL;
}

bool
pgc_core_wait_target(int procno, const LOCKTAG *tag, LockWaitTarget *target)
{
	return pgc_core != NULL && pgc_core->wait_target(procno, tag, target);
}

void
pgc_core_cached_name(Oid dbid, Oid relid, char *nspname, char *relname)
{
	if (pgc_core != NULL)
		pgc_core->cached_name(dbid, relid, nspname, relname);
}

const LockYieldStatus *
pgc_core_lock_yield(const PGPROC *waiter)
{
	return pgc_core != NULL ? pgc_core->lock_yield(waiter) : NULL;
}
