/*-------------------------------------------------------------------------
 *
 * past_evidence.c
 *	  contention.past_evidence(): a period's samples, summed for the rules of diagnosis.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "store/history_status.h"
#include "utils/timestamp.h"
#include "views/evidence.h"
#include "views/past_reader.h"

/*
 * Summing costs far more than reading.  So in a long period one routine sample
 * stands for several, while every sample with a long wait still counts.
 */
#define LONG_PERIOD_US (3 * USECS_PER_HOUR)
#define ROUTINE_STRIDE 3

/* Smaller samples are cheap, and too few of them would show peaks by chance. */
#define MANY_SESSIONS 20

typedef struct Summing
{
	PgcSummary *summary;
	bool		is_long;
	uint64		routine_samples;
} Summing;

PG_FUNCTION_INFO_V1(pgc_past_evidence);

static bool
is_routine(const PgcSample *sample)
{
	/* One that stands for longer is thinned already. */
	if (sample->nsessions < MANY_SESSIONS || sample->duration_us > 2 * USECS_PER_SEC)
		return false;
	for (int i = 0; i < sample->nsessions; i++)
	{
		const PgcSampledSession *session = &sample->sessions[i];

		if (session->blocker != PGC_SAMPLE_NOBODY && sample->time - session->wait_start >= PGC_LONG_WAIT_US)
			return false;
	}
	return true;
}

static void
add_sample(void *arg, const PgcSample *sample)
{
	Summing    *summing = arg;
	PgcSample	copy = *sample;

	if (summing->is_long && is_routine(sample))
	{
		if (summing->routine_samples++ % ROUTINE_STRIDE == 0)
			copy.duration_us *= ROUTINE_STRIDE;
		else
			copy.duration_us = copy.nsessions = 0;
	}
	if (copy.duration_us > 0 || copy.nnotes > 0)
		pgc_summary_add(summing->summary, &copy);
}

Datum
pgc_past_evidence(PG_FUNCTION_ARGS)
{
	Summing		summing = {.summary = pgc_summary_create()};
	PgcVisitor	visitor = {.arg = &summing,.sample = add_sample};
	PgcHistoryStatus status;
	TimestampTz since;
	TimestampTz until;
	TimestampTz now;
	TimestampTz first;

	pgc_past_period(fcinfo, &since, &until);
	pgc_get_history_status(&status);
	now = GetCurrentTimestamp();
	first = Max(since, status.report.oldest);
	summing.is_long = first < now - LONG_PERIOD_US && until > first + LONG_PERIOD_US;

	pgc_scan_history(since, until, &visitor);
	pgc_emit_evidence(fcinfo, summing.summary, false);
	return (Datum) 0;
}
