/*-------------------------------------------------------------------------
 *
 * history_upkeep.h
 *	  Keeping the history's files within their age and their space.  For the writer.
 *
 *-------------------------------------------------------------------------
 */
#ifndef PGC_HISTORY_UPKEEP_H
#define PGC_HISTORY_UPKEEP_H

#include "store/history_status.h"

/* The size at which the writer should start another file */
extern uint64 pgc_file_size_limit(void);

/* Look at the folder afresh.  Returns the highest serial number in it, or 0. */
extern uint64 pgc_survey_files(void);

/*
 * Remove and thin files, other than the one that *report says is being
 * written, and fill in the rest of *report.  Thinning needs some free space,
 * and is done only if "may_write".  Each call does a bounded amount of work,
 * and sets *unfinished if more is due.  Returns NULL, or a palloc'd sentence
 * on why there is no room for more history.
 */
extern char *pgc_upkeep(PgcWriterReport *report, bool may_write, bool *unfinished);

#endif							/* PGC_HISTORY_UPKEEP_H */
