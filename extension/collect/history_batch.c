/*-------------------------------------------------------------------------
 *
 * history_batch.c
 *	  Waits and blame that the writer holds for a few seconds, to fold them.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "collect/history_batch.h"
#include "collect/role_budget.h"
#include "store/history_output.h"
#include "store/row_folding.h"
#include "utils/memutils.h"

/* What a row takes without its texts, roughly */
#define WAIT_BYTES 64
#define BLAME_BYTES 32

static MemoryContext batch_context;
static PgcWaitList long_waits;
static PgcWaitList short_waits;
static PgcBlameList blame_rows;

static MemoryContext
enter_batch_context(void)
{
	if (batch_context == NULL)
		batch_context = AllocSetContextCreate(TopMemoryContext, "pg_contention batch", ALLOCSET_DEFAULT_SIZES);
	return MemoryContextSwitchTo(batch_context);
}

void
pgc_batch_new_wait(const PgcPastWait *wait)
{
	MemoryContext outer = enter_batch_context();

	pgc_append_wait(wait->longest_us >= PGC_LONG_WAIT_US ? &long_waits : &short_waits,
					pgc_copy_row(batch_context, &pgc_wait_layout, wait));
	MemoryContextSwitchTo(outer);
}

void
pgc_batch_blame(const PgcPastBlame *blame)
{
	MemoryContext outer = enter_batch_context();

	pgc_append_blame(&blame_rows, pgc_copy_row(batch_context, &pgc_blame_layout, blame));
	MemoryContextSwitchTo(outer);
}

size_t
pgc_wait_cost(const PgcPastWait *wait)
{
	return WAIT_BYTES + pgc_text_cost(wait->who.query) + pgc_text_cost(wait->who.application_name) +
		pgc_text_cost(wait->blocker.query) + pgc_text_cost(wait->blocker_lock_query) +
		pgc_text_cost(wait->root_lock_query);
}

/* Move each row to "kept", or without its detail to "stripped". */
static void
charge_waits(PgcWaitList *waits, bool important, PgcWaitList *kept, PgcWaitList *stripped)
{
	for (int i = 0; i < waits->count; i++)
	{
		PgcPastWait *wait = &waits->rows[i];

		if (wait->object.locktype != NULL && pgc_afford(wait->who.userid, pgc_wait_cost(wait), important))
			pgc_append_wait(kept, wait);
		else
		{
			pgc_count_history_loss(0, wait->repeats);
			pgc_strip_wait(wait);
			pgc_append_wait(stripped, wait);
		}
	}
}

static int
earliest_end_first(const void *a, const void *b)
{
	const PgcPastWait *left = a;
	const PgcPastWait *right = b;

	return (left->wait_end > right->wait_end) - (left->wait_end < right->wait_end);
}

static void
encode_waits(TimestampTz time)
{
	PgcWaitList kept = {0};
	PgcWaitList stripped = {0};

	pgc_fold_waits(&short_waits, USECS_PER_MINUTE);
	charge_waits(&long_waits, true, &kept, &stripped);
	charge_waits(&short_waits, false, &kept, &stripped);
	pgc_fold_waits(&stripped, USECS_PER_MINUTE);
	for (int i = 0; i < stripped.count; i++)
		pgc_append_wait(&kept, &stripped.rows[i]);

	if (kept.count > 1)
		qsort(kept.rows, kept.count, sizeof(PgcPastWait), earliest_end_first);
	for (int i = 0; i < kept.count; i++)
		kept.rows[i].seq = pgc_output_next_seq();
	pgc_encode_waits(pgc_output_encoder(), time, kept.rows, kept.count);
}

static void
encode_blame(TimestampTz time)
{
	pgc_fold_blame(&blame_rows, USECS_PER_MINUTE);
	for (int i = 0; i < blame_rows.count; i++)
	{
		PgcPastBlame *blame = &blame_rows.rows[i];
		size_t		cost = BLAME_BYTES + pgc_text_cost(blame->root.query) +
			pgc_text_cost(blame->root.application_name) + pgc_text_cost(blame->last_query);

		if (!pgc_afford(blame->root.userid, cost, blame->wait_us >= PGC_LONG_WAIT_US || blame->old_waits > 0))
			pgc_strip_blame(blame);
	}
	pgc_fold_blame(&blame_rows, USECS_PER_MINUTE);
	pgc_encode_blame(pgc_output_encoder(), time, blame_rows.rows, blame_rows.count);
}

void
pgc_encode_batch(TimestampTz time)
{
	encode_waits(time);
	encode_blame(time);
	(void) pgc_drop_batch();
}

uint64
pgc_drop_batch(void)
{
	uint64		waits = long_waits.count;

	for (int i = 0; i < short_waits.count; i++)
		waits += short_waits.rows[i].repeats;
	if (batch_context != NULL)
		MemoryContextReset(batch_context);
	long_waits = short_waits = (PgcWaitList)
	{
		0
	};
	blame_rows = (PgcBlameList)
	{
		0
	};
	return waits;
}
