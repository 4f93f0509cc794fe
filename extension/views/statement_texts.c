/*-------------------------------------------------------------------------
 *
 * statement_texts.c
 *	  The columns that statement_stats takes from pg_stat_statements.
 *
 * A view that named pg_stat_statements could not be created before it, and
 * would keep it from being dropped.  So we look for it at every call.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "access/genam.h"
#include "access/htup_details.h"
#include "access/table.h"
#include "access/xact.h"
#include "catalog/pg_extension.h"
#include "executor/spi.h"
#include "miscadmin.h"
#include "utils/acl.h"
#include "utils/fmgroids.h"
#include "utils/fmgrprotos.h"
#include "utils/guc.h"
#include "utils/lsyscache.h"
#include "utils/resowner.h"
#include "views/result_row.h"

#define PGSS_NAME		"pg_stat_statements"
#define PGSS_SETTING	"pg_stat_statements.max"

PG_FUNCTION_INFO_V1(pgc_statement_texts);

/* It defines its settings only when preloaded, and its view fails otherwise. */
static bool
pgss_is_preloaded(void)
{
	return GetConfigOption(PGSS_SETTING, true, false) != NULL &&
		(GetConfigOptionFlags(PGSS_SETTING, true) & GUC_CUSTOM_PLACEHOLDER) == 0;
}

/* The schema of this database that it was created in, or InvalidOid. */
static Oid
pgss_schema(void)
{
	Relation	catalog = table_open(ExtensionRelationId, AccessShareLock);
	Oid			schema = InvalidOid;
	ScanKeyData key;
	SysScanDesc scan;
	HeapTuple	tuple;

	ScanKeyInit(&key, Anum_pg_extension_extname, BTEqualStrategyNumber, F_NAMEEQ,
				CStringGetDatum(PGSS_NAME));
	scan = systable_beginscan(catalog, ExtensionNameIndexId, true, NULL, 1, &key);
	tuple = systable_getnext(scan);
	if (HeapTupleIsValid(tuple))
		schema = ((Form_pg_extension) GETSTRUCT(tuple))->extnamespace;
	systable_endscan(scan);
	table_close(catalog, AccessShareLock);
	return schema;
}

/* The qualified name of its view and function, or NULL if we cannot use them. */
static char *
pgss_name(void)
{
	Oid			schema = pgss_is_preloaded() ? pgss_schema() : InvalidOid;
	Oid			view = OidIsValid(schema) ? get_relname_relid(PGSS_NAME, schema) : InvalidOid;

	/* After pg_upgrade, the view can be a version from before "toplevel". */
	if (!OidIsValid(view) || get_attnum(view, "toplevel") == InvalidAttrNumber)
		return NULL;
	if (pg_class_aclcheck(view, GetUserId(), ACL_SELECT) != ACLCHECK_OK ||
		!DatumGetBool(DirectFunctionCall2(has_schema_privilege_id, ObjectIdGetDatum(schema),
										  CStringGetTextDatum("USAGE"))))
		return NULL;
	return quote_qualified_identifier(get_namespace_name(schema), PGSS_NAME);
}

/* Leaves the rows in SPI_tuptable. */
static void
select_from(const char *source)
{
	char	   *sql = psprintf("SELECT userid::pg_catalog.oid, dbid::pg_catalog.oid,"
							   " toplevel::pg_catalog.bool, queryid::pg_catalog.int8,"
							   " query::pg_catalog.text, calls::pg_catalog.int8,"
							   " total_exec_time::pg_catalog.float8 FROM %s", source);

	if (SPI_execute(sql, true, 0) != SPI_OK_SELECT)
		elog(ERROR, "could not read %s", source);
}

/*
 * The view fails as a whole if one text, from any database, cannot be put in
 * this database's encoding.  Returns false in that case.
 */
static bool
try_select_from(const char *source)
{
	MemoryContext context = CurrentMemoryContext;
	ResourceOwner owner = CurrentResourceOwner;
	volatile bool selected = false;

	BeginInternalSubTransaction(NULL);
	PG_TRY();
	{
		select_from(source);
		ReleaseCurrentSubTransaction();
		selected = true;
	}
	PG_CATCH();
	{
		ErrorData  *error;

		MemoryContextSwitchTo(context);
		error = CopyErrorData();
		FlushErrorState();
		RollbackAndReleaseCurrentSubTransaction();

		/* "Undefined function" is how a missing conversion is reported. */
		if (error->sqlerrcode != ERRCODE_CHARACTER_NOT_IN_REPERTOIRE &&
			error->sqlerrcode != ERRCODE_UNTRANSLATABLE_CHARACTER &&
			error->sqlerrcode != ERRCODE_UNDEFINED_FUNCTION)
			ReThrowError(error);
	}
	PG_END_TRY();

	MemoryContextSwitchTo(context);
	CurrentResourceOwner = owner;
	return selected;
}

Datum
pgc_statement_texts(PG_FUNCTION_ARGS)
{
	const char *name = pgss_name();
	PgcRow		row;

	pgc_row_init(&row, fcinfo, "oid oid bool int8 text int8 float8");
	if (name == NULL)
		return (Datum) 0;

	SPI_connect();
	if (!try_select_from(name))
		select_from(psprintf("%s(showtext => false)", name));

	for (uint64 i = 0; i < SPI_processed; i++)
	{
		heap_deform_tuple(SPI_tuptable->vals[i], SPI_tuptable->tupdesc, row.values, row.nulls);
		row.ncolumns = SPI_tuptable->tupdesc->natts;
		pgc_row_emit(&row);
	}
	SPI_finish();
	return (Datum) 0;
}
