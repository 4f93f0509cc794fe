/*-------------------------------------------------------------------------
 *
 * forget.c
 *	  contention.forget()
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "store/history_folder.h"
#include "store/history_status.h"
#include "views/reset.h"
#include "views/result_row.h"

PG_FUNCTION_INFO_V1(pgc_forget);

static bool
any_remains(PgcHistoryFile *files, int count)
{
	for (int i = 0; i < count; i++)
	{
		if (pgc_examine_file(&files[i]) || errno != ENOENT)
			return true;
	}
	return false;
}

Datum
pgc_forget(PG_FUNCTION_ARGS)
{
	PgcHistoryFile *files;
	int			count;
	int			newer;

	pgc_reset_all();
	count = pgc_list_files(&files);
	pgc_make_writer_forget();

	/* There may be no writer, or it may have failed. */
	if (count < 0 || any_remains(files, count))
	{
		char	   *problem = pgc_remove_files(&newer);

		if (problem != NULL)
			ereport(ERROR,
					errcode(ERRCODE_IO_ERROR),
					errmsg("could not remove the history of pg_contention: %s", problem));
		if (newer > 0)
			ereport(WARNING,
					errmsg("%d history files that a newer release wrote are left alone", newer),
					errhint("Remove them from \"%s\" in the data directory.", PGC_HISTORY_FOLDER));
	}
	PG_RETURN_VOID();
}
