/*-------------------------------------------------------------------------
 *
 * source.c
 *	  The source that this server uses.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "collect/source.h"

const PgcSource *pgc_source = NULL;
