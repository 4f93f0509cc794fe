/*-------------------------------------------------------------------------
 *
 * unended_waits.c
 *	  Joining the rows that a long wait leaves in the history's files.
 *
 * After a second it gets a BEGUN row, and again in each later file.  STILL rows
 * then say how long it has lasted, until an ENDED row replaces them all.  They
 * share a seq.  After a crash there is no ENDED row.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "store/history_format.h"
#include "store/unended_waits.h"
#include "utils/hsearch.h"

typedef struct Entry
{
	uint64		seq;
	PgcPastWait *wait;
} Entry;

struct PgcUnendedWaits
{
	MemoryContext context;
	HTAB	   *entries;
};

PgcUnendedWaits *
pgc_unended_create(void)
{
	PgcUnendedWaits *unended = palloc(sizeof(PgcUnendedWaits));
	HASHCTL		control = {.keysize = sizeof(uint64),.entrysize = sizeof(Entry),.hcxt = CurrentMemoryContext};

	unended->context = CurrentMemoryContext;
	unended->entries = hash_create("pg_contention unended waits", 64, &control, HASH_ELEM | HASH_BLOBS | HASH_CONTEXT);
	return unended;
}

bool
pgc_unended_follow(PgcUnendedWaits *unended, const PgcPastWait *row, bool adopt)
{
	Entry	   *entry = hash_search(unended->entries, &row->seq, HASH_FIND, NULL);

	if (entry == NULL)
	{
		if (row->phase == PGC_WAIT_BEGUN && adopt)
		{
			PgcPastWait *copy = pgc_copy_row(unended->context, &pgc_wait_layout, row);

			entry = hash_search(unended->entries, &row->seq, HASH_ENTER, NULL);
			entry->wait = copy;
		}
		return false;
	}

	if (row->phase == PGC_WAIT_ENDED)
	{
		pfree(entry->wait);
		hash_search(unended->entries, &row->seq, HASH_REMOVE, NULL);
	}
	else
		entry->wait->wait_us = entry->wait->longest_us = row->wait_us;
	return true;
}

bool
pgc_any_unended(const PgcUnendedWaits *unended)
{
	return hash_get_num_entries(unended->entries) > 0;
}

void
pgc_visit_unended(PgcUnendedWaits *unended, void (*visit) (void *arg, const PgcPastWait *wait), void *arg)
{
	HASH_SEQ_STATUS scan;
	Entry	   *entry;

	hash_seq_init(&scan, unended->entries);
	while ((entry = hash_seq_search(&scan)) != NULL)
		visit(arg, entry->wait);
}
