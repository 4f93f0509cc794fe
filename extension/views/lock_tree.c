/*-------------------------------------------------------------------------
 *
 * lock_tree.c
 *	  The rows of the lock_tree view.
 *
 * This is C rather than a recursive query over lock_waits, which can have a
 * row for every pair of sessions, and whose planning could need a catalog
 * that is locked.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "views/incident.h"
#include "views/text_encoding.h"
#include "views/tree_rows.h"

PG_FUNCTION_INFO_V1(pg_contention_lock_tree);

/* blockers.advice says the same at length. */
static const char *const root_advice[] = {
	[PGC_ROOT_GONE] = NULL,
	[PGC_ROOT_PASSING] = "wait",
	[PGC_ROOT_AWAITS_STANDBY] = "check the standby",
	[PGC_ROOT_COMMITTING] = "wait: commits",
	[PGC_ROOT_BACKUP] = "wait: a backup",
	[PGC_ROOT_AUTOVACUUM] = "wait: it yields",
	[PGC_ROOT_WRAPAROUND] = "will not yield",
	[PGC_ROOT_REPLAY] = "wait for replay",
	[PGC_ROOT_SERVICE] = "wait: a worker",
	[PGC_ROOT_PREPARED] = "ROLLBACK/COMMIT PREPARED",
	[PGC_ROOT_NEW_CYCLE] = "cycle: wait",
	[PGC_ROOT_YIELDED_TO] = "wait: DDL yields",
	[PGC_ROOT_CYCLE] = "cycle: cancel",
	[PGC_ROOT_RUNNING] = "wait or cancel",
	[PGC_ROOT_IDLE] = "terminate",
	[PGC_ROOT_BETWEEN_STATEMENTS] = "wait or terminate",
	[PGC_ROOT_AWAITS_CLIENT] = "wait or terminate",
	[PGC_ROOT_RUNNING_WITH_ADVISORY] = "wait or terminate",
	[PGC_ROOT_UNTRACKED] = "wait or terminate",
};

static const char *
root_state(const PgcSession *session)
{
	if (session->kind == PGC_KIND_PREPARED)
		return "prepared";
	if (session->state == STATE_IDLEINTRANSACTION_ABORTED)
		return "idle (aborted)";	/* core's name for it would not fit */
	return pgc_state_name(session->state);
}

static const char *
describe_request(const PgcTarget *target)
{
	return psprintf("(wants %s)", GetLockmodeName(target->tag.locktag_lockmethodid, target->mode));
}

/* All of a group's line but its parent */
static PgcTreeLine
describe_group(PgcReader *reader, const PgcIncident *incident, int group)
{
	const PgcParty *party = &incident->parties[group];
	const PgcSession *session = &party->session;
	const PgcWaiter *waiter = pgc_incident_wait(incident, group);
	PgcTreeLine line = {.pid = session->pid,.waiters = party->waiters,.wait_time = -1};

	if (session->kind == PGC_KIND_PREPARED || pgc_may_see(reader, session->userid))
	{
		line.label = pgc_text(reader, party->query, session->dbid);
		line.state = root_state(session);
		if (incident->nodes[group].parent == PGC_NONE)
			line.advice = root_advice[party->verdict];
		else if (party->should_cancel)
			line.advice = "cancel";
		if (line.label == NULL && session->kind != PGC_KIND_UNKNOWN)
			line.label = psprintf("(%s)", pgc_kind_name(session->kind));
	}

	/* A prepared transaction has no time if it was finished as we looked. */
	if (session->kind == PGC_KIND_PREPARED && session->xact_start != 0)
	{
		const char *gid = pgc_text(reader, session->gid, session->dbid);

		line.label = quote_literal_cstr(gid ? gid : "");
		line.is_gid = true;
	}
	if (waiter != NULL)
	{
		line.state = waiter->yield != NULL ? "yielding" : "waiting";
		line.wait_time = pgc_graph_wait_time(incident->graph, waiter);
	}
	if (line.label == NULL)
		line.label = waiter != NULL ? describe_request(&waiter->target) : "(holds a lock)";
	return line;
}

Datum
pg_contention_lock_tree(PG_FUNCTION_ARGS)
{
	PgcReader  *reader;
	PgcIncident incident;
	PgcTreeLine *lines;
	int		   *line_of;
	int			count = 0;
	PgcRow		row;

	pgc_row_init(&row, fcinfo, PGC_TREE_TYPES);
	reader = pgc_reader_begin();
	incident = pgc_incident_snapshot();

	/* Going tree by tree keeps siblings in the order of their queues. */
	lines = palloc(sizeof(PgcTreeLine) * incident.graph->ngroups);
	line_of = palloc(sizeof(int) * incident.graph->ngroups);
	for (int root = 0; root < incident.graph->ngroups; root++)
	{
		if (incident.nodes[root].parent != PGC_NONE)
			continue;
		for (int i = root; i != PGC_NONE; i = pgc_tree_next(incident.nodes, i))
		{
			lines[count] = describe_group(reader, &incident, i);
			lines[count].parent = i == root ? -1 : line_of[incident.nodes[i].parent];
			line_of[i] = count++;
		}
	}
	pgc_reader_end(reader);

	pgc_emit_tree(&row, lines, count);
	return (Datum) 0;
}
