/*-------------------------------------------------------------------------
 *
 * exact_source.h
 *	  The source of statistics on a patched server.
 *
 *-------------------------------------------------------------------------
 */
#ifndef PGC_EXACT_SOURCE_H
#define PGC_EXACT_SOURCE_H

#include "collect/source.h"

extern const PgcSource pgc_exact_source;

#endif							/* PGC_EXACT_SOURCE_H */
