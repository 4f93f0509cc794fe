/*-------------------------------------------------------------------------
 *
 * history_upkeep.c
 *	  Keeping the history's files within their age and their space.
 *
 * A file is thinned once when it is a day old.  When space runs short, the
 * largest file is thinned by one more step, so a flood pays for itself before
 * anything else does.  Only when no file can be thinned further is one removed:
 * the oldest with no long wait or deadlock, or else the oldest.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include "store/history_folder.h"
#include "store/history_thinning.h"
#include "store/history_upkeep.h"
#include "utils/memutils.h"
#include "utils/timestamp.h"

#define LARGEST_FILE (6 * 1024 * 1024)
#define DISK_BLOCK 4096

/* Bytes to thin in one call, which takes about a tenth of a second */
#define WORK_PER_CALL (4 * 1024 * 1024)

/* To spare the last day, an older file counts as so many times larger. */
#define OLD_FILE_WEIGHT 8

/* As of the last survey, by serial number */
static PgcHistoryFile *files;
static int	nfiles;

/* Files from newer releases; they are not in the list, and do not count. */
static int	nnewer;

static uint64
allowed_bytes(void)
{
	return (uint64) pgc_max_disk * 1024;
}

uint64
pgc_file_size_limit(void)
{
	return Min(allowed_bytes() / 16, LARGEST_FILE);
}

/* Somebody may have removed a damaged file by hand. */
static void
unmark_missing_files(const PgcHistoryFile *found, int count)
{
	PgcHistoryStatus status;

	pgc_get_history_status(&status);
	for (int i = 0; i < status.damaged_files; i++)
	{
		bool		exists = false;

		for (int j = 0; j < count && !exists; j++)
			exists = found[j].serial == status.damaged[i];
		if (!exists)
			pgc_set_file_damaged(status.damaged[i], false);
	}
}

uint64
pgc_survey_files(void)
{
	PgcHistoryFile *found;
	int			count = pgc_list_files(&found);
	int			known_newer = nnewer;

	if (files != NULL)
		pfree(files);
	files = MemoryContextAlloc(TopMemoryContext, Max(count, 0) * sizeof(PgcHistoryFile));
	nfiles = nnewer = 0;
	unmark_missing_files(found, count);
	if (count <= 0)
		return 0;
	if (pgc_folder_is_foreign())
		return found[count - 1].serial;

	for (int i = 0; i < count; i++)
	{
		if (!pgc_examine_file(&found[i]))
			continue;
		if (found[i].state == PGC_HEADER_NEWER)
			nnewer++;
		else
			files[nfiles++] = found[i];
		if (found[i].state == PGC_HEADER_DAMAGED || found[i].size < found[i].header.length ||
			(found[i].header.flags & PGC_FILE_WAS_DAMAGED) != 0)
			pgc_set_file_damaged(found[i].serial, true);
	}

	if (nnewer > known_newer)
		ereport(LOG,
				errmsg("pg_contention leaves alone %d history files that a newer release wrote", nnewer),
				errhint("Install that release to read them, or remove them from \"%s\".", PGC_HISTORY_FOLDER));
	return found[count - 1].serial;
}

static char *
remove_file(PgcHistoryFile *file)
{
	char	   *path = pgc_file_path(file);

	if (unlink(path) != 0 && errno != ENOENT)
		return pgc_file_problem("remove file", path);
	pgc_set_file_damaged(file->serial, false);
	memmove(file, file + 1, (files + --nfiles - file) * sizeof(PgcHistoryFile));
	return NULL;
}

/* The file keeps its time of modification, by which it expires. */
static bool
replace_file(const PgcHistoryFile *file, const StringInfoData *thinned)
{
	struct timespec times[2] = {{.tv_nsec = UTIME_OMIT}, {.tv_sec = timestamptz_to_time_t(file->last_time) - 1}};

	return pgc_write_file(PGC_THINNING_PATH, O_CREAT | O_TRUNC, thinned->data, thinned->len, true) &&
		utimensat(AT_FDCWD, PGC_THINNING_PATH, times, 0) == 0 &&
		rename(PGC_THINNING_PATH, pgc_file_path(file)) == 0;
}

static char *
thin_file(PgcHistoryFile *file)
{
	MemoryContext context = AllocSetContextCreate(CurrentMemoryContext, "pg_contention thinning", ALLOCSET_DEFAULT_SIZES);
	MemoryContext outer = MemoryContextSwitchTo(context);
	size_t		size;
	char	   *bytes = pgc_read_file(file, PGC_MAX_FILE_SIZE, &size);
	PgcFileHeader header;
	char	   *problem = NULL;
	bool		done;

	/* Somebody may have put another file in its place since the survey. */
	if (bytes != NULL && pgc_get_file_header(bytes, size, &header) == PGC_HEADER_NEWER)
		bytes = NULL;
	done = bytes != NULL &&
		replace_file(file, pgc_thin(bytes, size, file->header.first_time, file->header.thinning + 1)) &&
		pgc_examine_file(file);

	MemoryContextSwitchTo(outer);
	if (bytes == NULL)
		file->header.thinning = PGC_MAX_THINNING;	/* pass it over */
	else if (!done)
	{
		problem = pgc_file_problem("write file", PGC_THINNING_PATH);
		(void) unlink(PGC_THINNING_PATH);
	}
	MemoryContextDelete(context);
	return problem;
}

static bool
is_old(const PgcHistoryFile *file, TimestampTz now)
{
	return file->last_time < now - USECS_PER_DAY;
}

static PgcHistoryFile *
next_to_thin(uint64 current, TimestampTz now, bool is_short_of_space)
{
	PgcHistoryFile *largest = NULL;
	uint64		largest_size = 0;

	for (PgcHistoryFile *file = files; file < files + nfiles; file++)
	{
		uint64		size = file->size * (is_old(file, now) ? OLD_FILE_WEIGHT : 1);

		if (file->serial == current || file->header.thinning >= PGC_MAX_THINNING)
			continue;
		if (file->header.thinning == 0 && is_old(file, now))
			return file;
		if (is_short_of_space && size >= largest_size)
		{
			largest = file;
			largest_size = size;
		}
	}
	return largest;
}

static PgcHistoryFile *
next_to_remove(uint64 current)
{
	PgcHistoryFile *oldest = NULL;

	for (PgcHistoryFile *file = files; file < files + nfiles; file++)
	{
		if (file->serial == current)
			continue;
		if ((file->header.flags & PGC_FILE_HAS_INCIDENT) == 0)
			return file;
		if (oldest == NULL)
			oldest = file;
	}
	return oldest;
}

static void
add_up(PgcWriterReport *report)
{
	report->disk_used = 0;
	report->oldest = report->thinned_until = 0;
	report->newer_files = nnewer;
	for (PgcHistoryFile *file = files; file < files + nfiles; file++)
	{
		if (file->serial == report->serial)
			file->size = report->length;
		report->disk_used += TYPEALIGN64(DISK_BLOCK, file->size);
		if (report->oldest == 0 || file->header.first_time < report->oldest)
			report->oldest = file->header.first_time;
		if (file->header.thinning > 0)
			report->thinned_until = Max(report->thinned_until, file->last_time);
	}
}

char *
pgc_upkeep(PgcWriterReport *report, bool may_write, bool *unfinished)
{
	TimestampTz now = GetCurrentTimestamp();
	uint64		work = 0;
	char	   *problem = NULL;

	for (int i = nfiles - 1; i >= 0 && problem == NULL; i--)
	{
		if (files[i].serial != report->serial &&
			(pgc_retention == 0 || files[i].last_time < now - pgc_retention * USECS_PER_SEC))
			problem = remove_file(&files[i]);
	}

	*unfinished = false;
	for (add_up(report); problem == NULL && may_write; add_up(report))
	{
		/* Leave room for the current file to grow, and for a thinned copy. */
		bool		is_short_of_space = report->disk_used + 2 * pgc_file_size_limit() > allowed_bytes();
		PgcHistoryFile *file = next_to_thin(report->serial, now, is_short_of_space);

		if (file != NULL && work >= WORK_PER_CALL)
		{
			*unfinished = true;
			break;
		}
		if (file != NULL)
		{
			work += Max(file->size, WORK_PER_CALL / 32);
			problem = thin_file(file);
		}
		else if (is_short_of_space && (file = next_to_remove(report->serial)) != NULL)
			problem = remove_file(file);
		else
			break;
	}
	return problem;
}
