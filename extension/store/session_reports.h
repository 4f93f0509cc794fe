/*-------------------------------------------------------------------------
 *
 * session_reports.h
 *	  What sessions leave for the activity worker, since no sample could see it.
 *
 *-------------------------------------------------------------------------
 */
#ifndef PGC_SESSION_REPORTS_H
#define PGC_SESSION_REPORTS_H

#include "store/sample.h"
#include "store/store.h"

/* An error that a finding is about */
typedef struct PgcErrorReport
{
	PgcNoteKind kind;
	int			pid;
	Oid			userid;
	Oid			dbid;
	int64		queryid;
	uint64		count;			/* errors like it, since the worker looked */
	char		application_name[NAMEDATALEN];
	char		subject[128];
	char		query[512];
} PgcErrorReport;

/* Errors that can wait for the worker.  Further ones count as one of these. */
#define PGC_MAX_ERROR_REPORTS 8

/* The rows that a process has skipped, and the table of the latest */
typedef struct PgcSkipReport
{
	uint32		count;			/* wraps around */
	Oid			dbid;
	Oid			relid;
} PgcSkipReport;

extern const PgcStore pgc_session_reports_store;

/* These two may be called with LWLocks held, and raise no error. */
extern void pgc_report_error(const PgcErrorReport *report);
extern void pgc_report_skipped_row(Oid dbid, Oid relid);

/* Move the waiting errors to an array of the maximum size; returns how many. */
extern int	pgc_take_error_reports(PgcErrorReport *reports);

extern PgcSkipReport pgc_read_skip_report(int procno);

#endif							/* PGC_SESSION_REPORTS_H */
