/*-------------------------------------------------------------------------
 *
 * statement_locks.h
 *	  Telling the transaction log where statements begin, and what they lock.
 *
 * statement_hooks.c calls these, for nested statements too.
 *
 *-------------------------------------------------------------------------
 */
#ifndef PGC_STATEMENT_LOCKS_H
#define PGC_STATEMENT_LOCKS_H

#include "executor/execdesc.h"
#include "nodes/parsenodes.h"

extern void pgc_locks_parsed(const char *source, const Query *query);
extern void pgc_locks_executor_start(const QueryDesc *desc);
extern void pgc_locks_executor_run(const QueryDesc *desc);
extern void pgc_locks_routed_rows(const QueryDesc *desc);
extern void pgc_locks_utility_start(const PlannedStmt *pstmt);
extern void pgc_locks_utility_end(const Node *statement);

#endif							/* PGC_STATEMENT_LOCKS_H */
