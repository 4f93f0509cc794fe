/*-------------------------------------------------------------------------
 *
 * lock_wait_history.c
 *	  The rows of the lock_wait_history view.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "catalog/pg_type.h"
#include "inspect/secrets.h"
#include "store/wait_history.h"
#include "utils/array.h"
#include "utils/memutils.h"
#include "utils/timestamp.h"
#include "views/object_text.h"
#include "views/result_row.h"
#include "views/wait_columns.h"

#define HISTORY_TYPES "int8 timestamptz text int4 int4[] "

PG_FUNCTION_INFO_V1(pgc_lock_wait_history);
PG_FUNCTION_INFO_V1(pgc_lock_wait_history_1_1);

static Datum
blocker_pid_array(const PgcWaitRecord *record)
{
	Datum		pids[PGC_HISTORY_BLOCKERS] = {0};
	int			npids = Min(record->nblockers, PGC_HISTORY_BLOCKERS);

	for (int i = 0; i < npids; i++)
		pids[i] = Int32GetDatum(record->blocker_pids[i]);
	return PointerGetDatum(construct_array(pids, npids, INT4OID, sizeof(int32), true, TYPALIGN_INT));
}

static void
emit_entry(PgcRow *row, PgcReader *reader, uint64 seq, const PgcHistoryEntry *entry)
{
	const PgcWaitRecord *record = &entry->record;
	TimestampTz start = record->wait.wait_start;
	PgcWaitTexts texts = {
		.query = record->query,
		.blocker_query = record->blocker_query,
		.blocker_lock_query = record->blocker_lock_query.text,
		.root_lock_query = record->root_lock_query.text,
		.object = pgc_past_object_text(reader, &record->wait.target, &record->name),
	};

	pgc_row_count(row, seq, true);
	pgc_row_add(row, TimestampTzGetDatum(start + (int64) entry->microseconds), start != 0);
	pgc_row_text(row, pgc_outcome_name(entry->outcome));
	pgc_row_add(row, Int32GetDatum(record->nblockers), record->nblockers > 0);
	pgc_row_add(row, blocker_pid_array(record), record->nblockers > 0);
	pgc_wait_columns(reader, &record->wait, &texts, (double) entry->microseconds / 1000.0,
					 &row->values[row->ncolumns], &row->nulls[row->ncolumns]);
	row->ncolumns += PGC_WAIT_COLUMNS;
	pgc_row_emit(row);
}

/* So that one worker fetches all the names that are in a database */
static void
expect_relations(PgcReader *reader, uint64 seq, uint64 end)
{
	PgcHistoryEntry entry;

	for (; seq < end; seq++)
	{
		CHECK_FOR_INTERRUPTS();
		if (pgc_history_read(seq, &entry))
			pgc_expect_relation(reader, entry.record.wait.target.dbid, entry.record.wait.target.relid);
	}
}

static void
emit_history(PgcRow *row)
{
	PgcReader  *reader = pgc_reader_begin();
	MemoryContext row_context = AllocSetContextCreate(CurrentMemoryContext, "pg_contention history row",
													  ALLOCSET_DEFAULT_SIZES);
	PgcHistoryEntry entry;
	PgcWaitRecord *record = &entry.record;
	bool		expected = false;
	uint64		seq;
	uint64		end;

	for (pgc_history_range(&seq, &end); seq < end; seq++)
	{
		MemoryContext outer;

		CHECK_FOR_INTERRUPTS();
		if (!pgc_history_read(seq, &entry) || !pgc_may_see(reader, record->wait.waiter.userid))
			continue;
		if (!expected && record->name.nspname[0] == '\0' &&
			pgc_expect_relation(reader, record->wait.target.dbid, record->wait.target.relid))
		{
			expect_relations(reader, seq + 1, end);
			expected = true;
		}
		pgc_hide_secrets(record->query);
		pgc_hide_secrets(record->blocker_query);

		outer = MemoryContextSwitchTo(row_context);
		emit_entry(row, reader, seq, &entry);
		MemoryContextSwitchTo(outer);
		MemoryContextReset(row_context);
	}
	MemoryContextDelete(row_context);
	pgc_reader_end(reader);
}

Datum
pgc_lock_wait_history_1_1(PG_FUNCTION_ARGS)
{
	PgcRow		row;

	pgc_require_preload();
	pgc_row_init(&row, fcinfo, HISTORY_TYPES PGC_WAIT_TYPES);
	emit_history(&row);
	return (Datum) 0;
}

/* For a database that has version 1.0 */
Datum
pgc_lock_wait_history(PG_FUNCTION_ARGS)
{
	PgcRow		row;

	pgc_require_preload();
	pgc_row_init_older(&row, fcinfo, HISTORY_TYPES PGC_WAIT_TYPES_1_0);
	emit_history(&row);
	return (Datum) 0;
}
