/*-------------------------------------------------------------------------
 *
 * role_budget.c
 *	  How much each role may add to the history's files.
 *
 * A role can make waits and new statements faster than any disk allowance would
 * hold them.  So each has a token bucket: an eighth of max_disk at once, and the
 * whole of it in two days.  Beyond that its rows lose their detail.  The rows of
 * samples are not charged, since max_connections bounds them.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "collect/role_budget.h"
#include "store/history_folder.h"
#include "store/history_output.h"
#include "utils/hsearch.h"

#define MIN_BYTES_PER_SECOND 256.0

/* A role whose bucket is full has no entry. */
typedef struct Budget
{
	Oid			role;
	double		spent;
} Budget;

static HTAB *budgets;

bool
pgc_afford(Oid role, size_t bytes, bool important)
{
	double		allowance = pgc_max_disk * 1024.0 / (important ? 8 : 16);
	Budget	   *budget;
	bool		found;

	if (bytes == 0)
		return true;
	budget = hash_search(budgets, &role, HASH_ENTER, &found);
	if (!found)
		budget->spent = 0;
	if (budget->spent + (double) bytes > allowance)
		return false;
	budget->spent += (double) bytes;
	return true;
}

size_t
pgc_text_cost(const char *string)
{
	return string == NULL || pgc_encoder_has_text(pgc_output_encoder(), string) ? 0 : strlen(string) + 1;
}

void
pgc_refill_budgets(int64 elapsed_us)
{
	double		rate = Max(pgc_max_disk * 1024.0 / (2 * SECS_PER_DAY), MIN_BYTES_PER_SECOND);
	HASH_SEQ_STATUS scan;
	Budget	   *budget;

	hash_seq_init(&scan, budgets);
	while ((budget = hash_seq_search(&scan)) != NULL)
	{
		budget->spent -= rate * (double) elapsed_us / USECS_PER_SEC;
		if (budget->spent <= 0)
			hash_search(budgets, &budget->role, HASH_REMOVE, NULL);
	}
}

void
pgc_reset_budgets(void)
{
	HASHCTL		control = {.keysize = sizeof(Oid),.entrysize = sizeof(Budget)};

	hash_destroy(budgets);
	budgets = hash_create("pg_contention budgets", 16, &control, HASH_ELEM | HASH_BLOBS);
}
