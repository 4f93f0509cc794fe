/*-------------------------------------------------------------------------
 *
 * lock_wait_history.c
 *	  The rows of the lock_wait_history view.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "catalog/pg_type.h"
#include "store/wait_history.h"
#include "utils/array.h"
#include "utils/memutils.h"
#include "utils/timestamp.h"
#include "views/object_text.h"
#include "views/result_row.h"
#include "views/wait_columns.h"

PG_FUNCTION_INFO_V1(pgc_lock_wait_history);

static const char *const outcome_names[] = {
	[PGC_OUTCOME_UNKNOWN] = NULL,
	[PGC_OUTCOME_GRANTED] = "granted",
	[PGC_OUTCOME_LOCK_TIMEOUT] = "lock_timeout",
	[PGC_OUTCOME_STATEMENT_TIMEOUT] = "statement_timeout",
	[PGC_OUTCOME_DEADLOCK] = "deadlock",
	[PGC_OUTCOME_CANCELLED] = "cancelled",
	[PGC_OUTCOME_TERMINATED] = "terminated",
	[PGC_OUTCOME_RECOVERY_CONFLICT] = "recovery_conflict",
	[PGC_OUTCOME_NOWAIT] = "nowait",
};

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
		.object = pgc_past_object_text(reader, &record->wait.target, &record->name),
	};

	pgc_row_count(row, seq, true);
	pgc_row_add(row, TimestampTzGetDatum(start + (int64) entry->microseconds), start != 0);
	pgc_row_text(row, outcome_names[entry->outcome]);
	pgc_row_add(row, Int32GetDatum(record->nblockers), record->nblockers > 0);
	pgc_row_add(row, blocker_pid_array(record), record->nblockers > 0);
	pgc_wait_columns(reader, &record->wait, &texts, (double) entry->microseconds / 1000.0,
					 &row->values[row->ncolumns], &row->nulls[row->ncolumns]);
	row->ncolumns += PGC_WAIT_COLUMNS;
	pgc_row_emit(row);
}

Datum
pgc_lock_wait_history(PG_FUNCTION_ARGS)
{
	PgcHistoryEntry entry;
	PgcReader  *reader;
	PgcRow		row;
	MemoryContext row_context;
	uint64		seq;
	uint64		end;

	pgc_require_preload();
	pgc_row_init(&row, fcinfo,
				 "int8 timestamptz text int4 int4[] " PGC_WAIT_TYPES);
	reader = pgc_reader_begin();
	row_context = AllocSetContextCreate(CurrentMemoryContext, "pg_contention history row",
										ALLOCSET_DEFAULT_SIZES);

	pgc_history_range(&seq, &end);

	for (; seq < end; seq++)
	{
		CHECK_FOR_INTERRUPTS();
		if (pgc_history_read(seq, &entry) && pgc_may_see(reader, entry.record.wait.waiter.userid))
		{
			MemoryContext outer = MemoryContextSwitchTo(row_context);

			emit_entry(&row, reader, seq, &entry);
			MemoryContextSwitchTo(outer);
			MemoryContextReset(row_context);
		}
	}
	MemoryContextDelete(row_context);
	pgc_reader_end(reader);
	return (Datum) 0;
}
