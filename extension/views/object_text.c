/*-------------------------------------------------------------------------
 *
 * object_text.c
 *	  The "object" column: what a lock is on, in words.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "catalog/pg_authid.h"
#include "catalog/pg_database.h"
#include "catalog/pg_namespace.h"
#include "utils/builtins.h"
#include "views/object_text.h"
#include "views/text_encoding.h"

/* What the advisory lock functions put in the tag's last field */
#define ADVISORY_ONE_KEY 1
#define ADVISORY_TWO_KEYS 2

/* The key as it was passed to pg_advisory_lock(). */
static char *
advisory_text(const LOCKTAG *tag)
{
	if (tag->locktag_field4 == ADVISORY_ONE_KEY)
		return psprintf("advisory " INT64_FORMAT,
						(int64) (((uint64) tag->locktag_field2 << 32) | tag->locktag_field3));
	if (tag->locktag_field4 == ADVISORY_TWO_KEYS)
		return psprintf("advisory (%d,%d)", (int32) tag->locktag_field2, (int32) tag->locktag_field3);

	/* Extensions make tags of their own. */
	return psprintf("advisory (%u,%u,%u)", tag->locktag_field2, tag->locktag_field3, tag->locktag_field4);
}

static char *
labelled(const char *label, const char *name)
{
	return name ? psprintf("%s %s", label, quote_identifier(name)) : NULL;
}

/* getObjectDescription() would wait for catalogs, and consult search_path. */
static char *
catalog_object_text(PgcReader *reader, const LOCKTAG *tag, TransactionId horizon)
{
	Oid			dbid = tag->locktag_field1;
	Oid			classid = tag->locktag_field2;
	Oid			objid = tag->locktag_field3;
	char	   *text = NULL;
	char	   *catalog;

	if (pgc_is_notify_lock(tag))
		return pstrdup("NOTIFY queue");

	if (classid == DatabaseRelationId)
		text = labelled("database", pgc_database_name(reader, objid, horizon));

	else if (classid == AuthIdRelationId)
		text = labelled("role", pgc_role_name(reader, objid, horizon));

	else if (classid == NamespaceRelationId && dbid == MyDatabaseId)
		text = labelled("schema", pgc_schema_name(reader, objid, horizon));

	if (text !=NULL)
		return text;

	catalog = pgc_relation_name(reader, dbid, classid, horizon);
	return catalog ? psprintf("object %u of %s", objid, catalog) : NULL;
}

char *
pgc_object_text(PgcReader *reader, const PgcTarget *target, TransactionId horizon)
{
	if (OidIsValid(target->relid))
		return pgc_relation_name(reader, target->dbid, target->relid, horizon);

	switch (target->tag.locktag_type)
	{
		case LOCKTAG_ADVISORY:
			return advisory_text(&target->tag);
		case LOCKTAG_OBJECT:
			return catalog_object_text(reader, &target->tag, horizon);
		case LOCKTAG_DATABASE_FROZEN_IDS:
			return labelled("database", pgc_database_name(reader, target->dbid, horizon));
		default:
			return NULL;
	}
}

/* Ask the catalog, trusting only rows that were there at the horizon. */
static char *
object_text_at_horizon(PgcReader *reader, const PgcTarget *target, FullTransactionId horizon)
{
	uint64		age = U64FromFullTransactionId(ReadNextFullTransactionId()) -
		U64FromFullTransactionId(horizon);

	/* So old an XID can no longer be compared with a row's. */
	if (FullTransactionIdIsValid(horizon) && age > PG_INT32_MAX && OidIsValid(target->relid))
		return NULL;
	return pgc_object_text(reader, target, XidFromFullTransactionId(horizon));
}

/* The "object" column of a past wait: the name that it had then, or NULL. */
char *
pgc_past_object_text(PgcReader *reader, const PgcTarget *target, const PgcPastName *name)
{
	bool		is_here = target->dbid == MyDatabaseId || !OidIsValid(target->dbid);
	char	   *nspname = NULL;
	char	   *relname = NULL;
	char	   *object;

	/* A role cannot read the pg_class of a database that it is not in. */
	if (is_here || pgc_may_see_all(reader))
	{
		nspname = pgc_text(reader, name->nspname, target->dbid);
		relname = pgc_text(reader, name->relname, target->dbid);
	}
	if (nspname != NULL && relname != NULL)
		return quote_qualified_identifier(nspname, relname);

	object = object_text_at_horizon(reader, target, name->horizon);
	if (object == NULL && relname != NULL)
		object = quote_qualified_identifier(NULL, relname);
	return object;
}
