/*-------------------------------------------------------------------------
 *
 * session_reports.c
 *	  What sessions leave for the activity worker, since no sample could see it.
 *
 * An LWLock guards the errors.  Its holders take no other lock and raise no
 * error, so it is safe to take while an error is being reported.
 *
 * Each process writes only its own skip report, with no lock.  The worker may
 * read a count and a table that do not belong together, which misplaces the
 * rows of one look.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "compat/server_version.h"
#include "store/session_reports.h"

/* A busy queue skips millions of rows a second, so no two share a line. */
typedef union PaddedSkipReport
{
	PgcSkipReport report;
	char		pad[64];
} PaddedSkipReport;

typedef struct ReportsShared
{
	int			nerrors;
	PgcErrorReport errors[PGC_MAX_ERROR_REPORTS];
	volatile PaddedSkipReport skips[FLEXIBLE_ARRAY_MEMBER]; /* by procno */
} ReportsShared;

static ReportsShared *shared;
static LWLock *lock;

static Size
reports_size(void)
{
	return offsetof(ReportsShared, skips) + pgc_process_slots() * sizeof(PaddedSkipReport);
}

static void
reports_init(void *memory, LWLockPadded *locks, bool found)
{
	shared = memory;
	lock = &locks[0].lock;
	if (!found)
		memset(memory, 0, reports_size());
}

const PgcStore pgc_session_reports_store = {
	.name = "pg_contention session reports",
	.nlocks = 1,
	.size = reports_size,
	.init = reports_init,
};

void
pgc_report_error(const PgcErrorReport *report)
{
	LWLockAcquire(lock, LW_EXCLUSIVE);
	if (shared->nerrors < PGC_MAX_ERROR_REPORTS)
		shared->errors[shared->nerrors++] = *report;
	else
	{
		for (PgcErrorReport *like = shared->errors; like < shared->errors + shared->nerrors; like++)
		{
			if (like->kind == report->kind && strcmp(like->subject, report->subject) == 0)
			{
				like->count += report->count;
				break;
			}
		}
	}
	LWLockRelease(lock);
}

int
pgc_take_error_reports(PgcErrorReport *reports)
{
	int			count;

	LWLockAcquire(lock, LW_EXCLUSIVE);
	count = shared->nerrors;
	memcpy(reports, shared->errors, count * sizeof(PgcErrorReport));
	shared->nerrors = 0;
	LWLockRelease(lock);
	return count;
}

void
pgc_report_skipped_row(Oid dbid, Oid relid)
{
	volatile PgcSkipReport *report = &shared->skips[pgc_procno(MyProc)].report;

	report->dbid = dbid;
	report->relid = relid;
	report->count++;
}

PgcSkipReport
pgc_read_skip_report(int procno)
{
	return shared->skips[procno].report;
}
