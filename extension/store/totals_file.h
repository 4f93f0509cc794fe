/*-------------------------------------------------------------------------
 *
 * totals_file.h
 *	  The file that carries the totals over a clean restart.
 *
 *-------------------------------------------------------------------------
 */
#ifndef PGC_TOTALS_FILE_H
#define PGC_TOTALS_FILE_H

#include "lib/stringinfo.h"

/*
 * For the postmaster, or a single-user backend, when no other process runs.
 * "kind" names what the bytes mean, and a file of another kind is not read.
 * Trouble is logged, and keeps the server neither from stopping nor starting.
 */
extern bool pgc_totals_file_wanted(void);
extern void pgc_totals_file_write(const char *kind, const StringInfoData *contents);

/* Also removes the file.  Returns false if there is none that can be trusted. */
extern bool pgc_totals_file_take(const char *kind, StringInfo contents);

#endif							/* PGC_TOTALS_FILE_H */
