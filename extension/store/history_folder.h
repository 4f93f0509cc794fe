/*-------------------------------------------------------------------------
 *
 * history_folder.h
 *	  The folder of the history's files: their names, and whose they are.
 *
 *-------------------------------------------------------------------------
 */
#ifndef PGC_HISTORY_FOLDER_H
#define PGC_HISTORY_FOLDER_H

#include "pgstat.h"
#include "store/history_format.h"

/* Relative to the data directory.  Backups leave out all that is in pg_stat_tmp. */
#define PGC_HISTORY_FOLDER PG_STAT_TMP_DIR "/pg_contention"

/* Where a thinned file is written before it takes the place of the original */
#define PGC_THINNING_PATH PGC_HISTORY_FOLDER "/thinning.tmp"

/* A file has what was written during one hour, or up to this long before it. */
#define PGC_FILE_MARGIN_US USECS_PER_MINUTE

typedef struct PgcHistoryFile
{
	TimestampTz hour;
	uint64		serial;			/* grows, whatever the clock does */

	/* Set by pgc_examine_file() */
	uint64		size;
	TimestampTz last_time;		/* nothing in it is later */
	PgcHeaderState state;
	PgcFileHeader header;
} PgcHistoryFile;

extern int	pgc_retention;		/* seconds */
extern int	pgc_max_disk;		/* kilobytes */
extern int	pgc_min_free_disk;	/* megabytes, or -1 */

/* The path is palloc'd. */
extern char *pgc_file_path(const PgcHistoryFile *file);

/* The files by serial number, from their names alone.  -1 with errno on failure. */
extern int	pgc_list_files(PgcHistoryFile **files);

/* These return false or NULL, with errno set, on failure. */
extern bool pgc_examine_file(PgcHistoryFile *file);
extern char *pgc_read_file(const PgcHistoryFile *file, size_t limit, size_t *size);
extern bool pgc_write_file(const char *path, int flags, const char *bytes, size_t size, bool sync);

/* Did the files come with a copy of another server's data directory? */
extern bool pgc_folder_is_foreign(void);

/*
 * The next three return NULL, or a palloc'd sentence on what is wrong.
 *
 * pgc_claim_folder() creates the folder and marks it as this server's, after
 * removing any other server's files.  pgc_check_folder() says whether we may
 * write now; "stopped" is whether the last answer was no.  pgc_remove_files()
 * removes all but those of newer releases, and counts these in *newer.
 */
extern char *pgc_claim_folder(void);
extern char *pgc_check_folder(bool stopped);
extern char *pgc_remove_files(int *newer);

/* "could not ACTION "PATH": " and the text of errno */
extern char *pgc_file_problem(const char *action, const char *path);

#endif							/* PGC_HISTORY_FOLDER_H */
