/*-------------------------------------------------------------------------
 *
 * name_cache.c
 *	  Names of tables, roles and databases, for a worker that has no database.
 *
 * One request is under way at a time, for one database.  A name that cannot be
 * renewed is kept: a table that has been dropped, or whose catalog is locked, is
 * still best known by the name that it had.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "catalog/pg_auth_members_d.h"
#include "catalog/pg_authid_d.h"
#include "catalog/pg_database_d.h"
#include "catalog/pg_shdepend_d.h"
#include "collect/name_cache.h"
#include "utils/builtins.h"
#include "utils/hsearch.h"
#include "utils/memutils.h"
#include "utils/timestamp.h"

#define MAX_ENTRIES		20000
#define MAX_QUESTIONS	1000

/* Seconds until a name that is asked for again is looked up again */
#define RENEW_TABLE		60
#define RENEW_OTHER		600
#define RETRY_FAILED	10

/* Seconds after which an unused name goes, and a silent worker is given up */
#define FORGET_AFTER	900
#define GIVE_UP_AFTER	5

typedef struct CacheKey
{
	PgcNameKind kind;
	Oid			dbid;
	Oid			oid;
} CacheKey;

typedef struct CacheEntry
{
	CacheKey	key;
	bool		wanted;			/* to be in the next request for its database */
	TimestampTz used_at;
	TimestampTz asked_at;
	TimestampTz renew_at;
	char	   *name;
	int			encoding;
} CacheEntry;

static MemoryContext cache_context;
static HTAB *entries;
static TimestampTz poll_time;	/* as of the latest poll */
static TimestampTz next_sweep;
static bool any_wanted;

/* The request that is under way, if any */
static PgcNameRequest *request;
static TimestampTz request_start;
static Oid	request_dbid;
static int	nquestions;
static PgcNameQuestion *questions;

static TimestampTz
later(TimestampTz time, int seconds)
{
	return time + seconds * USECS_PER_SEC;
}

static void
create_cache(void)
{
	HASHCTL		options = {.keysize = sizeof(CacheKey),.entrysize = sizeof(CacheEntry)};

	cache_context = AllocSetContextCreate(TopMemoryContext, "pg_contention name cache", ALLOCSET_DEFAULT_SIZES);
	options.hcxt = cache_context;
	entries = hash_create("pg_contention name cache", 64, &options, HASH_ELEM | HASH_BLOBS | HASH_CONTEXT);
	questions = MemoryContextAlloc(cache_context, sizeof(PgcNameQuestion) * MAX_QUESTIONS);
	poll_time = GetCurrentTimestamp();
}

static const CacheEntry *
use_entry(PgcNameKind kind, Oid dbid, Oid oid)
{
	CacheKey	key = {kind, dbid, oid};
	CacheEntry *entry;
	bool		found;

	if (!OidIsValid(oid))
		return NULL;
	if (entries == NULL)
		create_cache();
	entry = hash_search(entries, &key, hash_get_num_entries(entries) < MAX_ENTRIES ? HASH_ENTER : HASH_FIND, &found);
	if (entry == NULL)
		return NULL;
	if (!found)
	{
		memset(entry, 0, sizeof(CacheEntry));
		entry->key = key;
	}
	entry->used_at = poll_time;
	if (entry->renew_at <= poll_time)
		entry->wanted = any_wanted = true;
	return entry->name != NULL ? entry : NULL;
}

/* The shared catalogs belong to no database, and their names never change. */
static const char *
shared_catalog_name(Oid relid)
{
	switch (relid)
	{
		case AuthIdRelationId:
			return "pg_catalog.pg_authid";
		case AuthMemRelationId:
			return "pg_catalog.pg_auth_members";
		case DatabaseRelationId:
			return "pg_catalog.pg_database";
		case SharedDependRelationId:
			return "pg_catalog.pg_shdepend";
		default:
			return NULL;
	}
}

const char *
pgc_cached_name(PgcNameKind kind, Oid dbid, Oid oid)
{
	const CacheEntry *entry;

	if (kind == PGC_NAME_RELATION && !OidIsValid(dbid))
		return shared_catalog_name(oid);
	entry = use_entry(kind, dbid, oid);
	return entry != NULL ? entry->name : NULL;
}

bool
pgc_renew_table_name(Oid dbid, Oid relid, TimestampTz since)
{
	CacheKey	key = {PGC_NAME_RELATION, dbid, relid};
	CacheEntry *entry = entries != NULL ? hash_search(entries, &key, HASH_FIND, NULL) : NULL;

	if (entry == NULL || entry->wanted || entry->asked_at >= since)
		return false;
	entry->wanted = any_wanted = true;
	return true;
}

int
pgc_cached_encoding(Oid dbid)
{
	const CacheEntry *entry = use_entry(PGC_NAME_DATABASE, InvalidOid, dbid);

	return entry != NULL ? entry->encoding : -1;
}

/* quote_qualified_identifier() leaves garbage, which our context would keep. */
static char *
table_name(const PgcNameQuestion *question)
{
	MemoryContext scratch = AllocSetContextCreate(cache_context, "pg_contention quoting", ALLOCSET_SMALL_SIZES);
	MemoryContext caller_context = MemoryContextSwitchTo(scratch);
	char	   *name = quote_qualified_identifier(NameStr(question->schema), NameStr(question->name));

	MemoryContextSwitchTo(caller_context);
	name = pstrdup(name);
	MemoryContextDelete(scratch);
	return name;
}

static void
end_request(void)
{
	if (request != NULL)
		(void) pgc_name_request_end(request, questions);
	request = NULL;

	for (const PgcNameQuestion *question = questions; question < questions + nquestions; question++)
	{
		CacheKey	key = {question->kind, request_dbid, question->oid};
		CacheEntry *entry = hash_search(entries, &key, HASH_FIND, NULL);
		bool		is_table = question->kind == PGC_NAME_RELATION;

		entry->wanted = false;
		entry->asked_at = request_start;
		entry->renew_at = later(poll_time, !question->found ? RETRY_FAILED : is_table ? RENEW_TABLE : RENEW_OTHER);
		if (!question->found)
			continue;
		if (entry->name != NULL)
			pfree(entry->name);
		entry->name = is_table ? table_name(question) : pstrdup(NameStr(question->name));
		entry->encoding = question->encoding;
	}
}

/* Ask about the database of the first wanted name, and forget unused ones. */
static void
start_request(void)
{
	HASH_SEQ_STATUS scan;
	CacheEntry *entry;

	nquestions = 0;
	any_wanted = false;
	next_sweep = later(poll_time, RENEW_TABLE);

	hash_seq_init(&scan, entries);
	while ((entry = hash_seq_search(&scan)) != NULL)
	{
		if (entry->wanted && nquestions < MAX_QUESTIONS && (nquestions == 0 || entry->key.dbid == request_dbid))
		{
			PgcNameQuestion question = {.kind = entry->key.kind,.oid = entry->key.oid};

			questions[nquestions++] = question;
			request_dbid = entry->key.dbid;
		}
		else if (entry->wanted)
			any_wanted = true;
		else if (later(entry->used_at, FORGET_AFTER) < poll_time)
		{
			if (entry->name != NULL)
				pfree(entry->name);
			hash_search(entries, &entry->key, HASH_REMOVE, NULL);
		}
	}
	if (nquestions == 0)
		return;

	request_start = poll_time;
	request = pgc_name_request_start(request_dbid, questions, nquestions);
	if (request == NULL)
		end_request();
}

bool
pgc_name_cache_poll(void)
{
	MemoryContext caller_context;

	if (entries == NULL)
		return false;
	poll_time = GetCurrentTimestamp();

	caller_context = MemoryContextSwitchTo(cache_context);
	if (request != NULL && (pgc_name_request_is_over(request) || later(request_start, GIVE_UP_AFTER) < poll_time))
		end_request();
	if (request == NULL && (any_wanted || next_sweep <= poll_time))
		start_request();
	MemoryContextSwitchTo(caller_context);
	return request != NULL || any_wanted;
}
