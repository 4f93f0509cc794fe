/*-------------------------------------------------------------------------
 *
 * incident.c
 *	  Who waits for whom right now, and what could be done about it.
 *
 * People follow this advice without checking it.  So nothing is to be ended that
 * has been in the way for less than PGC_PATIENCE_US, nor anything whose end would
 * cost more than a transaction that can be run again.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "store/lock_query.h"
#include "store/time_in_way.h"
#include "utils/wait_event.h"
#include "views/incident.h"

const PgcWaiter *
pgc_incident_wait(const PgcIncident *incident, int group)
{
	int			waiter = incident->graph->groups[group].waiter;

	return waiter != PGC_NONE ? &incident->graph->waiters[waiter] : NULL;
}

static bool
has_waited_long(const PgcIncident *incident, int group)
{
	return pgc_graph_wait_time(incident->graph, pgc_incident_wait(incident, group)) * 1000 >= PGC_PATIENCE_US;
}

/* A cycle is as old as its newest wait. */
static PgcVerdict
judge_cycle(const PgcIncident *incident, int root)
{
	int			member = root;

	do
	{
		if (!has_waited_long(incident, member))
			return PGC_ROOT_NEW_CYCLE;
		member = pgc_graph_first_blocker(incident->graph, pgc_incident_wait(incident, member)).group;
	} while (member != root);
	return PGC_ROOT_CYCLE;
}

/* pg_dump begins by locking its tables, with just this text. */
static bool
locks_like_pg_dump(const PgcLockQuery *lock_query)
{
	const char *mode = lock_query != NULL ? strstr(lock_query->text, " IN ACCESS SHARE MODE") : NULL;

	return mode != NULL && strcmp(mode, " IN ACCESS SHARE MODE") == 0 &&
		strncmp(lock_query->text, "LOCK TABLE ", 11) == 0 && strchr(lock_query->text, '.') != NULL;
}

/* Does it want a lock that no query or change of rows would ask for? */
static bool
is_ddl_request(const PgcTarget *target)
{
	return target->mode > RowExclusiveLock && !pgc_is_notify_lock(&target->tag) &&
		(target->tag.locktag_type == LOCKTAG_RELATION || target->tag.locktag_type == LOCKTAG_OBJECT);
}

/* A migration can wait for its second table while queries wait for its first. */
static bool
holds_up_queries(const PgcIncident *incident, int group)
{
	for (int i = incident->nodes[group].first_child; i != PGC_NONE; i = incident->nodes[i].next_sibling)
	{
		const PgcWaiter *waiter = pgc_incident_wait(incident, i);

		if (waiter->target.tag.locktag_type == LOCKTAG_RELATION && !is_ddl_request(&waiter->target) &&
			pgc_graph_first_blocker(incident->graph, waiter).holds)
			return true;
	}
	return false;
}

/* Is nobody left in a queue behind this request for long enough to matter? */
static bool
lets_others_by(const PgcWaiter *waiter)
{
	return waiter->yield != NULL &&
		(waiter->yield->status.aside || (int64) waiter->yield->status.timeout_ms * 1000 < PGC_PATIENCE_US);
}

static bool
holds_up_only_yielding_ddl(const PgcIncident *incident, int root)
{
	for (int i = incident->nodes[root].first_child; i != PGC_NONE; i = incident->nodes[i].next_sibling)
	{
		const PgcWaiter *waiter = pgc_incident_wait(incident, i);

		if (!is_ddl_request(&waiter->target) || !lets_others_by(waiter))
			return false;

		/* Others may be waiting for a table or a row that it has locked. */
		for (int j = incident->nodes[i].first_child; j != PGC_NONE; j = incident->nodes[j].next_sibling)
		{
			if (pgc_graph_first_blocker(incident->graph, pgc_incident_wait(incident, j)).holds)
				return false;
		}
	}
	return incident->nodes[root].first_child != PGC_NONE;
}

static PgcVerdict
judge_client(const PgcIncident *incident, int group)
{
	const PgcParty *party = &incident->parties[group];
	const PgcSession *session = &party->session;
	const PGPROC *proc = &ProcGlobal->allProcs[incident->graph->groups[group].leader.procno];

	/* The server sets this while it writes and flushes a commit record. */
	if (proc->delayChkptFlags & DELAY_CHKPT_START)
		return PGC_ROOT_COMMITTING;

	/* On the patched server a commit can also wait for another's flush. */
	if (session->wait_event_info != 0 &&
		strcmp(pgstat_get_wait_event(session->wait_event_info), "NotifyCommitOrder") == 0)
		return PGC_ROOT_COMMITTING;

	if (holds_up_only_yielding_ddl(incident, group))
		return PGC_ROOT_YIELDED_TO;

	if (pgc_is_idle(session))
		return pgc_idle_us(session, incident->graph->taken_at) >= PGC_PATIENCE_US ?
			PGC_ROOT_IDLE : PGC_ROOT_BETWEEN_STATEMENTS;
	if (session->state != STATE_RUNNING && session->state != STATE_FASTPATH)
		return PGC_ROOT_UNTRACKED;

	/* A cancel is not acted on while a message is being sent or received. */
	if (session->wait_event_info == WAIT_EVENT_CLIENT_READ || session->wait_event_info == WAIT_EVENT_CLIENT_WRITE)
		return PGC_ROOT_AWAITS_CLIENT;

	/* An advisory lock can outlive the transaction that a cancel ends. */
	return party->advisory != NULL ? PGC_ROOT_RUNNING_WITH_ADVISORY : PGC_ROOT_RUNNING;
}

static PgcVerdict
judge_root(const PgcIncident *incident, int group)
{
	const PgcParty *party = &incident->parties[group];
	const PgcSession *session = &party->session;

	if (session->kind == PGC_KIND_UNKNOWN)
		return PGC_ROOT_GONE;
	if (session->kind == PGC_KIND_STARTUP)
		return PGC_ROOT_REPLAY;
	if (session->kind == PGC_KIND_AUTOVACUUM)
		return PGC_ROOT_AUTOVACUUM;
	if (session->kind == PGC_KIND_AUTOVACUUM_WRAPAROUND)
		return PGC_ROOT_WRAPAROUND;
	if (session->wait_event_info == WAIT_EVENT_SYNC_REP)
		return PGC_ROOT_AWAITS_STANDBY;
	if (pgc_is_backup(session, party->query) || locks_like_pg_dump(party->lock_query))
		return PGC_ROOT_BACKUP;
	if (incident->nodes[group].closes_cycle)
		return judge_cycle(incident, group);
	if (party->in_way_us < PGC_PATIENCE_US)
		return PGC_ROOT_PASSING;
	if (session->kind == PGC_KIND_PREPARED)
		return PGC_ROOT_PREPARED;
	return session->kind == PGC_KIND_CLIENT ? judge_client(incident, group) : PGC_ROOT_SERVICE;
}

static bool
should_cancel(const PgcIncident *incident, int group)
{
	const PgcNode *node = &incident->nodes[group];
	const PgcParty *parties = incident->parties;

	return node->parent != PGC_NONE && parties[group].session.kind == PGC_KIND_CLIENT &&
		is_ddl_request(&pgc_incident_wait(incident, group)->target) &&
		((node->heads_queue && !lets_others_by(pgc_incident_wait(incident, group))) ||
		 holds_up_queries(incident, group)) &&
		has_waited_long(incident, group) &&
		Max(parties[node->parent].in_way_us, parties[node->root].in_way_us) >= PGC_PATIENCE_US;
}

static void
find_advisory_holders(const PgcGraph *graph, PgcParty *parties)
{
	bool	   *seen = palloc0(sizeof(bool) * graph->nholder_sets);

	for (const PgcWaiter *waiter = graph->waiters; waiter < graph->waiters + graph->nwaiters; waiter++)
	{
		const PgcHolderSet *set = &graph->holder_sets[waiter->holder_set];

		if (waiter->target.tag.locktag_type != LOCKTAG_ADVISORY || seen[waiter->holder_set])
			continue;
		seen[waiter->holder_set] = true;
		for (int i = 0; i < set->count; i++)
			parties[set->holders[i].group].advisory = &waiter->target.tag;
	}
	pfree(seen);
}

PgcIncident
pgc_incident_snapshot(void)
{
	PgcGraph   *graph = pgc_graph_snapshot();
	PgcIncident incident = {.graph = graph,.parties = palloc0(sizeof(PgcParty) * graph->ngroups)};
	char	   *buffer = palloc(pgstat_track_activity_query_size);
	int64	   *in_way;
	int		   *waiters;

	/* Read the sessions at once, while they still match the snapshot. */
	for (int i = 0; i < graph->ngroups; i++)
	{
		PgcProcRef	ref = graph->groups[i].leader;

		pgc_session_read(ref, &incident.parties[i].session, buffer, pgstat_track_activity_query_size);
		incident.parties[i].query = pstrdup(buffer);
	}
	in_way = pgc_time_in_way(graph);

	/* One whose transaction has ended since is no longer what we looked at. */
	for (int i = 0; i < graph->ngroups; i++)
	{
		PgcProcRef	ref = graph->groups[i].leader;

		if (ref.pid != 0 && pgc_lxid(&ProcGlobal->allProcs[ref.procno]) != ref.lxid)
			in_way[i] = 0;
	}

	incident.nodes = pgc_tree_build(graph);
	waiters = pgc_tree_count_waiters(graph);
	find_advisory_holders(graph, incident.parties);
	for (int i = 0; i < graph->ngroups; i++)
	{
		incident.parties[i].waiters = waiters[i];
		incident.parties[i].in_way_us = in_way[i];
	}

	for (int i = 0; i < graph->ngroups; i++)
	{
		PgcParty   *party = &incident.parties[i];

		party->should_cancel = should_cancel(&incident, i);
		if (incident.nodes[i].parent != PGC_NONE)
			continue;
		if (incident.nodes[i].main_child != PGC_NONE)
		{
			party->lock_query = palloc(sizeof(PgcLockQuery));
			pgc_lock_query_above(graph, incident.nodes[i].main_child, party->lock_query);
		}
		party->verdict = judge_root(&incident, i);
	}
	return incident;
}
