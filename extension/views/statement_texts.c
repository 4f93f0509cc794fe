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
#include "catalog/pg_extension.h"
#include "catalog/pg_proc.h"
#include "catalog/pg_type.h"
#include "executor/executor.h"
#include "executor/spi.h"
#include "mb/pg_wchar.h"
#include "miscadmin.h"
#include "utils/acl.h"
#include "utils/fmgroids.h"
#include "utils/fmgrprotos.h"
#include "utils/guc.h"
#include "utils/lsyscache.h"
#include "utils/memutils.h"
#include "utils/syscache.h"
#include "views/result_row.h"
#include "views/text_encoding.h"

#define PGSS_NAME		"pg_stat_statements"
#define PGSS_SETTING	"pg_stat_statements.max"

/* The columns that we pass on, in the order of our result */
enum
{
	USERID, DBID, TOPLEVEL, QUERYID, QUERY, CALLS, TOTAL_EXEC_TIME, NUM_COLUMNS
};

static const struct
{
	const char *name;
	Oid			type;
}			columns[NUM_COLUMNS] =

{
	[USERID] = {"userid", OIDOID},
	[DBID] = {"dbid", OIDOID},
	[TOPLEVEL] = {"toplevel", BOOLOID},
	[QUERYID] = {"queryid", INT8OID},
	[QUERY] = {"query", TEXTOID},
	[CALLS] = {"calls", INT8OID},
	[TOTAL_EXEC_TIME] = {"total_exec_time", FLOAT8OID},
};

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

/* The function behind its view, or InvalidOid unless the caller may read that. */
static Oid
pgss_function(void)
{
	Oid			schema = pgss_is_preloaded() ? pgss_schema() : InvalidOid;
	Oid			view = OidIsValid(schema) ? get_relname_relid(PGSS_NAME, schema) : InvalidOid;
	Oid			argument = BOOLOID;
	Oid			function;

	if (!OidIsValid(view))
		return InvalidOid;
	function = GetSysCacheOid3(PROCNAMEARGSNSP, Anum_pg_proc_oid, CStringGetDatum(PGSS_NAME),
							   PointerGetDatum(buildoidvector(&argument, 1)), ObjectIdGetDatum(schema));

	if (!OidIsValid(function) ||
		pg_class_aclcheck(view, GetUserId(), ACL_SELECT) != ACLCHECK_OK ||
		!DatumGetBool(DirectFunctionCall2(has_schema_privilege_id, ObjectIdGetDatum(schema),
										  CStringGetTextDatum("USAGE"))) ||
		!DatumGetBool(DirectFunctionCall2(has_function_privilege_id, ObjectIdGetDatum(function),
										  CStringGetTextDatum("EXECUTE"))))
		return InvalidOid;
	return function;
}

/*
 * Call that function, and get each text in the encoding of its own database.
 *
 * Left to itself, it converts the texts to this database's encoding, and fails
 * as a whole on the first that does not fit.  Catching that error would need a
 * subtransaction, in which a standby answers a recovery conflict by ending the
 * session.  Nothing is converted for an SQL_ASCII database, so we pose as one
 * for the length of the call.  The function is C, and runs no SQL meanwhile.
 */
static void
call_without_conversion(Oid function, ReturnSetInfo *result)
{
	LOCAL_FCINFO(call, 1);
	int			encoding = GetDatabaseEncoding();
	FmgrInfo	flinfo;

	fmgr_info(function, &flinfo);
	InitFunctionCallInfoData(*call, &flinfo, 1, InvalidOid, NULL, (Node *) result);
	call->args[0].value = BoolGetDatum(true);	/* showtext */
	call->args[0].isnull = false;

	SetDatabaseEncoding(PG_SQL_ASCII);
	PG_TRY();
	{
		(void) FunctionCallInvoke(call);
	}
	PG_FINALLY();
	{
		SetDatabaseEncoding(encoding);
	}
	PG_END_TRY();
}

/* Returns false if one is missing, as in an old version left by pg_upgrade. */
static bool
find_columns(TupleDesc desc, int *attnums)
{
	for (int i = 0; i < NUM_COLUMNS; i++)
	{
		attnums[i] = SPI_fnumber(desc, columns[i].name);
		if (attnums[i] <= 0 || SPI_gettypeid(desc, attnums[i]) != columns[i].type)
			return false;
	}
	return true;
}

static void
emit_statement(PgcRow *row, PgcReader *reader, TupleTableSlot *slot, const int *attnums)
{
	for (int i = 0; i < NUM_COLUMNS; i++)
	{
		bool		isnull;
		Datum		value = slot_getattr(slot, attnums[i], &isnull);

		if (i == QUERY && !isnull)
			pgc_row_text(row, pgc_text(reader, TextDatumGetCString(value), DatumGetObjectId(row->values[DBID])));
		else
			pgc_row_add(row, value, !isnull);
	}
	pgc_row_emit(row);
}

static void
emit_statements(PgcRow *row, const ReturnSetInfo *statements)
{
	int			attnums[NUM_COLUMNS];
	TupleTableSlot *slot;
	PgcReader  *reader;

	if (!find_columns(statements->setDesc, attnums))
		return;

	reader = pgc_reader_begin();
	slot = MakeSingleTupleTableSlot(statements->setDesc, &TTSOpsMinimalTuple);
	while (tuplestore_gettupleslot(statements->setResult, true, false, slot))
	{
		MemoryContext outer = MemoryContextSwitchTo(statements->econtext->ecxt_per_tuple_memory);

		CHECK_FOR_INTERRUPTS();
		emit_statement(row, reader, slot, attnums);
		MemoryContextSwitchTo(outer);
		ResetExprContext(statements->econtext);
	}
	ExecDropSingleTupleTableSlot(slot);
	pgc_reader_end(reader);
}

Datum
pgc_statement_texts(PG_FUNCTION_ARGS)
{
	ReturnSetInfo statements = {.type = T_ReturnSetInfo,.allowedModes = SFRM_Materialize};
	Oid			function = pgss_function();
	PgcRow		row;

	pgc_row_init(&row, fcinfo, "oid oid bool int8 text int8 float8");
	if (!OidIsValid(function))
		return (Datum) 0;

	statements.econtext = CreateStandaloneExprContext();
	call_without_conversion(function, &statements);
	if (statements.setResult != NULL)
	{
		emit_statements(&row, &statements);
		tuplestore_end(statements.setResult);
	}
	FreeExprContext(statements.econtext, true);
	return (Datum) 0;
}
