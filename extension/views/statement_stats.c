/*-------------------------------------------------------------------------
 *
 * statement_stats.c
 *	  The rows of the statement_stats view.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "collect/source.h"
#include "store/statement_totals.h"
#include "utils/timestamp.h"
#include "views/reader.h"
#include "views/result_row.h"

PG_FUNCTION_INFO_V1(pgc_statement_stats);

Datum
pgc_statement_stats(PG_FUNCTION_ARGS)
{
	bool		exact = pgc_source->counts_events;
	PgcCounterEntry *entries;
	PgcReader  *reader;
	PgcRow		row;
	int			nentries;

	pgc_require_preload();
	pgc_row_init(&row, fcinfo,
				 "oid oid bool int8 int8 float8 int8 float8 int8 int8 "
				 "timestamptz");
	entries = pgc_counters_snapshot(PGC_TABLE_STATEMENTS, &nentries);
	reader = pgc_reader_begin();

	for (const PgcCounterEntry *entry = entries; entry < entries + nentries; entry++)
	{
		CHECK_FOR_INTERRUPTS();
		if (!pgc_may_see(reader, entry->key.statement.userid))
			continue;
		pgc_row_oid(&row, entry->key.statement.userid);
		pgc_row_oid(&row, entry->key.statement.dbid);
		pgc_row_add(&row, BoolGetDatum(entry->key.statement.toplevel), true);
		pgc_row_add(&row, Int64GetDatum(entry->key.statement.queryid),
					entry->key.statement.queryid != 0);
		pgc_row_count(&row, entry->counts[PGC_STMT_LOCK_WAITS], true);
		pgc_row_time(&row, entry->counts[PGC_STMT_LOCK_WAIT_US], true);
		pgc_row_count(&row, entry->counts[PGC_STMT_LWLOCK_WAITS], true);
		pgc_row_time(&row, entry->counts[PGC_STMT_LWLOCK_WAIT_US], true);
		pgc_row_count(&row, entry->counts[PGC_STMT_SPIN_DELAYS], exact);
		pgc_row_count(&row, entry->counts[PGC_STMT_FASTPATH_OVERFLOWS], exact);
		pgc_row_add(&row, TimestampTzGetDatum(entry->since), true);
		pgc_row_emit(&row);
	}
	pgc_reader_end(reader);
	return (Datum) 0;
}
