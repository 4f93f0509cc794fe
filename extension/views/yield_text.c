/*-------------------------------------------------------------------------
 *
 * yield_text.c
 *	  What the views say about a request with lock_yield_timeout set.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "lib/stringinfo.h"
#include "views/object_text.h"
#include "views/yield_text.h"

char *
pgc_held_locks_text(PgcReader *reader, const PgcYield *yield)
{
	int			listed;
	StringInfoData text;

	if (yield == NULL || yield->nheld == 0)
		return NULL;

	listed = Min(yield->nheld, PGC_MAX_HELD_LOCKS);
	initStringInfo(&text);
	for (int i = 0; i < listed; i++)
	{
		const PgcStrongLock *held = &yield->held[i];
		PgcTarget	target;

		pgc_target_init(&target, &held->tag, held->mode);
		appendStringInfo(&text, "%s%s on %s", i > 0 ? ", " : "", GetLockmodeName(DEFAULT_LOCKMETHOD, held->mode),
						 pgc_object_text(reader, &target, InvalidTransactionId));
	}
	if (yield->nheld > listed)
		appendStringInfo(&text, " and %d more", yield->nheld - listed);
	return text.data;
}

void
pgc_yield_columns(PgcRow *row, const PgcYield *yield, const char *held_locks)
{
	static const LockYieldStatus none;
	const LockYieldStatus *status = yield != NULL ? &yield->status : &none;

	pgc_row_text(row, yield == NULL ? NULL : status->aside ? "standing aside" : "attempting");
	pgc_row_add(row, Int32GetDatum(status->yields), yield != NULL);
	pgc_row_add(row, Float8GetDatum(status->timeout_ms), yield != NULL);
	pgc_row_add(row, Float8GetDatum(status->needed_ms), status->needed_ms > 0);
	pgc_row_text(row, held_locks);
}

char *
pgc_yield_advice(PgcReader *reader, const PgcYield *yield, int pid)
{
	const char *held_locks = pgc_held_locks_text(reader, yield);
	StringInfoData advice;

	initStringInfo(&advice);
	appendStringInfo(&advice, "The request of pid %d is yielding: it holds others up for at most %d ms at a time.",
					 pid, yield->status.timeout_ms);
	if (held_locks != NULL)
		appendStringInfo(&advice, " But it already holds %s, which blocks others all the time.", held_locks);
	if (yield->status.needed_ms > 0)
		appendStringInfo(&advice, " The transactions on its table are slower than that, so it may never get through. "
						 "Cancel it and run it again with lock_yield_timeout = '%dms', if they can be held up that long.",
						 yield->status.needed_ms);
	return advice.data;
}
