/*-------------------------------------------------------------------------
 *
 * leader_statements.c
 *	  The statements on whose behalf each process has started parallel workers.
 *
 * No lock guards an entry.  Its process writes it only while it has no workers,
 * and nobody but its workers reads it.  Starting a worker takes system calls,
 * which order the write before the read.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "compat/server_version.h"
#include "storage/shmem.h"
#include "store/leader_statements.h"

static PgcLeaderStatements *entries;	/* by procno */

static Size
leader_size(void)
{
	return mul_size(pgc_process_slots(), sizeof(PgcLeaderStatements));
}

static void
leader_init(void *memory, LWLockPadded *locks, bool found)
{
	entries = memory;
	if (!found)
		memset(entries, 0, leader_size());
}

PgcLeaderStatements *
pgc_leader_statements(const PGPROC *leader)
{
	return &entries[pgc_procno(leader)];
}

const PgcStore pgc_leader_store = {
	.name = "pg_contention leaders",
	.size = leader_size,
	.init = leader_init,
};
