/*-------------------------------------------------------------------------
 *
 * object_stats.c
 *	  The rows of the object_stats view.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "utils/memutils.h"
#include "views/lock_stats.h"
#include "views/object_text.h"
#include "views/result_row.h"

PG_FUNCTION_INFO_V1(pgc_object_stats);

static char *
object_text(PgcReader *reader, const PgcCounterEntry *entry)
{
	LOCKTAG		tag = entry->key.object.tag;
	PgcTarget	target;

	if (OidIsValid(entry->key.object.relid))
		SET_LOCKTAG_RELATION(tag, entry->key.object.dbid, entry->key.object.relid);
	else if (tag.locktag_lockmethodid == 0)
		return NULL;			/* no tag: see make_object_key() */

	pgc_target_init(&target, &tag, NoLock);
	return pgc_past_object_text(reader, &target, &entry->name);
}

static int
compare_keys(const void *left, const void *right, void *unused)
{
	/* NOLINTNEXTLINE(bugprone-suspicious-memory-comparison) */
	return memcmp(&((const PgcCounterEntry *) left)->key, &((const PgcCounterEntry *) right)->key,
				  sizeof(PgcCounterKey));
}

/*
 * Add each private entry to its table's, or, for a reader who may not learn the
 * table, to the database's entry for unknown objects.  Returns how many remain.
 */
static int
merge_objects(PgcCounterEntry *entries, int nentries, bool sees_all)
{
	PgcCounterEntry *last = entries;

	for (PgcCounterEntry *entry = entries; entry < entries + nentries; entry++)
	{
		if (entry->key.object.is_private && !sees_all)
		{
			entry->key.object.relid = InvalidOid;
			memset(&entry->name, 0, sizeof(PgcPastName));
		}
		entry->key.object.is_private = false;
	}
	qsort_interruptible(entries, nentries, sizeof(PgcCounterEntry), compare_keys, NULL);

	for (const PgcCounterEntry *entry = entries + 1; entry < entries + nentries; entry++)
	{
		if (compare_keys(entry, last, NULL) == 0)
			pgc_merge_entry(last, entry);
		else
			memmove(++last, entry, sizeof(PgcCounterEntry));
	}
	return Min(nentries, (int) (last - entries) + 1);
}

Datum
pgc_object_stats(PG_FUNCTION_ARGS)
{
	PgcCounterEntry *entries;
	PgcReader  *reader;
	PgcRow		row;
	MemoryContext row_context;
	int			nentries;

	pgc_require_preload();
	pgc_row_init(&row, fcinfo,
				 "oid name oid text int8 float8 float8 int8 int8 int8 int8 "
				 "int8 float8 text");
	entries = pgc_counters_snapshot(PGC_TABLE_OBJECTS, &nentries);
	reader = pgc_reader_begin();
	nentries = merge_objects(entries, nentries, pgc_may_see_all(reader));
	row_context = AllocSetContextCreate(CurrentMemoryContext, "object_stats row", ALLOCSET_DEFAULT_SIZES);
	for (int i = 0; i < nentries; i++)
		pgc_expect_relation(reader, entries[i].key.object.dbid, entries[i].key.object.relid);

	for (const PgcCounterEntry *entry = entries; entry < entries + nentries; entry++)
	{
		MemoryContext outer = MemoryContextSwitchTo(row_context);

		CHECK_FOR_INTERRUPTS();
		pgc_row_add(&row, ObjectIdGetDatum(entry->key.object.dbid), true);
		pgc_row_name(&row, pgc_database_name(reader, entry->key.object.dbid, InvalidTransactionId));
		pgc_row_oid(&row, entry->key.object.relid);
		pgc_row_text(&row, object_text(reader, entry));
		pgc_lock_counter_columns(&row, entry);
		pgc_row_count(&row, entry->counts[PGC_LOCK_ROW_WAITS], true);
		pgc_row_time(&row, entry->counts[PGC_LOCK_ROW_WAIT_US], true);
		pgc_row_text(&row, pgc_relation_name(reader, entry->key.object.dbid, entry->key.object.relid,
											 InvalidTransactionId));
		pgc_row_emit(&row);
		MemoryContextSwitchTo(outer);
		MemoryContextReset(row_context);
	}
	MemoryContextDelete(row_context);
	pgc_reader_end(reader);
	return (Datum) 0;
}
