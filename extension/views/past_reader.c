/*-------------------------------------------------------------------------
 *
 * past_reader.c
 *	  What the functions over the history's files have in common.
 *
 * The files show every role's sessions and nothing is masked, so all these
 * functions are for roles that may see everything.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "access/transam.h"
#include "common/string.h"
#include "mb/pg_wchar.h"
#include "utils/memutils.h"
#include "utils/timestamp.h"
#include "views/object_text.h"
#include "views/past_reader.h"
#include "views/text_encoding.h"

void
pgc_require_history(void)
{
	PgcReader  *reader = pgc_reader_begin();

	if (!pgc_may_see_all(reader))
		ereport(ERROR,
				errcode(ERRCODE_INSUFFICIENT_PRIVILEGE),
				errmsg("permission denied to read the history of pg_contention"),
				errdetail("Only roles with the privileges of \"pg_read_all_stats\" may read it."),
				errhint("Grant \"pg_monitor\" to this role, or use the view contention.lock_wait_history."));
	pgc_reader_end(reader);
	pgc_require_preload();
}

void
pgc_past_period(FunctionCallInfo fcinfo, TimestampTz *since, TimestampTz *until)
{
	TimestampTz now = GetCurrentTimestamp();

	pgc_require_history();
	*until = PG_ARGISNULL(1) ? now : PG_GETARG_TIMESTAMPTZ(1);
	if (PG_ARGISNULL(0))
		*since = *until == DT_NOBEGIN ? *until : Min(*until, now) - USECS_PER_HOUR;
	else
		*since = PG_GETARG_TIMESTAMPTZ(0);

	/* A period that has yet to begin is merely empty. */
	if (*since > *until && !PG_ARGISNULL(1))
		ereport(ERROR,
				errcode(ERRCODE_INVALID_PARAMETER_VALUE),
				errmsg("\"since\" must not be later than \"until\""),
				errhint("Give the earlier time first."));
}

void
pgc_past_begin(PgcPast *past, FunctionCallInfo fcinfo, const char *types)
{
	pgc_past_period(fcinfo, &past->since, &past->until);
	pgc_row_init(&past->row, fcinfo, types);
	past->reader = pgc_reader_begin();
	past->row_context = AllocSetContextCreate(CurrentMemoryContext, "pg_contention past row", ALLOCSET_DEFAULT_SIZES);
}

void
pgc_past_emit(PgcPast *past)
{
	pgc_row_emit(&past->row);
	MemoryContextReset(past->row_context);
}

void
pgc_put_pid(PgcPast *past, int pid)
{
	pgc_row_add(&past->row, Int32GetDatum(pid), pid != 0);
}

void
pgc_put_time(PgcPast *past, TimestampTz time)
{
	pgc_row_add(&past->row, TimestampTzGetDatum(time), time != 0);
}

void
pgc_put_queryid(PgcPast *past, int64 queryid)
{
	pgc_row_add(&past->row, Int64GetDatum(queryid), queryid != 0);
}

void
pgc_put_mode(PgcPast *past, LOCKMODE mode)
{
	pgc_row_text(&past->row, mode != NoLock ? GetLockmodeName(DEFAULT_LOCKMETHOD, mode) : NULL);
}

const char *
pgc_past_text(PgcReader *reader, const char *raw, Oid dbid)
{
	if (raw == NULL || pg_is_ascii(raw))
		return raw;

	/* The database is gone.  Other encodings hardly ever pass for UTF-8. */
	if (pgc_text_encoding() == PG_UTF8 && pgc_database_encoding(reader, dbid) < 0)
		return pgc_valid_text(raw);
	return pgc_text(reader, raw, dbid);
}

void
pgc_put_text(PgcPast *past, const char *raw, Oid dbid)
{
	pgc_row_text(&past->row, pgc_past_text(past->reader, raw, dbid));
}

/* Can a catalog row's XID be compared with this one, of perhaps long ago? */
static bool
is_comparable(FullTransactionId horizon)
{
	return FullTransactionIdIsValid(horizon) &&
		U64FromFullTransactionId(ReadNextFullTransactionId()) - U64FromFullTransactionId(horizon) <= PG_INT32_MAX;
}

void
pgc_put_usename(PgcPast *past, const PgcSampledParty *who, FullTransactionId horizon)
{
	const char *name = who->usename;

	if (name == NULL && OidIsValid(who->userid) && is_comparable(horizon))
		name = pgc_role_name(past->reader, who->userid, XidFromFullTransactionId(horizon));
	pgc_row_name(&past->row, name);
}

void
pgc_put_datname(PgcPast *past, const PgcSampledParty *who, FullTransactionId horizon)
{
	const char *name = who->datname;

	if (name == NULL && OidIsValid(who->dbid) && is_comparable(horizon))
		name = pgc_database_name(past->reader, who->dbid, XidFromFullTransactionId(horizon));
	pgc_row_name(&past->row, name);
}

void
pgc_put_object(PgcPast *past, const PgcSampledObject *object, FullTransactionId horizon)
{
	if (object->name != NULL || object->locktype == NULL)
		pgc_put_text(past, object->name, object->dbid);
	else
	{
		PgcTarget	target = {.tag = object->tag,.dbid = object->dbid,.relid = object->relid};
		PgcPastName name = {.horizon = horizon};

		pgc_row_text(&past->row, pgc_past_object_text(past->reader, &target, &name));
	}
}
