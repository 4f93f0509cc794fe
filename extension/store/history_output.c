/*-------------------------------------------------------------------------
 *
 * history_output.c
 *	  The history file that the writer is appending to.
 *
 * The writer never goes back to a file, so a crash or a failed write can spoil
 * only a file's end.  The file is opened for each write, so that we notice when
 * somebody removes it, and hold on to no space that they wanted back.
 *
 * A serial number is at least the clock's seconds since the year 2000, so it is
 * not given twice even if every file has been removed.  A seq is its file's
 * serial number followed by SEQ_BITS of a counter.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include "storage/fd.h"
#include "store/history_folder.h"
#include "store/history_output.h"
#include "store/history_upkeep.h"
#include "utils/memutils.h"

#define SEQ_BITS 22
#define MAX_TEXT_SIZE (16 * 1024 * 1024)

static MemoryContext file_context;
static PgcEncoder *encoder;		/* NULL if there is no current file */
static PgcHistoryFile current;
static char *current_path;
static bool is_name_synced;
static uint64 next_seq;

static bool
was_tampered_with(void)
{
	struct stat status;

	return current.size > 0 && (stat(current_path, &status) != 0 || (uint64) status.st_size != current.size);
}

bool
pgc_output_needs_file(TimestampTz now)
{
	return encoder == NULL ||
		now >= current.hour + USECS_PER_HOUR || now < current.hour - PGC_FILE_MARGIN_US / 2 ||
		now - current.header.first_time > Max(pgc_retention / 4, 1) * USECS_PER_SEC ||
		current.size >= pgc_file_size_limit() || pgc_encoder_text_size(encoder) >= MAX_TEXT_SIZE ||
		was_tampered_with();
}

void
pgc_output_abandon(void)
{
	if (file_context != NULL)
		MemoryContextReset(file_context);
	encoder = NULL;
}

void
pgc_output_close(void)
{
	/* With its length in the header, a file cannot be cut short unnoticed. */
	if (encoder != NULL && current.size > 0)
	{
		StringInfoData header;

		initStringInfo(&header);
		current.header.length = (uint32) current.size;

		pgc_put_file_header(&header, &current.header);
		(void) pgc_write_file(current_path, 0, header.data, header.len, true);
	}
	pgc_output_abandon();
}

void
pgc_output_begin(TimestampTz now, uint64 highest)
{
	uint64		serial = Max(highest, next_seq >> SEQ_BITS) + 1;
	MemoryContext outer;

	pgc_output_abandon();
	if (file_context == NULL)
		file_context = AllocSetContextCreate(TopMemoryContext, "pg_contention current file", ALLOCSET_DEFAULT_SIZES);

	memset(&current, 0, sizeof(current));
	current.hour = now - now % USECS_PER_HOUR;
	current.serial = Max(serial, (uint64) Max(now / USECS_PER_SEC, 0));
	current.header.first_time = now;
	next_seq = current.serial << SEQ_BITS;

	is_name_synced = false;

	outer = MemoryContextSwitchTo(file_context);
	current_path = pgc_file_path(&current);
	encoder = pgc_encoder_create(&current.header, true);
	MemoryContextSwitchTo(outer);
}

PgcEncoder *
pgc_output_encoder(void)
{
	return encoder;
}

uint64
pgc_output_serial(void)
{
	return current.serial;
}

uint64
pgc_output_next_seq(void)
{
	return next_seq++;
}

char *
pgc_output_write(bool sync)
{
	StringInfo	bytes = pgc_encoder_output(encoder);
	char	   *problem;
	bool		is_ours;

	if (bytes->len == 0 && !sync)
		return NULL;

	if (pgc_write_file(current_path, current.size == 0 ? O_CREAT | O_EXCL : O_APPEND, bytes->data, bytes->len, sync))
	{
		current.size += bytes->len;

		resetStringInfo(bytes);
		if (sync && !is_name_synced)
			(void) fsync_fname_ext(PGC_HISTORY_FOLDER, true, false, DEBUG1);
		is_name_synced |= sync;
		return NULL;
	}

	/* Take back half a frame, which a reader would report as damage. */
	is_ours = errno != EEXIST;
	problem = pgc_file_problem("write file", current_path);
	if (is_ours && (current.size == 0 ? unlink(current_path) : truncate(current_path, (off_t) current.size)) != 0)
		elog(DEBUG1, "could not tidy file \"%s\": %m", current_path);
	pgc_output_abandon();
	return problem;
}

void
pgc_output_describe(PgcWriterReport *report)
{
	report->serial = encoder != NULL ? current.serial : 0;
	report->length = encoder != NULL ? current.size : 0;
}
