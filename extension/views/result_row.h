/*-------------------------------------------------------------------------
 *
 * result_row.h
 *	  Building the rows of a set-returning function, column by column.
 *
 *-------------------------------------------------------------------------
 */
#ifndef PGC_RESULT_ROW_H
#define PGC_RESULT_ROW_H

#include "funcapi.h"
#include "utils/builtins.h"
#include "utils/tuplestore.h"
#include "views/client_text.h"

#define PGC_ROW_MAX_COLUMNS 64

typedef struct PgcRow
{
	ReturnSetInfo *result;
	bool		is_older;		/* see pgc_row_init_older() */
	int			ncolumns;		/* filled so far */
	Datum		values[PGC_ROW_MAX_COLUMNS];
	bool		nulls[PGC_ROW_MAX_COLUMNS];
} PgcRow;

/*
 * Start a result whose columns have these types, such as "int4 text oid[]".
 * Raises an error at once, rows or no rows, if SQL declares any others.
 */
extern void pgc_row_init(PgcRow *row, FunctionCallInfo fcinfo, const char *types);

/*
 * The same, for the symbol of an older version of a function that has since
 * gained columns at its end.  "types" are the old ones.  The caller fills in
 * the current columns, and pgc_row_emit() leaves out the new ones.
 */
extern void pgc_row_init_older(PgcRow *row, FunctionCallInfo fcinfo, const char *types);

/* Store the row and start the next. */
extern void pgc_row_emit(PgcRow *row);

/* Raise an error, with a hint, unless the stores exist. */
extern void pgc_require_preload(void);

/* Append a column, which is NULL unless it is known. */
static inline void
pgc_row_add(PgcRow *row, Datum value, bool known)
{
	Assert(row->ncolumns < PGC_ROW_MAX_COLUMNS);
	row->values[row->ncolumns] = value;
	row->nulls[row->ncolumns++] = !known;
}

static inline void
pgc_row_text(PgcRow *row, const char *value)
{
	pgc_row_add(row, value ? CStringGetTextDatum(pgc_client_text(value)) : (Datum) 0, value != NULL);
}

static inline void
pgc_row_name(PgcRow *row, const char *value)
{
	pgc_row_add(row, value ? DirectFunctionCall1(namein, CStringGetDatum(pgc_client_text(value))) : (Datum) 0, value != NULL);
}

static inline void
pgc_row_oid(PgcRow *row, Oid value)
{
	pgc_row_add(row, ObjectIdGetDatum(value), OidIsValid(value));
}

static inline void
pgc_row_count(PgcRow *row, uint64 value, bool known)
{
	pgc_row_add(row, Int64GetDatum((int64) value), known);
}

/* Times are kept in microseconds and shown in milliseconds. */
static inline void
pgc_row_time(PgcRow *row, uint64 microseconds, bool known)
{
	pgc_row_add(row, Float8GetDatum((double) microseconds / 1000.0), known);
}

#endif							/* PGC_RESULT_ROW_H */
