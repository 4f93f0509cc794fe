/*-------------------------------------------------------------------------
 *
 * foreign_names.c
 *	  The names of tables in other databases, for one read of a view.
 *
 * Nothing is kept from one read to the next, so a name is never out of date.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "miscadmin.h"
#include "storage/latch.h"
#include "utils/hsearch.h"
#include "utils/memutils.h"
#include "utils/timestamp.h"
#include "utils/wait_event.h"
#include "views/foreign_names.h"

/* How long one read of a view waits for workers, in all */
#define PATIENCE_MS 2000

/* In case the postmaster does not tell us that a worker has gone */
#define POLL_MS 10

typedef struct NameKey
{
	Oid			dbid;
	Oid			relid;			/* InvalidOid: the database gave no answer */
} NameKey;

typedef struct NameEntry
{
	NameKey		key;
	bool		asked;
	PgcNameQuestion question;
} NameEntry;

struct PgcForeignNames
{
	HTAB	   *entries;
	long		waited_ms;
};

PgcForeignNames *
pgc_foreign_names_create(void)
{
	PgcForeignNames *names = palloc0(sizeof(PgcForeignNames));
	HASHCTL		options = {.keysize = sizeof(NameKey),.entrysize = sizeof(NameEntry),.hcxt = CurrentMemoryContext};

	names->entries = hash_create("pg_contention names", 16, &options, HASH_ELEM | HASH_BLOBS | HASH_CONTEXT);
	return names;
}

void
pgc_foreign_names_free(PgcForeignNames *names)
{
	hash_destroy(names->entries);
	pfree(names);
}

static NameEntry *
enter(PgcForeignNames *names, Oid dbid, Oid relid)
{
	NameKey		key = {dbid, relid};
	bool		found;
	NameEntry  *entry = hash_search(names->entries, &key, HASH_ENTER, &found);

	if (!found)
	{
		entry->asked = false;
		memset(&entry->question, 0, sizeof(PgcNameQuestion));
		entry->question.kind = PGC_NAME_RELATION;
		entry->question.oid = relid;
	}
	return entry;
}

void
pgc_foreign_names_expect(PgcForeignNames *names, Oid dbid, Oid relid)
{
	(void) enter(names, dbid, relid);
}

static bool
ask_worker(PgcForeignNames *names, Oid dbid, PgcNameQuestion *questions, int count)
{
	PgcNameRequest *request = pgc_name_request_start(dbid, questions, count);

	if (request == NULL)
		return false;
	while (!pgc_name_request_is_over(request) && names->waited_ms < PATIENCE_MS)
	{
		TimestampTz before = GetCurrentTimestamp();

		(void) WaitLatch(MyLatch, WL_LATCH_SET | WL_TIMEOUT | WL_EXIT_ON_PM_DEATH, POLL_MS, PG_WAIT_EXTENSION);
		ResetLatch(MyLatch);
		CHECK_FOR_INTERRUPTS();
		names->waited_ms += TimestampDifferenceMilliseconds(before, GetCurrentTimestamp());
	}
	return pgc_name_request_end(request, questions);
}

/* Ask all the open questions about one database. */
static void
ask_database(PgcForeignNames *names, Oid dbid)
{
	PgcNameQuestion *questions = palloc(sizeof(PgcNameQuestion) * hash_get_num_entries(names->entries));
	int			count = 0;
	HASH_SEQ_STATUS scan;
	NameEntry  *entry;

	hash_seq_init(&scan, names->entries);
	while ((entry = hash_seq_search(&scan)) != NULL)
	{
		if (entry->key.dbid == dbid && !entry->asked)
		{
			entry->asked = true;
			questions[count++] = entry->question;
		}
	}

	if (ask_worker(names, dbid, questions, count))
	{
		for (int i = 0; i < count; i++)
			enter(names, dbid, questions[i].oid)->question = questions[i];
	}
	else
		(void) enter(names, dbid, InvalidOid);
	pfree(questions);
}

const PgcNameQuestion *
pgc_foreign_name(PgcForeignNames *names, Oid dbid, Oid relid)
{
	NameKey		no_answer = {dbid, InvalidOid};
	NameEntry  *entry = enter(names, dbid, relid);

	if (!entry->asked && names->waited_ms < PATIENCE_MS &&
		hash_search(names->entries, &no_answer, HASH_FIND, NULL) == NULL)
		ask_database(names, dbid);
	return entry->question.found ? &entry->question : NULL;
}
