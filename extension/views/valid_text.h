/*-------------------------------------------------------------------------
 *
 * valid_text.h
 *	  Replacing the bytes that would make a text invalid.
 *
 * These functions take time in proportion to the text, can be cancelled, and
 * look nothing up in a catalog.  Their results are palloc'd.
 *
 *-------------------------------------------------------------------------
 */
#ifndef PGC_VALID_TEXT_H
#define PGC_VALID_TEXT_H

/*
 * The encoding of the text that the views make.  It is the database's, except
 * in an SQL_ASCII database: there the server converts nothing, and refuses to
 * send what is not valid in the client's encoding, so it is the client's.
 */
extern int	pgc_text_encoding(void);

/*
 * For text of no known encoding, such as a name in a shared catalog: each byte
 * that is not valid in pgc_text_encoding() becomes '?'.
 */
extern char *pgc_valid_text(const char *raw);

/*
 * Convert between two encodings with the conversion function "proc".  Each
 * character that cannot be converted becomes '?'.  If proc is InvalidOid, that
 * is every character but ASCII.
 */
extern char *pgc_convert_text(const char *raw, int from, int to, Oid proc);

/* Replace the same characters with '?', but leave the others as they are. */
extern char *pgc_convertible_text(const char *raw, int from, int to, Oid proc);

#endif							/* PGC_VALID_TEXT_H */
