/*-------------------------------------------------------------------------
 *
 * totals_file.c
 *	  The file that carries the totals over a clean restart.
 *
 * It exists only while the server is down, so a crash leaves none, and a base
 * backup finds none.  It can still end up where it does not belong: pg_rewind
 * copies it from a stopped source, so does a copy of a stopped data directory,
 * and a server can run for a while without the library.  So it names the data
 * directory and the shutdown that it was written after, and is read only if
 * both are still the same.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include <sys/stat.h>
#include <unistd.h>

#include "catalog/pg_control.h"
#include "common/controldata_utils.h"
#include "miscadmin.h"
#include "pgstat.h"
#include "port/pg_crc32c.h"
#include "storage/fd.h"
#include "store/history_folder.h"
#include "store/totals_file.h"
#include "utils/memutils.h"

#define TOTALS_PATH		PGSTAT_STAT_PERMANENT_DIRECTORY "/pg_contention.stat"
#define TEMPORARY_PATH	TOTALS_PATH ".tmp"

/* Raise this whenever a store changes what it saves. */
#define FORMAT_VERSION	1

typedef struct Header
{
	pg_crc32c	checksum;		/* of the rest of the file */
	uint32		version;
	char		kind[32];
	uint64		system_identifier;
	uint64		directory_inode;
	uint64		control_checksum;	/* differs after every shutdown */
} Header;

/* The header that a file would get now, but for its checksum */
static void
make_header(Header *header, const char *kind)
{
	bool		intact;
	ControlFileData *control = get_controlfile(DataDir, &intact);
	struct stat directory;

	memset(header, 0, sizeof(Header));
	header->version = FORMAT_VERSION;
	strlcpy(header->kind, kind, sizeof(header->kind));
	header->system_identifier = control->system_identifier;
	header->control_checksum = control->crc;
	if (stat(DataDir, &directory) == 0)
		header->directory_inode = directory.st_ino;
	pfree(control);
}

static pg_crc32c
checksum_of(const Header *header, const StringInfoData *contents)
{
	pg_crc32c	checksum;

	INIT_CRC32C(checksum);
	COMP_CRC32C(checksum, &header->version, sizeof(Header) - offsetof(Header, version));
	COMP_CRC32C(checksum, contents->data, contents->len);
	FIN_CRC32C(checksum);
	return checksum;
}

/*
 * May files be written, and has the server stopped cleanly?  The postmaster's exit code does not tell:
 * it can be 0 after an immediate shutdown, which may have killed a process in
 * the middle of changing a store.
 */
bool
pgc_totals_file_wanted(void)
{
	bool		intact;
	ControlFileData *control = get_controlfile(DataDir, &intact);
	bool		clean = intact &&
		(control->state == DB_SHUTDOWNED || control->state == DB_SHUTDOWNED_IN_RECOVERY);

	pfree(control);
	return clean && pgc_retention > 0;
}

void
pgc_totals_file_write(const char *kind, const StringInfoData *contents)
{
	Header		header;
	FILE	   *file;
	bool		written;

	make_header(&header, kind);
	header.checksum = checksum_of(&header, contents);

	file = AllocateFile(TEMPORARY_PATH, PG_BINARY_W);
	written = file != NULL &&
		fwrite(&header, sizeof(Header), 1, file) == 1 &&
		fwrite(contents->data, contents->len, 1, file) == 1 &&
		fflush(file) == 0;
	if (!written)
		ereport(LOG,
				(errcode_for_file_access(),
				 errmsg("could not write file \"%s\": %m", TEMPORARY_PATH),
				 errdetail("The totals of pg_contention will start from zero.")));
	if (file != NULL)
		FreeFile(file);

	if (!written || durable_rename(TEMPORARY_PATH, TOTALS_PATH, LOG) != 0)
		unlink(TEMPORARY_PATH);
}

/* Returns why the file cannot be used, or NULL. */
static const char *
read_file(FILE *file, const char *kind, StringInfo contents)
{
	Header		found;
	Header		expected;
	struct stat status;

	if (fstat(fileno(file), &status) != 0 || status.st_size >= (off_t) MaxAllocSize ||
		fread(&found, sizeof(Header), 1, file) != 1)
		return "The file is damaged.";
	if (found.version != FORMAT_VERSION)
		return "The file was written by another version of pg_contention.";

	enlargeStringInfo(contents, (int) status.st_size);
	contents->len = (int) fread(contents->data, 1, status.st_size, file);
	if (!EQ_CRC32C(found.checksum, checksum_of(&found, contents)))
		return "The file is damaged.";

	make_header(&expected, kind);
	if (found.system_identifier != expected.system_identifier ||
		found.directory_inode != expected.directory_inode ||
		found.control_checksum != expected.control_checksum)
		return "The file was not written at the last shutdown of this data directory.";
	if (strncmp(found.kind, expected.kind, sizeof(found.kind)) != 0)
		return "The file was written by a server that counts in another way.";
	return NULL;
}

bool
pgc_totals_file_take(const char *kind, StringInfo contents)
{
	FILE	   *file;
	const char *problem;

	/* The last shutdown may have been killed while it wrote this. */
	unlink(TEMPORARY_PATH);

	file = AllocateFile(TOTALS_PATH, PG_BINARY_R);
	if (file == NULL)
	{
		if (errno != ENOENT)
			ereport(LOG,
					(errcode_for_file_access(),
					 errmsg("could not open file \"%s\": %m", TOTALS_PATH)));
		return false;
	}
	problem = read_file(file, kind, contents);
	FreeFile(file);
	unlink(TOTALS_PATH);

	if (problem != NULL)
		ereport(LOG,
				(errmsg("pg_contention ignores the totals in \"%s\"", TOTALS_PATH),
				 errdetail_internal("%s", problem)));
	return problem == NULL;
}
