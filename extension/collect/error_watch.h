/*-------------------------------------------------------------------------
 *
 * error_watch.h
 *	  Noticing the errors that end lock waits.
 *
 *-------------------------------------------------------------------------
 */
#ifndef PGC_ERROR_WATCH_H
#define PGC_ERROR_WATCH_H

/* Start to watch, or do so again after an error.  Otherwise it is cheap. */
extern void pgc_watch_errors(void);

#endif							/* PGC_ERROR_WATCH_H */
