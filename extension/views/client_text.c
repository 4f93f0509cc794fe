/*-------------------------------------------------------------------------
 *
 * client_text.c
 *	  Making text fit to be sent to this client.
 *
 * The views show what other sessions wrote, in encodings of their own choice.
 * One such character must not keep a DBA from reading all the other rows.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "common/string.h"
#include "mb/pg_wchar.h"
#include "views/client_text.h"
#include "views/reader.h"
#include "views/valid_text.h"

const char *
pgc_client_text(const char *value)
{
	int			ours = pgc_text_encoding();
	int			client = pg_get_client_encoding();
	PgcReader  *reader;

	if (pg_is_ascii(value))
		return value;

	value = pgc_valid_text(value);
	if (client == ours || client == PG_SQL_ASCII)
		return value;

	reader = pgc_reader_begin();
	value = pgc_convertible_text(value, ours, client, pgc_conversion(reader, ours, client));
	pgc_reader_end(reader);
	return value;
}
