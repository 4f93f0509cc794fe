/*-------------------------------------------------------------------------
 *
 * session_sample.c
 *	  One look at every session.
 *
 * An idle session costs two unlocked reads.  The lock manager's locks are taken
 * only if somebody waits for a heavyweight lock, and then as the live views
 * take them, so a sample blames whom they would.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include <netdb.h>

#include "access/twophase.h"
#include "collect/session_sample.h"
#include "common/ip.h"
#include "inspect/snapshot_blockers.h"
#include "storage/lmgr.h"
#include "store/lock_query.h"
#include "utils/memutils.h"
#include "utils/wait_event.h"

#define WAIT_CLASS(event) ((event) & 0xFF000000U)

/* Each lookup scans the serializable transactions, so a sample makes few. */
#define MAX_SAFE_SNAPSHOT_LOOKUPS 16

/* What is remembered of a process or a prepared transaction between samples */
typedef struct Watch
{
	int			pid;
	TimestampTz seen_at;
	uint32		wait_event_info;
	TimestampTz state_change;
	TimestampTz wait_start;

	/* From when it was last a root */
	TimestampTz root_at;		/* 0 if it has waited since */
	TimestampTz xact_start;
	TimestampTz blocking_since;
} Watch;

/* What is known of a session besides what the sample keeps */
typedef struct Member
{
	int			procno;
	uint32		wait_event_info;
	TimestampTz waited_for_since;	/* by its earliest direct waiter, or 0 */
	bool		has_lock_query;
} Member;

typedef struct Look
{
	TimestampTz time;
	TimestampTz previous_time;
	int			count;
	PgcSampledSession *sessions;
	Member	   *members;		/* parallel to "sessions" */
	int		   *index_of;		/* by procno, or PGC_SAMPLE_NOBODY */
} Look;

/* By procno.  Only the pages that get used take memory. */
static Watch *watches;
static PgcSampledSession *sessions;
static Member *members;
static TimestampTz last_look;

static const char *
copy_text(const char *text)
{
	return text[0] != '\0' ? pstrdup(text) : NULL;
}

void
pgc_sample_party(PgcSampledParty *who, const PgcSession *session, const char *query)
{
	memset(who, 0, sizeof(PgcSampledParty));
	who->pid = session->pid;
	who->userid = session->userid;
	who->dbid = session->dbid;
	who->application_name = copy_text(session->application_name);
	who->queryid = session->queryid;
	who->query = copy_text(query);
}

void
pgc_sample_object(PgcSampledObject *object, const PgcTarget *target)
{
	memset(object, 0, sizeof(PgcSampledObject));
	object->tag = target->tag;
	object->locktype = GetLockNameFromTagType(target->tag.locktag_type);
	object->dbid = target->dbid;
	object->relid = target->relid;
	object->ctid = target->ctid;
	object->is_private = target->is_private;
}

/* NULL for a Unix socket, as in pg_stat_activity */
static const char *
address_text(const SockAddr *address)
{
	char		host[NI_MAXHOST];

	if (address->addr.ss_family != AF_INET && address->addr.ss_family != AF_INET6)
		return NULL;
	if (pg_getnameinfo_all(&address->addr, (int) address->salen, host, sizeof(host), NULL, 0, NI_NUMERICHOST) != 0)
		return NULL;
	return pstrdup(host);
}

/* Waits for one event by one statement, in successive samples, count as one. */
static TimestampTz
watch_wait_event(const Look *look, Watch *watch, const PgcSession *session)
{
	if (watch->pid != session->pid)
		memset(watch, 0, sizeof(Watch));
	if (watch->seen_at != look->previous_time || watch->wait_event_info != session->wait_event_info ||
		watch->state_change != session->state_change)
		watch->wait_start = look->time;

	watch->pid = session->pid;
	watch->seen_at = look->time;
	watch->wait_event_info = session->wait_event_info;
	watch->state_change = session->state_change;
	return session->wait_event_info != 0 ? watch->wait_start : 0;
}

/* Put a session in the sample unless it is there, and return its index. */
static int
include(Look *look, PgcProcRef ref)
{
	char		query[PGC_HISTORY_QUERY_SIZE];
	PgcSession	session;
	PgcSampledSession *sampled;
	bool		is_process;

	if (look->index_of[ref.procno] != PGC_SAMPLE_NOBODY)
		return look->index_of[ref.procno];

	is_process = pgc_session_read(ref, &session, query, sizeof(query)) && session.kind != PGC_KIND_PREPARED;
	memset(&look->members[look->count], 0, sizeof(Member));
	look->members[look->count].procno = ref.procno;
	look->members[look->count].wait_event_info = session.wait_event_info;
	sampled = &look->sessions[look->count];
	memset(sampled, 0, sizeof(PgcSampledSession));

	pgc_sample_party(&sampled->who, &session, query);
	sampled->leader_pid = session.leader_pid;
	sampled->client_addr = address_text(&session.client_addr);
	sampled->kind = pgc_kind_name(session.kind);
	sampled->is_backup = pgc_is_backup(&session, query);
	sampled->gid = session.kind == PGC_KIND_PREPARED ? pstrdup(session.gid) : NULL;
	sampled->xact_start = session.xact_start;
	sampled->state_change = session.state_change;
	sampled->wait_start = watch_wait_event(look, &watches[ref.procno], &session);
	sampled->blocker = sampled->root = PGC_SAMPLE_NOBODY;
	if (is_process)
	{
		sampled->backend_type = session.leader_pid != 0 ? "parallel worker" : GetBackendTypeDesc(session.backend_type);
		sampled->state = pgc_state_name(session.state);
		sampled->wait_event_type = pgstat_get_wait_event_type(session.wait_event_info);
		sampled->wait_event = pgstat_get_wait_event(session.wait_event_info);
	}

	look->index_of[ref.procno] = look->count;
	return look->count++;
}

static void
set_blocker(Look *look, int waiter, int blocker, int root)
{
	PgcSampledSession *sampled = &look->sessions[waiter];
	TimestampTz *since = &look->members[blocker].waited_for_since;

	sampled->blocker = blocker;
	sampled->root = root;
	if (*since == 0 || sampled->wait_start < *since)
		*since = sampled->wait_start;
}

/* Give a blocker the statement with which it got in the way of group "child". */
static void
set_lock_query(Look *look, int blocker, const PgcGraph *graph, int child)
{
	PgcLockQuery lock_query;

	if (look->members[blocker].has_lock_query || child == PGC_NONE)
		return;
	look->members[blocker].has_lock_query = true;
	if (pgc_lock_query_above(graph, child, &lock_query))
	{
		look->sessions[blocker].lock_queryid = lock_query.queryid;
		look->sessions[blocker].lock_query = copy_text(lock_query.text);
	}
}

static void
add_lock_wait(Look *look, const PgcGraph *graph, const PgcNode *nodes, const PgcWaiter *waiter)
{
	int			index = include(look, waiter->ref);
	PgcSampledSession *sampled = &look->sessions[index];
	PgcEdge		edge = pgc_graph_first_blocker(graph, waiter);
	int			root_group;
	int			blocker;
	int			root;

	/* The session was read a moment after the graph, and may have moved on. */
	pgc_sample_object(&sampled->object, &waiter->target);
	sampled->wait_event_type = "Lock";
	sampled->wait_event = sampled->object.locktype;
	sampled->wait_start = waiter->wait_start != 0 ? waiter->wait_start : look->time;
	sampled->mode = waiter->target.mode;
	sampled->operation = copy_text(waiter->target.operation);
	sampled->row_lock_mode = pgc_row_lock_name(&waiter->target);
	if (edge.group == PGC_NONE)
		return;

	root_group = nodes[edge.group].root;
	blocker = include(look, graph->groups[edge.group].leader);
	root = include(look, graph->groups[root_group].leader);
	set_blocker(look, index, blocker, root);
	sampled->blocker_mode = edge.mode;
	sampled->blocker_holds = edge.holds;
	sampled->blocker_yields = !edge.holds && graph->waiters[graph->groups[edge.group].waiter].yield != NULL;

	set_lock_query(look, root, graph, nodes[root_group].main_child);
	if (edge.holds && waiter->target.tag.locktag_type == LOCKTAG_RELATION)
		set_lock_query(look, blocker, graph, waiter->group);
}

/* Unlocked, and so only a first sieve: is it doing or waiting for anything? */
static bool
seems_busy(PGPROC *proc)
{
	uint32		event = ((volatile PGPROC *) proc)->wait_event_info;
	volatile PgBackendStatus *status;

	if (proc->pid == 0 || WAIT_CLASS(event) == PG_WAIT_ACTIVITY)
		return false;
	status = pgc_status_entry(proc);
	if (status == NULL || status->st_procpid != proc->pid)
		return false;

	/* With track_activities off, there is only the wait event to go by. */
	if (status->st_state == STATE_DISABLED)
		return event != WAIT_EVENT_CLIENT_READ;

	/* A walsender is "active" while it waits for WAL to send. */
	if (status->st_backendType == B_WAL_SENDER)
		return WAIT_CLASS(event) != PG_WAIT_CLIENT && status->st_state != STATE_IDLE;

	/* A background process has no state, and rests in one of these. */
	if (status->st_state == STATE_UNDEFINED)
		return WAIT_CLASS(event) != PG_WAIT_TIMEOUT && WAIT_CLASS(event) != PG_WAIT_EXTENSION &&
			WAIT_CLASS(event) != PG_WAIT_CLIENT;

	return status->st_state != STATE_IDLE || WAIT_CLASS(event) == PG_WAIT_LWLOCK;
}

static void
add_snapshot_waits(Look *look)
{
	int			lookups = 0;

	for (int i = 0; i < look->count; i++)
	{
		uint32		event = look->members[i].wait_event_info;
		PGPROC	   *proc = NULL;
		int			blocker;
		int			root;

		if (look->sessions[i].object.locktype != NULL)
			continue;
		if (event == WAIT_EVENT_SAFE_SNAPSHOT && lookups++ < MAX_SAFE_SNAPSHOT_LOOKUPS)
			proc = pgc_safe_snapshot_blocker(look->sessions[i].who.pid);
		else if (event == WAIT_EVENT_RECOVERY_CONFLICT_SNAPSHOT)
			proc = pgc_replay_snapshot_blocker();
		if (proc == NULL)
			continue;

		blocker = include(look, pgc_proc_ref(proc));
		root = look->sessions[blocker].root;

		/*
		 * The blocker may be waiting for a lock of this very session.  The
		 * server does not detect such a deadlock.
		 */
		if (root == PGC_SAMPLE_NOBODY || root == i)
			root = blocker;
		set_blocker(look, i, blocker, root);
		look->sessions[i].blocker_holds = true;
	}
}

/*
 * Since when has a root been in the way?  Neither its transaction's age nor its
 * waiters' can tell: in a long queue that moves, both are great.  It is the same
 * obstacle as before if it is the same transaction, or if it was the root last
 * time and somebody has been waiting for it throughout.
 */
static void
watch_root(const Look *look, int index)
{
	PgcSampledSession *root = &look->sessions[index];
	Watch	   *watch = &watches[look->members[index].procno];
	TimestampTz waited_for_since = look->members[index].waited_for_since;
	bool		same_transaction = root->xact_start != 0 && root->xact_start == watch->xact_start;
	bool		throughout = watch->root_at == look->previous_time && waited_for_since <= look->previous_time;

	if (watch->root_at == 0 || !(same_transaction || throughout))
		watch->blocking_since = Max(waited_for_since, look->previous_time);
	watch->xact_start = root->xact_start;
	watch->root_at = look->time;
	root->blocking_since = watch->blocking_since;
}

static void
watch_roots(const Look *look)
{
	for (int i = 0; i < look->count; i++)
	{
		if (look->sessions[i].blocker != PGC_SAMPLE_NOBODY)
			watches[look->members[i].procno].root_at = 0;
		else if (look->members[i].waited_for_since != 0)
			watch_root(look, i);
	}
}

static void
begin_look(Look *look, const PgcSample *sample)
{
	Size		nprocs = ProcGlobal->allProcCount + max_prepared_xacts;

	if (watches == NULL)
	{
		watches = MemoryContextAllocZero(TopMemoryContext, nprocs * sizeof(Watch));
		sessions = MemoryContextAlloc(TopMemoryContext, nprocs * sizeof(PgcSampledSession));
		members = MemoryContextAlloc(TopMemoryContext, nprocs * sizeof(Member));
	}

	look->time = sample->time;
	look->previous_time = last_look != 0 && last_look < sample->time ? last_look : sample->time;
	look->count = 0;
	look->sessions = sessions;
	look->members = members;
	look->index_of = palloc(nprocs * sizeof(int));
	for (Size i = 0; i < nprocs; i++)
		look->index_of[i] = PGC_SAMPLE_NOBODY;
	last_look = sample->time;
}

void
pgc_sample_sessions(PgcSample *sample)
{
	PgcGraph   *graph = pgc_graph_snapshot();
	Look		look;

	begin_look(&look, sample);

	/* The waiters come first, while they still match the graph. */
	if (graph->nwaiters > 0)
	{
		PgcNode    *nodes = pgc_tree_build(graph);

		for (int i = 0; i < graph->nwaiters; i++)
			add_lock_wait(&look, graph, nodes, &graph->waiters[i]);
	}

	for (uint32 procno = 0; procno < ProcGlobal->allProcCount; procno++)
	{
		PGPROC	   *proc = &ProcGlobal->allProcs[procno];

		if (seems_busy(proc))
			include(&look, pgc_proc_ref(proc));
	}

	add_snapshot_waits(&look);
	watch_roots(&look);

	sample->sessions = look.sessions;
	sample->nsessions = look.count;
}
