/*-------------------------------------------------------------------------
 *
 * history_thinning.h
 *	  Making a history file smaller, by leaving out what matters least.
 *
 *-------------------------------------------------------------------------
 */
#ifndef PGC_HISTORY_THINNING_H
#define PGC_HISTORY_THINNING_H

#include "store/history_format.h"

/* Files are thinned in steps from 1 up to this. */
#define PGC_MAX_THINNING 3

/* The bytes of a thinned file.  It leaves much in the current memory context. */
extern StringInfo pgc_thin(const char *bytes, size_t size, TimestampTz first_time, int level);

#endif							/* PGC_HISTORY_THINNING_H */
