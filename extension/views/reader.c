/*-------------------------------------------------------------------------
 *
 * reader.c
 *	  Privileges, and catalog lookups that never wait for a lock.
 *
 * A catalog may be the very thing that is locked.  A cache miss would queue
 * for it, so before a lookup we try for every lock that a miss could ask for.
 * If we get them, the server's own requests are granted from the local lock
 * table; if not, the name is unknown.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "access/htup_details.h"
#include "access/transam.h"
#include "catalog/pg_am.h"
#include "catalog/pg_amproc.h"
#include "catalog/pg_attribute.h"
#include "catalog/pg_authid.h"
#include "catalog/pg_class.h"
#include "catalog/pg_conversion.h"
#include "catalog/pg_database.h"
#include "catalog/pg_index.h"
#include "catalog/pg_namespace.h"
#include "catalog/pg_opclass.h"
#include "catalog/pg_proc.h"
#include "collect/recorder.h"
#include "common/string.h"
#include "mb/pg_wchar.h"
#include "miscadmin.h"
#include "storage/lmgr.h"
#include "store/store_list.h"
#include "utils/acl.h"
#include "utils/builtins.h"
#include "utils/syscache.h"
#include "views/foreign_names.h"
#include "views/reader.h"
#include "views/valid_text.h"

typedef enum Need
{
	NEED_RELCACHE,				/* to open any catalog, and for pg_class */
	NEED_SCHEMAS,
	NEED_ROLES,
	NEED_DATABASES,
	NEED_CONVERSIONS,
	NUM_NEEDS
} Need;

typedef struct Catalog
{
	Need		need;
	Oid			relid;
	Oid			indexid;
	const char *name;
} Catalog;

/* pg_class is first: taking a lock reads invalidations, which may open it. */
static const Catalog catalogs[] = {
	{NEED_RELCACHE, RelationRelationId, ClassOidIndexId, "pg_class"},
	{NEED_RELCACHE, AttributeRelationId, AttributeRelidNumIndexId, "pg_attribute"},
	{NEED_RELCACHE, IndexRelationId, IndexRelidIndexId, "pg_index"},
	{NEED_RELCACHE, AccessMethodRelationId, AmOidIndexId, "pg_am"},
	{NEED_RELCACHE, OperatorClassRelationId, OpclassOidIndexId, "pg_opclass"},
	{NEED_RELCACHE, AccessMethodProcedureRelationId, AccessMethodProcedureIndexId, "pg_amproc"},
	{NEED_SCHEMAS, NamespaceRelationId, NamespaceOidIndexId, "pg_namespace"},
	{NEED_ROLES, AuthIdRelationId, AuthIdOidIndexId, "pg_authid"},
	{NEED_DATABASES, DatabaseRelationId, DatabaseOidIndexId, "pg_database"},
	{NEED_CONVERSIONS, ConversionRelationId, ConversionDefaultIndexId, "pg_conversion"},
	{NEED_CONVERSIONS, ProcedureRelationId, ProcedureOidIndexId, "pg_proc"},
};

struct PgcReader
{
	bool		sees_all;
	MemoryContext context;
	PgcForeignNames *foreign;	/* NULL until it is needed */
	bool		tried[NUM_NEEDS];
	bool		usable[NUM_NEEDS];
	int			nlocked;
	Oid			locked[2 * lengthof(catalogs)];
};

PgcReader *
pgc_reader_begin(void)
{
	PgcReader  *reader = palloc0(sizeof(PgcReader));

	/*
	 * This also caches the caller's memberships, even if there will be no
	 * rows, so that a later call needs no catalog to check privileges.
	 */
	reader->sees_all = has_privs_of_role(GetUserId(), ROLE_PG_READ_ALL_STATS);
	reader->context = CurrentMemoryContext;
	return reader;
}

void
pgc_reader_end(PgcReader *reader)
{
	while (reader->nlocked > 0)
		UnlockRelationOid(reader->locked[--reader->nlocked], AccessShareLock);
	if (reader->foreign != NULL)
		pgc_foreign_names_free(reader->foreign);
	pfree(reader);
}

bool
pgc_may_see_all(const PgcReader *reader)
{
	return reader->sees_all;
}

bool
pgc_may_see(const PgcReader *reader, Oid userid)
{
	return reader->sees_all || (OidIsValid(userid) && has_privs_of_role(GetUserId(), userid));
}

static bool
try_lock(PgcReader *reader, Oid relid)
{
	int			before = reader->nlocked;

	pgc_probing_catalog = true;
	PG_TRY();
	{
		if (ConditionalLockRelationOid(relid, AccessShareLock))
			reader->locked[reader->nlocked++] = relid;
	}
	PG_FINALLY();
	{
		pgc_probing_catalog = false;
	}
	PG_END_TRY();

	return reader->nlocked > before;
}

static bool
lock_catalogs(PgcReader *reader, Need need)
{
	if (!reader->tried[need])
	{
		bool		usable = true;

		for (size_t i = 0; i < lengthof(catalogs) && usable; i++)
		{
			if (catalogs[i].need == need)
				usable = try_lock(reader, catalogs[i].relid) && try_lock(reader, catalogs[i].indexid);
		}
		reader->tried[need] = true;
		reader->usable[need] = usable;
	}
	return reader->usable[need];
}

static bool
can_read(PgcReader *reader, Need need)
{
	return lock_catalogs(reader, NEED_RELCACHE) && lock_catalogs(reader, need);
}

/*
 * Has this XID been assigned at or after "horizon"?  The upper bound matters:
 * a frozen row keeps its xmin, which in time seems to lie in the future.
 */
static bool
assigned_since(TransactionId xid, TransactionId horizon)
{
	return TransactionIdIsNormal(xid) &&
		(uint32) (xid - horizon) < (uint32) (ReadNextTransactionId() - horizon);
}

/* Copy a catalog row, unless it was written at or after "horizon". */
static void *
lookup(PgcReader *reader, Need need, int cache, Oid oid, TransactionId horizon)
{
	HeapTuple	tuple;

	if (!OidIsValid(oid) || !can_read(reader, need))
		return NULL;

	tuple = SearchSysCacheCopy1(cache, ObjectIdGetDatum(oid));
	if (!HeapTupleIsValid(tuple))
		return NULL;
	if (TransactionIdIsValid(horizon) &&
		assigned_since(HeapTupleHeaderGetRawXmin(tuple->t_data), horizon))
		return NULL;
	return GETSTRUCT(tuple);
}

bool
pgc_signal_needs_superuser(PgcReader *reader, Oid userid)
{
	Form_pg_authid role = lookup(reader, NEED_ROLES, AUTHOID, userid, InvalidTransactionId);

	return role != NULL && role->rolsuper && !superuser() &&
		has_privs_of_role(GetUserId(), ROLE_PG_SIGNAL_BACKEND);
}

char *
pgc_role_name(PgcReader *reader, Oid userid, TransactionId horizon)
{
	Form_pg_authid role = lookup(reader, NEED_ROLES, AUTHOID, userid, horizon);

	return role ? pgc_valid_text(NameStr(role->rolname)) : NULL;
}

char *
pgc_database_name(PgcReader *reader, Oid dbid, TransactionId horizon)
{
	Form_pg_database db = lookup(reader, NEED_DATABASES, DATABASEOID, dbid, horizon);

	return db ? pgc_valid_text(NameStr(db->datname)) : NULL;
}

int
pgc_database_encoding(PgcReader *reader, Oid dbid)
{
	Form_pg_database db = lookup(reader, NEED_DATABASES, DATABASEOID, dbid, InvalidTransactionId);

	return db ? db->encoding : -1;
}

Oid
pgc_conversion(PgcReader *reader, int from, int to)
{
	if (!can_read(reader, NEED_CONVERSIONS))
		return InvalidOid;
	return FindDefaultConversion(PG_CATALOG_NAMESPACE, from, to);
}

char *
pgc_schema_name(PgcReader *reader, Oid nspid, TransactionId horizon)
{
	Form_pg_namespace schema = lookup(reader, NEED_SCHEMAS, NAMESPACEOID, nspid, horizon);

	return schema ? pstrdup(NameStr(schema->nspname)) : NULL;
}

bool
pgc_expect_relation(PgcReader *reader, Oid dbid, Oid relid)
{
	if (relid < FirstUnpinnedObjectId || dbid == MyDatabaseId || !OidIsValid(dbid) ||
		!reader->sees_all || !pgc_stores_exist())
		return false;

	if (reader->foreign == NULL)
	{
		MemoryContext caller_context = MemoryContextSwitchTo(reader->context);

		reader->foreign = pgc_foreign_names_create();
		MemoryContextSwitchTo(caller_context);
	}
	pgc_foreign_names_expect(reader->foreign, dbid, relid);
	return true;
}

/* An identifier from another database, in our encoding */
static char *
foreign_identifier(PgcReader *reader, const NameData *name, int theirs)
{
	int			ours = pgc_text_encoding();

	if (theirs == ours || theirs == PG_SQL_ASCII || ours == PG_SQL_ASCII || pg_is_ascii(NameStr(*name)))
		return pgc_valid_text(NameStr(*name));
	return pgc_convert_text(NameStr(*name), theirs, ours, pgc_conversion(reader, theirs, ours));
}

static char *
foreign_relation_name(PgcReader *reader, Oid dbid, Oid relid, TransactionId horizon)
{
	Form_pg_database db;
	const PgcNameQuestion *answer;

	if (!pgc_expect_relation(reader, dbid, relid))
		return NULL;

	/* Start no worker that is sure to be turned away. */
	db = lookup(reader, NEED_DATABASES, DATABASEOID, dbid, InvalidTransactionId);
	if (db == NULL || !db->datallowconn || db->datconnlimit < -1)
		return NULL;

	answer = pgc_foreign_name(reader->foreign, dbid, relid);
	if (answer == NULL || (TransactionIdIsValid(horizon) &&
						   (assigned_since(answer->xmin, horizon) || assigned_since(answer->schema_xmin, horizon))))
		return NULL;
	return quote_qualified_identifier(foreign_identifier(reader, &answer->schema, db->encoding),
									  foreign_identifier(reader, &answer->name, db->encoding));
}

char *
pgc_relation_name(PgcReader *reader, Oid dbid, Oid relid, TransactionId horizon)
{
	Form_pg_class relation;
	char	   *schema;

	/* These are wanted most when they cannot be read. */
	for (size_t i = 0; i < lengthof(catalogs); i++)
	{
		if (catalogs[i].relid == relid)
			return quote_qualified_identifier("pg_catalog", catalogs[i].name);
	}

	/* Only the system catalogs' OIDs mean the same in every database. */
	if (relid < FirstUnpinnedObjectId)
		horizon = InvalidTransactionId;
	else if (dbid != MyDatabaseId)
		return foreign_relation_name(reader, dbid, relid, horizon);

	relation = lookup(reader, NEED_RELCACHE, RELOID, relid, horizon);
	if (relation == NULL)
		return NULL;
	schema = pgc_schema_name(reader, relation->relnamespace, horizon);
	return schema ? quote_qualified_identifier(schema, NameStr(relation->relname)) : NULL;
}
