/*-------------------------------------------------------------------------
 *
 * activity_summary.c
 *	  contention.activity_summary(): sessions by kind of wait, step by step.
 *
 * Steps are aligned to the clock in UTC.  Only those with samples get memory.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "utils/hsearch.h"
#include "utils/timestamp.h"
#include "views/past_reader.h"

#define MAX_STEPS 20000

/* CPU and PostgreSQL's wait event types, with room to spare */
#define MAX_KINDS 16
#define CPU_KIND 0

typedef struct KindTotal
{
	uint64		session_us;
	int			peak;
	TimestampTz peak_time;
	int64		longest_us;
	TimestampTz longest_time;
} KindTotal;

typedef struct Step
{
	TimestampTz start;
	uint64		sampled_us;
	KindTotal	kinds[MAX_KINDS];
} Step;

typedef struct Summary
{
	PgcPast		past;
	int64		step_us;
	HTAB	   *steps;
	int			nkinds;
	char		kind_names[MAX_KINDS][NAMEDATALEN];
} Summary;

PG_FUNCTION_INFO_V1(pgc_activity_summary);

static int
find_kind(Summary *summary, const char *name)
{
	int			kind = CPU_KIND + 1;

	if (name == NULL)
		return CPU_KIND;
	while (kind < summary->nkinds && strcmp(summary->kind_names[kind], name) != 0)
		kind++;
	if (kind == summary->nkinds && kind < MAX_KINDS)
		strlcpy(summary->kind_names[summary->nkinds++], name, NAMEDATALEN);
	return Min(kind, MAX_KINDS - 1);
}

static Step *
find_step(Summary *summary, TimestampTz time)
{
	TimestampTz start = time - time % summary->step_us;
	bool		found;
	Step	   *step = hash_search(summary->steps, &start, HASH_ENTER, &found);

	if (!found)
		*step = (Step)
	{
		.start = start
	};
	if (hash_get_num_entries(summary->steps) > MAX_STEPS)
		ereport(ERROR,
				errcode(ERRCODE_PROGRAM_LIMIT_EXCEEDED),
				errmsg("the period has more than %d steps", MAX_STEPS),
				errhint("Give a longer step or a shorter period."));
	return step;
}

/* An idle or prepared root is in the sample for its waiters' sake, and is not at work. */
static bool
is_active(const PgcSampledSession *session)
{
	return session->gid == NULL && (session->state == NULL || strncmp(session->state, "idle", 4) != 0);
}

/* A thinned sample stands for the time after it, which can be many steps. */
static void
spread_sample(Summary *summary, const PgcSample *sample, const int *counts)
{
	TimestampTz time = sample->time;
	uint64		left = Min(sample->duration_us, USECS_PER_HOUR);

	while (left > 0 && time <= summary->past.until)
	{
		Step	   *step = find_step(summary, time);
		uint64		part = step->start + summary->step_us - time;

		if (left < part + 3 * USECS_PER_SEC / 2)
			part = left;
		step->sampled_us += part;
		for (int kind = 0; kind < summary->nkinds; kind++)
			step->kinds[kind].session_us += counts[kind] * part;
		time += (int64) part;
		left -= part;
	}
}

static void
add_sample(void *arg, const PgcSample *sample)
{
	Summary    *summary = arg;
	int			counts[MAX_KINDS] = {0};
	Step	   *step;

	if (sample->duration_us == 0)
		return;
	step = find_step(summary, sample->time);
	for (int i = 0; i < sample->nsessions; i++)
	{
		const PgcSampledSession *session = &sample->sessions[i];
		KindTotal  *total;
		int			kind;

		if (!is_active(session))
			continue;
		kind = find_kind(summary, session->wait_event_type);
		total = &step->kinds[kind];
		if (++counts[kind] > total->peak)
		{
			total->peak = counts[kind];
			total->peak_time = sample->time;
		}
		if (kind != CPU_KIND && session->wait_start != 0 && sample->time - session->wait_start > total->longest_us)
		{
			total->longest_us = sample->time - session->wait_start;
			total->longest_time = sample->time;
		}
	}
	spread_sample(summary, sample, counts);
}

static void
emit_step(Summary *summary, const Step *step)
{
	PgcPast    *past = &summary->past;
	MemoryContext outer = MemoryContextSwitchTo(past->row_context);

	for (int kind = 0; kind < summary->nkinds; kind++)
	{
		const KindTotal *total = &step->kinds[kind];

		/* Every step has a row for CPU, to tell an idle server from a gap. */
		if (kind != CPU_KIND && total->session_us == 0)
			continue;
		pgc_put_time(past, step->start);
		pgc_row_text(&past->row, summary->kind_names[kind]);
		pgc_row_add(&past->row, Float8GetDatum((double) total->session_us / (double) step->sampled_us), true);
		pgc_row_time(&past->row, step->sampled_us, true);
		pgc_row_add(&past->row, Int32GetDatum(total->peak), total->peak_time != 0);
		pgc_put_time(past, total->peak_time);
		pgc_row_time(&past->row, total->longest_us, total->longest_time != 0);
		pgc_put_time(past, total->longest_time);
		pgc_past_emit(past);
	}
	MemoryContextSwitchTo(outer);
}

static int
earliest_first(const ListCell *a, const ListCell *b)
{
	return timestamp_cmp_internal(((Step *) lfirst(a))->start, ((Step *) lfirst(b))->start);
}

static int64
step_argument(FunctionCallInfo fcinfo)
{
	Interval   *step = PG_ARGISNULL(2) ? NULL : PG_GETARG_INTERVAL_P(2);
	double		step_us = step != NULL ? (double) step->time + (double) step->day * USECS_PER_DAY : 0;

	if (step == NULL || step->month != 0 || step_us < USECS_PER_SEC || step_us > 366.0 * USECS_PER_DAY)
		ereport(ERROR,
				errcode(ERRCODE_INVALID_PARAMETER_VALUE),
				errmsg("\"step\" must be from 1 second to 366 days, and have no months or years"));
	return (int64) step_us;
}

Datum
pgc_activity_summary(PG_FUNCTION_ARGS)
{
	Summary		summary = {.step_us = step_argument(fcinfo),.nkinds = 1,.kind_names = {"CPU"}};
	PgcVisitor	visitor = {.arg = &summary,.sample = add_sample};
	HASHCTL		control = {.keysize = sizeof(TimestampTz),.entrysize = sizeof(Step),.hcxt = CurrentMemoryContext};
	HASH_SEQ_STATUS scan;
	List	   *steps = NIL;
	Step	   *step;

	pgc_past_begin(&summary.past, fcinfo, "timestamptz text float8 float8 int4 timestamptz float8 timestamptz");
	summary.steps = hash_create("pg_contention steps", 64, &control, HASH_ELEM | HASH_BLOBS | HASH_CONTEXT);
	pgc_scan_history(summary.past.since, summary.past.until, &visitor);

	hash_seq_init(&scan, summary.steps);
	while ((step = hash_seq_search(&scan)) != NULL)
		steps = lappend(steps, step);
	list_sort(steps, earliest_first);
	for (int i = 0; i < list_length(steps); i++)
		emit_step(&summary, list_nth(steps, i));
	pgc_reader_end(summary.past.reader);
	return (Datum) 0;
}
