/*-------------------------------------------------------------------------
 *
 * waits.c
 *	  contention.waits(): the lock waits of a period.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "catalog/pg_type.h"
#include "utils/array.h"
#include "views/past_reader.h"

PG_FUNCTION_INFO_V1(pgc_waits);

static void
put_blocker_pids(PgcPast *past, const PgcPastWait *wait)
{
	Datum		pids[PGC_PAST_BLOCKERS] = {0};
	int			count = Min(Max(wait->nblockers, 0), PGC_PAST_BLOCKERS);

	for (int i = 0; i < count; i++)
		pids[i] = Int32GetDatum(wait->blocker_pids[i]);
	pgc_row_add(&past->row, Int32GetDatum(wait->nblockers), count > 0);
	pgc_row_add(&past->row, PointerGetDatum(construct_array(pids, count, INT4OID, sizeof(int32), true, TYPALIGN_INT)),
				count > 0);
}

static void
put_waiter(PgcPast *past, const PgcPastWait *wait)
{
	const PgcSampledParty *who = &wait->who;

	pgc_put_pid(past, who->pid);
	pgc_put_pid(past, wait->leader_pid);
	pgc_row_oid(&past->row, who->userid);
	pgc_put_usename(past, who, wait->horizon);
	pgc_row_text(&past->row, who->application_name);
	pgc_row_oid(&past->row, who->dbid);
	pgc_put_datname(past, who, wait->horizon);
	pgc_put_queryid(past, who->queryid);
	pgc_put_text(past, who->query, who->dbid);
}

static void
put_target(PgcPast *past, const PgcPastWait *wait)
{
	ItemPointer ctid = palloc(sizeof(ItemPointerData));

	*ctid = wait->object.ctid;
	pgc_row_text(&past->row, wait->object.locktype);
	pgc_put_mode(past, wait->mode);
	pgc_row_oid(&past->row, wait->object.relid);
	pgc_put_object(past, &wait->object, wait->horizon);
	pgc_row_add(&past->row, PointerGetDatum(ctid), ItemPointerIsValid(ctid));
	pgc_row_text(&past->row, wait->operation);
}

static void
put_blocker(PgcPast *past, const PgcPastWait *wait)
{
	const PgcSampledParty *blocker = &wait->blocker;
	const char *reason = wait->blocker_holds ? "holds" : "queued_ahead";

	pgc_put_pid(past, blocker->pid);
	pgc_row_oid(&past->row, blocker->userid);
	pgc_row_text(&past->row, blocker->application_name);
	pgc_row_text(&past->row, wait->blocker_kind);
	pgc_put_text(past, wait->blocker_gid, blocker->dbid);
	pgc_put_mode(past, wait->blocker_mode);
	pgc_row_text(&past->row, wait->blocker_mode != NoLock ? reason : NULL);
	pgc_row_text(&past->row, wait->blocker_state);
	pgc_put_time(past, wait->blocker_xact_start);
	pgc_put_queryid(past, blocker->queryid);
	pgc_put_text(past, blocker->query, blocker->dbid);
}

static void
emit_wait(void *arg, const PgcPastWait *wait)
{
	PgcPast    *past = arg;
	MemoryContext outer = MemoryContextSwitchTo(past->row_context);

	pgc_row_count(&past->row, wait->seq, true);
	pgc_put_time(past, wait->wait_end);
	pgc_row_text(&past->row, wait->phase == PGC_WAIT_ENDED ? wait->outcome : "unfinished");
	put_blocker_pids(past, wait);
	put_waiter(past, wait);
	put_target(past, wait);
	pgc_put_time(past, wait->wait_start);
	pgc_row_time(&past->row, wait->wait_us, true);
	put_blocker(past, wait);
	pgc_put_pid(past, wait->root_pid);
	pgc_put_text(past, wait->blocker_lock_query, wait->blocker.dbid);
	pgc_row_text(&past->row, wait->blocker_wait_event);
	pgc_row_time(&past->row, wait->blocker_idle_us, wait->blocker_idle_us != 0);
	pgc_row_text(&past->row, wait->row_lock_mode);
	pgc_row_text(&past->row, wait->root_application_name);
	pgc_put_text(past, wait->root_lock_query, wait->root_dbid);
	pgc_row_count(&past->row, wait->repeats, true);
	pgc_row_time(&past->row, wait->longest_us, true);
	pgc_past_emit(past);
	MemoryContextSwitchTo(outer);
}

Datum
pgc_waits(PG_FUNCTION_ARGS)
{
	PgcPast		past;
	PgcVisitor	visitor = {.arg = &past,.wait = emit_wait};

	pgc_past_begin(&past, fcinfo,
				   "int8 timestamptz text int4 int4[] int4 int4 oid name text oid name int8 text "
				   "text text oid text tid text timestamptz float8 "
				   "int4 oid text text text text text text timestamptz int8 text "
				   "int4 text text float8 text text text int8 float8");
	pgc_scan_history(past.since, past.until, &visitor);
	pgc_reader_end(past.reader);
	return (Datum) 0;
}
