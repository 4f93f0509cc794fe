/*-------------------------------------------------------------------------
 *
 * object_text.h
 *	  The "object" column: what a lock is on, in words.
 *
 *-------------------------------------------------------------------------
 */
#ifndef PGC_OBJECT_TEXT_H
#define PGC_OBJECT_TEXT_H

#include "inspect/wait_record.h"
#include "views/reader.h"

extern char *pgc_object_text(PgcReader *reader, const PgcTarget *target, TransactionId horizon);
extern char *pgc_past_object_text(PgcReader *reader, const PgcTarget *target,
								  const PgcPastName *name);

#endif							/* PGC_OBJECT_TEXT_H */
