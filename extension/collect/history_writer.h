/*-------------------------------------------------------------------------
 *
 * history_writer.h
 *	  The background worker that writes the history's files.
 *
 *-------------------------------------------------------------------------
 */
#ifndef PGC_HISTORY_WRITER_H
#define PGC_HISTORY_WRITER_H

/* For _PG_init() */
extern void pgc_history_writer_register(void);

#endif							/* PGC_HISTORY_WRITER_H */
