/*-------------------------------------------------------------------------
 *
 * cause.c
 *	  The rules that put a sampled wait down to a cause.
 *
 * They look at one sample alone, so they give the same answer for the present
 * and for the history's files.  Whether a cause matters is a question about a
 * whole period, which the SQL function findings() answers.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "inspect/lock_wait.h"
#include "store/cause.h"

/* A root that has been in the way for this long is a culprit, not traffic. */
#define STALL_US 500000

/* What the rules look for in a statement's text */
#define SAYS_SKIP_LOCKED	0x01
#define SAYS_TEMPORARY		0x02
#define SAYS_CREATE_SLOT	0x04
#define SAYS_DETACH			0x08
#define SAYS_INSERT			0x10
#define SAYS_UPDATE			0x20

typedef struct Phrase
{
	const char *text;			/* in lower case; a space is any white space */
	int			flag;
} Phrase;

static const Phrase phrases[] = {
	{"skip locked", SAYS_SKIP_LOCKED},
	{"temp table", SAYS_TEMPORARY},
	{"temporary table", SAYS_TEMPORARY},
	{"pg_create_logical_replication_slot", SAYS_CREATE_SLOT},
	{"detach partition", SAYS_DETACH},
	{"insert into", SAYS_INSERT},
	{"update ", SAYS_UPDATE},
};

typedef struct KnownEvent
{
	const char *prefix;			/* versions differ in case, so that is ignored */
	PgcCause	cause;
	bool		skipping;		/* stepping over locked rows leads to it */
} KnownEvent;

static const KnownEvent lwlock_events[] = {
	{"WALWrite", PGC_CAUSE_WAL_FLUSH},
	{"WALInsert", PGC_CAUSE_WAL_INSERTION},
	{"WALBufMapping", PGC_CAUSE_WAL_INSERTION},
	{"BufferContent", PGC_CAUSE_HOT_PAGE, true},
	{"BufferMapping", PGC_CAUSE_BUFFER_MAPPING, true},
	{"LockManager", PGC_CAUSE_LOCK_MANAGER, true},
	{"ProcArray", PGC_CAUSE_LWLOCK, true},
	{"Xact", PGC_CAUSE_LWLOCK, true},
	{"Subtrans", PGC_CAUSE_SUBTRANSACTIONS},
	{"MultiXact", PGC_CAUSE_MULTIXACTS},
	{"SInval", PGC_CAUSE_INVALIDATIONS},
	{"Notify", PGC_CAUSE_NOTIFY_QUEUE},
	{NULL, PGC_CAUSE_LWLOCK},
};

static const KnownEvent other_events[] = {
	{"WalSync", PGC_CAUSE_WAL_FLUSH},
	{"WalWrite", PGC_CAUSE_WAL_FLUSH},
	{"WalInit", PGC_CAUSE_WAL_FLUSH},
	{"NotifyCommitOrder", PGC_CAUSE_WAL_FLUSH},
	{"SyncRep", PGC_CAUSE_SYNCHRONOUS_STANDBY},
	{"SafeSnapshot", PGC_CAUSE_DEFERRABLE_READER},
	{"BufferPin", PGC_CAUSE_BUFFER_PIN},

	/* The session chose to sleep. */
	{"PgSleep", PGC_CAUSE_NONE},
	{"VacuumDelay", PGC_CAUSE_NONE},

	/* It waits for its own parallel workers, which are sampled themselves. */
	{"ExecuteGather", PGC_CAUSE_NONE},
	{"MessageQueue", PGC_CAUSE_NONE},
	{"Parallel", PGC_CAUSE_NONE},
	{"BgWorker", PGC_CAUSE_NONE},
	{"Hash", PGC_CAUSE_NONE},
	{NULL, PGC_CAUSE_WAIT_EVENT},
};

const char *
pgc_cause_name(PgcCause cause)
{
#define CAUSE_NAME(symbol, name, flags) name,
	static const char *const names[] = {NULL, PGC_CAUSES(CAUSE_NAME)};

	return names[cause];
}

int
pgc_cause_flags(PgcCause cause)
{
#define CAUSE_FLAGS(symbol, name, flags) flags,
	static const int all_flags[] = {0, PGC_CAUSES(CAUSE_FLAGS)};

	return all_flags[cause];
}

static bool
is(const char *value, const char *wanted)
{
	return value != NULL && value[0] == wanted[0] && strcmp(value, wanted) == 0;
}

static bool
begins(const char *value, const char *prefix)
{
	return value != NULL && value[0] == prefix[0] && pg_strncasecmp(value, prefix, strlen(prefix)) == 0;
}

static bool
phrase_at(const char *at, const char *phrase)
{
	for (; *phrase != '\0'; phrase++)
	{
		size_t		length = *phrase == ' ' ? strspn(at, " \t\r\n") :
			pg_ascii_tolower((unsigned char) *at) == (unsigned char) *phrase;

		if (length == 0)
			return false;
		at += length;
	}
	return true;
}

/*
 * The SAYS_ flags of a statement.  A day's history has millions of sightings
 * of a few statements, so the answers are remembered by query id.
 */
static int
statement_says(const PgcSampledParty *who)
{
	static int64 known_ids[4096];
	static int	known_flags[lengthof(known_ids)];
	size_t		slot = (uint64) who->queryid % lengthof(known_ids);
	int			flags = 0;

	if (who->query == NULL)
		return 0;
	if (who->queryid != 0 && known_ids[slot] == who->queryid)
		return known_flags[slot];

	for (const char *at = who->query; *at != '\0'; at++)
	{
		if (at > who->query && isalpha((unsigned char) at[-1]))
			continue;
		for (size_t i = 0; i < lengthof(phrases); i++)
		{
			if ((*at | 0x20) == phrases[i].text[0] && phrase_at(at, phrases[i].text))
				flags |= phrases[i].flag;
		}
	}
	known_ids[slot] = who->queryid;
	known_flags[slot] = flags;
	return flags;
}

/* Is any session of a sample creating one?  Hundreds of its waiters may ask. */
static bool
makes_temporary_tables(const PgcSample *sample)
{
	static TimestampTz known_time;
	static bool answer;

	if (sample->time != known_time)
	{
		known_time = sample->time;
		answer = false;
		for (int i = 0; i < sample->nsessions && !answer; i++)
			answer = (statement_says(&sample->sessions[i].who) & SAYS_TEMPORARY) != 0;
	}
	return answer;
}

static bool
has_stalled(const PgcSample *sample, TimestampTz since)
{
	return since != 0 && sample->time - since >= STALL_US;
}

static bool
is_foreground(const PgcSampledSession *session)
{
	return is(session->kind, "client") || is(session->kind, "background_worker");
}

bool
pgc_is_at_work(const PgcSampledSession *session)
{
	return is_foreground(session) && !begins(session->state, "idle");
}

/*
 * What is a root doing that has stopped the traffic?  Every transaction is idle
 * between its statements, and every hot row has a holder, so it takes time to
 * make one a culprit.
 */
static PgcCause
judge_root(const PgcSample *sample, const PgcSampledSession *root)
{
	bool		stalled = has_stalled(sample, root->blocking_since);

	/* It is part of a cycle, so it is no more to blame than the others. */
	if (root->object.locktype != NULL)
		return PGC_CAUSE_NONE;

	if (is(root->kind, "prepared"))
		return stalled || has_stalled(sample, root->xact_start) ?
			PGC_CAUSE_PREPARED_TRANSACTION : PGC_CAUSE_NONE;
	if (is(root->kind, "startup"))
		return PGC_CAUSE_REPLAY_LOCK;
	if (begins(root->kind, "autovacuum"))
		return stalled ? PGC_CAUSE_AUTOVACUUM : PGC_CAUSE_NONE;
	if (root->is_backup)
		return PGC_CAUSE_BACKUP;
	if (is(root->wait_event, "SyncRep") && has_stalled(sample, root->wait_start))
		return PGC_CAUSE_SYNCHRONOUS_STANDBY;
	if (begins(root->state, "idle") && has_stalled(sample, root->state_change))
		return is(root->state, "idle") ? PGC_CAUSE_IDLE_ADVISORY_LOCK : PGC_CAUSE_IDLE_TRANSACTION;
	if (!stalled)
		return PGC_CAUSE_NONE;

	/*
	 * Outside a transaction only a session-level advisory lock can be held. A
	 * pool lends such a connection out again, so it need not stay idle.
	 */
	return is(root->state, "idle") ? PGC_CAUSE_IDLE_ADVISORY_LOCK : PGC_CAUSE_LONG_TRANSACTION;
}

/* A wait for another transaction to end, or for a turn at a row */
static PgcCause
judge_row_wait(const PgcSampledSession *session)
{
	if (is(session->kind, "walsender"))
		return PGC_CAUSE_SLOT_CREATION;
	if (is(session->row_lock_mode, "FOR KEY SHARE"))
		return PGC_CAUSE_FOREIGN_KEY;
	if (is(session->operation, "insert_index") || begins(session->operation, "check_") ||
		is(session->object.locktype, "spectoken"))
		return PGC_CAUSE_DUPLICATE_KEY;

	/* With no row in sight, only the statement can tell. */
	if (!OidIsValid(session->object.relid))
	{
		int			says = statement_says(&session->who);

		if (says & SAYS_CREATE_SLOT)
			return PGC_CAUSE_SLOT_CREATION;
		if ((says & (SAYS_INSERT | SAYS_UPDATE)) == SAYS_INSERT)
			return PGC_CAUSE_DUPLICATE_KEY;
	}
	return PGC_CAUSE_HOT_ROW;
}

static PgcCause
judge_lock_wait(const PgcSampledSession *session)
{
	const PgcSampledObject *object = &session->object;

	if (is(object->locktype, "transactionid") || is(object->locktype, "tuple") ||
		is(object->locktype, "spectoken"))
		return judge_row_wait(session);
	if (is(object->locktype, "relation"))
		return session->mode <= RowExclusiveLock ? PGC_CAUSE_DDL_QUEUE : PGC_CAUSE_LOCK_WAIT;
	if (is(object->locktype, "advisory"))
		return PGC_CAUSE_ADVISORY_LOCK;
	if (is(object->locktype, "extend"))
		return PGC_CAUSE_RELATION_EXTENSION;

	/* Only the CONCURRENTLY commands wait for a virtual transaction ID. */
	if (is(object->locktype, "virtualxid"))
		return (statement_says(&session->who) & SAYS_DETACH) ? PGC_CAUSE_DETACH : PGC_CAUSE_INDEX_BUILD;

	return pgc_is_notify_lock(&object->tag) ? PGC_CAUSE_NOTIFY : PGC_CAUSE_LOCK_WAIT;
}

static PgcCause
judge_wait_event(const PgcSampledSession *session)
{
	bool		is_lwlock = is(session->wait_event_type, "LWLock");
	const KnownEvent *event = is_lwlock ? lwlock_events : other_events;

	/* An idle session can be woken to read invalidations or notifications. */
	if (is_lwlock ? !is_foreground(session) : !pgc_is_at_work(session))
		return is(session->wait_event, "BufferPin") ? PGC_CAUSE_BUFFER_PIN : PGC_CAUSE_NONE;

	/* It has been granted its lock, and is waiting for a CPU. */
	if (is(session->wait_event_type, "Lock"))
		return PGC_CAUSE_NONE;

	/* A backup waits for its disk and its network all the time. */
	if (is(session->wait_event_type, "Activity") || (session->is_backup && is(session->wait_event_type, "Client")))
		return PGC_CAUSE_NONE;

	while (event->prefix != NULL && !begins(session->wait_event, event->prefix))
		event++;
	if (event->skipping && (statement_says(&session->who) & SAYS_SKIP_LOCKED))
		return PGC_CAUSE_SKIP_LOCKED;
	return event->cause;
}

static PgcCause
judge_symptom(const PgcSampledSession *session)
{
	bool		for_lock = session->object.locktype != NULL;

	if (is(session->kind, "startup"))
		return for_lock || begins(session->wait_event, "RecoveryConflict") ||
			is(session->wait_event, "BufferPin") ? PGC_CAUSE_REPLAY_BLOCKED : PGC_CAUSE_NONE;
	return for_lock ? judge_lock_wait(session) : judge_wait_event(session);
}

/* Leave out whichever of the two causes adds nothing to the other, or misleads. */
static void
reconcile(PgcVerdict *verdict)
{
	switch (verdict->symptom)
	{
		case PGC_CAUSE_HOT_ROW:
		case PGC_CAUSE_ADVISORY_LOCK:
		case PGC_CAUSE_LOCK_WAIT:
			/* A queue that stands still is not caused by too much traffic. */
			verdict->symptom = PGC_CAUSE_NONE;
			break;
		case PGC_CAUSE_DDL_QUEUE:
		case PGC_CAUSE_NOTIFY:
			if (verdict->culprit == PGC_CAUSE_PREPARED_TRANSACTION ||
				verdict->culprit == PGC_CAUSE_REPLAY_LOCK ||
				verdict->culprit == PGC_CAUSE_SYNCHRONOUS_STANDBY)
				verdict->symptom = PGC_CAUSE_NONE;
			break;
		case PGC_CAUSE_FOREIGN_KEY:
		case PGC_CAUSE_DUPLICATE_KEY:
			break;
		default:
			/* These findings name the transaction that is waited for. */
			if (verdict->culprit == PGC_CAUSE_LONG_TRANSACTION)
				verdict->culprit = PGC_CAUSE_NONE;
			break;
	}
}

PgcVerdict
pgc_judge_session(const PgcSample *sample, const PgcSampledSession *session)
{
	PgcVerdict	verdict = {PGC_CAUSE_NONE, PGC_CAUSE_NONE, NULL};

	if (session->wait_event == NULL && session->object.locktype == NULL)
		return verdict;

	verdict.symptom = judge_symptom(session);
	if (verdict.symptom == PGC_CAUSE_INVALIDATIONS && makes_temporary_tables(sample))
		verdict.remark = "temporary tables";

	if (verdict.symptom != PGC_CAUSE_NONE && session->root != PGC_SAMPLE_NOBODY)
	{
		const PgcSampledSession *root = &sample->sessions[session->root];

		if (begins(root->state, "idle"))
			verdict.remark = root->state;
		else if (!is(root->wait_event_type, "Lock"))
			verdict.remark = root->wait_event;

		if (verdict.symptom == PGC_CAUSE_DDL_QUEUE)
			verdict.remark = session->blocker_yields ? "yielding DDL" : NULL;

		verdict.culprit = judge_root(sample, root);
		if (verdict.culprit != PGC_CAUSE_NONE)
			reconcile(&verdict);

		/* On a standby, readers queue behind replay as they do behind DDL. */
		if (verdict.symptom == PGC_CAUSE_DDL_QUEUE && session->blocker != PGC_SAMPLE_NOBODY &&
			is(sample->sessions[session->blocker].kind, "startup"))
			verdict.symptom = PGC_CAUSE_REPLAY_BLOCKED;
	}
	return verdict;
}

PgcCause
pgc_cause_of_note(const PgcNote *note)
{
	static const PgcCause causes[] = {
		[PGC_NOTE_DEADLOCK] = PGC_CAUSE_DEADLOCK,
		[PGC_NOTE_LOCK_TABLE_FULL] = PGC_CAUSE_LOCK_TABLE_FULL,
		[PGC_NOTE_LOCK_TABLE_LOAD] = PGC_CAUSE_LOCK_TABLE_LOAD,
		[PGC_NOTE_SKIPPED_ROWS] = PGC_CAUSE_SKIPPED_ROWS,
		[PGC_NOTE_FAST_PATH_OVERFLOWS] = PGC_CAUSE_FAST_PATH_OVERFLOWS,
		[PGC_NOTE_STRONG_LOCKS] = PGC_CAUSE_STRONG_LOCKS,
		[PGC_NOTE_CACHE_RESETS] = PGC_CAUSE_CACHE_RESETS,
		[PGC_NOTE_SPINLOCK_SLEEPS] = PGC_CAUSE_SPINLOCK_SLEEPS,
		[PGC_NOTE_LWLOCK_PARTITION] = PGC_CAUSE_LWLOCK_PARTITION,
		[PGC_NOTE_OLDEST_TRANSACTION] = PGC_CAUSE_OLDEST_TRANSACTION,
		[PGC_NOTE_RECOVERY_CONFLICT] = PGC_CAUSE_RECOVERY_CONFLICT,
		[PGC_NOTE_FAST_PATH_FULL] = PGC_CAUSE_FAST_PATH_FULL,
	};

	return (size_t) note->kind < lengthof(causes) ? causes[note->kind] : PGC_CAUSE_NONE;
}
