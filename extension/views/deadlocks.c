/*-------------------------------------------------------------------------
 *
 * deadlocks.c
 *	  The rows of the deadlocks view.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "store/deadlock_ring.h"
#include "utils/timestamp.h"
#include "views/object_text.h"
#include "views/result_row.h"
#include "views/text_encoding.h"

PG_FUNCTION_INFO_V1(pgc_deadlocks);

static void
emit_member(PgcRow *row, PgcReader *reader, const PgcDeadlockMember *member)
{
	const PgcSession *session = &member->session;
	const PgcTarget *target = &member->target;
	uint8		type = target->tag.locktag_type;
	bool		has_tag = target->tag.locktag_lockmethodid != 0;

	pgc_row_count(row, member->deadlock_id, true);
	pgc_row_add(row, TimestampTzGetDatum(member->detected_at), true);
	pgc_row_add(row, Int32GetDatum(session->pid), true);
	pgc_row_add(row, BoolGetDatum(member->position == 0), true);
	pgc_row_name(row, pgc_database_name(reader, session->dbid, InvalidTransactionId));
	pgc_row_text(row, session->kind != PGC_KIND_UNKNOWN ? pgc_valid_text(session->application_name) : NULL);
	pgc_row_text(row, has_tag ? pgc_past_object_text(reader, target, &member->name) : NULL);
	pgc_row_text(row, target->mode != NoLock ? GetLockmodeName(DEFAULT_LOCKMETHOD, target->mode) : NULL);
	pgc_row_text(row, pgc_text(reader, member->query, session->dbid));
	pgc_row_add(row, Int32GetDatum(member->blocker_pid), true);
	pgc_row_text(row, pgc_may_see(reader, member->blocker_userid) ?
				 pgc_text(reader, member->blocker_lock_query.text, member->blocker_dbid) : NULL);
	pgc_row_name(row, pgc_role_name(reader, session->userid, InvalidTransactionId));
	pgc_row_text(row, has_tag && type <= LOCKTAG_LAST_TYPE ? LockTagTypeNames[type] : NULL);
	pgc_row_text(row, pgc_row_lock_name(target));
	pgc_row_emit(row);
}

Datum
pgc_deadlocks(PG_FUNCTION_ARGS)
{
	PgcDeadlockMember *members;
	PgcReader  *reader;
	PgcRow		row;
	int			count = 0;
	uint64		seq;
	uint64		end;

	pgc_require_preload();
	pgc_row_init(&row, fcinfo, "int8 timestamptz int4 bool name text text text text int4 text name text text");
	reader = pgc_reader_begin();

	pgc_deadlock_range(&seq, &end);
	members = palloc(sizeof(PgcDeadlockMember) * (end - seq));
	for (; seq < end; seq++)
	{
		PgcDeadlockMember *member = &members[count];

		if (!pgc_deadlock_read(seq, member) || !pgc_may_see(reader, member->session.userid))
			continue;
		pgc_expect_relation(reader, member->target.dbid, member->target.relid);
		count++;
	}

	for (int i = 0; i < count; i++)
		emit_member(&row, reader, &members[i]);
	pgc_reader_end(reader);
	return (Datum) 0;
}
