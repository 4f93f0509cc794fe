/*-------------------------------------------------------------------------
 *
 * name_worker.c
 *	  The worker that answers a request for names.
 *
 * The catalogs that it needs may be the very ones that are locked, and even
 * connecting takes locks.  It must not become one more waiter, so it gives up
 * after a few milliseconds.  See also collect/name_request.c.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "access/htup_details.h"
#include "access/xact.h"
#include "catalog/pg_authid.h"
#include "catalog/pg_class.h"
#include "catalog/pg_database.h"
#include "catalog/pg_namespace.h"
#include "collect/name_request.h"
#include "collect/recorder.h"
#include "postmaster/bgworker.h"
#include "storage/ipc.h"
#include "store/wait_marks.h"
#include "tcop/tcopprot.h"
#include "utils/guc.h"
#include "utils/syscache.h"

#define LOCK_TIMEOUT_SETTING "10ms"

PGDLLEXPORT void pgc_name_worker_main(Datum arg);

static HeapTuple
catalog_row(int cache, Oid oid)
{
	return SearchSysCacheCopy1(cache, ObjectIdGetDatum(oid));
}

static bool
name_relation(PgcNameQuestion *question)
{
	HeapTuple	relation = catalog_row(RELOID, question->oid);
	HeapTuple	schema;

	if (relation == NULL)
		return false;
	schema = catalog_row(NAMESPACEOID, ((Form_pg_class) GETSTRUCT(relation))->relnamespace);
	if (schema == NULL)
		return false;

	question->name = ((Form_pg_class) GETSTRUCT(relation))->relname;
	question->xmin = HeapTupleHeaderGetRawXmin(relation->t_data);
	question->schema = ((Form_pg_namespace) GETSTRUCT(schema))->nspname;
	question->schema_xmin = HeapTupleHeaderGetRawXmin(schema->t_data);
	return true;
}

static bool
name_role(PgcNameQuestion *question)
{
	HeapTuple	role = catalog_row(AUTHOID, question->oid);

	if (role != NULL)
		question->name = ((Form_pg_authid) GETSTRUCT(role))->rolname;
	return role != NULL;
}

static bool
name_database(PgcNameQuestion *question)
{
	HeapTuple	database = catalog_row(DATABASEOID, question->oid);

	if (database == NULL)
		return false;
	question->name = ((Form_pg_database) GETSTRUCT(database))->datname;
	question->encoding = ((Form_pg_database) GETSTRUCT(database))->encoding;
	return true;
}

static void
answer(PgcNameSheet *sheet)
{
	BackgroundWorkerInitializeConnectionByOid(sheet->dbid, InvalidOid, 0);
	StartTransactionCommand();
	for (PgcNameQuestion *question = sheet->questions; question < sheet->questions + sheet->count; question++)
	{
		CHECK_FOR_INTERRUPTS();
		if (question->kind == PGC_NAME_RELATION)
			question->found = name_relation(question);
		else
			question->found = question->kind == PGC_NAME_ROLE ? name_role(question) : name_database(question);
	}
	CommitTransactionCommand();
	sheet->answered = true;
}

void
pgc_name_worker_main(Datum arg)
{
	dsm_segment *segment;

	pqsignal(SIGTERM, die);
	BackgroundWorkerUnblockSignals();

	/* The asker may have given up already. */
	segment = dsm_attach(DatumGetUInt32(arg));
	if (segment == NULL)
		proc_exit(0);

	pgc_probing_catalog = true;
	pgc_mark_unrecorded();
	SetConfigOption("lock_timeout", LOCK_TIMEOUT_SETTING, PGC_SUSET, PGC_S_OVERRIDE);
	PG_TRY();
	{
		answer(dsm_segment_address(segment));
	}
	PG_CATCH();
	{
		/* Meeting a lock is expected, and not worth a line in the log. */
		if (geterrcode() != ERRCODE_LOCK_NOT_AVAILABLE)
			PG_RE_THROW();
		FlushErrorState();
	}
	PG_END_TRY();
	proc_exit(0);
}
