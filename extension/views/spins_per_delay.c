/*-------------------------------------------------------------------------
 *
 * spins_per_delay.c
 *	  The rows of the spins_per_delay view.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "collect/source.h"
#include "views/reader.h"
#include "views/result_row.h"

PG_FUNCTION_INFO_V1(pg_contention_spins_per_delay);

static void
emit(PgcRow *row, const PgcReader *reader, const LockStatsSpinRow *spin)
{
	bool		visible = spin->pid == 0 || spin->pid == MyProcPid || pgc_may_see(reader, spin->userid);

	/* The counts tell how busy a process is, which its state would too. */
	pgc_row_add(row, Int32GetDatum(spin->pid), spin->pid != 0);
	pgc_row_text(row, spin->pid != 0 && visible ? GetBackendTypeDesc(spin->backend_type) : NULL);
	pgc_row_add(row, Int32GetDatum(spin->spins_per_delay), true);
	pgc_row_count(row, spin->collisions, pgc_source->counts_events && visible);
	pgc_row_count(row, spin->delays, pgc_source->counts_events && visible);
	pgc_row_emit(row);
}

Datum
pg_contention_spins_per_delay(PG_FUNCTION_ARGS)
{
	int			count;
	const LockStatsSpinRow *rows = pgc_source->spins_per_delay(&count);
	PgcReader  *reader;
	PgcRow		row;

	pgc_row_init(&row, fcinfo, "int4 text int4 int8 int8");
	reader = pgc_reader_begin();
	for (int i = 0; i < count; i++)
		emit(&row, reader, &rows[i]);
	pgc_reader_end(reader);

	return (Datum) 0;
}
