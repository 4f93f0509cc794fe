/*-------------------------------------------------------------------------
 *
 * sampled_source.h
 *	  The source of statistics on a stock server.
 *
 *-------------------------------------------------------------------------
 */
#ifndef PGC_SAMPLED_SOURCE_H
#define PGC_SAMPLED_SOURCE_H

#include "collect/source.h"

extern const PgcSource pgc_sampled_source;

#endif							/* PGC_SAMPLED_SOURCE_H */
