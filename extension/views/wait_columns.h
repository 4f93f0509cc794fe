/*-------------------------------------------------------------------------
 *
 * wait_columns.h
 *	  The columns that lock_waits and lock_wait_history share.
 *
 *-------------------------------------------------------------------------
 */
#ifndef PGC_WAIT_COLUMNS_H
#define PGC_WAIT_COLUMNS_H

#include "inspect/lock_wait.h"
#include "views/reader.h"

/* The texts of one row: raw queries, and a finished object.  Any can be NULL. */
typedef struct PgcWaitTexts
{
	const char *query;
	const char *blocker_query;
	const char *blocker_lock_query;
	const char *root_lock_query;
	const char *object;
} PgcWaitTexts;

/*
 * Fill the PGC_WAIT_COLUMNS columns of lock_waits, in the view's order, masked
 * for the caller.  wait_time is in milliseconds, negative if unknown.
 */
#define PGC_WAIT_COLUMNS 35
extern void pgc_wait_columns(PgcReader *reader, const PgcWait *wait, const PgcWaitTexts *texts,
							 double wait_time, Datum *values, bool *nulls);

/* Their types, for pgc_row_init() */
#define PGC_WAIT_TYPES PGC_WAIT_TYPES_1_0 " text text float8 text text text"
#define PGC_WAIT_TYPES_1_0 \
	"int4 int4 oid name text oid name int8 text text text oid " \
	"text tid text timestamptz float8 int4 oid text text text " \
	"text text text timestamptz int8 text int4"

#endif							/* PGC_WAIT_COLUMNS_H */
