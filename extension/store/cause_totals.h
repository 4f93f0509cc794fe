/*-------------------------------------------------------------------------
 *
 * cause_totals.h
 *	  Samples added up by cause, in a table of a fixed size.
 *
 * A table holds no pointer, so it can be in shared memory and can be copied.
 *
 *-------------------------------------------------------------------------
 */
#ifndef PGC_CAUSE_TOTALS_H
#define PGC_CAUSE_TOTALS_H

#include "access/xact.h"
#include "store/cause.h"

/* Bytes kept of a statement and of a state or wait event, terminator included */
#define PGC_EXAMPLE_QUERY_SIZE	204
#define PGC_EXAMPLE_WORD_SIZE	48

typedef struct PgcCauseKey
{
	PgcCause	cause;
	bool		is_rest;		/* stands for instances that found no room */
	bool		is_private;		/* as in PgcSampledObject */
	Oid			userid;			/* the two roles decide who may see it */
	Oid			root_userid;
	uint64		instance;		/* a hash of what the PGC_BY_ flags select */
} PgcCauseKey;

/* A session in an example.  An unknown text is empty. */
typedef struct PgcExampleParty
{
	int			pid;
	Oid			userid;
	Oid			dbid;
	char		application_name[NAMEDATALEN];
	char		query[PGC_EXAMPLE_QUERY_SIZE];
} PgcExampleParty;

/* One sighting or note, which a finding quotes */
typedef struct PgcExample
{
	PgcExampleParty who;
	char		subject[GIDSIZE];	/* wait event, note's subject, or root's
									 * GID */

	bool		has_object;
	LOCKTAG		tag;
	Oid			dbid;
	Oid			relid;
	FullTransactionId horizon;
	char		object[4 * NAMEDATALEN];	/* if the sample had the names */
	char		datname[NAMEDATALEN];

	/* For a note, blocker_query is its "detail" and the rest is unknown. */
	Oid			blocker_userid;
	Oid			blocker_dbid;
	LOCKMODE	blocker_mode;
	bool		blocker_holds;
	char		blocker_query[PGC_EXAMPLE_QUERY_SIZE];

	PgcExampleParty root;
	char		root_state[PGC_EXAMPLE_WORD_SIZE];	/* or its kind, if no
													 * client */
	char		root_wait_event[PGC_EXAMPLE_WORD_SIZE];
	char		root_lock_query[PGC_EXAMPLE_QUERY_SIZE];
} PgcExample;

/*
 * Finds the candidate with a majority of the weight, if there is one, in
 * constant space (Boyer and Moore).  The leader has at least "lead" of it.
 */
typedef struct PgcVote
{
	uint64		leader;
	uint64		lead;
} PgcVote;

typedef struct PgcCauseTotal
{
	PgcCauseKey key;
	TimestampTz first_seen;
	TimestampTz last_seen;
	uint64		wait_us;
	uint64		shared_us;		/* the part that a culprit is charged too */
	uint64		explained_us;	/* the part that a symptom is charged too */
	uint64		busy_us;		/* see summary.c */
	uint64		unsettled_us;	/* sums over the roles in one slice */
	uint64		unsettled_most;
	uint64		longest_us;		/* longest wait, or a root's time in the way */
	uint64		count;			/* sums over notes */
	uint64		total;
	uint64		most;			/* sessions in one sample, or a note's count */
	uint32		samples;		/* samples that had it */
	uint32		new_roots;		/* samples in which it had a new root */

	/* About the sample at last_seen */
	uint32		present;
	bool		had_new_root;
	bool		had_example;

	PgcVote		example_vote;	/* among statements */
	PgcExample	example;
	PgcVote		remark_vote;
	char		remark[PGC_EXAMPLE_WORD_SIZE];

	/*
	 * One cause can cover several wait events.  This is the main one among
	 * waits with no locked object and no blocker, or empty if there were
	 * none.
	 */
	PgcVote		event_vote;
	char		event[2 * PGC_EXAMPLE_WORD_SIZE];
} PgcCauseTotal;

typedef struct PgcCauseTable
{
	int			capacity;		/* more than PGC_NUM_CAUSES */
	int			count;
	uint64		session_us;		/* see pgc_is_at_work() */
	PgcCauseTotal totals[FLEXIBLE_ARRAY_MEMBER];
} PgcCauseTable;

#define PGC_CAUSE_TABLE_SIZE(n) (offsetof(PgcCauseTable, totals) + (n) * sizeof(PgcCauseTotal))

/* None of these allocates memory or raises an error. */
extern void pgc_cause_table_init(PgcCauseTable *table, int capacity);
extern void pgc_cause_table_add(PgcCauseTable *table, const PgcSample *sample);

/* Add a total from another table. */
extern void pgc_cause_table_merge(PgcCauseTable *table, const PgcCauseTotal *other);

/* Where waits with no table are known to share one's statement, count them to it. */
extern void pgc_cause_table_attribute(PgcCauseTable *table);

#endif							/* PGC_CAUSE_TOTALS_H */
