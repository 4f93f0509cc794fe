/*-------------------------------------------------------------------------
 *
 * text_encoding.c
 *	  Making text from any database valid in this one.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "common/string.h"
#include "mb/pg_wchar.h"
#include "miscadmin.h"
#include "views/text_encoding.h"

char *
pgc_text(PgcReader *reader, const char *raw, Oid dbid)
{
	int			ours = pgc_text_encoding();
	int			theirs;
	int			length;

	if (raw == NULL || raw[0] == '\0')
		return NULL;
	if (pg_is_ascii(raw))
		return pstrdup(raw);

	theirs = (dbid == MyDatabaseId) ? GetDatabaseEncoding() : pgc_database_encoding(reader, dbid);
	if (theirs < 0)
		return pgc_convert_text(raw, PG_SQL_ASCII, ours, InvalidOid);

	length = (int) strlen(raw);
	raw = pnstrdup(raw, pg_encoding_mbcliplen(theirs, raw, length, length));
	if (theirs == ours || theirs == PG_SQL_ASCII || ours == PG_SQL_ASCII)
		return pgc_valid_text(raw);
	return pgc_convert_text(raw, theirs, ours, pgc_conversion(reader, theirs, ours));
}
