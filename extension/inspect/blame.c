/*-------------------------------------------------------------------------
 *
 * blame.c
 *	  Ranking those who could be blamed for a wait.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "inspect/blame.h"

/*
 * A session that holds a lock outside any transaction has no starting time,
 * and neither has the startup process.  They count as the oldest.
 */
PgcBlameRank
pgc_holder_rank(const PGPROC *leader)
{
	volatile PgBackendStatus *entry = pgc_status_entry(leader);
	PgcBlameRank rank = {.procno = pgc_procno(leader)};

	rank.since = entry != NULL ? entry->st_xact_start_timestamp : pgc_prepared_at(leader);
	return rank;
}

PgcBlameRank
pgc_cycle_rank(int leader_procno, TimestampTz wait_start)
{
	PgcBlameRank rank = {.procno = leader_procno};

	rank.since = wait_start != 0 ? wait_start : DT_NOEND;
	return rank;
}
