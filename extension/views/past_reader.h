/*-------------------------------------------------------------------------
 *
 * past_reader.h
 *	  What the functions over the history's files have in common.
 *
 *-------------------------------------------------------------------------
 */
#ifndef PGC_PAST_READER_H
#define PGC_PAST_READER_H

#include "store/history_scan.h"
#include "views/reader.h"
#include "views/result_row.h"

typedef struct PgcPast
{
	TimestampTz since;
	TimestampTz until;
	PgcRow		row;
	PgcReader  *reader;
	MemoryContext row_context;
} PgcPast;

/* Raise an error unless the caller may read the history, and there can be one. */
extern void pgc_require_history(void);

/*
 * The same, and read the arguments "since" and "until", which come first.
 * NULL means now for until, and an hour before until for since.
 */
extern void pgc_past_period(FunctionCallInfo fcinfo, TimestampTz *since, TimestampTz *until);

/* Start a result with these columns, for the period in the arguments. */
extern void pgc_past_begin(PgcPast *past, FunctionCallInfo fcinfo, const char *types);

/* Build each row in past->row_context.  This stores it, and empties that. */
extern void pgc_past_emit(PgcPast *past);

/* These add a column, which is NULL for 0. */
extern void pgc_put_pid(PgcPast *past, int pid);
extern void pgc_put_time(PgcPast *past, TimestampTz time);
extern void pgc_put_queryid(PgcPast *past, int64 queryid);
extern void pgc_put_mode(PgcPast *past, LOCKMODE mode);

/* Convert text from a file, which was written in database "dbid". */
extern const char *pgc_past_text(PgcReader *reader, const char *raw, Oid dbid);
extern void pgc_put_text(PgcPast *past, const char *raw, Oid dbid);

/* These add a name: the one in the file, or else what the catalog had at "horizon". */
extern void pgc_put_usename(PgcPast *past, const PgcSampledParty *who, FullTransactionId horizon);
extern void pgc_put_datname(PgcPast *past, const PgcSampledParty *who, FullTransactionId horizon);
extern void pgc_put_object(PgcPast *past, const PgcSampledObject *object, FullTransactionId horizon);

#endif							/* PGC_PAST_READER_H */
