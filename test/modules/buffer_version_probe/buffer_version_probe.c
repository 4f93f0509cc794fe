/*-------------------------------------------------------------------------
 *
 * buffer_version_probe.c
 *		Look at a shared buffer's version and usage count, age them, and
 *		meddle with a B-tree's root.
 *
 * For the patched server only.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "access/nbtree.h"
#include "access/relation.h"
#include "fmgr.h"
#include "miscadmin.h"
#include "storage/buf_internals.h"
#include "storage/buf_version.h"
#include "utils/injection_point.h"

PG_MODULE_MAGIC;

PG_FUNCTION_INFO_V1(buffer_of);
PG_FUNCTION_INFO_V1(buffer_version);
PG_FUNCTION_INFO_V1(buffer_set_version);
PG_FUNCTION_INFO_V1(buffer_take_usage);
PG_FUNCTION_INFO_V1(buffer_evict);
PG_FUNCTION_INFO_V1(btree_fast_root);
PG_FUNCTION_INFO_V1(btree_lock_page);
PG_FUNCTION_INFO_V1(btree_link_to_itself);

static int
buffer_id(Buffer buffer)
{
	if (buffer < 1 || buffer > NBuffers)
		elog(ERROR, "%d is not a shared buffer", buffer);
	return buffer - 1;
}

/* Reads a block, and returns the buffer that it is in. */
Datum
buffer_of(PG_FUNCTION_ARGS)
{
	Relation	rel = relation_open(PG_GETARG_OID(0), AccessShareLock);
	Buffer		buffer = ReadBuffer(rel, PG_GETARG_INT32(1));

	ReleaseBuffer(buffer);
	relation_close(rel, AccessShareLock);
	PG_RETURN_INT32(buffer);
}

Datum
buffer_version(PG_FUNCTION_ARGS)
{
	PG_RETURN_INT64(pg_atomic_read_u32(&BufferVersions[buffer_id(PG_GETARG_INT32(0))]));
}

/* Nobody else may be using the buffer. */
Datum
buffer_set_version(PG_FUNCTION_ARGS)
{
	pg_atomic_write_u32(&BufferVersions[buffer_id(PG_GETARG_INT32(0))], (uint32) PG_GETARG_INT64(1));
	PG_RETURN_VOID();
}

/* Returns the usage count and zeroes it, as some turns of the clock sweep would. */
Datum
buffer_take_usage(PG_FUNCTION_ARGS)
{
	BufferDesc *desc = GetBufferDescriptor(buffer_id(PG_GETARG_INT32(0)));
	uint32		state = LockBufHdr(desc);

	UnlockBufHdr(desc, state & ~BUF_USAGECOUNT_MASK);
	PG_RETURN_INT32(BUF_STATE_GET_USAGECOUNT(state));
}

/* Evicts those of a relation's pages that are not pinned. */
Datum
buffer_evict(PG_FUNCTION_ARGS)
{
	Relation	rel = relation_open(PG_GETARG_OID(0), AccessShareLock);
	int32		evicted;
	int32		flushed;
	int32		skipped;

	EvictRelUnpinnedBuffers(rel, &evicted, &flushed, &skipped);
	relation_close(rel, AccessShareLock);
	PG_RETURN_VOID();
}

Datum
btree_fast_root(PG_FUNCTION_ARGS)
{
	Relation	rel = relation_open(PG_GETARG_OID(0), AccessShareLock);
	Buffer		buffer = _bt_getbuf(rel, BTREE_METAPAGE, BT_READ);
	BlockNumber root = BTPageGetMeta(BufferGetPage(buffer))->btm_fastroot;

	_bt_relbuf(rel, buffer);
	relation_close(rel, AccessShareLock);
	PG_RETURN_INT32(root);
}

/* Stops where a writer has locked a page and has not yet marked it dirty. */
Datum
btree_lock_page(PG_FUNCTION_ARGS)
{
	Relation	rel = relation_open(PG_GETARG_OID(0), AccessShareLock);
	Buffer		buffer = _bt_getbuf(rel, PG_GETARG_INT32(1), BT_WRITE);

	INJECTION_POINT("btree-page-locked", NULL);
	MarkBufferDirty(buffer);
	_bt_relbuf(rel, buffer);
	relation_close(rel, AccessShareLock);
	PG_RETURN_VOID();
}

/* Corrupts an internal page of an unlogged index: all its downlinks lead back to it. */
Datum
btree_link_to_itself(PG_FUNCTION_ARGS)
{
	Relation	rel = relation_open(PG_GETARG_OID(0), AccessShareLock);
	BlockNumber block = PG_GETARG_INT32(1);
	Buffer		buffer = _bt_getbuf(rel, block, BT_WRITE);
	Page		page = BufferGetPage(buffer);

	for (int item = P_FIRSTDATAKEY(BTPageGetOpaque(page)); item <= PageGetMaxOffsetNumber(page); item++)
		BTreeTupleSetDownLink((IndexTuple) PageGetItem(page, PageGetItemId(page, item)), block);
	MarkBufferDirty(buffer);
	_bt_relbuf(rel, buffer);
	relation_close(rel, AccessShareLock);
	PG_RETURN_VOID();
}
