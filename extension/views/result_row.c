/*-------------------------------------------------------------------------
 *
 * result_row.c
 *	  Checking and storing the rows of a set-returning function.
 *
 * The library can be newer or older than the SQL that calls it.  Most of our
 * functions return no rows until there is trouble, so a mismatch must not wait
 * for a row to show itself.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "catalog/pg_type.h"
#include "store/store_list.h"
#include "views/result_row.h"

/* Asking the catalog for these could wait for a lock. */
static const struct
{
	Oid			oid;
	const char *name;
}			type_names[] =

{
	{BOOLOID, "bool"},
	{FLOAT8OID, "float8"},
	{FLOAT8ARRAYOID, "float8[]"},
	{INETOID, "inet"},
	{INT2OID, "int2"},
	{INT4OID, "int4"},
	{INT4ARRAYOID, "int4[]"},
	{INT8OID, "int8"},
	{INT8ARRAYOID, "int8[]"},
	{INTERVALOID, "interval"},
	{NAMEOID, "name"},
	{OIDOID, "oid"},
	{OIDARRAYOID, "oid[]"},
	{TEXTOID, "text"},
	{TEXTARRAYOID, "text[]"},
	{TIDOID, "tid"},
	{TIMESTAMPTZOID, "timestamptz"},
	{XIDOID, "xid"},
};

static const char *
type_name(Oid type)
{
	for (size_t i = 0; i < lengthof(type_names); i++)
	{
		if (type_names[i].oid == type)
			return type_names[i].name;
	}
	return "other";
}

static void
check_types(TupleDesc declared, const char *types)
{
	StringInfoData names;

	initStringInfo(&names);
	for (int i = 0; i < declared->natts; i++)
	{
		if (i > 0)
			appendStringInfoChar(&names, ' ');
		appendStringInfoString(&names, type_name(TupleDescAttr(declared, i)->atttypid));
	}
	if (strcmp(names.data, types) != 0)
		ereport(ERROR,
				(errcode(ERRCODE_DATATYPE_MISMATCH),
				 errmsg("SQL definition of a pg_contention function does not match the loaded library"),
				 errdetail("The function is declared to return (%s), but the library returns (%s).",
						   names.data, types),
				 errhint("Install the library and the scripts of one release, restart the server, and run ALTER EXTENSION pg_contention UPDATE.")));
	pfree(names.data);
}

void
pgc_row_init(PgcRow *row, FunctionCallInfo fcinfo, const char *types)
{
	InitMaterializedSRF(fcinfo, 0);
	row->result = (ReturnSetInfo *) fcinfo->resultinfo;
	row->is_older = false;
	row->ncolumns = 0;
	check_types(row->result->setDesc, types);
}

void
pgc_row_init_older(PgcRow *row, FunctionCallInfo fcinfo, const char *types)
{
	pgc_row_init(row, fcinfo, types);
	row->is_older = true;
}

void
pgc_row_emit(PgcRow *row)
{
	int			declared = row->result->setDesc->natts;

	if (row->ncolumns < declared || (row->ncolumns > declared && !row->is_older))
		elog(ERROR, "row has %d columns instead of %d", row->ncolumns, declared);
	tuplestore_putvalues(row->result->setResult, row->result->setDesc,
						 row->values, row->nulls);
	row->ncolumns = 0;
}

void
pgc_require_preload(void)
{
	if (!pgc_stores_exist())
		ereport(ERROR,
				(errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
				 errmsg("pg_contention must be preloaded to keep statistics"),
				 errhint("Add \"shared_preload_libraries = 'pg_contention'\" to postgresql.conf, keeping any libraries already listed, and restart the server.")));
}
