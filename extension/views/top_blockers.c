/*-------------------------------------------------------------------------
 *
 * top_blockers.c
 *	  contention.top_blockers(): a period's waiting, by the root that caused it.
 *
 * The writer has already charged each stretch of waiting to a root, so this only
 * adds up.  Roots are told apart by a 64-bit hash.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "common/hashfn.h"
#include "utils/hsearch.h"
#include "views/past_reader.h"

/* Beyond this, the cheaper half of the roots goes into a row without a root. */
#define MAX_ROOTS 8192

typedef struct Total
{
	uint64		key;
	uint64		waits;
	uint64		wait_us;
	TimestampTz first_seen;
	TimestampTz last_seen;
	uint64		example_us;
	PgcPastBlame *example;		/* its costliest stretch */
} Total;

typedef struct Blockers
{
	PgcPast		past;
	MemoryContext context;
	HTAB	   *totals;
	Total		rest;
} Blockers;

PG_FUNCTION_INFO_V1(pgc_top_blockers);

static uint64
add_string(uint64 key, const char *string)
{
	return string != NULL ? hash_bytes_extended((const unsigned char *) string, (int) strlen(string), key) : key + 1;
}

static void
add_to_total(Total *total, uint64 waits, uint64 wait_us, TimestampTz from, TimestampTz to)
{
	total->waits += waits;
	total->wait_us += wait_us;
	total->first_seen = total->first_seen != 0 ? Min(total->first_seen, from) : from;
	total->last_seen = Max(total->last_seen, to);
}

static int
costliest_first(const void *a, const void *b)
{
	const Total *left = a;
	const Total *right = b;

	if (left->wait_us != right->wait_us)
		return left->wait_us > right->wait_us ? -1 : 1;
	return (left->key > right->key) - (left->key < right->key);
}

static Total *
sorted_totals(HTAB *totals, int *count)
{
	Total	   *sorted = palloc(hash_get_num_entries(totals) * sizeof(Total));
	HASH_SEQ_STATUS scan;
	Total	   *total;

	*count = 0;
	hash_seq_init(&scan, totals);
	while ((total = hash_seq_search(&scan)) != NULL)
		sorted[(*count)++] = *total;
	qsort(sorted, *count, sizeof(Total), costliest_first);
	return sorted;
}

static void
drop_cheaper_half(Blockers *blockers)
{
	int			count;
	Total	   *sorted = sorted_totals(blockers->totals, &count);

	for (const Total *total = sorted + count / 2; total < sorted + count; total++)
	{
		add_to_total(&blockers->rest, total->waits, total->wait_us, total->first_seen, total->last_seen);
		pfree(total->example);
		hash_search(blockers->totals, &total->key, HASH_REMOVE, NULL);
	}
	pfree(sorted);
}

static void
add_blame(void *arg, const PgcPastBlame *blame)
{
	Blockers   *blockers = arg;
	const PgcSampledParty *root = &blame->root;
	uint64		key = add_string(add_string((uint64) root->userid << 32 | root->dbid, root->application_name), root->query);
	TimestampTz from = Max(blame->from, blockers->past.since);
	TimestampTz to = Min(blame->to, blockers->past.until);
	uint64		wait_us = blame->wait_us;
	Total	   *total;
	bool		found;

	/*
	 * Of a stretch that lies across an end of the period, take the share
	 * inside.
	 */
	if (to - from < blame->to - blame->from)
		wait_us = (uint64) ((double) wait_us * (double) (to - from) / (double) (blame->to - blame->from));

	if (hash_get_num_entries(blockers->totals) == MAX_ROOTS)
		drop_cheaper_half(blockers);
	total = hash_search(blockers->totals, &key, HASH_ENTER, &found);
	if (!found)
		*total = (Total)
	{
		.key = key,.waits = blame->old_waits
	};
	add_to_total(total, blame->new_waits, wait_us, from, to);

	if (!found || wait_us > total->example_us)
	{
		if (found)
			pfree(total->example);
		total->example = pgc_copy_row(blockers->context, &pgc_blame_layout, blame);
		total->example_us = wait_us;
	}
}

static void
emit_total(PgcPast *past, const Total *total)
{
	static const PgcPastBlame nobody;
	const PgcPastBlame *example = total->example != NULL ? total->example : &nobody;
	const PgcSampledParty *root = &example->root;
	MemoryContext outer = MemoryContextSwitchTo(past->row_context);

	pgc_put_datname(past, root, example->horizon);
	pgc_put_usename(past, root, example->horizon);
	pgc_row_text(&past->row, root->application_name);
	pgc_put_queryid(past, root->queryid);
	pgc_put_text(past, root->query, root->dbid);
	pgc_row_count(&past->row, Max(total->waits, 1), true);
	pgc_row_time(&past->row, total->wait_us, true);
	pgc_put_time(past, total->first_seen);
	pgc_put_time(past, total->last_seen);
	pgc_put_object(past, &example->object, example->horizon);
	pgc_row_text(&past->row, example->kind);
	pgc_put_text(past, example->last_query, root->dbid);
	pgc_past_emit(past);
	MemoryContextSwitchTo(outer);
}

Datum
pgc_top_blockers(PG_FUNCTION_ARGS)
{
	Blockers	blockers = {.context = CurrentMemoryContext};
	PgcVisitor	visitor = {.arg = &blockers,.blame = add_blame};
	HASHCTL		control = {.keysize = sizeof(uint64),.entrysize = sizeof(Total),.hcxt = CurrentMemoryContext};
	Total	   *sorted;
	int			count;

	pgc_past_begin(&blockers.past, fcinfo, "name name text int8 text int8 float8 timestamptz timestamptz text text text");
	blockers.totals = hash_create("pg_contention roots", 64, &control, HASH_ELEM | HASH_BLOBS | HASH_CONTEXT);
	pgc_scan_history(blockers.past.since, blockers.past.until, &visitor);

	sorted = sorted_totals(blockers.totals, &count);
	for (int i = 0; i < count; i++)
		emit_total(&blockers.past, &sorted[i]);
	if (blockers.rest.waits > 0)
		emit_total(&blockers.past, &blockers.rest);
	pgc_reader_end(blockers.past.reader);
	return (Datum) 0;
}
