/*-------------------------------------------------------------------------
 *
 * summary.c
 *	  The causes of waiting over a period of any length, in bounded memory.
 *
 * An outage of a minute is a small share of a busy day, and one that has just
 * begun is a small share of the last quarter of an hour.  So besides the sums,
 * a summary keeps each cause's "busy" time: its waiting in those slices in
 * which it took a large part of all session time.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "store/summary.h"

#define PERIOD_CAPACITY 400

/* A cause is busy in a slice with this much of the session time, and of waiting. */
#define BUSY_SHARE		0.25
#define BUSY_US			(10 * USECS_PER_SEC)

StaticAssertDecl(PGC_SLICE_CAPACITY > PGC_NUM_CAUSES, "a slice needs a place for each cause");

struct PgcSummary
{
	PgcMask		mask;
	void	   *mask_arg;
	int64		slice_number;
	PgcCauseTable *slice;		/* samples that are not in "period" yet */
	PgcCauseTable *period;
};

PgcSummary *
pgc_summary_create(void)
{
	PgcSummary *summary = palloc0(sizeof(PgcSummary));

	summary->slice = palloc(PGC_CAUSE_TABLE_SIZE(PGC_SLICE_CAPACITY));
	summary->period = palloc(PGC_CAUSE_TABLE_SIZE(PERIOD_CAPACITY));
	pgc_cause_table_init(summary->slice, PGC_SLICE_CAPACITY);
	pgc_cause_table_init(summary->period, PERIOD_CAPACITY);
	return summary;
}

void
pgc_summary_set_mask(PgcSummary *summary, PgcMask mask, void *arg)
{
	summary->mask = mask;
	summary->mask_arg = arg;
}

void
pgc_summary_add_slice(PgcSummary *summary, const PgcCauseTable *slice)
{
	PgcCauseTable *period = summary->period;

	period->session_us += slice->session_us;
	for (int i = 0; i < slice->count; i++)
	{
		PgcCauseTotal total = slice->totals[i];

		if (summary->mask != NULL && !summary->mask(&total, summary->mask_arg))
			continue;

		/* From here on, the roles' totals for one cause are one. */
		total.key.userid = total.key.root_userid = InvalidOid;
		total.key.is_private = false;
		total.unsettled_us = total.wait_us;
		total.unsettled_most = total.count == 0 ? total.most : 0;
		pgc_cause_table_merge(period, &total);
	}

	for (PgcCauseTotal *total = period->totals; total < period->totals + period->count; total++)
	{
		if (total->unsettled_us >= BUSY_US &&
			(double) total->unsettled_us >= BUSY_SHARE * (double) slice->session_us)
			total->busy_us += total->unsettled_us;
		total->most = Max(total->most, total->unsettled_most);
		total->unsettled_us = total->unsettled_most = 0;
	}
}

static void
end_slice(PgcSummary *summary)
{
	pgc_summary_add_slice(summary, summary->slice);
	pgc_cause_table_init(summary->slice, PGC_SLICE_CAPACITY);
}

void
pgc_summary_add(PgcSummary *summary, const PgcSample *sample)
{
	if (sample->time / PGC_SLICE_US != summary->slice_number)
	{
		end_slice(summary);
		summary->slice_number = sample->time / PGC_SLICE_US;
	}
	pgc_cause_table_add(summary->slice, sample);
}

const PgcCauseTable *
pgc_summary_totals(PgcSummary *summary)
{
	end_slice(summary);
	pgc_cause_table_attribute(summary->period);
	return summary->period;
}
