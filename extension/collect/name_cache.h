/*-------------------------------------------------------------------------
 *
 * name_cache.h
 *	  Names of tables, roles and databases, for a worker that has no database.
 *
 * Nothing here waits.  Asking for a name that is not known yet gives NULL and
 * notes the question.  Later calls of pgc_name_cache_poll() have a short-lived
 * worker answer it, which normally takes a few milliseconds.  The cache is
 * private to the calling process, bounded, and renews the names that are in use.
 *
 *-------------------------------------------------------------------------
 */
#ifndef PGC_NAME_CACHE_H
#define PGC_NAME_CACHE_H

#include "collect/name_request.h"
#include "datatype/timestamp.h"

/*
 * A relation's name is quoted and qualified, and in the encoding of "dbid".
 * For the other kinds pass InvalidOid as "dbid".  The result lasts until the
 * next pgc_name_cache_poll().
 */
extern const char *pgc_cached_name(PgcNameKind kind, Oid dbid, Oid oid);

/* Ask again, and return true, if a known table was last looked up before "since". */
extern bool pgc_renew_table_name(Oid dbid, Oid relid, TimestampTz since);

/* A database's encoding, or -1 if that is not known yet */
extern int	pgc_cached_encoding(Oid dbid);

/*
 * Collect answers, and start a worker for the next questions.  Returns true
 * while there are questions to come back for.  Call it at least once a second.
 */
extern bool pgc_name_cache_poll(void);

#endif							/* PGC_NAME_CACHE_H */
