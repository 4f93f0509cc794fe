/*-------------------------------------------------------------------------
 *
 * time_in_way.h
 *	  For how long each holder has kept somebody waiting.
 *
 *-------------------------------------------------------------------------
 */
#ifndef PGC_TIME_IN_WAY_H
#define PGC_TIME_IN_WAY_H

#include "inspect/lock_graph.h"

/* Nothing is to be ended for having been in the way for less than this. */
#define PGC_PATIENCE_US USECS_PER_SEC

/*
 * For each group, the microseconds for which it has certainly been holding a
 * lock that somebody still waits for.  Locks that the server takes for a
 * moment, to extend a table say, do not count.  The array is palloc'd.
 */
extern int64 *pgc_time_in_way(const PgcGraph *graph);

#endif							/* PGC_TIME_IN_WAY_H */
