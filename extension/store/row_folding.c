/*-------------------------------------------------------------------------
 *
 * row_folding.c
 *	  Lists of the history's rows, and making one row of several that are alike.
 *
 * A folded row has the totals of all, and otherwise describes the first.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "store/row_folding.h"

#define ORDER_BY(a, b) \
	do { if ((a) != (b)) return (a) < (b) ? -1 : 1; } while (0)
#define ORDER_BY_STRING(a, b) \
	do { int order_ = compare_strings(a, b); if (order_ != 0) return order_; } while (0)

static void *
make_room(void *rows, int count, int *room, size_t row_size)
{
	if (count < *room)
		return rows;
	*room = Max(16, 2 * *room);
	return rows == NULL ? palloc(*room * row_size) : repalloc(rows, *room * row_size);
}

void
pgc_append_wait(PgcWaitList *list, const PgcPastWait *wait)
{
	list->rows = make_room(list->rows, list->count, &list->room, sizeof(PgcPastWait));
	list->rows[list->count++] = *wait;
}

void
pgc_append_blame(PgcBlameList *list, const PgcPastBlame *blame)
{
	list->rows = make_room(list->rows, list->count, &list->room, sizeof(PgcPastBlame));
	list->rows[list->count++] = *blame;
}

static int
compare_strings(const char *a, const char *b)
{
	if (a == b)
		return 0;
	if (a == NULL || b == NULL)
		return a == NULL ? -1 : 1;
	return strcmp(a, b);
}

int
pgc_compare_roots(const PgcSampledParty *a, const PgcSampledParty *b)
{
	ORDER_BY(a->userid, b->userid);
	ORDER_BY(a->dbid, b->dbid);
	ORDER_BY_STRING(a->application_name, b->application_name);
	return compare_strings(a->query, b->query);
}

static int
compare_wait_keys(const PgcPastWait *a, const PgcPastWait *b, int64 span_us)
{
	ORDER_BY(a->wait_start / span_us, b->wait_start / span_us);
	ORDER_BY(a->object.dbid, b->object.dbid);
	ORDER_BY(a->object.relid, b->object.relid);
	ORDER_BY(a->mode, b->mode);
	ORDER_BY_STRING(a->object.locktype, b->object.locktype);
	if (pgc_tag_is_the_object(&a->object.tag))
		ORDER_BY(memcmp(&a->object.tag, &b->object.tag, sizeof(LOCKTAG)), 0);
	ORDER_BY_STRING(a->object.name, b->object.name);
	ORDER_BY_STRING(a->outcome, b->outcome);
	ORDER_BY_STRING(a->root_application_name, b->root_application_name);
	ORDER_BY_STRING(a->root_lock_query, b->root_lock_query);
	return pgc_compare_roots(&a->who, &b->who);
}

static int
compare_waits(const void *a, const void *b, void *span_us)
{
	const PgcPastWait *left = a;
	const PgcPastWait *right = b;

	ORDER_BY(compare_wait_keys(left, right, *(int64 *) span_us), 0);
	ORDER_BY(left->wait_start, right->wait_start);
	return 0;
}

void
pgc_fold_waits(PgcWaitList *list, int64 span_us)
{
	PgcPastWait *into = list->rows;

	if (list->count < 2)
		return;
	qsort_arg(list->rows, list->count, sizeof(PgcPastWait), compare_waits, &span_us);
	for (const PgcPastWait *next = into + 1; next < list->rows + list->count; next++)
	{
		if (compare_wait_keys(into, next, span_us) != 0)
		{
			*++into = *next;
			continue;
		}
		into->repeats += next->repeats;
		into->wait_us += next->wait_us;
		into->longest_us = Max(into->longest_us, next->longest_us);
		into->wait_end = Max(into->wait_end, next->wait_end);
	}
	list->count = (int) (into - list->rows) + 1;
}

static int
compare_blame_keys(const PgcPastBlame *a, const PgcPastBlame *b, int64 span_us)
{
	ORDER_BY(a->from / span_us, b->from / span_us);
	return pgc_compare_roots(&a->root, &b->root);
}

static int
compare_blame(const void *a, const void *b, void *span_us)
{
	const PgcPastBlame *left = a;
	const PgcPastBlame *right = b;

	ORDER_BY(compare_blame_keys(left, right, *(int64 *) span_us), 0);
	ORDER_BY(left->from, right->from);
	return 0;
}

void
pgc_fold_blame(PgcBlameList *list, int64 span_us)
{
	PgcPastBlame *into = list->rows;

	if (list->count < 2)
		return;
	qsort_arg(list->rows, list->count, sizeof(PgcPastBlame), compare_blame, &span_us);
	for (const PgcPastBlame *next = into + 1; next < list->rows + list->count; next++)
	{
		if (compare_blame_keys(into, next, span_us) != 0)
		{
			*++into = *next;
			continue;
		}

		/*
		 * The old waits of a later stretch have been counted in an earlier
		 * one.
		 */
		if (next->from == into->from)
			into->old_waits += next->old_waits;
		into->new_waits += next->new_waits;
		into->wait_us += next->wait_us;
		into->to = Max(into->to, next->to);
	}
	list->count = (int) (into - list->rows) + 1;
}

static PgcSampledParty
role_and_database(const PgcSampledParty *who)
{
	return (PgcSampledParty)
	{
		.userid = who->userid,.usename = who->usename,.dbid = who->dbid,.datname = who->datname
	};
}

void
pgc_strip_wait(PgcPastWait *wait)
{
	PgcPastWait stripped = {
		.seq = wait->seq,
		.repeats = wait->repeats,
		.wait_start = wait->wait_start,
		.wait_end = wait->wait_end,
		.wait_us = wait->wait_us,
		.longest_us = wait->longest_us,
		.outcome = wait->outcome,
		.who = role_and_database(&wait->who),
	};

	*wait = stripped;
}

void
pgc_strip_blame(PgcPastBlame *blame)
{
	blame->root = role_and_database(&blame->root);
	blame->kind = blame->last_query = NULL;
	memset(&blame->object, 0, sizeof(blame->object));
}
