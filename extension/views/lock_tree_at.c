/*-------------------------------------------------------------------------
 *
 * lock_tree_at.c
 *	  contention.lock_tree_at(): the lock tree of the sample nearest to a time.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "utils/timestamp.h"
#include "views/past_reader.h"
#include "views/tree_rows.h"

/* The most that a thinned sample stands for, and a margin */
#define SEARCH_US (11 * USECS_PER_MINUTE)

/* A sample speaks for times this much further off than its own duration. */
#define SLACK_US USECS_PER_SEC

typedef struct Search
{
	TimestampTz at;
	TimestampTz nearest;		/* 0 until one is found */
	bool		is_emitted;
	PgcRow		row;
	PgcReader  *reader;
} Search;

PG_FUNCTION_INFO_V1(pgc_lock_tree_at);

static int64
distance(TimestampTz a, TimestampTz b)
{
	return a > b ? a - b : b - a;
}

static void
consider_sample(void *arg, const PgcSample *sample)
{
	Search	   *search = arg;
	int64		off = distance(sample->time, search->at);

	if (sample->duration_us > 0 && (uint64) off <= sample->duration_us + SLACK_US &&
		(search->nearest == 0 || off < distance(search->nearest, search->at)))
		search->nearest = sample->time;
}

static bool
waits_for_another(const PgcSampledSession *session, int index)
{
	return session->blocker != PGC_SAMPLE_NOBODY && session->root != index;
}

static PgcTreeLine
describe_session(Search *search, const PgcSample *sample, const PgcSampledSession *session)
{
	bool		is_waiting = session->blocker != PGC_SAMPLE_NOBODY || session->object.locktype != NULL;
	PgcTreeLine line = {
		.pid = session->leader_pid != 0 ? session->leader_pid : session->who.pid,
		.waiters = -1,
		.wait_time = is_waiting && session->wait_start != 0 ? (double) (sample->time - session->wait_start) / 1000 : -1,
		.label = pgc_past_text(search->reader, session->who.query, session->who.dbid),
		.state = is_waiting ? "waiting" : session->state,
	};

	if (session->gid != NULL)
	{
		const char *gid = pgc_past_text(search->reader, session->gid, session->who.dbid);

		line.label = quote_literal_cstr(gid != NULL ? gid : "");
		line.is_gid = true;
		line.state = "prepared";
	}
	else if (line.label == NULL)
		line.label = psprintf("(%s)", session->kind != NULL ? session->kind : "unknown");
	if (line.state != NULL && strcmp(line.state, "idle in transaction (aborted)") == 0)
		line.state = "idle (aborted)";
	return line;
}

/* Is it a parallel worker whose query already has a line? */
static bool
repeats_a_line(const PgcSampledSession *session, const PgcTreeLine *lines, int count)
{
	for (int i = 0; session->leader_pid != 0 && i < count; i++)
	{
		if (lines[i].pid == session->leader_pid)
			return true;
	}
	return false;
}

static void
emit_sample(void *arg, const PgcSample *sample)
{
	Search	   *search = arg;
	const PgcSampledSession *sessions = sample->sessions;
	bool	   *blocks = palloc0(sample->nsessions * sizeof(bool));
	int		   *line_of = palloc(sample->nsessions * sizeof(int));
	PgcTreeLine *lines = palloc(sample->nsessions * sizeof(PgcTreeLine));
	int			count = 0;

	if (sample->duration_us == 0 || search->is_emitted)
		return;
	search->is_emitted = true;

	for (int i = 0; i < sample->nsessions; i++)
	{
		line_of[i] = -1;
		if (sessions[i].blocker != PGC_SAMPLE_NOBODY)
			blocks[sessions[i].blocker] = true;
	}

	/* Leaders go first, so that their workers can be left out. */
	for (int workers = 0; workers <= 1; workers++)
	{
		for (int i = 0; i < sample->nsessions; i++)
		{
			if ((sessions[i].leader_pid != 0) != workers ||
				(!blocks[i] && (sessions[i].blocker == PGC_SAMPLE_NOBODY || repeats_a_line(&sessions[i], lines, count))))
				continue;
			line_of[i] = count;
			lines[count++] = describe_session(search, sample, &sessions[i]);
		}
	}

	for (int i = 0; i < sample->nsessions; i++)
	{
		if (line_of[i] >= 0)
			lines[line_of[i]].parent = waits_for_another(&sessions[i], i) ? line_of[sessions[i].blocker] : -1;
	}
	pgc_emit_tree(&search->row, lines, count);
}

Datum
pgc_lock_tree_at(PG_FUNCTION_ARGS)
{
	Search		search = {.at = PG_GETARG_TIMESTAMPTZ(0)};
	PgcVisitor	visitor = {.arg = &search,.sample = consider_sample};

	pgc_require_history();
	if (TIMESTAMP_NOT_FINITE(search.at))
		ereport(ERROR,
				errcode(ERRCODE_INVALID_PARAMETER_VALUE),
				errmsg("the time of a lock tree must be finite"));
	pgc_row_init(&search.row, fcinfo, PGC_TREE_TYPES);

	pgc_scan_history(search.at - SEARCH_US, search.at + SEARCH_US, &visitor);
	if (search.nearest == 0)
	{
		ereport(NOTICE,
				errmsg("the history has no sample from %s", timestamptz_to_str(search.at)),
				errhint("The view contention.info says how far back it reaches."));
		return (Datum) 0;
	}

	search.reader = pgc_reader_begin();
	visitor.sample = emit_sample;
	pgc_scan_history(search.nearest, search.nearest, &visitor);
	pgc_reader_end(search.reader);
	return (Datum) 0;
}
