/*-------------------------------------------------------------------------
 *
 * secrets.c
 *	  Keeping passwords out of statements that outlive their execution.
 *
 * pg_stat_activity forgets ALTER ROLE ... PASSWORD when the next statement
 * arrives, and we do not.  A password can also be in a connection string, in a
 * DO block or in a user's own column, and the text can be cut short.  So we do
 * not parse it, and would rather hide too much.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include <ctype.h>

#include "inspect/secrets.h"

static bool
mentions_secret(const char *text)
{
	for (const char *at = text; (at = strpbrk(at, "pP")) != NULL; at++)
	{
		if (pg_strncasecmp(at, "passw", 5) == 0)
			return true;
	}

	/* The @ that ends a URL's login may have been cut off. */
	return strstr(text, "://") != NULL;
}

/* A dollar sign before a digit is a parameter, and opens no string. */
static char *
first_string(char *text)
{
	char	   *at = text;

	while ((at = strpbrk(at, "'$")) != NULL && at[0] == '$' && isdigit((unsigned char) at[1]))
		at++;
	return at;
}

void
pgc_hide_secrets(char *text)
{
	char	   *string = first_string(text);

	if (string != NULL && mentions_secret(text))
		strlcpy(string, "...", strlen(string) + 1);
}
