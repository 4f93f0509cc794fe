/*-------------------------------------------------------------------------
 *
 * time_in_way.c
 *	  For how long each holder has kept somebody waiting.
 *
 * The age of a wait is not the answer.  A hundred healthy sessions can take
 * turns at one lock, so that the last waits for seconds while each holds it for
 * milliseconds.  The lock table does not say when a lock was granted, so we
 * take the latest moment at which that can have been.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "store/time_in_way.h"
#include "store/wait_marks.h"

static bool
is_momentary(const LOCKTAG *tag)
{
	switch (tag->locktag_type)
	{
		case LOCKTAG_RELATION_EXTEND:
		case LOCKTAG_DATABASE_FROZEN_IDS:
		case LOCKTAG_PAGE:
		case LOCKTAG_TUPLE:
			return true;
		default:
			return tag->locktag_type > LOCKTAG_LAST_TYPE || pgc_is_notify_lock(tag);
	}
}

/* A time by which the holder had the lock, if it did not when a wait began */
static TimestampTz
granted_by(PgcProcRef holder, LockTagType type, bool waits_are_marked)
{
	PgcSession	session;
	TimestampTz last_waited;

	/* A transaction has these from before anybody can ask for them. */
	if (type == LOCKTAG_TRANSACTION || type == LOCKTAG_VIRTUALTRANSACTION ||
		type == LOCKTAG_SPECULATIVE_TOKEN)
		return 0;
	if (!pgc_session_read(holder, &session, NULL, 0))
		return DT_NOEND;

	if (!waits_are_marked)
		return Max(session.state_change, session.xact_start);
	last_waited = pgc_last_waited(holder, type);

	/* An advisory lock can be older than the transaction. */
	return type == LOCKTAG_ADVISORY ? last_waited : Max(last_waited, session.xact_start);
}

int64 *
pgc_time_in_way(const PgcGraph *graph)
{
	int64	   *times = palloc0(sizeof(int64) * graph->ngroups);
	const PgcWaiter **first = palloc0(sizeof(PgcWaiter *) * graph->nholder_sets);
	bool		waits_are_marked = pgc_waits_are_marked();

	for (const PgcWaiter *waiter = graph->waiters; waiter < graph->waiters + graph->nwaiters; waiter++)
	{
		const PgcWaiter **earliest = &first[waiter->holder_set];

		if (waiter->wait_start != 0 && (*earliest == NULL || waiter->wait_start < (*earliest)->wait_start))
			*earliest = waiter;
	}

	for (int i = 0; i < graph->nholder_sets; i++)
	{
		if (first[i] == NULL || is_momentary(&first[i]->target.tag))
			continue;
		for (int j = 0; j < graph->holder_sets[i].count; j++)
		{
			int			group = graph->holder_sets[i].holders[j].group;
			TimestampTz since = granted_by(graph->groups[group].leader, first[i]->target.tag.locktag_type,
										   waits_are_marked);

			since = Max(since, first[i]->wait_start);
			if (since < graph->taken_at)
				times[group] = Max(times[group], graph->taken_at - since);
		}
	}
	pfree(first);
	return times;
}
