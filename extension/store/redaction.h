/*-------------------------------------------------------------------------
 *
 * redaction.h
 *	  Taking constants and secrets out of a statement's text.
 *
 *-------------------------------------------------------------------------
 */
#ifndef PGC_REDACTION_H
#define PGC_REDACTION_H

extern bool pgc_keep_constants;

/*
 * The statement with $1, $2 and so on for its constants, and without its
 * comments.  It need not be valid SQL, or whole.  The result is palloc'd, and
 * NULL if nothing is left.
 */
extern char *pgc_replace_constants(const char *statement);

/*
 * What may be kept of a statement under the present pg_contention.keep_constants.
 * This is the argument itself, if all of it may.  NULL gives NULL.
 */
extern const char *pgc_redact(const char *statement);

#endif							/* PGC_REDACTION_H */
