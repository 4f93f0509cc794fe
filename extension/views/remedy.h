/*-------------------------------------------------------------------------
 *
 * remedy.h
 *	  The advice and the command for one root of a wait chain.
 *
 *-------------------------------------------------------------------------
 */
#ifndef PGC_REMEDY_H
#define PGC_REMEDY_H

#include "views/incident.h"
#include "views/reader.h"

typedef struct PgcRemedy
{
	const char *advice;			/* whole sentences; NULL if the root has gone */
	const char *command;		/* NULL if nothing is safe to run */
} PgcRemedy;

/* Tells the reader nothing about sessions that it may not see. */
extern PgcRemedy pgc_remedy(PgcReader *reader, const PgcIncident *incident, int root);

#endif							/* PGC_REMEDY_H */
