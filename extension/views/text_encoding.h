/*-------------------------------------------------------------------------
 *
 * text_encoding.h
 *	  Making text from any database valid in this one's encoding.
 *
 *-------------------------------------------------------------------------
 */
#ifndef PGC_TEXT_ENCODING_H
#define PGC_TEXT_ENCODING_H

#include "views/reader.h"

/*
 * Convert text that was written in database "dbid".  What cannot be converted
 * becomes '?', and a character cut short at the end is dropped.  NULL and ""
 * give NULL.
 */
extern char *pgc_text(PgcReader *reader, const char *raw, Oid dbid);

/* The same for text of no known encoding, such as a name in a shared catalog. */
extern char *pgc_valid_text(const char *raw);

#endif							/* PGC_TEXT_ENCODING_H */
