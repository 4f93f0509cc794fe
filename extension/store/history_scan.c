/*-------------------------------------------------------------------------
 *
 * history_scan.c
 *	  Reading a period of the history from its files.
 *
 * Readers take no lock.  The writer only appends to a file, removes it, or puts
 * a thinned one in its place by a rename, so whatever a reader opens is whole up
 * to the length that the writer last published.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "store/history_folder.h"
#include "store/history_scan.h"
#include "store/history_status.h"
#include "store/unended_waits.h"
#include "utils/memutils.h"
#include "utils/timestamp.h"

/* The writer holds rows back for no longer than this. */
#define UNWRITTEN_US (10 * USECS_PER_SEC)

typedef struct Scan
{
	TimestampTz since;
	TimestampTz until;
	const PgcVisitor *visitor;
	PgcWriterReport writer;
	PgcUnendedWaits *unended;
	bool		is_past_period; /* we only look for the ends of waits */
	bool		found_unended;	/* the last file had news of one */
} Scan;

static void
on_sample(void *arg, const PgcSample *sample)
{
	Scan	   *scan = arg;

	scan->visitor->sample(scan->visitor->arg, sample);
}

static void
on_whole_wait(void *arg, const PgcPastWait *wait)
{
	Scan	   *scan = arg;
	TimestampTz end = wait->phase == PGC_WAIT_ENDED ? wait->wait_end : wait->wait_start + (int64) wait->wait_us;

	if (wait->wait_start <= scan->until && end >= scan->since)
		scan->visitor->wait(scan->visitor->arg, wait);
}

static void
on_wait_row(void *arg, const PgcPastWait *row)
{
	Scan	   *scan = arg;
	bool		was_unended = pgc_unended_follow(scan->unended, row,
												 !scan->is_past_period && row->wait_start <= scan->until);

	scan->found_unended |= was_unended;
	if (row->phase == PGC_WAIT_ENDED && (was_unended || !scan->is_past_period))
		on_whole_wait(scan, row);
}

static void
on_blame(void *arg, const PgcPastBlame *blame)
{
	Scan	   *scan = arg;

	if (blame->from <= scan->until && blame->to >= scan->since)
		scan->visitor->blame(scan->visitor->arg, blame);
}

static void
on_deadlock(void *arg, const PgcPastDeadlock *member)
{
	Scan	   *scan = arg;

	if (member->detected_at >= scan->since && member->detected_at <= scan->until)
		scan->visitor->deadlock(scan->visitor->arg, member);
}

static void
report_damage(const PgcHistoryFile *file)
{
	pgc_set_file_damaged(file->serial, true);
	ereport(WARNING,
			errcode(ERRCODE_DATA_CORRUPTED),
			errmsg("history file \"%s\" is damaged or cut short", pgc_file_path(file)),
			errdetail("What was in the damaged part is missing from the result. The rest of the file was read."));
}

static void
scan_file(Scan *scan, const PgcHistoryFile *file)
{
	const PgcVisitor *wanted = scan->visitor;
	PgcVisitor	visitor = {.arg = scan,.wait = wanted->wait ? on_wait_row : NULL};
	bool		is_current = file->serial == scan->writer.serial;
	size_t		size;
	char	   *bytes = pgc_read_file(file, is_current ? scan->writer.length : PGC_MAX_FILE_SIZE, &size);
	PgcFileHeader header;
	PgcHeaderState state;
	PgcDecoder *decoder;

	if (bytes == NULL)
	{
		if (errno != ENOENT)
			ereport(WARNING,
					errcode_for_file_access(),
					errmsg("could not read history file \"%s\": %m", pgc_file_path(file)));
		return;
	}

	state = pgc_get_file_header(bytes, size, &header);
	if (state == PGC_HEADER_NEWER)
	{
		ereport(WARNING,
				errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
				errmsg("history file \"%s\" was written by a newer release of pg_contention", pgc_file_path(file)),
				errdetail("Its format has version %u, and this release reads up to version %d. The file is left alone.",
						  header.version, PGC_FORMAT_VERSION),
				errhint("Install the newer release to read it, or remove the file."));
		return;
	}

	if (!scan->is_past_period)
	{
		visitor.sample = wanted->sample ? on_sample : NULL;
		visitor.blame = wanted->blame ? on_blame : NULL;
		visitor.deadlock = wanted->deadlock ? on_deadlock : NULL;
	}
	decoder = pgc_decoder_create(bytes, size);
	pgc_decode(decoder, &visitor, scan->since, scan->until);
	if (state == PGC_HEADER_DAMAGED || (header.flags & PGC_FILE_WAS_DAMAGED) != 0 ||
		(size < header.length && !is_current) || pgc_decoder_damage(decoder) > 0)
		report_damage(file);
}

static bool
covers_period(const Scan *scan, const PgcHistoryFile *file)
{
	return file->hour + USECS_PER_HOUR + PGC_FILE_MARGIN_US >= scan->since &&
		file->hour - PGC_FILE_MARGIN_US <= scan->until;
}

static void
scan_files(Scan *scan, const PgcHistoryFile *files, int count)
{
	MemoryContext context = AllocSetContextCreate(CurrentMemoryContext, "pg_contention history file",
												  ALLOCSET_DEFAULT_SIZES);
	MemoryContext outer = MemoryContextSwitchTo(context);
	bool		wait_may_go_on = false;

	/*
	 * After the clock has stepped back, the period's files need not be
	 * neighbours.
	 */
	for (int i = 0; i < count; i++)
	{
		/* The writer has yet to say how much of this one is whole. */
		if (scan->writer.serial != 0 &&
			(files[i].serial > scan->writer.serial || (files[i].serial == scan->writer.serial && scan->writer.length == 0)))
			break;

		scan->is_past_period = !covers_period(scan, &files[i]);
		if (scan->is_past_period && !wait_may_go_on)
			continue;

		scan->found_unended = false;
		scan_file(scan, &files[i]);
		wait_may_go_on = pgc_any_unended(scan->unended) && (scan->found_unended || !scan->is_past_period);
		MemoryContextReset(context);
	}
	pgc_visit_unended(scan->unended, on_whole_wait, scan);

	MemoryContextSwitchTo(outer);
	MemoryContextDelete(context);
}

void
pgc_scan_history(TimestampTz since, TimestampTz until, const PgcVisitor *visitor)
{
	TimestampTz now = GetCurrentTimestamp();
	Scan		scan = {.until = until,.visitor = visitor};
	PgcHistoryStatus status;
	PgcHistoryFile *files;
	int			count;

	/* Files are removed whole, so the oldest outlasts the retention in part. */
	scan.since = Max(since, now - pgc_retention * USECS_PER_SEC);
	if (pgc_retention == 0 || scan.since > until)
		return;

	if (until >= now - UNWRITTEN_US)
		pgc_flush_history();
	if (pgc_folder_is_foreign())
		return;

	pgc_get_history_status(&status);
	if (status.has_writer)
		scan.writer = status.report;

	count = pgc_list_files(&files);
	if (count < 0)
		ereport(WARNING,
				errcode_for_file_access(),
				errmsg("could not open history directory \"%s\": %m", PGC_HISTORY_FOLDER));

	scan.unended = pgc_unended_create();
	scan_files(&scan, files, count);
	pfree(files);
}
