/*-------------------------------------------------------------------------
 *
 * backend_stats.c
 *	  The rows of the backend_stats view.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "collect/server_totals.h"
#include "collect/source.h"
#include "views/result_row.h"
#include "views/text_encoding.h"

#define COLUMNS_1_0 \
	"int4 text oid oid text int8 float8 int8 float8 int8 int8 int8 int8 int8 int8 int8 int8"

PG_FUNCTION_INFO_V1(pgc_backend_stats);
PG_FUNCTION_INFO_V1(pgc_backend_stats_1_1);

static void
add_process_counters(PgcRow *row, const LockStatsCounters *counters, bool visible)
{
	bool		exact = visible && pgc_source->counts_events;

	pgc_row_count(row, counters->lock_waits, visible);
	pgc_row_time(row, counters->lock_wait_us, visible);
	pgc_row_count(row, counters->lwlock_waits, visible);
	pgc_row_time(row, counters->lwlock_wait_us, visible);
	pgc_row_count(row, counters->fastpath_grants, exact);
	pgc_row_count(row, counters->fastpath_overflows, exact);
	pgc_row_count(row, counters->fastpath_conflicts, exact);
	pgc_row_count(row, counters->fastpath_transfers, exact);
	pgc_row_count(row, counters->vxid_materialized, exact);
	pgc_row_count(row, counters->sinval_sent, exact);
	pgc_row_count(row, counters->sinval_received, exact);
	pgc_row_count(row, counters->sinval_resets, exact);
	pgc_row_count(row, counters->row_queue_joins, exact);
	pgc_row_count(row, counters->row_queue_waits, exact);
	pgc_row_count(row, counters->row_queue_overtakes, exact);
	pgc_row_count(row, counters->lock_yields, exact);
	pgc_row_count(row, counters->lock_yield_passes, exact);
	pgc_row_count(row, counters->notify_group_commits, exact);
	pgc_row_count(row, counters->notify_order_waits, exact);
}

static void
emit_process(PgcRow *row, PgcReader *reader, const LockStatsProcessRow *process)
{
	bool		exited = process->pid == 0;
	bool		visible = exited || pgc_may_see(reader, process->userid);
	PgcProcRef	ref = {.procno = process->procno,.pid = process->pid};
	PgcSession	session = {0};

	if (!exited)
		pgc_session_read(ref, &session, NULL, 0);

	pgc_row_add(row, Int32GetDatum(process->pid), !exited);
	pgc_row_text(row, visible && !exited ? GetBackendTypeDesc(process->backend_type) : NULL);
	pgc_row_oid(row, process->userid);
	pgc_row_oid(row, session.dbid);
	pgc_row_text(row, pgc_text(reader, session.application_name, session.dbid));
	add_process_counters(row, &process->counters, visible);
	pgc_row_emit(row);
}

static void
emit_processes(PgcRow *row)
{
	int			nprocesses;
	LockStatsProcessRow *processes = pgc_process_totals(&nprocesses);
	PgcReader  *reader = pgc_reader_begin();

	for (int i = 0; i < nprocesses; i++)
		emit_process(row, reader, &processes[i]);
	pgc_reader_end(reader);
}

Datum
pgc_backend_stats(PG_FUNCTION_ARGS)
{
	PgcRow		row;

	pgc_require_preload();
	pgc_row_init_older(&row, fcinfo, COLUMNS_1_0);
	emit_processes(&row);
	return (Datum) 0;
}

Datum
pgc_backend_stats_1_1(PG_FUNCTION_ARGS)
{
	PgcRow		row;

	pgc_require_preload();
	pgc_row_init(&row, fcinfo, COLUMNS_1_0 " int8 int8 int8 int8 int8 int8 int8");
	emit_processes(&row);
	return (Datum) 0;
}
