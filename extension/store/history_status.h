/*-------------------------------------------------------------------------
 *
 * history_status.h
 *	  What the history's writer and the other processes tell each other.
 *
 *-------------------------------------------------------------------------
 */
#ifndef PGC_HISTORY_STATUS_H
#define PGC_HISTORY_STATUS_H

#include "datatype/timestamp.h"
#include "store/store.h"

#define PGC_PROBLEM_SIZE 320
#define PGC_MAX_DAMAGED_FILES 64

/* What only the writer knows */
typedef struct PgcWriterReport
{
	uint64		serial;			/* of the file that is being written, or 0 */
	uint64		length;			/* of its whole frames */
	uint64		disk_used;
	TimestampTz oldest;			/* 0 if there is no file */
	TimestampTz thinned_until;	/* 0 if no file is thinned */
	int			newer_files;
	char		problem[PGC_PROBLEM_SIZE];	/* why it does not write, or empty */
} PgcWriterReport;

typedef struct PgcHistoryStatus
{
	bool		has_writer;
	PgcWriterReport report;
	uint64		lost_samples;
	uint64		lost_waits;
	int			damaged_files;
	uint64		damaged[PGC_MAX_DAMAGED_FILES]; /* their serial numbers */
} PgcHistoryStatus;

/* Requests are counted: the writer has work while the counts differ from its own. */
typedef struct PgcWriterRequests
{
	uint64		flushes;
	uint64		forgets;
} PgcWriterRequests;

extern const PgcStore pgc_history_status_store;

extern void pgc_get_history_status(PgcHistoryStatus *status);
extern void pgc_count_history_loss(uint64 samples, uint64 waits);
extern void pgc_set_file_damaged(uint64 serial, bool damaged);

/* Wake the writer; or only if it has asked to hear of the next wait. */
extern void pgc_wake_writer(void);
extern void pgc_wake_writer_for_wait(void);

/*
 * Have the writer write all that it holds, or forget it and remove the files.
 * Both can be cancelled, and return at once if there is no writer.  The first
 * gives up after a second.
 */
extern void pgc_flush_history(void);
extern void pgc_make_writer_forget(void);

/* For the writer */
extern void pgc_attach_writer(PgcWriterRequests *done);

/* Set where the writer reads on in the ring of deadlocks.  Returns the old place. */
extern uint64 pgc_advance_deadlock_cursor(uint64 seq);
extern void pgc_listen_for_wait(void);
extern PgcWriterRequests pgc_writer_requests(void);
extern void pgc_publish_report(const PgcWriterReport *report, const PgcWriterRequests *done);

#endif							/* PGC_HISTORY_STATUS_H */
