/*-------------------------------------------------------------------------
 *
 * lock_probe.c
 *		Lock manager calls that SQL cannot make directly.
 *
 * One binary serves the stock and the patched server, so that a test can
 * compare them.  The relations need not exist.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include <dlfcn.h>

#include "catalog/catalog.h"
#include "fmgr.h"
#include "lib/stringinfo.h"
#include "miscadmin.h"
#include "storage/lmgr.h"
#include "utils/builtins.h"
#include "utils/resowner.h"

PG_MODULE_MAGIC;

PG_FUNCTION_INFO_V1(probe_lock);
PG_FUNCTION_INFO_V1(probe_unlock);
PG_FUNCTION_INFO_V1(probe_held);
PG_FUNCTION_INFO_V1(probe_has_waiters);
PG_FUNCTION_INFO_V1(probe_conflicts);
PG_FUNCTION_INFO_V1(probe_wait_for_lockers);
PG_FUNCTION_INFO_V1(probe_vxid);
PG_FUNCTION_INFO_V1(probe_strong_total);

static LOCKTAG
relation_tag(Oid relid)
{
	LOCKTAG		tag;

	SET_LOCKTAG_RELATION(tag, IsSharedRelation(relid) ? InvalidOid : MyDatabaseId, relid);
	return tag;
}

/* Returns whether the lock was granted. */
Datum
probe_lock(PG_FUNCTION_ARGS)
{
	LOCKTAG		tag = relation_tag(PG_GETARG_OID(0));

	PG_RETURN_BOOL(LockAcquire(&tag, PG_GETARG_INT32(1), PG_GETARG_BOOL(2),
							   PG_GETARG_BOOL(3)) != LOCKACQUIRE_NOT_AVAIL);
}

/*
 * Releases one hold of the session, or of the current subtransaction.  Warns
 * and returns false if there is none.
 */
Datum
probe_unlock(PG_FUNCTION_ARGS)
{
	LOCKTAG		tag = relation_tag(PG_GETARG_OID(0));
	ResourceOwner portal_owner = CurrentResourceOwner;
	bool		released;

	/* Earlier statements have passed their locks on to the transaction. */
	CurrentResourceOwner = CurTransactionResourceOwner;
	released = LockRelease(&tag, PG_GETARG_INT32(1), PG_GETARG_BOOL(2));
	CurrentResourceOwner = portal_owner;

	PG_RETURN_BOOL(released);
}

/* Returns whether this session holds the lock. */
Datum
probe_held(PG_FUNCTION_ARGS)
{
	LOCKTAG		tag = relation_tag(PG_GETARG_OID(0));

	PG_RETURN_BOOL(LockHeldByMe(&tag, PG_GETARG_INT32(1), false));
}

/* Returns whether a lock of this session keeps somebody waiting. */
Datum
probe_has_waiters(PG_FUNCTION_ARGS)
{
	LOCKTAG		tag = relation_tag(PG_GETARG_OID(0));

	PG_RETURN_BOOL(LockHasWaiters(&tag, PG_GETARG_INT32(1), false));
}

/* Lists the virtual transactions whose locks conflict with the mode. */
Datum
probe_conflicts(PG_FUNCTION_ARGS)
{
	LOCKTAG		tag = relation_tag(PG_GETARG_OID(0));
	int			count;
	VirtualTransactionId *vxids = GetLockConflicts(&tag, PG_GETARG_INT32(1), &count);
	StringInfoData list;

	initStringInfo(&list);
	for (int i = 0; i < count; i++)
		appendStringInfo(&list, "%s%d/%u", i > 0 ? " " : "",
						 vxids[i].procNumber, vxids[i].localTransactionId);

	PG_RETURN_TEXT_P(cstring_to_text(list.data));
}

/* Waits as a concurrent index build does, which SQL refuses on catalogs. */
Datum
probe_wait_for_lockers(PG_FUNCTION_ARGS)
{
	WaitForLockers(relation_tag(PG_GETARG_OID(0)), PG_GETARG_INT32(1), false);

	PG_RETURN_VOID();
}

/* Returns whether the virtual transaction has ended. */
Datum
probe_vxid(PG_FUNCTION_ARGS)
{
	VirtualTransactionId vxid = {PG_GETARG_INT32(0), PG_GETARG_OID(1)};

	PG_RETURN_BOOL(VirtualXactLock(vxid, PG_GETARG_BOOL(2)));
}

/* Returns the sum of all strong lock counts, or NULL on a stock server. */
Datum
probe_strong_total(PG_FUNCTION_ARGS)
{
	uint64		(*total) (void) = (uint64 (*) (void)) dlsym(RTLD_DEFAULT, "FastLockStrongTotal");

	if (total == NULL)
		PG_RETURN_NULL();
	PG_RETURN_INT64((int64) total());
}
