/*-------------------------------------------------------------------------
 *
 * wait_inbox.h
 *	  Finished waits on their way to the history's writer, with repeats folded.
 *
 *-------------------------------------------------------------------------
 */
#ifndef PGC_WAIT_INBOX_H
#define PGC_WAIT_INBOX_H

#include "inspect/wait_record.h"
#include "nodes/pg_list.h"
#include "store/store.h"

/* What the waits of an entry have in common.  Each level has less than the last. */
typedef enum PgcLikeness
{
	PGC_ALIKE_IN_ALL,			/* statement, object and what follows */
	PGC_ALIKE_IN_ROOT,			/* the root's lock query and what follows */
	PGC_ALIKE_IN_ROLE,			/* role, database and outcome */
} PgcLikeness;

typedef struct PgcInboxEntry
{
	PgcLikeness likeness;
	PgcOutcome	outcome;
	uint64		history_seq;	/* of the first in lock_wait_history; 0 if
								 * they were too short to be listed */
	uint64		repeats;
	uint64		wait_us;
	uint64		longest_us;
	uint64		blamed_us;		/* with the waits that sampling missed */
	TimestampTz last_end;
	PgcWaitRecord record;		/* the first */
} PgcInboxEntry;

extern const PgcStore pgc_wait_inbox_store;

/* Allocates nothing and raises no error.  The caller holds no LWLock. */
extern void pgc_inbox_add(const PgcWaitRecord *record, PgcOutcome outcome, uint64 wait_us,
						  uint64 blamed_us, uint64 history_seq);

/* Empty the inbox into a list of palloc'd entries. */
extern List *pgc_take_waits(void);

#endif							/* PGC_WAIT_INBOX_H */
