/*-------------------------------------------------------------------------
 *
 * cause_totals.c
 *	  Samples added up by cause, in a table of a fixed size.
 *
 * When the table is full, the cheapest total is folded into one for "the rest"
 * of its cause.  So no time is lost, only the detail of what cost little.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "common/hashfn.h"
#include "store/cause_totals.h"

/* A note is kept in preference to this much waiting. */
#define NOTE_WORTH_US	5000000

/* Statements with no query id are told apart by so many bytes. */
#define STATEMENT_PREFIX 24

void
pgc_cause_table_init(PgcCauseTable *table, int capacity)
{
	Assert(capacity > PGC_NUM_CAUSES);
	table->capacity = capacity;
	table->count = 0;
	table->session_us = 0;
}

static uint64
hash_text(const char *text, size_t limit)
{
	return text == NULL ? 0 : hash_bytes((const unsigned char *) text, (int) strnlen(text, limit));
}

static void
keep_text(char *kept, const char *text, size_t size)
{
	size_t		length = text == NULL ? 0 : strnlen(text, size - 1);

	if (length > 0)
		memcpy(kept, text, length);
	kept[length] = '\0';
}

#define KEEP(array, text) keep_text(array, text, sizeof(array))

/* Returns whether the candidate leads now. */
static bool
cast_vote(PgcVote *vote, uint64 candidate, uint64 weight)
{
	if (candidate == vote->leader)
		vote->lead += weight;
	else if (weight < vote->lead)
		vote->lead -= weight;
	else
	{
		vote->leader = candidate;
		vote->lead = weight - vote->lead;
	}
	return candidate == vote->leader;
}

static void
add_total(PgcCauseTotal *total, const PgcCauseTotal *other)
{
	bool		same = total->example_vote.leader == other->example_vote.leader;
	bool		is_empty = total->samples == 0;

	if ((cast_vote(&total->example_vote, other->example_vote.leader, other->example_vote.lead) &&
		 (!same || other->last_seen >= total->last_seen)) || is_empty)
		total->example = other->example;
	if (cast_vote(&total->remark_vote, other->remark_vote.leader, other->remark_vote.lead))
		KEEP(total->remark, other->remark);
	if (cast_vote(&total->event_vote, other->event_vote.leader, other->event_vote.lead))
		KEEP(total->event, other->event);

	total->first_seen = is_empty ? other->first_seen : Min(total->first_seen, other->first_seen);
	total->last_seen = Max(total->last_seen, other->last_seen);
	total->wait_us += other->wait_us;
	total->shared_us += other->shared_us;
	total->explained_us += other->explained_us;
	total->busy_us += other->busy_us;
	total->unsettled_us += other->unsettled_us;
	total->unsettled_most += other->unsettled_most;
	total->longest_us = Max(total->longest_us, other->longest_us);
	total->count += other->count;
	total->total += other->total;
	total->most = Max(total->most, other->most);
	total->samples += other->samples;
	total->new_roots += other->new_roots;
}

static PgcCauseTotal *
look_up(PgcCauseTable *table, const PgcCauseKey *key)
{
	for (PgcCauseTotal *total = table->totals; total < table->totals + table->count; total++)
	{
		if (total->key.instance == key->instance && total->key.cause == key->cause &&
			total->key.is_rest == key->is_rest && total->key.is_private == key->is_private &&
			total->key.userid == key->userid && total->key.root_userid == key->root_userid)
			return total;
	}
	return NULL;
}

static uint64
worth(const PgcCauseTotal *total)
{
	return total->wait_us + (total->count > 0 ? NOTE_WORTH_US : 0);
}

/*
 * Free one place in a full table.  A round either does, or turns a total into
 * the rest of its cause, and there are fewer causes than places.
 */
static PgcCauseTotal *
make_room(PgcCauseTable *table)
{
	for (;;)
	{
		PgcCauseTotal *cheapest = NULL;
		PgcCauseTotal *rest;
		PgcCauseKey key;

		for (PgcCauseTotal *total = table->totals; total < table->totals + table->count; total++)
		{
			if (!total->key.is_rest && (cheapest == NULL || worth(total) < worth(cheapest)))
				cheapest = total;
		}
		if (cheapest == NULL)
			pg_unreachable();

		memset(&key, 0, sizeof(key));
		key.cause = cheapest->key.cause;
		key.is_rest = true;
		rest = look_up(table, &key);
		if (rest != NULL)
		{
			add_total(rest, cheapest);
			return cheapest;
		}
		memcpy(&cheapest->key, &key, sizeof(key));
	}
}

static PgcCauseTotal *
total_for(PgcCauseTable *table, const PgcCauseKey *key)
{
	PgcCauseTotal *total = look_up(table, key);

	if (total != NULL)
		return total;

	total = table->count < table->capacity ? &table->totals[table->count++] : make_room(table);
	memset(total, 0, sizeof(PgcCauseTotal));
	memcpy(&total->key, key, sizeof(PgcCauseKey));
	return total;
}

void
pgc_cause_table_merge(PgcCauseTable *table, const PgcCauseTotal *other)
{
	add_total(total_for(table, &other->key), other);
}

/*
 * A stock server shows the table of a wait for a row only while a tuple lock is
 * involved, which around a hot row is for a part of the waiters.
 */
void
pgc_cause_table_attribute(PgcCauseTable *table)
{
	for (int i = table->count - 1; i >= 0; i--)
	{
		PgcCauseTotal *stray = &table->totals[i];

		if (stray->key.cause != PGC_CAUSE_HOT_ROW || OidIsValid(stray->example.relid) ||
			stray->example_vote.leader == 0)
			continue;

		for (PgcCauseTotal *known = table->totals; known < table->totals + table->count; known++)
		{
			if (known->key.cause != PGC_CAUSE_HOT_ROW || !OidIsValid(known->example.relid) ||
				known->example.who.dbid != stray->example.who.dbid ||
				known->example_vote.leader != stray->example_vote.leader)
				continue;

			stray->example = known->example;
			add_total(known, stray);
			*stray = table->totals[--table->count];
			break;
		}
	}
}

static uint64
hash_statement(const PgcSampledParty *who)
{
	return who->queryid != 0 ? (uint64) who->queryid : hash_text(who->query, STATEMENT_PREFIX);
}

/*
 * A transaction never comes back, so it is no object.  Waits for one, with no
 * table known, go by their statement.
 */
static uint64
hash_object(const PgcSampledObject *object, const PgcSampledParty *who)
{
	if (OidIsValid(object->relid))
		return ((uint64) object->dbid << 32) | object->relid;
	if (object->locktype != NULL &&
		(strcmp(object->locktype, "advisory") == 0 || strcmp(object->locktype, "object") == 0))
		return hash_bytes_extended((const unsigned char *) &object->tag, sizeof(LOCKTAG), 0);
	return hash_combine64(who->dbid, hash_statement(who));
}

/* Behind a pooler one pid serves many applications and transactions in turn. */
static uint64
hash_root(const PgcSampledSession *root)
{
	if (root->gid != NULL)
		return hash_text(root->gid, GIDSIZE);
	return hash_combine64(hash_text(root->who.application_name, NAMEDATALEN) << 32 | (uint32) root->who.pid,
						  (uint64) root->lock_queryid);
}

static void
keep_party(PgcExampleParty *kept, const PgcSampledParty *who)
{
	kept->pid = who->pid;
	kept->userid = who->userid;
	kept->dbid = who->dbid;
	KEEP(kept->application_name, who->application_name);
	KEEP(kept->query, who->query);
}

static void
begin_example(PgcExample *example, const PgcSample *sample, const PgcSampledParty *who,
			  const PgcSampledObject *object)
{
	memset(example, 0, sizeof(PgcExample));
	keep_party(&example->who, who);
	example->has_object = object->locktype != NULL;
	example->tag = object->tag;
	example->dbid = object->dbid;
	example->relid = object->relid;
	example->horizon = sample->horizon;
	KEEP(example->object, object->name);
	KEEP(example->datname, who->datname);
}

static void
keep_event(char *kept, size_t size, const PgcSampledSession *session)
{
	snprintf(kept, size, "%s:%s",
			 session->wait_event_type != NULL ? session->wait_event_type : "Lock",
			 session->wait_event != NULL ? session->wait_event : session->object.locktype);
}

static void
keep_sighting(PgcExample *example, const PgcSample *sample, const PgcSampledSession *session)
{
	begin_example(example, sample, &session->who, &session->object);
	keep_event(example->subject, sizeof(example->subject), session);

	if (session->blocker != PGC_SAMPLE_NOBODY)
	{
		const PgcSampledSession *blocker = &sample->sessions[session->blocker];

		example->blocker_userid = blocker->who.userid;
		example->blocker_dbid = blocker->who.dbid;
		example->blocker_mode = session->blocker_mode;
		example->blocker_holds = session->blocker_holds;
		KEEP(example->blocker_query,
			 session->blocker_holds && blocker->lock_query != NULL ? blocker->lock_query : blocker->who.query);
	}

	/*
	 * A cycle of lock waits has no root worth naming.  A cycle through a wait
	 * for a snapshot has, since the server will not break it.
	 */
	if (session->root != PGC_SAMPLE_NOBODY &&
		(sample->sessions[session->root].object.locktype == NULL ||
		 (session->object.locktype == NULL && session->root == session->blocker)))
	{
		const PgcSampledSession *root = &sample->sessions[session->root];
		bool		is_client = root->kind != NULL && strcmp(root->kind, "client") == 0;

		keep_party(&example->root, &root->who);
		KEEP(example->root_state, is_client ? root->state : root->kind);
		KEEP(example->root_wait_event, root->wait_event);
		KEEP(example->root_lock_query, root->lock_query);
		if (root->gid != NULL)
			KEEP(example->subject, root->gid);
	}
}

static void
mark_seen(PgcCauseTotal *total, const PgcSample *sample)
{
	if (total->samples > 0 && total->last_seen == sample->time)
		return;

	if (total->samples++ == 0)
		total->first_seen = sample->time;
	total->last_seen = sample->time;
	total->present = 0;
	total->had_new_root = false;
	total->had_example = false;
}

static PgcCauseTotal *
total_for_sighting(PgcCauseTable *table, PgcCause cause, const PgcSampledSession *session,
				   const PgcSampledSession *root)
{
	int			flags = pgc_cause_flags(cause);
	PgcCauseKey key;

	memset(&key, 0, sizeof(key));
	key.cause = cause;
	key.is_private = session->object.is_private;
	key.userid = session->who.userid;
	key.root_userid = root != NULL ? root->who.userid : session->who.userid;
	if (flags & PGC_BY_OBJECT)
		key.instance = hash_object(&session->object, &session->who);
	else if (flags & PGC_BY_EVENT)
		key.instance = hash_text(session->wait_event != NULL ? session->wait_event : session->object.locktype,
								 NAMEDATALEN);
	else if ((flags & PGC_BY_ROOT) && root != NULL)
		key.instance = hash_root(root);
	return total_for(table, &key);
}

static PgcCauseTotal *
add_sighting(PgcCauseTable *table, PgcCause cause, const PgcSample *sample,
			 const PgcSampledSession *session)
{
	const PgcSampledSession *root = session->root != PGC_SAMPLE_NOBODY ? &sample->sessions[session->root] : NULL;
	PgcCauseTotal *total = total_for_sighting(table, cause, session, root);
	bool		by_root = root != NULL && (pgc_cause_flags(cause) & PGC_BY_ROOT);
	TimestampTz since = by_root ? root->blocking_since : session->wait_start;
	uint64		leader = total->example_vote.leader;

	mark_seen(total, sample);
	total->wait_us += sample->duration_us;
	total->present++;
	total->most = Max(total->most, total->present);
	if (since != 0 && since < sample->time)
		total->longest_us = Max(total->longest_us, (uint64) (sample->time - since));

	/* A queue that moves has a new root each time, and a stuck one has not. */
	if (root != NULL && !total->had_new_root &&
		root->blocking_since >= sample->time - (TimestampTz) (sample->duration_us + sample->duration_us / 4))
	{
		total->new_roots++;
		total->had_new_root = true;
	}

	/* An example is costly to copy, and one is as good as the next. */
	if (cast_vote(&total->example_vote, hash_statement(&session->who), sample->duration_us) &&
		(!total->had_example || total->example_vote.leader != leader))
	{
		keep_sighting(&total->example, sample, session);
		total->had_example = true;
	}
	return total;
}

static void
add_session(PgcCauseTable *table, const PgcSample *sample, const PgcSampledSession *session)
{
	PgcVerdict	verdict = pgc_judge_session(sample, session);

	if (verdict.symptom != PGC_CAUSE_NONE || verdict.culprit != PGC_CAUSE_NONE || pgc_is_at_work(session))
		table->session_us += sample->duration_us;

	if (verdict.culprit != PGC_CAUSE_NONE)
	{
		PgcCauseTotal *total = add_sighting(table, verdict.culprit, sample, session);

		if (verdict.symptom != PGC_CAUSE_NONE)
			total->explained_us += sample->duration_us;
	}
	if (verdict.symptom != PGC_CAUSE_NONE)
	{
		PgcCauseTotal *total = add_sighting(table, verdict.symptom, sample, session);

		if (verdict.culprit != PGC_CAUSE_NONE)
			total->shared_us += sample->duration_us;
		if (cast_vote(&total->remark_vote, hash_text(verdict.remark, PGC_EXAMPLE_WORD_SIZE), sample->duration_us))
			KEEP(total->remark, verdict.remark);
		if (session->object.locktype == NULL && session->root == PGC_SAMPLE_NOBODY &&
			cast_vote(&total->event_vote, hash_text(session->wait_event, NAMEDATALEN), sample->duration_us))
			keep_event(total->event, sizeof(total->event), session);
	}
}

static void
add_note(PgcCauseTable *table, const PgcSample *sample, const PgcNote *note)
{
	PgcCauseTotal *total;
	PgcCauseKey key;
	int			flags;

	memset(&key, 0, sizeof(key));
	key.cause = pgc_cause_of_note(note);
	if (key.cause == PGC_CAUSE_NONE)
		return;

	flags = pgc_cause_flags(key.cause);
	key.userid = key.root_userid = note->who.userid;
	if (flags & PGC_BY_OBJECT)
		key.instance = hash_object(&note->object, &note->who);
	else if (flags & PGC_BY_EVENT)
		key.instance = hash_text(note->subject, GIDSIZE);

	total = total_for(table, &key);
	mark_seen(total, sample);
	total->wait_us += note->wait_us;
	total->count += note->count;
	total->total += note->total;
	total->most = Max(total->most, note->count);

	if (cast_vote(&total->example_vote, hash_statement(&note->who), note->count))
	{
		begin_example(&total->example, sample, &note->who, &note->object);
		KEEP(total->example.subject, note->subject);
		KEEP(total->example.blocker_query, note->detail);
		total->example.blocker_dbid = note->who.dbid;
	}
}

void
pgc_cause_table_add(PgcCauseTable *table, const PgcSample *sample)
{
	for (int i = 0; i < sample->nsessions; i++)
		add_session(table, sample, &sample->sessions[i]);
	for (int i = 0; i < sample->nnotes; i++)
		add_note(table, sample, &sample->notes[i]);
}
