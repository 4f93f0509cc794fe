/*-------------------------------------------------------------------------
 *
 * name_request.h
 *	  Having a short-lived worker look names up in another database.
 *
 *-------------------------------------------------------------------------
 */
#ifndef PGC_NAME_REQUEST_H
#define PGC_NAME_REQUEST_H

#include "storage/dsm.h"

typedef enum PgcNameKind
{
	PGC_NAME_RELATION,
	PGC_NAME_ROLE,
	PGC_NAME_DATABASE,
} PgcNameKind;

/* The asker fills in the first two fields, and the worker the rest. */
typedef struct PgcNameQuestion
{
	PgcNameKind kind;
	Oid			oid;
	bool		found;
	NameData	name;
	NameData	schema;			/* of a relation */
	TransactionId xmin;			/* of the relation's row in pg_class */
	TransactionId schema_xmin;
	int			encoding;		/* of a database */
} PgcNameQuestion;

/* The segment that the two share.  The asker reads it once the worker is gone. */
typedef struct PgcNameSheet
{
	Oid			dbid;			/* InvalidOid if no question is about a table */
	bool		answered;
	int			count;
	PgcNameQuestion questions[FLEXIBLE_ARRAY_MEMBER];
} PgcNameSheet;

typedef struct PgcNameRequest PgcNameRequest;

/* Start a worker, without waiting for it.  Returns NULL if none can run. */
extern PgcNameRequest *pgc_name_request_start(Oid dbid, const PgcNameQuestion *questions, int count);

/* Has the worker gone?  A client's backend has its latch set when it goes. */
extern bool pgc_name_request_is_over(PgcNameRequest *request);

/*
 * Copy the answers over the questions, and free the request.  Returns false if
 * there are none; a worker that is still running is then told to stop.
 */
extern bool pgc_name_request_end(PgcNameRequest *request, PgcNameQuestion *questions);

#endif							/* PGC_NAME_REQUEST_H */
