/*-------------------------------------------------------------------------
 *
 * long_waits.c
 *	  Following waits of a second or more from sample to sample.
 *
 * A wait is otherwise recorded when it ends, and those that matter most may end
 * in a crash.  So the samples give it rows while it lasts: see unended_waits.c.
 *
 * Its root can change, too.  Each sample charges the time since the one before
 * to the root of that moment, and the wait's end charges the rest to the last.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "collect/history_batch.h"
#include "collect/long_waits.h"
#include "collect/role_budget.h"
#include "store/history_output.h"
#include "store/redaction.h"
#include "store/row_folding.h"
#include "utils/hsearch.h"
#include "utils/memutils.h"

/* A sample and a finished wait may differ this much over when the wait began. */
#define START_TOLERANCE_US (PGC_LONG_WAIT_US / 2)

/* Beyond this, samples were lost or the clock has jumped: charge no more. */
#define LONGEST_STRETCH_US (5 * USECS_PER_SEC)

/* An entry stays for so many samples, as one can arrive after the wait's end. */
#define LINGER_SAMPLES 10

typedef struct Key
{
	int64		pid;
	int64		start_step;		/* in steps of START_TOLERANCE_US */
} Key;

typedef struct LongWait
{
	Key			key;
	TimestampTz start;
	TimestampTz seen_at;		/* blame has been charged up to here */
	uint64		sample_number;	/* the latest that had it */
	bool		has_ended;
	uint64		seq;			/* 0 if it has no row */
	uint64		serial;			/* of the latest file that was offered its row */
	char	   *object_name;
	PgcPastBlame *last_root;
	bool		has_constants;	/* in last_root */
} LongWait;

static MemoryContext context;
static HTAB *long_waits;
static uint64 sample_number;
static int	nwaiting;			/* in the latest sample, and not ended */

void
pgc_reset_long_waits(void)
{
	HASHCTL		control = {.keysize = sizeof(Key),.entrysize = sizeof(LongWait)};

	if (context != NULL)
		MemoryContextDelete(context);
	control.hcxt = context = AllocSetContextCreate(TopMemoryContext, "pg_contention long waits", ALLOCSET_DEFAULT_SIZES);
	long_waits = hash_create("pg_contention long waits", 64, &control, HASH_ELEM | HASH_BLOBS | HASH_CONTEXT);
	nwaiting = 0;
}

/* Only waits that outlast the tolerance come here, so no two are confused. */
static LongWait *
find_or_add(int pid, TimestampTz start)
{
	Key			key = {pid, start / START_TOLERANCE_US};
	LongWait   *entry;
	bool		found;

	for (int side = -1; side <= 1; side += 2)
	{
		Key			near = {pid, key.start_step + side};

		entry = hash_search(long_waits, &near, HASH_FIND, NULL);
		if (entry != NULL && entry->start >= start - START_TOLERANCE_US && entry->start <= start + START_TOLERANCE_US)
			return entry;
	}

	entry = hash_search(long_waits, &key, HASH_ENTER, &found);
	if (!found)
		*entry = (LongWait)
	{
		.key = key,.start = start,.seen_at = start,.sample_number = sample_number
	};
	return entry;
}

static void
forget_old_entries(void)
{
	HASH_SEQ_STATUS scan;
	LongWait   *entry;

	hash_seq_init(&scan, long_waits);
	while ((entry = hash_seq_search(&scan)) != NULL)
	{
		if (sample_number - entry->sample_number < LINGER_SAMPLES)
			continue;
		if (entry->object_name != NULL)
			pfree(entry->object_name);
		if (entry->last_root != NULL)
			pfree(entry->last_root);
		hash_search(long_waits, &entry->key, HASH_REMOVE, NULL);
	}
}

static void
describe_blocker(PgcPastWait *row, const PgcSampledSession *blocker, TimestampTz time)
{
	row->blocker = blocker->who;
	row->blocker_kind = blocker->kind;
	row->blocker_gid = blocker->gid;
	row->blocker_state = blocker->state;
	row->blocker_wait_event = blocker->wait_event;
	row->blocker_xact_start = blocker->xact_start;
	row->blocker_lock_query = blocker->lock_query;
	if (blocker->state != NULL && strncmp(blocker->state, "idle", 4) == 0 && blocker->state_change != 0)
		row->blocker_idle_us = Max(time - blocker->state_change, 1);
}

static PgcPastWait
begun_row(const PgcSample *sample, const PgcSampledSession *session)
{
	PgcPastWait row = {
		.phase = PGC_WAIT_BEGUN,
		.repeats = 1,
		.wait_start = session->wait_start,
		.wait_us = sample->time - session->wait_start,
		.longest_us = sample->time - session->wait_start,
		.who = session->who,
		.leader_pid = session->leader_pid,
		.object = session->object,
		.mode = session->mode,
		.operation = session->operation,
		.row_lock_mode = session->row_lock_mode,
		.horizon = sample->horizon,
		.blocker_mode = session->blocker_mode,
		.blocker_holds = session->blocker_holds,
	};

	if (session->blocker != PGC_SAMPLE_NOBODY)
		describe_blocker(&row, &sample->sessions[session->blocker], sample->time);
	if (session->root != PGC_SAMPLE_NOBODY)
	{
		const PgcSampledSession *root = &sample->sessions[session->root];

		row.root_pid = root->who.pid;
		row.root_dbid = root->who.dbid;
		row.root_application_name = root->who.application_name;
		row.root_lock_query = root->lock_query;
	}
	return row;
}

static void
add_wait_row(PgcWaitList *rows, LongWait *entry, const PgcSample *sample, const PgcSampledSession *session)
{
	PgcPastWait row = {.phase = PGC_WAIT_STILL,.wait_us = sample->time - session->wait_start};

	if (entry->object_name == NULL && session->object.name != NULL)
		entry->object_name = MemoryContextStrdup(context, session->object.name);

	if (entry->serial != pgc_output_serial())
	{
		row = begun_row(sample, session);
		entry->serial = pgc_output_serial();

		/* This pays for the row at its end too. */
		if (entry->seq == 0 && pgc_afford(row.who.userid, 2 * pgc_wait_cost(&row), true))
			entry->seq = pgc_output_next_seq();
	}
	row.seq = entry->seq;
	if (row.seq != 0)
		pgc_append_wait(rows, &row);
}

/* "blame" adds up this sample's charges to the session's root. */
static void
charge_stretch(PgcPastBlame *blame, LongWait *entry, const PgcSample *sample, const PgcSampledSession *session)
{
	const PgcSampledSession *root = &sample->sessions[session->root];
	int64		stretch = Min(Max(sample->time - entry->seen_at, 0), LONGEST_STRETCH_US);

	if (blame->to == 0)
	{
		blame->from = blame->to = sample->time;
		blame->root = root->who;
		blame->root.pid = 0;
		blame->root.queryid = root->lock_queryid;
		blame->root.query = root->lock_query;
		blame->kind = root->kind;
		blame->last_query = root->who.query;
		blame->horizon = sample->horizon;
	}
	if (blame->object.locktype == NULL || session->blocker == session->root)
		blame->object = session->object;
	blame->from = Min(blame->from, sample->time - stretch);
	blame->wait_us += stretch;

	if (entry->last_root != NULL && pgc_compare_roots(&entry->last_root->root, &blame->root) == 0)
	{
		blame->old_waits++;
		return;
	}
	blame->new_waits++;
	if (entry->last_root != NULL)
		pfree(entry->last_root);
	entry->last_root = pgc_copy_row(context, &pgc_blame_layout, blame);
	entry->has_constants = pgc_keep_constants;
}

void
pgc_follow_long_waits(const PgcSample *sample)
{
	PgcPastBlame *blame = NULL; /* by the root's index */
	PgcWaitList rows = {0};

	if (sample->duration_us == 0)
		return;
	sample_number++;
	nwaiting = 0;

	for (int i = 0; i < sample->nsessions; i++)
	{
		const PgcSampledSession *session = &sample->sessions[i];
		LongWait   *entry;

		if ((session->object.locktype == NULL && session->blocker == PGC_SAMPLE_NOBODY) ||
			session->wait_start == 0 || sample->time - session->wait_start < PGC_LONG_WAIT_US)
			continue;
		entry = find_or_add(session->who.pid, session->wait_start);
		if (entry->has_ended)
			continue;

		entry->sample_number = sample_number;
		if (session->object.locktype != NULL)
		{
			add_wait_row(&rows, entry, sample, session);
			nwaiting++;
		}
		if (session->root != PGC_SAMPLE_NOBODY && session->root != i)
		{
			if (blame == NULL)
				blame = palloc0(sample->nsessions * sizeof(PgcPastBlame));
			charge_stretch(&blame[session->root], entry, sample, session);
		}
		entry->seen_at = sample->time;
	}

	pgc_encode_waits(pgc_output_encoder(), sample->time, rows.rows, rows.count);
	for (int i = 0; blame != NULL && i < sample->nsessions; i++)
	{
		if (blame[i].to != 0)
			pgc_batch_blame(&blame[i]);
	}
	forget_old_entries();
}

bool
pgc_end_long_wait(PgcPastWait *wait)
{
	LongWait   *entry = find_or_add(wait->who.pid, wait->wait_start);
	PgcPastBlame blame;

	if (entry->has_ended)
		return false;
	entry->has_ended = true;
	if (entry->serial != 0 && entry->sample_number == sample_number)
		nwaiting--;

	/*
	 * The wait may have been for the very statement that renamed or dropped
	 * it.
	 */
	if (entry->object_name != NULL)
		wait->object.name = pstrdup(entry->object_name);
	wait->seq = entry->seq;
	if (entry->last_root == NULL)
		return false;

	blame = *entry->last_root;
	if (entry->has_constants)
	{
		blame.root.query = pgc_redact(blame.root.query);
		blame.last_query = pgc_redact(blame.last_query);
	}
	blame.wait_us = Min(Max(wait->wait_end - entry->seen_at, 0), LONGEST_STRETCH_US);
	blame.from = wait->wait_end - (int64) blame.wait_us;
	blame.to = wait->wait_end;
	blame.new_waits = 0;
	blame.old_waits = 1;
	pgc_batch_blame(&blame);
	return true;
}

bool
pgc_any_long_wait(void)
{
	return nwaiting > 0;
}
