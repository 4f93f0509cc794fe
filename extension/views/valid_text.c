/*-------------------------------------------------------------------------
 *
 * valid_text.c
 *	  Replacing the bytes that would make a text invalid.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "lib/stringinfo.h"
#include "mb/pg_wchar.h"
#include "miscadmin.h"
#include "views/valid_text.h"

int
pgc_text_encoding(void)
{
	int			encoding = GetDatabaseEncoding();

	return encoding == PG_SQL_ASCII ? pg_get_client_encoding() : encoding;
}

/*
 * This goes a character at a time.  pg_encoding_verifymbstr() can read the
 * whole rest of a string before it reports an early error, so calling that
 * again after each bad byte would take quadratic time.
 */
char *
pgc_valid_text(const char *raw)
{
	int			encoding = pgc_text_encoding();
	char	   *valid = pstrdup(raw);
	int			length = (int) strlen(valid);

	for (int done = 0; done < length;)
	{
		int			size = 1;

		if (IS_HIGHBIT_SET(valid[done]))
		{
			CHECK_FOR_INTERRUPTS();
			size = pg_encoding_verifymbchar(encoding, valid + done, length - done);
		}
		if (size > 0)
			done += size;
		else
			valid[done++] = '?';
	}
	return valid;
}

static char *
convert(const char *raw, int from, int to, Oid proc, bool keep_original)
{
	int			length = (int) strlen(raw);
	int			buffer_size = (length + 1) * MAX_CONVERSION_GROWTH + 1;
	char	   *buffer = palloc(buffer_size);
	StringInfoData out;

	initStringInfo(&out);
	for (int done = 0; done < length;)
	{
		if (!IS_HIGHBIT_SET(raw[done]))
		{
			appendStringInfoChar(&out, raw[done++]);
			continue;
		}

		CHECK_FOR_INTERRUPTS();
		if (OidIsValid(proc))
		{
			/* This stops at the first character that it cannot convert. */
			int			converted = pg_do_encoding_conversion_buf(proc, from, to,
																  (unsigned char *) raw + done, length - done,
																  (unsigned char *) buffer, buffer_size, true);

			if (keep_original)
				appendBinaryStringInfo(&out, raw + done, converted);
			else
				appendStringInfoString(&out, buffer);
			done += converted;
		}
		if (done < length)
		{
			int			size = pg_encoding_verifymbchar(from, raw + done, length - done);

			appendStringInfoChar(&out, '?');
			done += Max(size, 1);
		}
	}
	pfree(buffer);
	return out.data;
}

char *
pgc_convert_text(const char *raw, int from, int to, Oid proc)
{
	return convert(raw, from, to, proc, false);
}

char *
pgc_convertible_text(const char *raw, int from, int to, Oid proc)
{
	return convert(raw, from, to, proc, true);
}
