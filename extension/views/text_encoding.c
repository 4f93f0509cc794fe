/*-------------------------------------------------------------------------
 *
 * text_encoding.c
 *	  Making text from any database valid in this one's encoding.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "common/string.h"
#include "mb/pg_wchar.h"
#include "miscadmin.h"
#include "views/text_encoding.h"

char *
pgc_valid_text(const char *raw)
{
	char	   *text = pstrdup(raw);
	int			length = (int) strlen(text);
	int			done = 0;

	while ((done += pg_encoding_verifymbstr(GetDatabaseEncoding(), text +done, length - done)) < length)
		text[		done] = '?';
	return text;
}

/* The length of "raw" without a last character that was cut short. */
static int
whole_characters(const char *raw, int encoding)
{
	int			length = (int) strlen(raw);

	return pg_encoding_mbcliplen(encoding, raw, length, length);
}

/* "proc" converts from "encoding".  If it is invalid, only ASCII survives. */
static char *
convert(const char *raw, int encoding, Oid proc)
{
	int			length = whole_characters(raw, encoding);
	int			size = (length + 1) * MAX_CONVERSION_GROWTH + 1;
	char	   *text = palloc(size);
	int			in = 0;
	int			out = 0;

	while (in < length)
	{
		if (!IS_HIGHBIT_SET(raw[in]))
		{
			text[		out++] = raw[in++];

			continue;
		}
		if (OidIsValid(proc))
		{
			in += pg_do_encoding_conversion_buf(proc, encoding, GetDatabaseEncoding(),
												(unsigned char *) raw + in, length - in,
												(unsigned char *) text +out, size - out, true);
			out += (int) strlen(text +out);
		}
		if (in < length)
		{
			text[		out++] = '?';

			in += pg_encoding_mblen(encoding, raw + in);
		}
	}
	text[		out] = '\0';
	return text;
}

char *
pgc_text(PgcReader *reader, const char *raw, Oid dbid)
{
	int			ours = GetDatabaseEncoding();
	int			theirs;

	if (raw == NULL || raw[0] == '\0')
		return NULL;
	if (pg_is_ascii(raw))
		return pstrdup(raw);

	theirs = (dbid == MyDatabaseId) ? ours : pgc_database_encoding(reader, dbid);
	if (theirs < 0)
		return convert(raw, PG_SQL_ASCII, InvalidOid);
	if (theirs == ours || theirs == PG_SQL_ASCII || ours == PG_SQL_ASCII)
		return pgc_valid_text(pnstrdup(raw, whole_characters(raw, theirs)));
	return convert(raw, theirs, pgc_conversion_from(reader, theirs));
}
