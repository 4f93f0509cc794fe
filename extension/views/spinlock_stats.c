/*-------------------------------------------------------------------------
 *
 * spinlock_stats.c
 *	  The rows of the spinlock_stats view.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "collect/server_totals.h"
#include "views/result_row.h"

PG_FUNCTION_INFO_V1(pgc_spinlock_stats);

Datum
pgc_spinlock_stats(PG_FUNCTION_ARGS)
{
	LockStatsSpinSiteRow *sites;
	PgcRow		row;
	int			nsites;

	pgc_require_preload();
	pgc_row_init(&row, fcinfo, "text int4 text int8 int8 int8 float8");
	sites = pgc_spin_site_totals(&nsites);

	for (const LockStatsSpinSiteRow *site = sites; site < sites + nsites; site++)
	{
		bool		located = site->line != 0;

		pgc_row_text(&row, located ? site->file : NULL);
		pgc_row_add(&row, Int32GetDatum(site->line), located);
		pgc_row_text(&row, located ? site->function : NULL);
		pgc_row_count(&row, site->collisions, true);
		pgc_row_count(&row, site->spins, true);
		pgc_row_count(&row, site->delays, true);
		pgc_row_time(&row, site->delay_us, true);
		pgc_row_emit(&row);
	}
	return (Datum) 0;
}
