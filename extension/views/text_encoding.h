/*-------------------------------------------------------------------------
 *
 * text_encoding.h
 *	  Making text from any database valid in this one.
 *
 *-------------------------------------------------------------------------
 */
#ifndef PGC_TEXT_ENCODING_H
#define PGC_TEXT_ENCODING_H

#include "views/reader.h"
#include "views/valid_text.h"

/*
 * Convert text that was written in database "dbid" to pgc_text_encoding().
 * What cannot be converted becomes '?', and a character cut short at the end
 * is dropped.  NULL and "" give NULL.
 */
extern char *pgc_text(PgcReader *reader, const char *raw, Oid dbid);

#endif							/* PGC_TEXT_ENCODING_H */
