/*-------------------------------------------------------------------------
 *
 * foreign_names.h
 *	  The names of tables in other databases, for one read of a view.
 *
 *-------------------------------------------------------------------------
 */
#ifndef PGC_FOREIGN_NAMES_H
#define PGC_FOREIGN_NAMES_H

#include "collect/name_request.h"

typedef struct PgcForeignNames PgcForeignNames;

/* All its memory is in the context that is current now. */
extern PgcForeignNames *pgc_foreign_names_create(void);
extern void pgc_foreign_names_free(PgcForeignNames *names);

/* Say that a name will be wanted, so that one worker can fetch many. */
extern void pgc_foreign_names_expect(PgcForeignNames *names, Oid dbid, Oid relid);

/* This can wait for a worker, for a limited time.  NULL if there is no name. */
extern const PgcNameQuestion *pgc_foreign_name(PgcForeignNames *names, Oid dbid, Oid relid);

#endif							/* PGC_FOREIGN_NAMES_H */
