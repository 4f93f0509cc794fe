/*-------------------------------------------------------------------------
 *
 * history_thinning.c
 *	  Making a history file smaller, by leaving out what matters least.
 *
 * Totals are kept at every level: a sample stands for those dropped beside it,
 * and a wait that loses its row is counted in one without a statement.  Every
 * allowance is for one role, so no role's rows push out another's.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "store/history_decoder.h"
#include "store/history_encoder.h"
#include "store/history_thinning.h"
#include "store/row_folding.h"
#include "store/unended_waits.h"
#include "utils/hsearch.h"

/* Few, so that damage to a frame costs little */
#define ROWS_PER_FRAME 128

/* A file's samples are from its hour, and at most a minute before. */
#define MINUTES 64

typedef struct Level
{
	int			stride;			/* seconds between routine samples */
	int			notable_stride; /* and between those of notable minutes */
	int			busiest_minutes;	/* so many are notable */
	int			blame_minutes;	/* blame is folded over so many */
	int			stripped_minutes;	/* and so are rows without a statement */

	/* For each role */
	int			blocked_minutes;	/* notable for its long waits */
	int			long_waits;
	int			short_waits;
	int			blame_rows;
	int			deadlocks;
	int			notes;			/* of samples that are dropped */
} Level;

static const Level levels[PGC_MAX_THINNING] = {
	{10, 1, 2, 1, 1, 4, 5000, 1200, 1200, 1000, 4000},
	{60, 1, 1, 1, 10, 2, 500, 120, 240, 100, 200},
	{600, 15, 1, 10, 60, 1, 30, 10, 20, 10, 20},
};

/* What a role has used of its allowances */
typedef struct Role
{
	Oid			userid;
	uint64		blocked_us[MINUTES];
	int			long_waits;
	int			short_waits;
	int			blame_rows;
	int			deadlocks;
	int			notes;
} Role;

typedef struct SamplePlan
{
	TimestampTz time;
	uint64		duration_us;	/* in the new file; 0 if it is dropped */
} SamplePlan;

typedef struct Thinning
{
	const Level *level;
	TimestampTz first_time;
	HTAB	   *roles;
	PgcEncoder *encoder;

	SamplePlan *plans;
	int			nsamples;
	int			plan_room;
	int			next_sample;
	uint64		busy_us[MINUTES];

	PgcUnendedWaits *unended;
	PgcWaitList kept_waits;
	PgcWaitList long_waits;
	PgcWaitList short_waits;
	PgcBlameList blame;
	PgcPastDeadlock members[ROWS_PER_FRAME];
	int			nmembers;
	uint64		deadlock_id;	/* the latest, and whether it is kept */
	bool		keeps_deadlock;
	bool		has_incident;
} Thinning;

static Role *
find_role(Thinning *thinning, Oid userid)
{
	bool		found;
	Role	   *role = hash_search(thinning->roles, &userid, HASH_ENTER, &found);

	if (!found)
		*role = (Role)
	{
		.userid = userid
	};
	return role;
}

static int
minute_of(TimestampTz time)
{
	return (int) ((uint64) (time / USECS_PER_MINUTE) % MINUTES);
}

static void
survey_sample(void *arg, const PgcSample *sample)
{
	Thinning   *thinning = arg;
	int			minute = minute_of(sample->time);

	if (thinning->nsamples == thinning->plan_room)
	{
		thinning->plan_room *= 2;
		thinning->plans = repalloc(thinning->plans, thinning->plan_room * sizeof(SamplePlan));
	}
	thinning->plans[thinning->nsamples++] = (SamplePlan)
	{
		sample->time, sample->duration_us
	};

	thinning->busy_us[minute] += sample->nsessions * sample->duration_us;
	for (int i = 0; i < sample->nsessions; i++)
	{
		const PgcSampledSession *session = &sample->sessions[i];

		if (session->blocker != PGC_SAMPLE_NOBODY && sample->time - session->wait_start >= PGC_LONG_WAIT_US)
			find_role(thinning, session->who.userid)->blocked_us[minute] += sample->duration_us;
	}
}

static void
survey_wait(void *arg, const PgcPastWait *row)
{
	Thinning   *thinning = arg;

	(void) pgc_unended_follow(thinning->unended, row, true);
	if (row->phase != PGC_WAIT_ENDED)
		return;

	/*
	 * An earlier file may have its BEGUN row, which would be left without an
	 * end.
	 */
	if (row->longest_us >= PGC_LONG_WAIT_US && row->wait_start < thinning->first_time)
		pgc_append_wait(&thinning->kept_waits, row);
	else if (row->longest_us >= PGC_LONG_WAIT_US)
		pgc_append_wait(&thinning->long_waits, row);
	else
		pgc_append_wait(&thinning->short_waits, row);
}

static void
keep_wait(void *arg, const PgcPastWait *wait)
{
	pgc_append_wait(&((Thinning *) arg)->kept_waits, wait);
}

static void
survey_blame(void *arg, const PgcPastBlame *blame)
{
	pgc_append_blame(&((Thinning *) arg)->blame, blame);
}

static void
survey_deadlock(void *arg, const PgcPastDeadlock *member)
{
	((Thinning *) arg)->has_incident = true;
}

/* Mark the "count" minutes with the highest scores.  This spoils the scores. */
static void
mark_highest(uint64 *scores, int count, bool *notable)
{
	while (count-- > 0)
	{
		int			highest = 0;

		for (int minute = 1; minute < MINUTES; minute++)
		{
			if (scores[minute] > scores[highest])
				highest = minute;
		}
		notable[highest] |= scores[highest] > 0;
		scores[highest] = 0;
	}
}

/* The first sample of each stride stays, and takes the others' durations. */
static void
plan_samples(Thinning *thinning)
{
	const Level *level = thinning->level;
	bool		notable[MINUTES] = {0};
	SamplePlan *kept = NULL;
	SamplePlan *kept_routine = NULL;
	HASH_SEQ_STATUS scan;
	Role	   *role;

	mark_highest(thinning->busy_us, level->busiest_minutes, notable);
	hash_seq_init(&scan, thinning->roles);
	while ((role = hash_seq_search(&scan)) != NULL)
		mark_highest(role->blocked_us, level->blocked_minutes, notable);

	for (SamplePlan *plan = thinning->plans; plan < thinning->plans + thinning->nsamples; plan++)
	{
		bool		is_notable = notable[minute_of(plan->time)];
		int64		stride_us = (is_notable ? level->notable_stride : level->stride) * USECS_PER_SEC;

		if (plan->duration_us == 0)
			continue;
		if (kept != NULL && stride_us > USECS_PER_SEC && is_notable == (kept != kept_routine) &&
			plan->time / stride_us == kept->time / stride_us)
		{
			kept->duration_us += plan->duration_us;
			plan->duration_us = 0;
			continue;
		}
		kept = plan;
		if (!is_notable)
			kept_routine = plan;
	}
}

static void
copy_sample(void *arg, const PgcSample *sample)
{
	Thinning   *thinning = arg;
	PgcSample	copy = *sample;
	PgcNote    *notes;

	copy.duration_us = thinning->plans[thinning->next_sample++].duration_us;
	if (copy.duration_us > 0)
	{
		pgc_encode_sample(thinning->encoder, &copy);
		return;
	}

	copy.notes = notes = palloc(sample->nnotes * sizeof(PgcNote));
	copy.nsessions = copy.nnotes = 0;
	for (int i = 0; i < sample->nnotes; i++)
	{
		if (find_role(thinning, sample->notes[i].who.userid)->notes++ < thinning->level->notes)
			notes[copy.nnotes++] = sample->notes[i];
	}
	if (copy.nnotes > 0)
		pgc_encode_sample(thinning->encoder, &copy);
	pfree(notes);
}

static void
write_members(Thinning *thinning)
{
	pgc_encode_deadlocks(thinning->encoder, thinning->members[0].detected_at, thinning->members, thinning->nmembers);
	thinning->nmembers = 0;
}

/* A cycle is charged to its first member, the victim. */
static void
copy_deadlock(void *arg, const PgcPastDeadlock *member)
{
	Thinning   *thinning = arg;

	if (member->deadlock_id != thinning->deadlock_id)
	{
		thinning->deadlock_id = member->deadlock_id;
		thinning->keeps_deadlock = find_role(thinning, member->who.userid)->deadlocks++ < thinning->level->deadlocks;
	}
	if (thinning->keeps_deadlock)
		thinning->members[thinning->nmembers++] = *member;
	if (thinning->nmembers == ROWS_PER_FRAME)
		write_members(thinning);
}

static int
costliest_wait_first(const void *a, const void *b)
{
	const PgcPastWait *left = a;
	const PgcPastWait *right = b;

	if (left->wait_us != right->wait_us)
		return left->wait_us > right->wait_us ? -1 : 1;
	return (left->repeats < right->repeats) - (left->repeats > right->repeats);
}

static int
lowest_seq_first(const void *a, const void *b)
{
	const PgcPastWait *left = a;
	const PgcPastWait *right = b;

	return (left->seq > right->seq) - (left->seq < right->seq);
}

/* Keep each role's costliest rows, and move the others to "stripped". */
static void
choose_waits(Thinning *thinning, PgcWaitList *candidates, bool are_long, PgcWaitList *stripped)
{
	if (candidates->count > 1)
		qsort(candidates->rows, candidates->count, sizeof(PgcPastWait), costliest_wait_first);
	for (int i = 0; i < candidates->count; i++)
	{
		PgcPastWait *wait = &candidates->rows[i];
		Role	   *role = find_role(thinning, wait->who.userid);

		if (wait->object.locktype != NULL &&
			(are_long ? role->long_waits++ < thinning->level->long_waits :
			 role->short_waits++ < thinning->level->short_waits))
			pgc_append_wait(&thinning->kept_waits, wait);
		else
		{
			pgc_strip_wait(wait);
			pgc_append_wait(stripped, wait);
		}
	}
}

static void
write_waits(Thinning *thinning)
{
	PgcWaitList *kept = &thinning->kept_waits;
	PgcWaitList stripped = {0};

	pgc_fold_waits(&thinning->short_waits, USECS_PER_MINUTE);
	choose_waits(thinning, &thinning->long_waits, true, &stripped);
	choose_waits(thinning, &thinning->short_waits, false, &stripped);
	pgc_fold_waits(&stripped, thinning->level->stripped_minutes * USECS_PER_MINUTE);
	for (int i = 0; i < stripped.count; i++)
		pgc_append_wait(kept, &stripped.rows[i]);

	if (kept->count > 1)
		qsort(kept->rows, kept->count, sizeof(PgcPastWait), lowest_seq_first);
	for (int i = 0; i < kept->count; i += ROWS_PER_FRAME)
		pgc_encode_waits(thinning->encoder, kept->rows[i].wait_start, &kept->rows[i],
						 Min(ROWS_PER_FRAME, kept->count - i));
}

static int
costliest_blame_first(const void *a, const void *b)
{
	const PgcPastBlame *left = a;
	const PgcPastBlame *right = b;

	return (left->wait_us < right->wait_us) - (left->wait_us > right->wait_us);
}

static void
write_blame(Thinning *thinning)
{
	PgcBlameList *blame = &thinning->blame;
	int64		span_us = thinning->level->blame_minutes * USECS_PER_MINUTE;

	if (blame->count == 0)
		return;
	pgc_fold_blame(blame, span_us);
	qsort(blame->rows, blame->count, sizeof(PgcPastBlame), costliest_blame_first);
	for (int i = 0; i < blame->count; i++)
	{
		if (find_role(thinning, blame->rows[i].root.userid)->blame_rows++ >= thinning->level->blame_rows)
			pgc_strip_blame(&blame->rows[i]);
	}

	/* This also puts them back in the order of time. */
	pgc_fold_blame(blame, span_us);
	for (int i = 0; i < blame->count; i += ROWS_PER_FRAME)
		pgc_encode_blame(thinning->encoder, blame->rows[i].from, &blame->rows[i],
						 Min(ROWS_PER_FRAME, blame->count - i));
}

StringInfo
pgc_thin(const char *bytes, size_t size, TimestampTz first_time, int level)
{
	Thinning   *thinning = palloc0(sizeof(Thinning));
	PgcVisitor	survey = {thinning, survey_sample, survey_wait, survey_blame, survey_deadlock};
	PgcVisitor	copy = {.arg = thinning,.sample = copy_sample,.deadlock = copy_deadlock};
	HASHCTL		control = {.keysize = sizeof(Oid),.entrysize = sizeof(Role),.hcxt = CurrentMemoryContext};
	PgcDecoder *decoder = pgc_decoder_create(bytes, size);
	StringInfo	output;
	PgcFileHeader header;
	bool		intact = pgc_get_file_header(bytes, size, &header) == PGC_HEADER_VALID;

	thinning->level = &levels[level - 1];
	thinning->first_time = first_time;
	thinning->roles = hash_create("pg_contention roles", 16, &control, HASH_ELEM | HASH_BLOBS | HASH_CONTEXT);
	thinning->unended = pgc_unended_create();
	thinning->plan_room = 4096;
	thinning->plans = palloc(thinning->plan_room * sizeof(SamplePlan));

	pgc_decode(decoder, &survey, DT_NOBEGIN, DT_NOEND);
	pgc_visit_unended(thinning->unended, keep_wait, thinning);
	plan_samples(thinning);

	header.thinning = (uint16) level;
	header.first_time = first_time;
	if (!intact || size < header.length || pgc_decoder_damage(decoder) > 0)
		header.flags |= PGC_FILE_WAS_DAMAGED;
	if (thinning->has_incident || thinning->long_waits.count > 0 || thinning->kept_waits.count > 0)
		header.flags |= PGC_FILE_HAS_INCIDENT;

	thinning->encoder = pgc_encoder_create(&header, true);
	pgc_decode(decoder, &copy, DT_NOBEGIN, DT_NOEND);
	write_members(thinning);
	write_waits(thinning);
	write_blame(thinning);

	/* Now that the length is known, write the header again. */
	output = pgc_encoder_output(thinning->encoder);
	header.length = output->len;
	output->len = 0;
	pgc_put_file_header(output, &header);
	output->len = (int) header.length;
	return output;
}
