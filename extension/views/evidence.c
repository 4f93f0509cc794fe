/*-------------------------------------------------------------------------
 *
 * evidence.c
 *	  A summary as rows of the SQL type contention.evidence.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "inspect/secrets.h"
#include "store/recent_causes.h"
#include "store/sample_requests.h"
#include "utils/timestamp.h"
#include "views/evidence.h"
#include "views/object_text.h"
#include "views/result_row.h"
#include "views/text_encoding.h"

#define EVIDENCE_TYPES \
	"text bool int8 timestamptz timestamptz float8 float8 float8 float8 float8 int8 int8 int8 int4 int4 text " \
	"text text text int4 text text " \
	"text bool text " \
	"int4 text text text text text"

/* No finding is about less, and another database's names take time to get. */
#define WORTH_A_NAME_US 400000

PG_FUNCTION_INFO_V1(pgc_recent_evidence);
PG_FUNCTION_INFO_V1(pgc_is_sampling);

/*
 * A role is told of others' waits what pg_locks and the public totals would tell
 * it, and of others' sessions what pg_stat_activity would.
 */
static bool
mask_total(PgcCauseTotal *total, void *arg)
{
	const PgcReader *reader = arg;
	PgcExample *example = &total->example;
	int			flags = pgc_cause_flags(total->key.cause);
	bool		sees_waiter = pgc_may_see(reader, total->key.userid);

	if (!sees_waiter)
	{
		if (!(flags & PGC_PUBLIC))
			return false;
		example->who.query[0] = '\0';
		total->example_vote.leader = 0;

		/* The example of "the rest" can be of any table. */
		if (total->key.is_private || total->key.is_rest)
		{
			total->key.instance = 0;
			example->has_object = false;
			example->relid = InvalidOid;
		}
	}
	if (!pgc_may_see(reader, example->blocker_userid))
		example->blocker_query[0] = '\0';

	if (!pgc_may_see(reader, total->key.root_userid))
	{
		example->root.query[0] = '\0';
		example->root_state[0] = example->root_wait_event[0] = example->root_lock_query[0] = '\0';
		total->remark[0] = '\0';

		/* It still learns of its own wait, unless a symptom tells it of that. */
		if (flags & PGC_ABOUT_ROOT)
		{
			total->key.cause = PGC_CAUSE_LOCK_WAIT;
			total->key.instance = ((uint64) example->dbid << 32) | example->relid;
			return total->explained_us == 0;
		}
	}
	return true;
}

static bool
is_worth_a_name(const PgcCauseTotal *total)
{
	return total->example.has_object &&
		(total->count > 0 || Max(total->wait_us, total->longest_us) >= WORTH_A_NAME_US);
}

static char *
object_name(PgcReader *reader, const PgcExample *example)
{
	PgcPastName past = {.horizon = example->horizon};
	PgcTarget	target;
	char	   *name;

	if (example->object[0] != '\0')
		return pgc_text(reader, example->object, example->dbid);

	pgc_target_init(&target, &example->tag, NoLock);
	target.dbid = example->dbid;
	target.relid = example->relid;
	name = pgc_past_object_text(reader, &target, &past);

	/* The DDL that caused a queue has usually changed the table since. */
	if (name == NULL)
		name = pgc_object_text(reader, &target, InvalidTransactionId);
	if (name == NULL && OidIsValid(example->relid))
		name = psprintf("relation %u", example->relid);
	return name;
}

static const char *
database_name(PgcReader *reader, const PgcExample *example)
{
	Oid			dbid = OidIsValid(example->dbid) ? example->dbid : example->who.dbid;
	const char *name;

	if (example->datname[0] != '\0' && dbid == example->who.dbid)
		name = pgc_valid_text(example->datname);
	else
		name = pgc_database_name(reader, dbid, InvalidTransactionId);

	if (name != NULL)
		return quote_identifier(name);
	return OidIsValid(dbid) ? psprintf("database %u", dbid) : NULL;
}

static void
put_word(PgcRow *row, const char *word)
{
	pgc_row_text(row, word[0] != '\0' ? pgc_valid_text(word) : NULL);
}

/* A statement as it goes into a sentence: with no semicolon, or marked as cut. */
static void
put_query(PgcRow *row, PgcReader *reader, const char *raw, Oid dbid)
{
	char	   *query = pstrdup(raw);
	bool		is_cut;
	char	   *url;
	size_t		length;

	pgc_hide_secrets(query);
	is_cut = strlen(query) == PGC_EXAMPLE_QUERY_SIZE - 1;

	/*
	 * A URL may have been cut before the "@" that shows it to have a
	 * password.
	 */
	if (is_cut && (url = strstr(query, "://")) != NULL)
		*url = '\0';
	query = pgc_text(reader, query, dbid);
	length = query != NULL ? strlen(query) : 0;

	if (is_cut)
		query = psprintf("%s [...]", query);
	else
	{
		while (length > 0 && strchr("; \t\r\n", query[length - 1]) != NULL)
			query[--length] = '\0';
	}
	pgc_row_text(row, query);
}

static void
put_pid(PgcRow *row, int pid)
{
	pgc_row_add(row, Int32GetDatum(pid), pid != 0);
}

static void
put_figures(PgcRow *row, const PgcCauseTotal *total, uint64 session_us)
{
	pgc_row_text(row, pgc_cause_name(total->key.cause));
	pgc_row_add(row, BoolGetDatum(total->key.is_rest), true);
	pgc_row_count(row, total->key.instance, true);
	pgc_row_add(row, TimestampTzGetDatum(total->first_seen), true);
	pgc_row_add(row, TimestampTzGetDatum(total->last_seen), true);
	pgc_row_time(row, session_us, true);
	pgc_row_time(row, total->wait_us, true);
	pgc_row_time(row, total->shared_us, true);
	pgc_row_time(row, total->busy_us, true);
	pgc_row_time(row, total->longest_us, true);
	pgc_row_count(row, total->count, true);
	pgc_row_count(row, total->total, true);
	pgc_row_count(row, total->most, true);
	pgc_row_add(row, Int32GetDatum((int32) total->samples), true);
	pgc_row_add(row, Int32GetDatum((int32) total->new_roots), true);

	/* Only if it is certain to go with a good part of the waiting */
	put_word(row, total->remark_vote.lead >= total->wait_us / 4 ? total->remark : "");
}

static void
put_example(PgcRow *row, PgcReader *reader, const PgcCauseTotal *total)
{
	const PgcExample *example = &total->example;
	bool		has_main_event = total->event[0] != '\0' && !example->has_object;

	pgc_row_text(row, pgc_text(reader, has_main_event ? total->event : example->subject, example->root.dbid));
	pgc_row_text(row, is_worth_a_name(total) ? object_name(reader, example) : NULL);
	pgc_row_text(row, database_name(reader, example));
	put_pid(row, example->who.pid);
	put_word(row, example->who.application_name);
	put_query(row, reader, example->who.query, example->who.dbid);

	pgc_row_text(row, example->blocker_mode != NoLock ? GetLockmodeName(DEFAULT_LOCKMETHOD, example->blocker_mode) : NULL);
	pgc_row_add(row, BoolGetDatum(example->blocker_holds), example->blocker_mode != NoLock);
	put_query(row, reader, example->blocker_query, example->blocker_dbid);

	put_pid(row, example->root.pid);
	put_word(row, example->root.application_name);
	put_word(row, example->root_state);
	put_word(row, example->root_wait_event);
	put_query(row, reader, example->root.query, example->root.dbid);
	put_query(row, reader, example->root_lock_query, example->root.dbid);
}

void
pgc_emit_evidence(FunctionCallInfo fcinfo, PgcSummary *summary, bool recent)
{
	const PgcCauseTable *table;
	PgcReader  *reader;
	PgcRow		row;

	pgc_row_init(&row, fcinfo, EVIDENCE_TYPES);
	reader = pgc_reader_begin();
	if (recent)
	{
		if (!pgc_may_see_all(reader))
			pgc_summary_set_mask(summary, mask_total, reader);
		pgc_recent_causes_read(summary);
	}

	table = pgc_summary_totals(summary);
	for (const PgcCauseTotal *total = table->totals; total < table->totals + table->count; total++)
	{
		if (is_worth_a_name(total) && total->example.object[0] == '\0')
			pgc_expect_relation(reader, total->example.dbid, total->example.relid);
	}
	for (const PgcCauseTotal *total = table->totals; total < table->totals + table->count; total++)
	{
		CHECK_FOR_INTERRUPTS();
		put_figures(&row, total, table->session_us);
		put_example(&row, reader, total);
		pgc_row_emit(&row);
	}
	pgc_reader_end(reader);
}

Datum
pgc_recent_evidence(PG_FUNCTION_ARGS)
{
	pgc_require_preload();
	pgc_await_fresh_sample();
	pgc_emit_evidence(fcinfo, pgc_summary_create(), true);
	return (Datum) 0;
}

Datum
pgc_is_sampling(PG_FUNCTION_ARGS)
{
	pgc_require_preload();
	PG_RETURN_BOOL(pgc_activity_worker_is_running());
}
