/*-------------------------------------------------------------------------
 *
 * activity.c
 *	  contention.activity(): the samples of a period, a row for each session.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "utils/fmgrprotos.h"
#include "utils/inet.h"
#include "views/past_reader.h"

PG_FUNCTION_INFO_V1(pgc_activity);

typedef struct Activity
{
	PgcPast		past;
	char		address[64];	/* the last one that was parsed */
	inet		parsed_address;
} Activity;

/* Parsing is slow, and most sessions come from a few hosts. */
static void
put_address(Activity *activity, const char *address)
{
	if (address != NULL && strcmp(address, activity->address) != 0)
	{
		/* inet has no room for an IPv6 address's zone. */
		char	   *without_zone = pnstrdup(address, strcspn(address, "%"));
		inet	   *parsed = DatumGetInetPP(DirectFunctionCall1(inet_in, CStringGetDatum(without_zone)));

		memcpy(&activity->parsed_address, parsed, VARSIZE_ANY(parsed));
		strlcpy(activity->address, address, sizeof(activity->address));
	}
	pgc_row_add(&activity->past.row, InetPGetDatum(&activity->parsed_address), address != NULL && address[0] != '\0');
}

static int
pid_at(const PgcSample *sample, int index)
{
	return index != PGC_SAMPLE_NOBODY ? sample->sessions[index].who.pid : 0;
}

static void
emit_sample(void *arg, const PgcSample *sample)
{
	Activity   *activity = arg;
	PgcPast    *past = &activity->past;
	MemoryContext outer = MemoryContextSwitchTo(past->row_context);

	for (int i = 0; i < sample->nsessions; i++)
	{
		const PgcSampledSession *session = &sample->sessions[i];
		const PgcSampledParty *who = &session->who;

		pgc_put_time(past, sample->time);
		pgc_put_pid(past, who->pid);
		pgc_put_datname(past, who, sample->horizon);
		pgc_put_usename(past, who, sample->horizon);
		pgc_row_text(&past->row, who->application_name);
		put_address(activity, session->client_addr);
		pgc_row_text(&past->row, session->backend_type);
		pgc_row_text(&past->row, session->state == NULL && session->gid != NULL ? "prepared" : session->state);
		pgc_row_text(&past->row, session->wait_event_type);
		pgc_row_text(&past->row, session->wait_event);
		pgc_put_queryid(past, who->queryid);
		pgc_put_text(past, who->query, who->dbid);
		pgc_put_object(past, &session->object, sample->horizon);
		pgc_put_pid(past, pid_at(sample, session->blocker));
		pgc_put_pid(past, pid_at(sample, session->root));
		pgc_put_text(past, session->lock_query, who->dbid);
		pgc_put_text(past, session->gid, who->dbid);
		pgc_put_mode(past, session->mode);
		pgc_put_time(past, session->xact_start);
		pgc_put_time(past, session->wait_start);
		pgc_row_time(&past->row, sample->duration_us, true);
		pgc_past_emit(past);
	}
	MemoryContextSwitchTo(outer);
}

Datum
pgc_activity(PG_FUNCTION_ARGS)
{
	Activity	activity = {0};
	PgcVisitor	visitor = {.arg = &activity,.sample = emit_sample};

	pgc_past_begin(&activity.past, fcinfo,
				   "timestamptz int4 name name text inet text text text text int8 text text int4 int4 "
				   "text text text timestamptz timestamptz float8");
	pgc_scan_history(activity.past.since, activity.past.until, &visitor);
	pgc_reader_end(activity.past.reader);
	return (Datum) 0;
}
