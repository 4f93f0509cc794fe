/*-------------------------------------------------------------------------
 *
 * history_info.c
 *	  The columns of the info view that are about the history's files.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "store/history_folder.h"
#include "store/history_status.h"
#include "store/store_list.h"
#include "utils/timestamp.h"
#include "views/result_row.h"

PG_FUNCTION_INFO_V1(pgc_history_info);

static const char *
note(const PgcHistoryStatus *status)
{
	if (pgc_retention == 0)
		return "No history is written, because pg_contention.retention is 0.";
	if (!status->has_writer)
		return "No history is being written, because its worker is not running. If this lasts, raise max_worker_processes.";
	if (status->report.problem[0] != '\0')
		return psprintf("No history is being written: %s.", status->report.problem);
	if (status->damaged_files > 0)
		return psprintf("%d of the history's files are damaged or cut short. Only the damaged parts are lost.",
						status->damaged_files);
	if (status->report.newer_files > 0)
		return psprintf("%d of the history's files are from a newer release of pg_contention, and are left alone.",
						status->report.newer_files);
	return NULL;
}

Datum
pgc_history_info(PG_FUNCTION_ARGS)
{
	bool		preloaded = pgc_stores_exist();
	PgcHistoryStatus status = {0};
	const PgcWriterReport *report = &status.report;
	TimestampTz since;
	PgcRow		row;

	if (preloaded)
		pgc_get_history_status(&status);
	since = Max(report->oldest, GetCurrentTimestamp() - pgc_retention * USECS_PER_SEC);

	pgc_row_init(&row, fcinfo, "timestamptz timestamptz int8 int8 int8 int4 text");
	pgc_row_add(&row, TimestampTzGetDatum(since), report->oldest != 0);
	pgc_row_add(&row, TimestampTzGetDatum(report->thinned_until), report->thinned_until != 0);
	pgc_row_count(&row, report->disk_used, status.has_writer);
	pgc_row_count(&row, status.lost_samples, preloaded);
	pgc_row_count(&row, status.lost_waits, preloaded);
	pgc_row_add(&row, Int32GetDatum(status.damaged_files), preloaded);
	pgc_row_text(&row, preloaded ? note(&status) : NULL);
	pgc_row_emit(&row);
	return (Datum) 0;
}
