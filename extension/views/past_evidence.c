/*-------------------------------------------------------------------------
 *
 * past_evidence.c
 *	  contention.past_evidence(): a period's samples, summed for the rules of diagnosis.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "views/evidence.h"
#include "views/past_reader.h"

PG_FUNCTION_INFO_V1(pgc_past_evidence);

static void
add_sample(void *arg, const PgcSample *sample)
{
	pgc_summary_add(arg, sample);
}

Datum
pgc_past_evidence(PG_FUNCTION_ARGS)
{
	PgcVisitor	visitor = {.arg = pgc_summary_create(),.sample = add_sample};
	TimestampTz since;
	TimestampTz until;

	pgc_past_period(fcinfo, &since, &until);
	pgc_scan_history(since, until, &visitor);
	pgc_emit_evidence(fcinfo, visitor.arg, false);
	return (Datum) 0;
}
