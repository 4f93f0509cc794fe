/*-------------------------------------------------------------------------
 *
 * reader.h
 *	  Turning ids and raw bytes into what the calling role may see.
 *
 * For SQL-callable functions only.  No lookup waits for a lock or uses
 * search_path; whatever cannot be had at once is NULL.  Results are palloc'd
 * and valid in this database's encoding.
 *
 *-------------------------------------------------------------------------
 */
#ifndef PGC_READER_H
#define PGC_READER_H

#include "access/transam.h"

typedef struct PgcReader PgcReader;

/* Catalog locks are kept between these two calls.  Errors need no cleanup. */
extern PgcReader *pgc_reader_begin(void);
extern void pgc_reader_end(PgcReader *reader);

/* Would pg_stat_activity show the caller the details of this role's sessions? */
extern bool pgc_may_see(const PgcReader *reader, Oid userid);
extern bool pgc_may_see_all(const PgcReader *reader);

/*
 * Is the caller a member of pg_signal_backend who still may not signal this
 * role's sessions, because it is a superuser?  False while pg_authid is locked.
 */
extern bool pgc_signal_needs_superuser(PgcReader *reader, Oid userid);

extern char *pgc_role_name(PgcReader *reader, Oid userid, TransactionId horizon);
extern char *pgc_database_name(PgcReader *reader, Oid dbid, TransactionId horizon);
extern char *pgc_schema_name(PgcReader *reader, Oid nspid, TransactionId horizon);

/* -1 if unknown */
extern int	pgc_database_encoding(PgcReader *reader, Oid dbid);

/* The built-in function that converts between two encodings, or InvalidOid */
extern Oid	pgc_conversion(PgcReader *reader, int from, int to);

/*
 * The quoted, qualified name of a relation.  One in another database is named
 * only if we are preloaded and the caller may see everything, and then this
 * waits for a worker, for a limited time.
 * For a past wait, pass the next XID of that time as "horizon": catalog rows
 * written since are not trusted.  For the present, pass InvalidTransactionId.
 */
extern char *pgc_relation_name(PgcReader *reader, Oid dbid, Oid relid, TransactionId horizon);

/*
 * Say beforehand that a relation's name will be wanted, so that one worker can
 * fetch all those of a database.  Returns true if the name needs a worker.
 */
extern bool pgc_expect_relation(PgcReader *reader, Oid dbid, Oid relid);

#endif							/* PGC_READER_H */
