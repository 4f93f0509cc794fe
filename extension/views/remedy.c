/*-------------------------------------------------------------------------
 *
 * remedy.c
 *	  The advice and the command for one root of a wait chain.
 *
 * incident.c decides, and this file puts it into words.
 *
 * A command can be pasted minutes later, when the pid is serving somebody else's
 * transaction.  So it signals a process only if that is still as we saw it.  It
 * reads pg_stat_get_activity(), because the view on top of that function would
 * wait if pg_authid or pg_database were locked.
 *
 * A superuser runs a command, in a database where others may have created
 * functions and operators.  So every name in it has its schema.  That rules out
 * IN and IS DISTINCT FROM, which look for their operator in search_path.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "lib/stringinfo.h"
#include "storage/predicate_internals.h"
#include "utils/builtins.h"
#include "utils/datetime.h"
#include "utils/formatting.h"
#include "utils/guc.h"
#include "utils/wait_event.h"
#include "views/remedy.h"
#include "views/text_encoding.h"
#include "views/yield_text.h"

#define EQUALS " OPERATOR(pg_catalog.=) "
#define NOT_AFTER " OPERATOR(pg_catalog.<=) "

/* This comes first, so that the reader does not find out by trying. */
#define ASK_A_SUPERUSER "Your role may not stop a superuser's session, so pass this advice and its command to a superuser. "

/* The same under every DateStyle and TimeZone */
static char *
time_literal(TimestampTz time)
{
	struct pg_tm fields;
	fsec_t		fraction;
	char		buffer[MAXDATELEN + 1];

	if (timestamp2tm(time, NULL, &fields, &fraction, NULL, NULL) != 0)
		return "NULL";
	EncodeDateTime(&fields, fraction, false, 0, NULL, USE_ISO_DATES, buffer);
	return psprintf("'%s+00'", buffer);
}

static char *
duration_text(int64 microseconds)
{
	int64		seconds = Max(microseconds, 0) / USECS_PER_SEC;

	if (seconds < 2 * SECS_PER_MINUTE)
		return psprintf("%d s", (int) seconds);
	if (seconds < 2 * SECS_PER_HOUR)
		return psprintf("%d min", (int) (seconds / SECS_PER_MINUTE));
	return psprintf("%d h", (int) (seconds / SECS_PER_HOUR));
}

/*
 * A command that signals the processes which meet one condition in pg_locks and
 * another in pg_stat_get_activity().
 *
 * Reading pg_locks can take long, and meanwhile a session can go on to its next
 * transaction.  So the lateral reference puts the look at each session last,
 * just before its signal.  A transaction keeps its first look at the sessions,
 * and the innermost subquery drops that look before ours is taken.
 */
static char *
signal_command(const char *function, const char *in_locks, const char *in_activity)
{
	return psprintf("SELECT pg_catalog.%s(pid) FROM (SELECT DISTINCT pid AS target FROM pg_catalog.pg_locks WHERE %s) l, "
					"pg_catalog.pg_stat_get_activity((SELECT target FROM pg_catalog.pg_stat_clear_snapshot())) a WHERE %s;",
					function, in_locks, in_activity);
}

/*
 * The condition on pg_locks that a party is still in the transaction that held
 * its locks.  Its start does not tell, since transactions that were sent in one
 * message share that.
 */
static char *
same_virtual_xid(const PgcIncident *incident, int party)
{
	return psprintf("pid" EQUALS "%d AND pg_catalog.split_part(virtualtransaction, '/', 2)" EQUALS "'%u'",
					incident->parties[party].session.pid, incident->graph->groups[party].leader.lxid);
}

static char *
signal_root(const PgcIncident *incident, int party, const char *function)
{
	const PgcParty *root = &incident->parties[party];
	const PgcSession *session = &root->session;
	const char *seen_at = time_literal(incident->graph->taken_at);

	/*
	 * Once the server has broken a cycle, the survivor is to be left alone,
	 * even if it has come to another lock.
	 */
	if (session->xact_start != 0 && root->verdict == PGC_ROOT_CYCLE)
		return signal_command(function,
							  psprintf("%s AND waitstart" NOT_AFTER "%s", same_virtual_xid(incident, party), seen_at),
							  psprintf("xact_start" EQUALS "%s AND wait_event_type" EQUALS "'Lock'",
									   time_literal(session->xact_start)));

	/* By the time that this is run, it may be waiting for a standby. */
	if (session->xact_start != 0)
		return signal_command(function, same_virtual_xid(incident, party),
							  psprintf("xact_start" EQUALS "%s AND coalesce(wait_event, '') OPERATOR(pg_catalog.<>) 'SyncRep'",
									   time_literal(session->xact_start)));

	/*
	 * With no transaction to know it by, check that it has not let go of the
	 * lock.  Either it has run nothing since, or it still blocks a wait from
	 * back then, which would have been served before it got the lock again.
	 */
	if (root->advisory != NULL && pgc_is_idle(session))
		return signal_command(function, psprintf("pid" EQUALS "%d", session->pid),
							  psprintf("xact_start IS NULL AND (state_change" NOT_AFTER "%s OR EXISTS ("
									   "SELECT FROM pg_catalog.pg_locks w WHERE waitstart" NOT_AFTER "%s "
									   "AND a.pid" EQUALS "ANY (pg_catalog.pg_blocking_pids(w.pid))))",
									   seen_at, seen_at));
	return NULL;
}

static const char *
root_command(const PgcIncident *incident, int root)
{
	switch (incident->parties[root].verdict)
	{
		case PGC_ROOT_CYCLE:
		case PGC_ROOT_RUNNING:
			return signal_root(incident, root, "pg_cancel_backend");
		case PGC_ROOT_IDLE:
		case PGC_ROOT_BETWEEN_STATEMENTS:
		case PGC_ROOT_AWAITS_CLIENT:
		case PGC_ROOT_RUNNING_WITH_ADVISORY:
			return signal_root(incident, root, "pg_terminate_backend");
		default:
			return NULL;
	}
}

/* A CONCURRENTLY command commits as it goes, so ending it does not undo it. */
static void
add_leftovers(StringInfo advice, const PgcParty *party)
{
	const char *query = asc_tolower(party->query, strlen(party->query));

	if (pgc_is_idle(&party->session) || strstr(query, "concurrently") == NULL)
		return;
	if (strstr(query, "detach") != NULL && strstr(query, "partition") != NULL)
		appendStringInfo(advice, " Stopping pid %d can leave its detach pending: "
						 "complete that with ALTER TABLE ... DETACH PARTITION ... FINALIZE.", party->session.pid);
	else if (strstr(query, "index") != NULL)
		appendStringInfo(advice, " Stopping pid %d can leave an invalid index, which slows writes until you drop it.",
						 party->session.pid);
}

static bool
waits_for_pin(const PgcSession *session)
{
	return (session->wait_event_info & 0xFF000000U) == PGC_WAIT_BUFFER_PIN;
}

/* What a running statement is itself held up by, as the end of a sentence */
static const char *
describe_own_wait(const PgcSession *session)
{
	int			pid;

	if (session->wait_event_info == 0)
		return "";
	if (session->wait_event_info == WAIT_EVENT_SAFE_SNAPSHOT &&
		GetSafeSnapshotBlockingPids(session->pid, &pid, 1) > 0)
		return psprintf(", and is itself waiting for the serializable transaction of pid %d to end", pid);
	if (waits_for_pin(session))
		return ", and is itself waiting for a page that another session's open cursor or scan has pinned";
	return psprintf(", and is now in wait event %s:%s", pgstat_get_wait_event_type(session->wait_event_info),
					pgstat_get_wait_event(session->wait_event_info));
}

/* What the root is doing.  This never suggests ending it. */
static const char *
describe_root(const PgcParty *root, TimestampTz now)
{
	const PgcSession *session = &root->session;
	const char *in_state = duration_text(now - session->state_change);

	switch (root->verdict)
	{
		case PGC_ROOT_GONE:
			break;
		case PGC_ROOT_PASSING:
			return "It has been in the way for less than a second, or holds a lock that the server gives up by itself.";
		case PGC_ROOT_AWAITS_STANDBY:
			return "Its commit is waiting for a synchronous standby, and keeps its locks until the standby answers.";
		case PGC_ROOT_COMMITTING:
			return "It is committing, and waits for the WAL to reach the disk.";
		case PGC_ROOT_BACKUP:
			return "It is a backup, which keeps its tables locked until it finishes.";
		case PGC_ROOT_AUTOVACUUM:
			return "It is autovacuum, which gives way once a waiter has waited for deadlock_timeout.";
		case PGC_ROOT_WRAPAROUND:
			return "It is an autovacuum that prevents transaction ID wraparound. It does not give way, and would start again at once.";
		case PGC_ROOT_REPLAY:
			return "It is WAL replay, which holds the locks of a transaction on the primary.";
		case PGC_ROOT_SERVICE:
			return psprintf("It is a %s%s.", GetBackendTypeDesc(session->backend_type), describe_own_wait(session));
		case PGC_ROOT_PREPARED:
			return psprintf("It was prepared %s ago, and keeps its locks until it is finished, even over a restart.",
							duration_text(now - session->xact_start));
		case PGC_ROOT_NEW_CYCLE:
		case PGC_ROOT_CYCLE:
			return "It is in a cycle of waits, which the server breaks after deadlock_timeout.";
		case PGC_ROOT_YIELDED_TO:
			return psprintf("It has been in the way for %s, but the only waiter is DDL that lets other sessions pass.",
							duration_text(root->in_way_us));
		case PGC_ROOT_IDLE:
			return session->xact_start != 0 ?
				psprintf("It has been idle in a transaction for %s.", in_state) :
				psprintf("It has been idle for %s, and still holds a session-level advisory lock.", in_state);
		case PGC_ROOT_BETWEEN_STATEMENTS:
			return psprintf("It has been in the way for %s, but its client is still sending statements.",
							duration_text(root->in_way_us));
		case PGC_ROOT_AWAITS_CLIENT:
			return psprintf("Its statement began %s ago, and is waiting for the client to %s.", in_state,
							session->wait_event_info == WAIT_EVENT_CLIENT_READ ? "send more" : "read the result");
		case PGC_ROOT_RUNNING:
		case PGC_ROOT_RUNNING_WITH_ADVISORY:
			return psprintf("Its statement has been running for %s%s.", in_state, describe_own_wait(session));
		case PGC_ROOT_UNTRACKED:
			return "What it is doing is not known, because track_activities is off.";
	}
	return NULL;
}

/* What to do about the root, and what that costs */
static const char *
root_step(PgcReader *reader, const PgcParty *root)
{
	const PgcSession *session = &root->session;
	const char *gid;

	switch (root->verdict)
	{
		case PGC_ROOT_GONE:
			break;
		case PGC_ROOT_PASSING:
			return "Leave it alone. If waits stay long, see contention.diagnosis.";
		case PGC_ROOT_AWAITS_STANDBY:
			return "If that lasts, check pg_stat_replication, and bring the standby back or change synchronous_standby_names. "
				"Leave the session alone: interrupting it would make visible a commit that no standby has.";
		case PGC_ROOT_COMMITTING:
			return "Ending the session would not help. Look at the disk that holds pg_wal.";
		case PGC_ROOT_BACKUP:
			return "Let it finish, and run the waiting statement afterwards.";
		case PGC_ROOT_AUTOVACUUM:
		case PGC_ROOT_NEW_CYCLE:
			return "Wait for that.";
		case PGC_ROOT_WRAPAROUND:
			return "Let it finish; pg_stat_progress_vacuum shows how far it is.";
		case PGC_ROOT_REPLAY:
			if (session->wait_event_info == WAIT_EVENT_RECOVERY_CONFLICT_SNAPSHOT ||
				session->wait_event_info == WAIT_EVENT_RECOVERY_CONFLICT_TABLESPACE ||
				waits_for_pin(session))
				return "That transaction may have ended already, because replay is itself waiting for a reader on this standby. "
					"See the finding \"replay blocked\" in contention.diagnosis.";
			return "Nothing can be done on this standby: find that transaction on the primary, and check that replay is not paused or behind.";
		case PGC_ROOT_SERVICE:
			return "Wait for it, or stop the subscription or job that it belongs to. Its process alone would only be started again.";
		case PGC_ROOT_PREPARED:
			gid = pgc_text(reader, session->gid, session->dbid);
			gid = quote_literal_cstr(gid != NULL ? gid : "");
			return psprintf("Ask its transaction manager which is right, then run COMMIT PREPARED %s or ROLLBACK PREPARED %s "
							"in its database, as its owner or a superuser. The wrong one leaves the other participants inconsistent.", gid, gid);
		case PGC_ROOT_YIELDED_TO:
			return "Nothing has to be ended. If the DDL cannot wait, have this session's client commit or roll back.";
		case PGC_ROOT_CYCLE:
			return "To break it sooner, cancel this session's statement, which rolls back its transaction.";
		case PGC_ROOT_RUNNING:
			return "Wait for it if you can. Otherwise cancel the statement, which rolls back its transaction.";
		case PGC_ROOT_IDLE:
			return session->xact_start != 0 ?
				"Have its client commit or roll back. Otherwise terminate it, which closes its connection and loses its uncommitted work. "
				"idle_in_transaction_session_timeout does that automatically." :
				"Have its client unlock. Otherwise terminate it, which closes its connection; first make sure that the work which the lock guards has stopped.";
		case PGC_ROOT_BETWEEN_STATEMENTS:
		case PGC_ROOT_AWAITS_CLIENT:
		case PGC_ROOT_RUNNING_WITH_ADVISORY:
			return "Wait for it if you can. Otherwise terminate it, which closes its connection and loses its uncommitted work. Nothing less is sure to free the lock.";
		case PGC_ROOT_UNTRACKED:
			return "Ask its owner before you end it.";
	}
	return NULL;
}

/* Cancelling all the queued DDL below a root; no advice if there is none. */
static PgcRemedy
cancel_queued_ddl(PgcReader *reader, const PgcIncident *incident, int root)
{
	PgcRemedy	remedy = {0};
	StringInfoData pids;
	StringInfoData virtual_xids;
	StringInfoData starts;
	StringInfoData leftovers;
	bool		can_yield = GetConfigOption("lock_yield_timeout", true, false) != NULL;
	bool		needs_superuser = false;

	initStringInfo(&pids);
	initStringInfo(&virtual_xids);
	initStringInfo(&starts);
	initStringInfo(&leftovers);
	for (int i = root; i != PGC_NONE; i = pgc_tree_next(incident->nodes, i))
	{
		const PgcSession *session = &incident->parties[i].session;

		if (!incident->parties[i].should_cancel || session->xact_start == 0 || !pgc_may_see(reader, session->userid))
			continue;

		/* It has the setting, and holds others up in spite of it. */
		if (pgc_incident_wait(incident, i)->yield != NULL)
			can_yield = false;
		appendStringInfo(&pids, "%s%d", pids.len > 0 ? ", " : "", session->pid);
		appendStringInfo(&virtual_xids, "%s%s", virtual_xids.len > 0 ? " OR " : "", same_virtual_xid(incident, i));
		appendStringInfo(&starts, "%s(pid, xact_start)" EQUALS "(%d, %s)", starts.len > 0 ? " OR " : "",
						 session->pid, time_literal(session->xact_start));
		add_leftovers(&leftovers, &incident->parties[i]);
		needs_superuser |= pgc_signal_needs_superuser(reader, session->userid);
	}
	if (pids.len == 0)
		return remedy;

	remedy.advice = psprintf("%sCancel the queued DDL (pid %s), because the other sessions are waiting behind it. "
							 "That rolls back only the DDL's transaction.%s Run it again later with %s.",
							 needs_superuser ? ASK_A_SUPERUSER : "", pids.data, leftovers.data,
							 can_yield ? "lock_yield_timeout set, so that it lets others by while it waits" :
							 "a short lock_timeout, and retry until it gets through");
	remedy.command = signal_command("pg_cancel_backend", virtual_xids.data,
									psprintf("(%s) AND wait_event_type" EQUALS "'Lock'", starts.data));
	return remedy;
}

/* Ending the root is not enough if others hold the same lock. */
static void
add_other_holders(StringInfo advice, const PgcIncident *incident, int root)
{
	int			child = incident->nodes[root].main_child;
	const PgcHolderSet *set = &incident->graph->holder_sets[pgc_incident_wait(incident, child)->holder_set];
	int			others = 0;

	for (int i = 0; i < set->count; i++)
		others += set->holders[i].group != root && set->holders[i].group != child;
	if (others > 0)
		appendStringInfo(advice, " %d more %s this lock too; contention.lock_tree lists them all.",
						 others, others == 1 ? "transaction holds" : "transactions hold");
}

/* The first request below the root that yields stands for any others. */
static void
add_yielding_request(StringInfo advice, PgcReader *reader, const PgcIncident *incident, int root)
{
	for (int i = root; i != PGC_NONE; i = pgc_tree_next(incident->nodes, i))
	{
		const PgcWaiter *waiter = pgc_incident_wait(incident, i);

		if (waiter != NULL && waiter->yield != NULL && waiter->target.mode > RowExclusiveLock)
		{
			appendStringInfo(advice, " %s", pgc_yield_advice(reader, waiter->yield, waiter->ref.pid));
			return;
		}
	}
}

static bool
holds_up_replay(const PgcIncident *incident, int root)
{
	for (int i = incident->nodes[root].first_child; i != PGC_NONE; i = incident->nodes[i].next_sibling)
	{
		if (incident->parties[i].session.kind == PGC_KIND_STARTUP)
			return true;
	}
	return false;
}

PgcRemedy
pgc_remedy(PgcReader *reader, const PgcIncident *incident, int root)
{
	const PgcParty *party = &incident->parties[root];
	PgcRemedy	remedy = cancel_queued_ddl(reader, incident, root);
	StringInfoData advice;

	if (party->verdict == PGC_ROOT_GONE ||
		(party->session.kind != PGC_KIND_PREPARED && !pgc_may_see(reader, party->session.userid)))
		return remedy;

	initStringInfo(&advice);
	if (remedy.advice != NULL)
	{
		appendStringInfo(&advice, "%s The DDL is held up by %s. %s", remedy.advice,
						 party->session.kind == PGC_KIND_PREPARED ? "a prepared transaction" :
						 psprintf("pid %d", party->session.pid),
						 describe_root(party, incident->graph->taken_at));
	}
	else
	{
		remedy.command = root_command(incident, root);
		if (remedy.command != NULL && pgc_signal_needs_superuser(reader, party->session.userid))
			appendStringInfoString(&advice, ASK_A_SUPERUSER);
		appendStringInfo(&advice, "%s %s", describe_root(party, incident->graph->taken_at), root_step(reader, party));
		if (remedy.command != NULL)
			add_leftovers(&advice, party);
	}

	add_yielding_request(&advice, reader, incident, root);
	if (holds_up_replay(incident, root))
		appendStringInfoString(&advice, " WAL replay is waiting for it, and will wait as long as max_standby_streaming_delay allows.");
	if (party->verdict != PGC_ROOT_PASSING)
		add_other_holders(&advice, incident, root);
	remedy.advice = advice.data;
	return remedy;
}
