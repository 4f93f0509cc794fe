/*-------------------------------------------------------------------------
 *
 * history_intake.c
 *	  Bringing samples, finished waits and deadlocks into the current history file.
 *
 * All of it is allocated in the memory context of the writer's round.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "collect/history_batch.h"
#include "collect/history_intake.h"
#include "collect/history_names.h"
#include "collect/long_waits.h"
#include "collect/role_budget.h"
#include "store/deadlock_ring.h"
#include "store/history_output.h"
#include "store/row_folding.h"
#include "store/sample_queue.h"
#include "store/wait_history.h"
#include "store/wait_inbox.h"
#include "utils/wait_event.h"

/* What a deadlock's member takes without its texts, roughly */
#define MEMBER_BYTES 48

/* A finished wait, and what it costs its root */
typedef struct Finished
{
	bool		is_listed;
	bool		has_root;
	PgcPastWait wait;
	PgcPastBlame blame;
} Finished;

static bool has_news;

/* Has this session the role and the database of the one before? */
static bool
follows_its_like(const PgcSampledSession *sessions, int i)
{
	return i > 0 && sessions[i].who.userid == sessions[i - 1].who.userid && sessions[i].who.dbid == sessions[i - 1].who.dbid;
}

static void
name_sample(PgcSampledSession *sessions, int nsessions, PgcNote *notes, int nnotes)
{
	for (int i = 0; i < nsessions; i++)
	{
		if (!follows_its_like(sessions, i))
			pgc_ask_for_party(&sessions[i].who);
		pgc_ask_for_object(&sessions[i].object, sessions[i].wait_start);
	}
	for (int i = 0; i < nnotes; i++)
	{
		pgc_ask_for_party(&notes[i].who);
		pgc_ask_for_object(&notes[i].object, 0);
	}
	pgc_await_names();

	for (int i = 0; i < nsessions; i++)
	{
		if (follows_its_like(sessions, i))
		{
			sessions[i].who.usename = sessions[i - 1].who.usename;
			sessions[i].who.datname = sessions[i - 1].who.datname;
		}
		else
			pgc_name_party(&sessions[i].who);
		pgc_name_object(&sessions[i].object);
	}
	for (int i = 0; i < nnotes; i++)
	{
		pgc_name_party(&notes[i].who);
		pgc_name_object(&notes[i].object);
	}
}

/* "paid" lists the new texts of this sample, each of which is charged only once. */
static void
charge_text(const char **string, Oid role, bool important, List **paid)
{
	size_t		cost = pgc_text_cost(*string);

	if (cost == 0 || list_member_ptr(*paid, *string))
		return;
	if (pgc_afford(role, cost, important))
		*paid = lappend(*paid, unconstify(char *, *string));
	else
		*string = NULL;
}

static void
take_sample(void *arg, const PgcSample *sample)
{
	PgcSample	copy = *sample;
	PgcSampledSession *sessions = palloc(sample->nsessions * sizeof(PgcSampledSession));
	PgcNote    *notes = palloc(sample->nnotes * sizeof(PgcNote));
	List	   *paid = NIL;

	for (int i = 0; i < sample->nsessions; i++)
	{
		PgcSampledSession *session = &sessions[i];
		TimestampTz since;
		bool		important;

		*session = sample->sessions[i];
		since = session->blocker != PGC_SAMPLE_NOBODY ? session->wait_start : session->blocking_since;
		important = since != 0 && sample->time - since >= PGC_LONG_WAIT_US / 2;
		charge_text(&session->lock_query, session->who.userid, true, &paid);
		charge_text(&session->who.application_name, session->who.userid,
					important || session->lock_query != NULL, &paid);
		charge_text(&session->who.query, session->who.userid, important, &paid);
	}
	for (int i = 0; i < sample->nnotes; i++)
	{
		notes[i] = sample->notes[i];
		charge_text(&notes[i].who.query, notes[i].who.userid, notes[i].kind == PGC_NOTE_DEADLOCK, &paid);
		charge_text(&notes[i].detail, notes[i].who.userid, notes[i].kind == PGC_NOTE_DEADLOCK, &paid);
	}

	name_sample(sessions, sample->nsessions, notes, sample->nnotes);

	copy.sessions = sessions;
	copy.notes = notes;
	pgc_encode_sample(pgc_output_encoder(), &copy);
	pgc_follow_long_waits(&copy);
	has_news |= sample->nsessions > 0 || sample->nnotes > 0;
}

static void
describe_blocker(PgcPastWait *row, const PgcWaitRecord *record)
{
	const PgcSession *blocker = &record->wait.blocker;

	row->nblockers = record->nblockers;
	for (int i = 0; i < Min(record->nblockers, Min(PGC_HISTORY_BLOCKERS, PGC_PAST_BLOCKERS)); i++)
		row->blocker_pids[i] = record->blocker_pids[i];
	row->blocker = pgc_party_of(blocker, blocker->queryid, record->blocker_query);
	row->blocker_kind = pgc_kind_name(blocker->kind);
	row->blocker_gid = blocker->kind == PGC_KIND_PREPARED ? blocker->gid : NULL;
	row->blocker_mode = record->wait.blocker_mode;
	row->blocker_holds = record->wait.blocker_holds;
	row->blocker_state = pgc_state_name(blocker->state);
	row->blocker_wait_event = pgstat_get_wait_event(blocker->wait_event_info);
	row->blocker_xact_start = blocker->xact_start;
	if (record->wait.blocker_idle_us >= 0 && blocker->kind != PGC_KIND_UNKNOWN)
		row->blocker_idle_us = Max(record->wait.blocker_idle_us, 1);
	row->blocker_lock_query = pgc_statement_of(record->blocker_lock_query.text);
}

/* A statement that waited while it was parsed has been given its id since. */
static int64
waiter_queryid(const PgcInboxEntry *entry)
{
	PgcHistoryEntry later;

	if (entry->record.wait.waiter.queryid == 0 && pgc_history_read(entry->history_seq, &later))
		return later.record.wait.waiter.queryid;
	return entry->record.wait.waiter.queryid;
}

static void
describe_wait(PgcPastWait *row, const PgcInboxEntry *entry, const PgcPastBlame *blame)
{
	const PgcWait *wait = &entry->record.wait;

	row->repeats = entry->repeats;
	row->wait_start = wait->wait_start;
	row->wait_end = entry->last_end;
	row->wait_us = entry->wait_us;
	row->longest_us = entry->longest_us;
	row->outcome = pgc_outcome_name(entry->outcome);
	row->who = pgc_party_of(&wait->waiter, waiter_queryid(entry), entry->record.query);
	row->leader_pid = wait->waiter.leader_pid;
	row->object = blame->object;
	row->mode = wait->target.mode;
	row->operation = wait->target.operation[0] != '\0' ? wait->target.operation : NULL;
	row->row_lock_mode = pgc_row_lock_name(&wait->target);
	row->horizon = blame->horizon;
	describe_blocker(row, &entry->record);
	row->root_pid = wait->root_pid;
	row->root_dbid = blame->root.dbid;
	row->root_application_name = blame->root.application_name;
	row->root_lock_query = blame->root.query;

	/* The startup process has no database of its own. */
	if (!OidIsValid(row->who.dbid))
		row->who.dbid = wait->target.dbid;
	if (entry->likeness != PGC_ALIKE_IN_ALL && entry->repeats > 1)
		pgc_strip_wait(row);
}

static void
describe_finished(Finished *finished, const PgcInboxEntry *entry)
{
	const PgcWaitRecord *record = &entry->record;
	PgcPastBlame *blame = &finished->blame;

	blame->from = record->wait.wait_start;
	blame->to = entry->last_end;
	blame->wait_us = entry->blamed_us;
	blame->new_waits = entry->repeats;
	blame->root = pgc_party_of(&record->wait.root, record->root_lock_query.queryid, record->root_lock_query.text);
	blame->root.pid = 0;
	blame->kind = pgc_kind_name(record->wait.root.kind);
	if (record->wait.root_pid == record->wait.blocker.pid)
		blame->last_query = pgc_statement_of(record->blocker_query);
	blame->object = pgc_object_of(&record->wait.target, &record->name);
	blame->horizon = record->name.horizon;

	finished->has_root = blame->kind != NULL && entry->outcome != PGC_OUTCOME_NOWAIT &&
		(entry->likeness != PGC_ALIKE_IN_ROLE || entry->repeats == 1);
	finished->is_listed = entry->history_seq != 0;
	describe_wait(&finished->wait, entry, blame);
}

static void
name_finished(Finished *all, int count)
{
	for (Finished *finished = all; finished < all + count; finished++)
	{
		pgc_ask_for_party(&finished->wait.who);
		pgc_ask_for_party(&finished->blame.root);
		pgc_ask_for_object(&finished->blame.object, finished->blame.from);
	}
	pgc_await_names();

	for (Finished *finished = all; finished < all + count; finished++)
	{
		pgc_name_party(&finished->wait.who);
		pgc_name_object(&finished->wait.object);
		pgc_name_party(&finished->blame.root);
		pgc_name_object(&finished->blame.object);
	}
}

static bool
take_waits(TimestampTz now)
{
	List	   *entries = pgc_take_waits();
	int			count = list_length(entries);
	Finished   *all = palloc0(count * sizeof(Finished));
	PgcWaitList followed = {0};

	for (int i = 0; i < count; i++)
		describe_finished(&all[i], list_nth(entries, i));
	name_finished(all, count);

	for (Finished *finished = all; finished < all + count; finished++)
	{
		PgcPastWait *wait = &finished->wait;

		/* A sampled wait's length is a little less than its true one. */
		bool		is_charged = wait->repeats == 1 && wait->wait_us > PGC_LONG_WAIT_US / 2 && pgc_end_long_wait(wait);

		if (finished->has_root && !is_charged)
			pgc_batch_blame(&finished->blame);
		if (wait->seq != 0)
			pgc_append_wait(&followed, wait);
		else if (finished->is_listed)
			pgc_batch_new_wait(wait);
	}
	pgc_encode_waits(pgc_output_encoder(), now, followed.rows, followed.count);
	has_news |= count > 0;
	return count > 0;
}

static void
name_members(PgcPastDeadlock *rows, int count)
{
	for (int i = 0; i < count; i++)
	{
		pgc_ask_for_party(&rows[i].who);
		pgc_ask_for_object(&rows[i].object, 0);
	}
	pgc_await_names();

	for (int i = 0; i < count; i++)
	{
		pgc_name_party(&rows[i].who);
		pgc_name_object(&rows[i].object);
	}
}

static void
write_cycle(TimestampTz now, const PgcDeadlockMember *members, int count)
{
	PgcPastDeadlock rows[PGC_DEADLOCK_MAX_MEMBERS];
	uint64		id = pgc_output_next_seq();
	size_t		cost = 0;

	for (int i = 0; i < count; i++)
	{
		const PgcDeadlockMember *member = &members[i];

		rows[i] = (PgcPastDeadlock)
		{
			.deadlock_id = id,
				.detected_at = member->detected_at,
				.victim = member->position == 0,
				.who = pgc_party_of(&member->session, member->session.queryid, member->query),
				.object = pgc_object_of(&member->target, &member->name),
				.mode = member->target.mode,
				.row_lock_mode = pgc_row_lock_name(&member->target),
				.horizon = member->name.horizon,
				.blocker_pid = member->blocker_pid,
				.blocker_lock_query = pgc_statement_of(member->blocker_lock_query.text),
		};
		cost += MEMBER_BYTES + pgc_text_cost(rows[i].who.query) + pgc_text_cost(rows[i].blocker_lock_query);
	}
	if (!pgc_afford(members[0].session.userid, cost, true))
	{
		pgc_count_history_loss(0, 1);
		return;
	}

	name_members(rows, count);
	pgc_encode_deadlocks(pgc_output_encoder(), now, rows, count);
	has_news = true;
}

static void
take_deadlocks(TimestampTz now)
{
	PgcDeadlockMember *members = NULL;
	int			count = 0;
	uint64		first;
	uint64		end;
	uint64		unread;

	pgc_deadlock_range(&first, &end);
	unread = pgc_advance_deadlock_cursor(end);
	for (uint64 seq = Max(first, unread); seq < end; seq++)
	{
		if (members == NULL)
			members = palloc(PGC_DEADLOCK_MAX_MEMBERS * sizeof(PgcDeadlockMember));

		/* A cycle that has been overwritten in part is left out. */
		if (!pgc_deadlock_read(seq, &members[count]) || members[count].position != count)
			count = 0;
		else if (++count == members[0].nmembers)
		{
			write_cycle(now, members, count);
			count = 0;
		}
	}
}

bool
pgc_take_in(TimestampTz now)
{
	pgc_take_samples(take_sample, NULL);
	take_deadlocks(now);
	return take_waits(now);
}

static void
count_sample(void *arg, const PgcSample *sample)
{
	*(uint64 *) arg += sample->duration_us > 0;
}

void
pgc_turn_away(bool is_loss)
{
	List	   *entries = pgc_take_waits();
	uint64		waits = pgc_drop_batch();
	uint64		samples = 0;
	uint64		first;
	uint64		end;

	for (int i = 0; i < list_length(entries); i++)
	{
		const PgcInboxEntry *entry = list_nth(entries, i);

		waits += entry->history_seq != 0 ? entry->repeats : 0;
	}
	pgc_take_samples(count_sample, &samples);
	pgc_deadlock_range(&first, &end);
	(void) pgc_advance_deadlock_cursor(end);
	if (is_loss)
		pgc_count_history_loss(samples, waits);
}

bool
pgc_took_in_news(void)
{
	bool		had_news = has_news;

	has_news = false;
	return had_news;
}
