/*-------------------------------------------------------------------------
 *
 * history_folder.c
 *	  The folder of the history's files: their names, and whose they are.
 *
 * pg_basebackup, pg_rewind and pg_upgrade do not carry pg_stat_tmp over, and the
 * server does not empty it at start.  A copy made with cp or a snapshot does have
 * our files, so the file "owner" says which server wrote them.  The system
 * identifier would not do, since a clone shares it.
 *
 * Nothing here raises an error over a file: the history must not stop a server.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <sys/statvfs.h>
#include <unistd.h>

#include "access/xlog.h"
#include "miscadmin.h"
#include "storage/fd.h"
#include "store/history_folder.h"
#include "utils/datetime.h"
#include "utils/timestamp.h"

#define OWNER_PATH PGC_HISTORY_FOLDER "/owner"
#define NEW_OWNER_PATH OWNER_PATH ".new"
#define OWNER_SIZE (MAXPGPATH + 512)

#define MEGABYTE ((uint64) 1024 * 1024)

int			pgc_retention = 7 * SECS_PER_DAY;
int			pgc_max_disk = 256 * 1024;
int			pgc_min_free_disk = -1;

char *
pgc_file_problem(const char *action, const char *path)
{
	return psprintf("could not %s \"%s\": %m", action, path);
}

/* Such as 20300131T09-0949218000.history, with the hour in UTC */
char *
pgc_file_path(const PgcHistoryFile *file)
{
	struct pg_tm tm = {0};
	fsec_t		fraction;

	(void) timestamp2tm(file->hour, NULL, &tm, &fraction, NULL, NULL);
	return psprintf(PGC_HISTORY_FOLDER "/%04d%02d%02dT%02d-%010llu.history",
					tm.tm_year, tm.tm_mon, tm.tm_mday, tm.tm_hour, (unsigned long long) file->serial);
}

static bool
parse_name(const char *name, PgcHistoryFile *file)
{
	struct pg_tm tm = {0};
	char	   *end;
	uint64		date = strtou64(name, &end, 10);
	char	   *path;
	bool		is_ours;

	if (end - name != 8 || *end != 'T')
		return false;
	tm.tm_year = (int) (date / 10000);
	tm.tm_mon = (int) (date / 100 % 100);
	tm.tm_mday = (int) (date % 100);
	tm.tm_hour = (int) (strtou64(end + 1, &end, 10) % 100);
	if (*end != '-' || tm2timestamp(&tm, 0, NULL, &file->hour) != 0)
		return false;
	file->serial = strtou64(end + 1, NULL, 10) % UINT64CONST(10000000000);

	/* A name is ours only if we would spell it so. */
	path = pgc_file_path(file);
	is_ours = strcmp(path + sizeof(PGC_HISTORY_FOLDER), name) == 0;
	pfree(path);
	return is_ours;
}

static int
compare_serials(const void *a, const void *b)
{
	const PgcHistoryFile *left = a;
	const PgcHistoryFile *right = b;

	return (left->serial > right->serial) - (left->serial < right->serial);
}

int
pgc_list_files(PgcHistoryFile **files)
{
	DIR		   *folder;
	struct dirent *entry;
	int			count = 0;
	int			room = 256;

	*files = palloc(room * sizeof(PgcHistoryFile));
	folder = AllocateDir(PGC_HISTORY_FOLDER);
	if (folder == NULL)
		return errno == ENOENT ? 0 : -1;

	while ((entry = ReadDirExtended(folder, PGC_HISTORY_FOLDER, LOG)) != NULL)
	{
		PgcHistoryFile file = {0};

		if (!parse_name(entry->d_name, &file))
			continue;
		if (count == room)
		{
			room *= 2;
			*files = repalloc(*files, room * sizeof(PgcHistoryFile));
		}
		(*files)[count++] = file;
	}
	FreeDir(folder);
	qsort(*files, count, sizeof(PgcHistoryFile), compare_serials);
	return count;
}

/* Close the file, and return "succeeded" with errno as it was. */
static bool
close_file(int fd, bool succeeded)
{
	int			saved_errno = errno;

	if (CloseTransientFile(fd) != 0 && succeeded)
		return false;
	errno = saved_errno;
	return succeeded;
}

/* Read up to "limit" bytes.  A terminator follows them. */
static char *
read_path(const char *path, size_t limit, size_t *size, struct stat *status)
{
	int			fd = OpenTransientFile(path, O_RDONLY | O_NONBLOCK | PG_BINARY);
	char	   *bytes;
	ssize_t		got = 0;

	if (fd < 0 || (fstat(fd, status) != 0 && !close_file(fd, false)))
		return NULL;

	limit = Min(limit, (size_t) status->st_size);
	bytes = palloc(limit + 1);
	for (*size = 0; *size < limit && (got = read(fd, bytes + *size, limit - *size)) > 0;)
		*size += got;
	bytes[*size] = '\0';
	return close_file(fd, got >= 0) ? bytes : NULL;
}

char *
pgc_read_file(const PgcHistoryFile *file, size_t limit, size_t *size)
{
	struct stat status;

	return read_path(pgc_file_path(file), Min(limit, PGC_MAX_FILE_SIZE), size, &status);
}

bool
pgc_examine_file(PgcHistoryFile *file)
{
	struct stat status;
	size_t		size;
	char	   *bytes = read_path(pgc_file_path(file), PGC_FILE_HEADER_SIZE, &size, &status);

	if (bytes == NULL)
		return false;
	file->size = status.st_size;
	file->last_time = Min(file->hour + USECS_PER_HOUR, time_t_to_timestamptz(status.st_mtime + 1));
	file->state = pgc_get_file_header(bytes, size, &file->header);
	if (file->state != PGC_HEADER_VALID)
		file->header.first_time = file->hour;
	return true;
}

/* The mode does not follow the data directory's, which may let a group read. */
bool
pgc_write_file(const char *path, int flags, const char *bytes, size_t size, bool sync)
{
	int			fd = OpenTransientFilePerm(path, O_WRONLY | PG_BINARY | flags, S_IRUSR | S_IWUSR);

	if (fd < 0)
		return false;
	while (size > 0)
	{
		ssize_t		written;

		errno = ENOSPC;			/* if write() does not say */
		written = write(fd, bytes, size);
		if (written <= 0)
			return close_file(fd, false);
		bytes += written;
		size -= written;
	}
	return close_file(fd, !sync || pg_fsync(fd) == 0);
}

/*
 * A server has two marks.  The first, its host and path, survives a restore in
 * place.  The second survives a move and a new host name, as in a container:
 * it is the data directory's inode, and when it was last restored from a backup.
 */
static void
own_marks(char **place, char **directory)
{
	char		host[256] = "";
	struct stat data = {0};
	struct stat label = {0};

	(void) gethostname(host, sizeof(host) - 1);
	(void) stat(".", &data);
	(void) stat(BACKUP_LABEL_OLD, &label);
	*place = psprintf("place %s:%s\n", host, DataDir);
	*directory = psprintf("directory %llu:%lld\n", (unsigned long long) data.st_ino, (long long) label.st_mtime);
}

bool
pgc_folder_is_foreign(void)
{
	struct stat status;
	size_t		size;
	char	   *owner = read_path(OWNER_PATH, OWNER_SIZE, &size, &status);
	char	   *place;
	char	   *directory;

	/* Files without an owner were put here on purpose.  Nor is damage proof. */
	if (owner == NULL || strncmp(owner, "place ", 6) != 0 ||
		strstr(owner, "\ndirectory ") == NULL || owner[size - 1] != '\n')
		return false;
	own_marks(&place, &directory);
	return strstr(owner, place) == NULL && strstr(owner, directory) == NULL;
}

static bool
is_link(const char *path)
{
	struct stat status;

	return lstat(path, &status) == 0 && S_ISLNK(status.st_mode);
}

char *
pgc_remove_files(int *newer)
{
	PgcHistoryFile *files;
	int			count;

	*newer = 0;

	/* A copied link leads to the very files that its source is writing. */
	if (pgc_folder_is_foreign() && (is_link(PG_STAT_TMP_DIR) || is_link(PGC_HISTORY_FOLDER)))
		return psprintf("\"%s\" is a link to the history of another server: remove the link, or the file \"owner\" in it",
						PGC_HISTORY_FOLDER);

	count = pgc_list_files(&files);
	if (count < 0)
		return pgc_file_problem("open directory", PGC_HISTORY_FOLDER);
	for (int i = 0; i < count; i++)
	{
		char	   *path = pgc_file_path(&files[i]);

		if (pgc_examine_file(&files[i]) && files[i].state == PGC_HEADER_NEWER)
			(*newer)++;
		else if (unlink(path) != 0 && errno != ENOENT)
			return pgc_file_problem("remove file", path);
	}
	(void) unlink(PGC_THINNING_PATH);
	return NULL;
}

char *
pgc_claim_folder(void)
{
	char	   *place;
	char	   *directory;
	char	   *owner;

	if (mkdir(PGC_HISTORY_FOLDER, S_IRWXU) != 0 && errno != EEXIST)
		return pgc_file_problem("create directory", PGC_HISTORY_FOLDER);

	if (pgc_folder_is_foreign())
	{
		int			newer;
		char	   *problem = pgc_remove_files(&newer);

		if (problem != NULL)
			return problem;
		ereport(LOG,
				errmsg("pg_contention removed the history that came with a copy of another server's data directory"));
	}

	own_marks(&place, &directory);
	owner = psprintf("%s%s", place, directory);
	if (!pgc_write_file(NEW_OWNER_PATH, O_CREAT | O_TRUNC, owner, strlen(owner), true) ||
		rename(NEW_OWNER_PATH, OWNER_PATH) != 0)
		return pgc_file_problem("write file", OWNER_PATH);
	(void) unlink(PGC_THINNING_PATH);
	return NULL;
}

/* By default 5% of the disk, from 32 MB to 1 GB, yet no more than a quarter. */
static uint64
space_to_leave(uint64 disk_size)
{
	if (pgc_min_free_disk >= 0)
		return pgc_min_free_disk * MEGABYTE;
	return Min(Max(disk_size / 20, 32 * MEGABYTE), Min(1024 * MEGABYTE, disk_size / 4));
}

char *
pgc_check_folder(bool stopped)
{
	const char *path = PGC_HISTORY_FOLDER;
	struct statvfs disk;
	uint64		to_leave;

	if (access(path, F_OK) != 0 && errno == ENOENT)
		path = PG_STAT_TMP_DIR;
	if (access(path, R_OK | W_OK | X_OK) != 0 || statvfs(path, &disk) != 0)
		return pgc_file_problem("write to directory", path);

	/* Some file systems have no size.  The margin keeps us from flapping. */
	to_leave = space_to_leave((uint64) disk.f_blocks * disk.f_frsize);
	if ((uint64) disk.f_bavail * disk.f_frsize < to_leave + (stopped ? to_leave / 16 : 0))
		return psprintf("the disk of \"%s\" is nearly full: pg_contention.min_free_disk leaves its last %llu MB to the server",
						PGC_HISTORY_FOLDER, (unsigned long long) (to_leave / MEGABYTE));
	return NULL;
}
