/*-------------------------------------------------------------------------
 *
 * history_names.c
 *	  Giving the history's rows the names that their OIDs have now.
 *
 * The files hold names because an OID means nothing once its table is dropped.
 * A name is looked up by another process, so the writer waits for it, but only
 * briefly.  Whoever reads a row without one tries again by its OID.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "collect/history_names.h"
#include "collect/name_cache.h"
#include "store/redaction.h"
#include "utils/builtins.h"

#define POLL_US 2000
#define POLLS_PER_ROUND 250

/*
 * A table may have been renamed since its name was cached.  Each check starts
 * a process, so we allow a burst of them, and then one in ten seconds.
 */
#define CHECKS_AT_ONCE 20.0
#define US_PER_CHECK (10.0 * USECS_PER_SEC)

static int	polls_left;
static double checks_left = CHECKS_AT_ONCE;
static bool is_checking;
static int64 rest_us;			/* until we poll again after an error */

/*
 * Asking needs dynamic shared memory, and fails if there is none left.  No lock
 * is held by then.  Rows without names are better than no writer.
 */
static bool
poll_names(void)
{
	MemoryContext context = CurrentMemoryContext;
	volatile bool is_pending = false;

	if (rest_us > 0)
		return false;

	PG_TRY();
	{
		is_pending = pgc_name_cache_poll();
	}
	PG_CATCH();
	{
		MemoryContextSwitchTo(context);
		EmitErrorReport();
		FlushErrorState();
		rest_us = USECS_PER_MINUTE;
	}
	PG_END_TRY();
	return is_pending;
}

void
pgc_ask_for_party(const PgcSampledParty *who)
{
	(void) pgc_cached_name(PGC_NAME_ROLE, InvalidOid, who->userid);
	(void) pgc_cached_name(PGC_NAME_DATABASE, InvalidOid, who->dbid);
}

void
pgc_ask_for_object(const PgcSampledObject *object, TimestampTz wait_start)
{
	if (object->name != NULL || !OidIsValid(object->relid))
		return;
	(void) pgc_cached_name(PGC_NAME_RELATION, object->dbid, object->relid);
	if (checks_left >= 1)
		is_checking |= pgc_renew_table_name(object->dbid, object->relid, wait_start);
}

void
pgc_await_names(void)
{
	checks_left -= is_checking;
	is_checking = false;
	for (; poll_names() && polls_left > 0; polls_left--)
		pg_usleep(POLL_US);
}

static const char *
look_up(PgcNameKind kind, Oid dbid, Oid oid)
{
	const char *name = OidIsValid(oid) ? pgc_cached_name(kind, dbid, oid) : NULL;

	return name != NULL ? pstrdup(name) : NULL;
}

void
pgc_name_party(PgcSampledParty *who)
{
	who->usename = look_up(PGC_NAME_ROLE, InvalidOid, who->userid);
	who->datname = look_up(PGC_NAME_DATABASE, InvalidOid, who->dbid);
}

void
pgc_name_object(PgcSampledObject *object)
{
	if (object->name == NULL)
		object->name = look_up(PGC_NAME_RELATION, object->dbid, object->relid);
}

void
pgc_begin_naming(int64 elapsed_us)
{
	rest_us = Max(rest_us - elapsed_us, 0);
	(void) poll_names();
	polls_left = POLLS_PER_ROUND;
	checks_left = Min(checks_left + (double) elapsed_us / US_PER_CHECK, CHECKS_AT_ONCE);
}

const char *
pgc_statement_of(const char *query)
{
	return query[0] != '\0' ? pgc_redact(query) : NULL;
}

PgcSampledParty
pgc_party_of(const PgcSession *session, int64 queryid, const char *query)
{
	PgcSampledParty who = {
		.pid = session->pid,
		.userid = session->userid,
		.dbid = session->dbid,
		.queryid = queryid,
		.query = pgc_statement_of(query),
	};

	if (session->kind != PGC_KIND_UNKNOWN && session->kind != PGC_KIND_PREPARED)
		who.application_name = session->application_name;
	return who;
}

PgcSampledObject
pgc_object_of(const PgcTarget *target, const PgcPastName *name)
{
	PgcSampledObject object = {
		.tag = target->tag,
		.dbid = target->dbid,
		.relid = target->relid,
		.ctid = target->ctid,
		.is_private = target->is_private,
	};

	if (target->tag.locktag_lockmethodid != 0 && target->tag.locktag_type <= LOCKTAG_LAST_TYPE)
		object.locktype = LockTagTypeNames[target->tag.locktag_type];
	if (name->nspname[0] != '\0' && name->relname[0] != '\0')
		object.name = quote_qualified_identifier(name->nspname, name->relname);
	return object;
}
