/*-------------------------------------------------------------------------
 *
 * info.c
 *	  The rows of the info view.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "collect/recorder.h"
#include "collect/source.h"
#include "store/counter_table.h"
#include "store/store_list.h"
#include "store/wait_history.h"
#include "utils/timestamp.h"
#include "views/result_row.h"

PG_FUNCTION_INFO_V1(pgc_info);

/* Unlike the other statistics views, this one answers without preloading. */
Datum
pgc_info(PG_FUNCTION_ARGS)
{
	bool		preloaded = pgc_stores_exist();
	bool		has_source = preloaded && pgc_source->is_running();
	uint64		statements = preloaded ? pgc_counters_evicted(PGC_TABLE_STATEMENTS) : 0;
	uint64		objects = preloaded ? pgc_counters_evicted(PGC_TABLE_OBJECTS) : 0;
	TimestampTz stats_reset = preloaded ? pgc_stores_reset_time() : 0;
	PgcRow		row;

	pgc_row_init(&row, fcinfo, "text text timestamptz int8 int8 int8 int8 bool");
	pgc_row_text(&row, preloaded ? pgc_source->name : "none");
	pgc_row_text(&row, pgc_core_patches());
	pgc_row_add(&row, TimestampTzGetDatum(stats_reset), preloaded);
	pgc_row_count(&row, preloaded ? pgc_history_overwritten() : 0, preloaded);
	pgc_row_count(&row, statements + objects, preloaded);
	pgc_row_count(&row, statements, preloaded);
	pgc_row_count(&row, objects, preloaded);
	pgc_row_add(&row, BoolGetDatum(has_source && pgc_enabled), true);
	pgc_row_emit(&row);
	return (Datum) 0;
}
