/*-------------------------------------------------------------------------
 *
 * lock_query.c
 *	  Finding the statement that took the lock in somebody's way.
 *
 * We collect the statements of the blocker's log that could have taken the
 * lock, and answer only if there is exactly one.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "inspect/secrets.h"
#include "store/lock_query.h"
#include "store/transaction_log.h"

/* The statements that could have taken a lock */
typedef struct Candidates
{
	int			count;			/* 0, 1, or 2 for more */
	uint64		statement;
} Candidates;

typedef enum Answer
{
	ANSWER_UNKNOWN,
	ANSWER_LOGGED,				/* it has been copied to the result */
	ANSWER_RUNNING,				/* the one in pg_stat_activity */
} Answer;

typedef struct Search
{
	const PgcBlocker *blocker;
	const PgcTarget *target;
	const PgcSession *session;
	PgcLockQuery *result;
	Answer		answer;
} Search;

static void
add_candidate(Candidates *candidates, uint64 statement)
{
	if (candidates->count == 0 || candidates->statement != statement)
		candidates->count = Min(candidates->count + 1, 2);
	candidates->statement = statement;
}

static Candidates
statements_that(const PgcTransactionLog *log, PgcNoteType type)
{
	Candidates	candidates = {0};

	for (int i = 0; i < log->nnotes; i++)
	{
		if (log->notes[i].type == type)
			add_candidate(&candidates, log->notes[i].statement);
	}
	return candidates;
}

static Candidates
strong_lock_takers(const PgcTransactionLog *log, const LOCKTAG *tag, LOCKMODE mode)
{
	Candidates	candidates = {0};

	for (int i = 0; i < log->nheld; i++)
	{
		if (log->held[i].mode == mode && memcmp(&log->held[i].tag, tag, sizeof(LOCKTAG)) == 0)
			add_candidate(&candidates, log->held[i].statement);
	}
	if (candidates.count > 0)
		return candidates;

	if (log->held_is_complete)
		add_candidate(&candidates, log->latest);
	else if (tag->locktag_type == LOCKTAG_RELATION)
		candidates = statements_that(log, PGC_RAN_DDL);
	else
		add_candidate(&candidates, PGC_UNSEEN_STATEMENT);
	return candidates;
}

/* The first to ask for it, and any before that whose tables we do not know */
static Candidates
weak_lock_takers(const PgcTransactionLog *log, Oid relid, LOCKMODE mode)
{
	Candidates	candidates = {0};

	for (int i = 0; i < log->nnotes; i++)
	{
		const PgcLogNote *note = &log->notes[i];

		if (note->type != (PgcNoteType) mode || (OidIsValid(note->relid) && note->relid != relid))
			continue;
		add_candidate(&candidates, note->statement);
		if (note->relid == relid)
			return candidates;
	}

	/* No plan names it: it may be an index, a sequence or a catalog. */
	candidates.count = 0;
	return candidates;
}

/* Whoever wants to change or lock a row cannot be waiting for its insertion. */
static bool
may_wait_for_insert(const PgcTarget *target)
{
	return target->row_mode == NoLock && strcmp(target->operation, "update") != 0 &&
		strcmp(target->operation, "delete") != 0 && strncmp(target->operation, "lock", 4) != 0;
}

static bool
began_after_wait(const PgcTransactionLog *log, uint64 id, const PgcTarget *target)
{
	const PgcLoggedStatement *statement = pgc_log_find(log, id);

	return statement != NULL && target->asked_at != 0 && statement->start > target->asked_at;
}

static Candidates
row_lock_takers(const PgcTransactionLog *log, const PgcTarget *target)
{
	bool		knows_table = target->relid >= FirstNormalObjectId;
	Candidates	candidates = {0};

	for (int i = 0; i < log->nnotes; i++)
	{
		const PgcLogNote *note = &log->notes[i];

		if (!(note->type == PGC_LOCKED_ROWS ||
			  (note->type == PGC_ADDED_ROWS && may_wait_for_insert(target)) ||
			  (note->type == PGC_RAN_DDL && !knows_table)))
			continue;
		if ((!knows_table || !OidIsValid(note->relid) || note->relid == target->relid) &&
			!began_after_wait(log, note->statement, target))
			add_candidate(&candidates, note->statement);
	}
	if (log->rows_pending && !began_after_wait(log, log->latest, target))
		add_candidate(&candidates, log->latest);
	return candidates;
}

/*
 * A statement takes its first weak locks while it is parsed, before any hook
 * tells us of it.  Could the session be running such a statement?
 */
static bool
may_run_unlogged(const PgcTransactionLog *log, const PgcSession *session)
{
	return session->state == STATE_RUNNING &&
		(session->query_start > log->message_start || log->more_follows);
}

static void
search_log(const PgcTransactionLog *log, void *arg)
{
	Search	   *search = arg;
	const PgcTarget *target = search->target;
	LockTagType type = target->tag.locktag_type;
	LOCKMODE	mode = search->blocker->mode;
	bool		is_current = log->pid == 0 || log->lxid == search->blocker->ref.lxid;
	Candidates	candidates = {0};
	const PgcLoggedStatement *statement;

	search->answer = ANSWER_UNKNOWN;
	if (type == LOCKTAG_ADVISORY || (type == LOCKTAG_RELATION && mode > RowExclusiveLock))
		candidates = strong_lock_takers(log, &target->tag, mode);
	else if (is_current && type == LOCKTAG_RELATION)
		candidates = weak_lock_takers(log, target->relid, mode);
	else if (is_current && type == LOCKTAG_TRANSACTION)
		candidates = row_lock_takers(log, target);

	/* Nothing points to a statement, but there may be only one. */
	if (candidates.count == 0)
	{
		if (is_current)
			candidates = statements_that(log, PGC_DID_ANYTHING);
		if (may_run_unlogged(log, search->session) || !is_current)
		{
			if (candidates.count == 0 && search->session->state == STATE_RUNNING)
				search->answer = ANSWER_RUNNING;
			return;
		}
	}

	statement = candidates.count == 1 ? pgc_log_find(log, candidates.statement) : NULL;
	if (statement != NULL)
	{
		search->result->queryid = statement->queryid;
		pgc_log_copy_text(log, statement, search->result->text);
		search->answer = ANSWER_LOGGED;
	}
}

/* These are given up before the statement that takes them ends. */
static bool
is_held_within_statement(const LOCKTAG *tag)
{
	return tag->locktag_type == LOCKTAG_TUPLE || tag->locktag_type == LOCKTAG_RELATION_EXTEND ||
		tag->locktag_type == LOCKTAG_PAGE || tag->locktag_type == LOCKTAG_SPECULATIVE_TOKEN ||
		pgc_is_notify_lock(tag);
}

/* Without a log: has the transaction had no statement but its latest? */
static bool
has_one_statement(const PgcSession *session)
{
	return session->kind == PGC_KIND_AUTOVACUUM || session->kind == PGC_KIND_AUTOVACUUM_WRAPAROUND ||
		(session->kind == PGC_KIND_CLIENT && session->xact_start != 0 &&
		 session->xact_start == session->query_start);
}

static Answer
find_answer(Search *search)
{
	const LOCKTAG *tag = &search->target->tag;

	if (!search->blocker->holds || is_held_within_statement(tag))
		return search->session->state == STATE_RUNNING ? ANSWER_RUNNING : ANSWER_UNKNOWN;
	if (pgc_log_visit(search->blocker->ref, search_log, search))
		return search->answer;
	if (tag->locktag_type != LOCKTAG_ADVISORY && has_one_statement(search->session))
		return ANSWER_RUNNING;
	return ANSWER_UNKNOWN;
}

bool
pgc_lock_query(const PgcBlocker *blocker, const PgcTarget *target, PgcLockQuery *result)
{
	PgcSession	session = {0};
	PgcSession	later;
	Search		search = {blocker, target, &session, result, ANSWER_UNKNOWN};
	PgcProcRef	ref = blocker->ref;
	Answer		answer = ANSWER_UNKNOWN;

	if (blocker->mode != NoLock && (ref.pid == 0 || pgc_session_read(ref, &session, NULL, 0)))
		answer = find_answer(&search);

	if (answer == ANSWER_RUNNING)
	{
		if (!pgc_session_read(ref, &later, result->text, sizeof(result->text)) ||
			later.query_start != session.query_start)
			answer = ANSWER_UNKNOWN;
		result->queryid = later.queryid;
	}

	/* If it has gone on to another transaction, we may have read about that. */
	if (ref.pid != 0 && target->tag.locktag_type != LOCKTAG_ADVISORY &&
		pgc_lxid(&ProcGlobal->allProcs[ref.procno]) != ref.lxid)
		answer = ANSWER_UNKNOWN;

	if (answer == ANSWER_UNKNOWN)
	{
		result->queryid = 0;
		result->text[0] = '\0';
	}
	pgc_hide_secrets(result->text);
	return result->text[0] != '\0';
}

bool
pgc_lock_query_above(const PgcGraph *graph, int child, PgcLockQuery *result)
{
	const PgcWaiter *waiter = NULL;
	PgcBlocker	blocker;

	result->queryid = 0;
	result->text[0] = '\0';
	if (child != PGC_NONE && graph->groups[child].waiter != PGC_NONE)
		waiter = &graph->waiters[graph->groups[child].waiter];
	if (waiter == NULL || pgc_graph_first_blocker(graph, waiter).group == PGC_NONE)
		return false;

	blocker = pgc_graph_blocker(graph, pgc_graph_first_blocker(graph, waiter));
	return pgc_lock_query(&blocker, &waiter->target, result);
}

void
pgc_add_lock_queries(PgcWaitRecord *record)
{
	PgcBlocker	blocker = {record->blocker_ref, record->wait.blocker_mode, record->wait.blocker_holds};

	if (record->nblockers == 0)
		return;
	pgc_lock_query(&blocker, &record->wait.target, &record->blocker_lock_query);
	if (record->root_link.blocker.ref.procno == blocker.ref.procno)
		record->root_lock_query = record->blocker_lock_query;
	else
		pgc_lock_query(&record->root_link.blocker, &record->root_link.target, &record->root_lock_query);
}
