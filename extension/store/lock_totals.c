/*-------------------------------------------------------------------------
 *
 * lock_totals.c
 *	  Totals of heavyweight waits, by lock type and mode and by object.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "store/lock_totals.h"

StaticAssertDecl(PGC_LOCK_NUM_COUNTERS <= PGC_NUM_COUNTERS, "too many lock counters");

/* Is this how a session waits for a row or a key that another has locked? */
static bool
is_row_lock(const LOCKTAG *tag)
{
	return tag->locktag_type == LOCKTAG_TUPLE ||
		tag->locktag_type == LOCKTAG_TRANSACTION ||
		tag->locktag_type == LOCKTAG_SPECULATIVE_TOKEN;
}

static void
make_lock_key(PgcCounterKey *key, const PgcTarget *target)
{
	memset(key, 0, sizeof(PgcCounterKey));
	key->lock.type = target->tag.locktag_type;
	key->lock.mode = target->mode;
}

/*
 * A transaction ID gets no entry of its own, since nobody will wait for it
 * again.  Such waits count for their table, or, if that is unknown, under one
 * key for each database.  Waits whose table pg_locks does not reveal get a
 * second key for that table, so that views/object_stats.c can hide it from
 * roles that may not know.
 */
static void
make_object_key(PgcCounterKey *key, const PgcTarget *target, Oid waiter_dbid)
{
	LockTagType type = target->tag.locktag_type;

	memset(key, 0, sizeof(PgcCounterKey));
	key->object.dbid = target->dbid;
	key->object.is_private = target->is_private;
	if (OidIsValid(target->relid))
		key->object.relid = target->relid;
	else if (type == LOCKTAG_ADVISORY || type == LOCKTAG_OBJECT || type == LOCKTAG_DATABASE_FROZEN_IDS)
		key->object.tag = target->tag;
	else
		key->object.dbid = waiter_dbid;
}

void
pgc_count_wait(const PgcWaitRecord *record, PgcOutcome outcome, uint64 microseconds)
{
	const PgcTarget *target = &record->wait.target;
	uint64		counts[PGC_NUM_COUNTERS] = {0};
	PgcCounterKey lock;
	PgcCounterKey object;

	counts[PGC_LOCK_WAITS] = outcome != PGC_OUTCOME_NOWAIT;
	counts[PGC_LOCK_WAIT_US] = microseconds;
	counts[PGC_LOCK_TIMEOUTS] = outcome == PGC_OUTCOME_LOCK_TIMEOUT ||
		outcome == PGC_OUTCOME_STATEMENT_TIMEOUT;
	counts[PGC_LOCK_DEADLOCKS] = outcome == PGC_OUTCOME_DEADLOCK;
	counts[PGC_LOCK_CANCELS] = outcome == PGC_OUTCOME_CANCELLED ||
		outcome == PGC_OUTCOME_TERMINATED ||
		outcome == PGC_OUTCOME_RECOVERY_CONFLICT;
	counts[PGC_LOCK_NOWAIT_FAILURES] = outcome == PGC_OUTCOME_NOWAIT;
	if (is_row_lock(&target->tag))
	{
		counts[PGC_LOCK_ROW_WAITS] = counts[PGC_LOCK_WAITS];
		counts[PGC_LOCK_ROW_WAIT_US] = microseconds;
	}

	make_lock_key(&lock, target);
	pgc_counters_add_wait(PGC_TABLE_LOCKS, &lock, counts, NULL);
	if (record->type_only)
		return;
	make_object_key(&object, target, record->wait.waiter.dbid);
	pgc_counters_add_wait(PGC_TABLE_OBJECTS, &object, counts, &record->name);
}

/* Count this process's skipped row or failed try-lock. */
void
pgc_count_skipped(const PgcTarget *target)
{
	const uint64 counts[PGC_NUM_COUNTERS] = {[PGC_LOCK_NOWAIT_FAILURES] = 1};
	PgcCounterKey key;

	make_lock_key(&key, target);
	pgc_counters_add(PGC_TABLE_LOCKS, &key, counts);
	make_object_key(&key, target, MyDatabaseId);
	pgc_counters_add(PGC_TABLE_OBJECTS, &key, counts);
}
