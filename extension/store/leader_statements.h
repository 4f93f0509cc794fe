/*-------------------------------------------------------------------------
 *
 * leader_statements.h
 *	  The statements on whose behalf each process has started parallel workers.
 *
 *-------------------------------------------------------------------------
 */
#ifndef PGC_LEADER_STATEMENTS_H
#define PGC_LEADER_STATEMENTS_H

#include "store/store.h"

/* Of more nested statements than this, the outermost are left out. */
#define PGC_LEADER_DEPTH 16

typedef struct PgcStatementId
{
	int64		queryid;
	Oid			userid;
} PgcStatementId;

typedef struct PgcLeaderStatements
{
	TimestampTz message_start;	/* of the client message that they run in */
	PgcStatementId toplevel;
	int			nnested;
	PgcStatementId nested[PGC_LEADER_DEPTH];	/* all different */
} PgcLeaderStatements;

extern const PgcStore pgc_leader_store;

extern PgcLeaderStatements *pgc_leader_statements(const PGPROC *leader);

#endif							/* PGC_LEADER_STATEMENTS_H */
