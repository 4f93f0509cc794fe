/*-------------------------------------------------------------------------
 *
 * buffer_probe.c
 *	  Puts chosen pages in chosen shared buffers.
 *
 * Each function works on the first page of a relation.  Those that start a
 * read without finishing it need io_method = sync, under which nothing is read
 * until somebody waits for it.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "access/htup_details.h"
#include "access/relation.h"
#include "funcapi.h"
#include "storage/buf_internals.h"
#include "utils/rel.h"

PG_MODULE_MAGIC;

/* More pins than fit in a backend's array of private reference counts */
#define CROWD_PINS 20

/* The buffer that has the page's tag, found without a pin or a hint. */
static BufferDesc *
find_buffer(Oid relid)
{
	Relation	rel = relation_open(relid, AccessShareLock);
	BufferTag	tag;

	InitBufferTag(&tag, &rel->rd_locator, MAIN_FORKNUM, 0);
	relation_close(rel, AccessShareLock);

	for (int id = 0; id < NBuffers; id++)
	{
		if (BufferTagsEqual(&GetBufferDescriptor(id)->tag, &tag))
			return GetBufferDescriptor(id);
	}
	elog(ERROR, "the first page of relation %u is in no buffer", relid);
}

/* Give the page a buffer, and return that pinned but not yet valid. */
static Buffer
start_read(Relation rel)
{
	ReadBuffersOperation operation = {
		.rel = rel,
		.smgr = RelationGetSmgr(rel),
		.persistence = rel->rd_rel->relpersistence,
		.forknum = MAIN_FORKNUM
	};
	Buffer		buffer;

	if (!StartReadBuffer(&operation, &buffer, 0, 0))
		elog(ERROR, "the page needed no read");
	return buffer;
}

PG_FUNCTION_INFO_V1(probe_buffer);
Datum
probe_buffer(PG_FUNCTION_ARGS)
{
	BufferDesc *buf = find_buffer(PG_GETARG_OID(0));
	uint32		state = pg_atomic_read_u32(&buf->state);
	Datum		values[3];
	bool		nulls[3] = {0};
	TupleDesc	columns;

	values[0] = Int32GetDatum(BufferDescriptorGetBuffer(buf));
	values[1] = Int32GetDatum(BUF_STATE_GET_REFCOUNT(state));
	values[2] = Int32GetDatum(BUF_STATE_GET_USAGECOUNT(state));
	get_call_result_type(fcinfo, NULL, &columns);
	PG_RETURN_DATUM(HeapTupleGetDatum(heap_form_tuple(columns, values, nulls)));
}

/*
 * Evict the page as pg_buffercache does, and have the next page that is read
 * take its buffer.  Returns false if the page is pinned.
 */
PG_FUNCTION_INFO_V1(probe_free_buffer);
Datum
probe_free_buffer(PG_FUNCTION_ARGS)
{
	BufferDesc *buf = find_buffer(PG_GETARG_OID(0));
	bool		flushed;

	if (!EvictUnpinnedBuffer(BufferDescriptorGetBuffer(buf), &flushed))
		PG_RETURN_BOOL(false);
	StrategyFreeBuffer(buf);
	PG_RETURN_BOOL(true);
}

PG_FUNCTION_INFO_V1(probe_read_page);
Datum
probe_read_page(PG_FUNCTION_ARGS)
{
	Relation	rel = relation_open(PG_GETARG_OID(0), AccessShareLock);
	BufferAccessStrategy ring = GetAccessStrategy(PG_GETARG_BOOL(1) ? BAS_BULKREAD : BAS_NORMAL);

	ReleaseBuffer(ReadBufferExtended(rel, MAIN_FORKNUM, 0, RBM_NORMAL, ring));
	relation_close(rel, AccessShareLock);
	PG_RETURN_VOID();
}

/* Leave the page's tag on a buffer that still has another page's contents. */
PG_FUNCTION_INFO_V1(probe_abandon_read);
Datum
probe_abandon_read(PG_FUNCTION_ARGS)
{
	Relation	rel = relation_open(PG_GETARG_OID(0), AccessShareLock);

	ReleaseBuffer(start_read(rel));
	relation_close(rel, AccessShareLock);
	PG_RETURN_VOID();
}

/*
 * Start a read of the page, pin many pages of a second relation, and then ask
 * for the first page again.  Returns the number of items on it.
 */
PG_FUNCTION_INFO_V1(probe_overtake_read);
Datum
probe_overtake_read(PG_FUNCTION_ARGS)
{
	Relation	rel = relation_open(PG_GETARG_OID(0), AccessShareLock);
	Relation	crowd = relation_open(PG_GETARG_OID(1), AccessShareLock);
	Buffer		started = start_read(rel);
	Buffer		others[CROWD_PINS];
	Buffer		again;
	int			items;

	for (int block = 0; block < CROWD_PINS; block++)
		others[block] = ReadBuffer(crowd, block);

	again = ReadBuffer(rel, 0);
	items = PageGetMaxOffsetNumber(BufferGetPage(again));

	ReleaseBuffer(again);
	ReleaseBuffer(started);
	for (int block = 0; block < CROWD_PINS; block++)
		ReleaseBuffer(others[block]);
	relation_close(crowd, AccessShareLock);
	relation_close(rel, AccessShareLock);
	PG_RETURN_INT32(items);
}
