/*-------------------------------------------------------------------------
 *
 * wait_columns.c
 *	  The columns that lock_waits and lock_wait_history share.
 *
 * pg_locks and pg_blocking_pids() are open to everybody, and so are the role,
 * database and application name in pg_stat_activity, and pg_prepared_xacts.
 * Everything else about a session is shown only to those who may see it there.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "utils/timestamp.h"
#include "utils/wait_event.h"
#include "views/result_row.h"
#include "views/text_encoding.h"
#include "views/wait_columns.h"

static void
put_pid(PgcRow *row, int pid)
{
	pgc_row_add(row, Int32GetDatum(pid), pid != 0);
}

static void
put_time(PgcRow *row, TimestampTz time)
{
	pgc_row_add(row, TimestampTzGetDatum(time), time != 0);
}

static const char *
mode_name(const PgcTarget *target, LOCKMODE mode)
{
	return mode == NoLock ? NULL : GetLockmodeName(target->tag.locktag_lockmethodid, mode);
}

static void
put_waiter(PgcRow *row, PgcReader *reader, const PgcWait *wait, const char *query, bool visible)
{
	const PgcSession *waiter = &wait->waiter;

	/* The startup process has no database of its own. */
	Oid			dbid = OidIsValid(waiter->dbid) ? waiter->dbid : wait->target.dbid;

	put_pid(row, waiter->pid);
	put_pid(row, visible ? waiter->leader_pid : 0);
	pgc_row_oid(row, waiter->userid);
	pgc_row_name(row, pgc_role_name(reader, waiter->userid, InvalidTransactionId));
	pgc_row_text(row, waiter->kind == PGC_KIND_UNKNOWN ? NULL : pgc_valid_text(waiter->application_name));
	pgc_row_oid(row, dbid);
	pgc_row_name(row, pgc_database_name(reader, dbid, InvalidTransactionId));
	pgc_row_add(row, Int64GetDatum(waiter->queryid), visible && waiter->queryid != 0);
	pgc_row_text(row, visible ? pgc_text(reader, query, waiter->dbid) : NULL);
}

static void
put_target(PgcRow *row, const PgcTarget *target, const char *object, bool visible)
{
	bool		shown = visible || !target->is_private;
	uint8		type = target->tag.locktag_type;

	pgc_row_text(row, type <= LOCKTAG_LAST_TYPE ? LockTagTypeNames[type] : NULL);
	pgc_row_text(row, mode_name(target, target->mode));
	pgc_row_oid(row, shown ? target->relid : InvalidOid);
	pgc_row_text(row, shown ? object : NULL);
	pgc_row_add(row, PointerGetDatum(&target->ctid), shown && ItemPointerIsValid(&target->ctid));
	pgc_row_text(row, visible && target->operation[0] != '\0' ? target->operation : NULL);
}

static void
put_blocker(PgcRow *row, PgcReader *reader, const PgcWait *wait, const char *query)
{
	const PgcSession *blocker = &wait->blocker;
	bool		prepared = blocker->kind == PGC_KIND_PREPARED;
	bool		visible = prepared || pgc_may_see(reader, blocker->userid);
	bool		has_session = !prepared && blocker->kind != PGC_KIND_UNKNOWN;
	const char *reason = wait->blocker_holds ? "holds" : "queued_ahead";
	const char *gid = pgc_text(reader, blocker->gid, blocker->dbid);

	/* The empty string is a valid GID. */
	if (gid == NULL && prepared && blocker->xact_start != 0)
		gid = "";

	put_pid(row, blocker->pid);
	pgc_row_oid(row, blocker->userid);
	pgc_row_text(row, has_session ? pgc_valid_text(blocker->application_name) : NULL);
	pgc_row_text(row, visible ? pgc_kind_name(blocker->kind) : NULL);
	pgc_row_text(row, gid);
	pgc_row_text(row, mode_name(&wait->target, wait->blocker_mode));
	pgc_row_text(row, wait->blocker_mode != NoLock ? reason : NULL);
	pgc_row_text(row, visible ? pgc_state_name(blocker->state) : NULL);
	put_time(row, visible ? blocker->xact_start : 0);
	pgc_row_add(row, Int64GetDatum(blocker->queryid), visible && blocker->queryid != 0);
	pgc_row_text(row, visible ? pgc_text(reader, query, blocker->dbid) : NULL);
}

/* A prepared transaction is public, but its statements are its owner's. */
static void
put_causes(PgcRow *row, PgcReader *reader, const PgcWait *wait, const PgcWaitTexts *texts)
{
	const PgcSession *blocker = &wait->blocker;
	const PgcSession *root = &wait->root;
	bool		visible = pgc_may_see(reader, blocker->userid);
	bool		root_has_session = root->kind != PGC_KIND_PREPARED && root->kind != PGC_KIND_UNKNOWN;

	pgc_row_text(row, visible ? pgc_text(reader, texts->blocker_lock_query, blocker->dbid) : NULL);
	pgc_row_text(row, visible ? pgstat_get_wait_event(blocker->wait_event_info) : NULL);
	pgc_row_time(row, wait->blocker_idle_us, visible && pgc_is_idle(blocker) && wait->blocker_idle_us >= 0);
	pgc_row_text(row, pgc_row_lock_name(&wait->target));
	pgc_row_text(row, root_has_session ? pgc_valid_text(root->application_name) : NULL);
	pgc_row_text(row, pgc_may_see(reader, root->userid) ? pgc_text(reader, texts->root_lock_query, root->dbid) : NULL);
}

/* The ctid column points into *wait, which must outlive the values. */
void
pgc_wait_columns(PgcReader *reader, const PgcWait *wait, const PgcWaitTexts *texts,
				 double wait_time, Datum *values, bool *nulls)
{
	PgcRow		row = {0};
	bool		visible = pgc_may_see(reader, wait->waiter.userid);

	put_waiter(&row, reader, wait, texts->query, visible);
	put_target(&row, &wait->target, texts->object, visible);
	put_time(&row, wait->wait_start);
	pgc_row_add(&row, Float8GetDatum(wait_time), wait_time >= 0);
	put_blocker(&row, reader, wait, texts->blocker_query);
	put_pid(&row, wait->root_pid);
	put_causes(&row, reader, wait, texts);

	Assert(row.ncolumns == PGC_WAIT_COLUMNS);
	memcpy(values, row.values, sizeof(Datum) * PGC_WAIT_COLUMNS);
	memcpy(nulls, row.nulls, sizeof(bool) * PGC_WAIT_COLUMNS);
}
