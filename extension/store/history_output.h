/*-------------------------------------------------------------------------
 *
 * history_output.h
 *	  The history file that the writer is appending to.
 *
 *-------------------------------------------------------------------------
 */
#ifndef PGC_HISTORY_OUTPUT_H
#define PGC_HISTORY_OUTPUT_H

#include "store/history_encoder.h"
#include "store/history_status.h"

/* Is there no current file, or should what happens at "now" go to another? */
extern bool pgc_output_needs_file(TimestampTz now);

/* Begin a file, with a serial number above "highest".  It appears when written. */
extern void pgc_output_begin(TimestampTz now, uint64 highest);

/* Leave the current file, if there is one.  Closing syncs what was written to it. */
extern void pgc_output_close(void);
extern void pgc_output_abandon(void);

/* NULL if there is no current file.  All that follows needs one. */
extern PgcEncoder *pgc_output_encoder(void);
extern uint64 pgc_output_serial(void);

/* A number for a wait or a deadlock, which not even a restart will give again */
extern uint64 pgc_output_next_seq(void);

/*
 * Append what has been encoded.  Returns NULL, or else abandons the file and
 * returns a palloc'd sentence on what went wrong.
 */
extern char *pgc_output_write(bool sync);

/* Set the report's serial and length, to 0 if there is no file. */
extern void pgc_output_describe(PgcWriterReport *report);

#endif							/* PGC_HISTORY_OUTPUT_H */
