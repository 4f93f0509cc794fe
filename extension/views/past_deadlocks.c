/*-------------------------------------------------------------------------
 *
 * past_deadlocks.c
 *	  contention.past_deadlocks(): the deadlocks of a period.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "views/past_reader.h"

PG_FUNCTION_INFO_V1(pgc_past_deadlocks);

static void
emit_member(void *arg, const PgcPastDeadlock *member)
{
	PgcPast    *past = arg;
	const PgcSampledParty *who = &member->who;
	MemoryContext outer = MemoryContextSwitchTo(past->row_context);

	pgc_row_count(&past->row, member->deadlock_id, true);
	pgc_put_time(past, member->detected_at);
	pgc_put_pid(past, who->pid);
	pgc_row_add(&past->row, BoolGetDatum(member->victim), true);
	pgc_put_datname(past, who, member->horizon);
	pgc_row_text(&past->row, who->application_name);
	pgc_put_object(past, &member->object, member->horizon);
	pgc_put_mode(past, member->mode);
	pgc_put_text(past, who->query, who->dbid);
	pgc_put_pid(past, member->blocker_pid);
	pgc_put_text(past, member->blocker_lock_query, who->dbid);
	pgc_put_usename(past, who, member->horizon);
	pgc_row_text(&past->row, member->object.locktype);
	pgc_row_text(&past->row, member->row_lock_mode);
	pgc_past_emit(past);
	MemoryContextSwitchTo(outer);
}

Datum
pgc_past_deadlocks(PG_FUNCTION_ARGS)
{
	PgcPast		past;
	PgcVisitor	visitor = {.arg = &past,.deadlock = emit_member};

	pgc_past_begin(&past, fcinfo, "int8 timestamptz int4 bool name text text text text int4 text name text text");
	pgc_scan_history(past.since, past.until, &visitor);
	pgc_reader_end(past.reader);
	return (Datum) 0;
}
