/*-------------------------------------------------------------------------
 *
 * redaction.c
 *	  Taking constants and secrets out of a statement's text.
 *
 * PostgreSQL's scanner cannot do this job.  It raises an error on a statement
 * that was cut short, and what it takes for the end of a string depends on the
 * standard_conforming_strings of a session that may be long gone.  This scanner
 * only has to find strings, numbers and comments, and where it cannot be sure
 * it leaves text out.  In every server encoding a byte under 128 is a whole
 * character, so the encoding does not matter.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "common/string.h"
#include "lib/stringinfo.h"
#include "parser/scansup.h"
#include "store/redaction.h"

/*
 * A text of this length has probably been cut.  Where the cut falls depends
 * on the length of the constants before it, so it is moved back to a multiple
 * of CUT_STEP, or else one statement would have many texts.
 */
#define CUT_LENGTH 1020
#define CUT_STEP 64

typedef enum TokenKind
{
	TOKEN_END,
	TOKEN_BLANK,				/* white space, or a comment */
	TOKEN_WORD,
	TOKEN_QUOTED_NAME,
	TOKEN_CONSTANT,
	TOKEN_PARAMETER,
	TOKEN_SYMBOL,				/* any other byte */
} TokenKind;

typedef struct Token
{
	TokenKind	kind;
	const char *start;
	const char *end;
} Token;

/* How far we are in a statement that gives a setting a value */
typedef enum SettingState
{
	SETTING_AT_START,
	SETTING_AFTER_ALTER,
	SETTING_POSSIBLE,			/* in ALTER ROLE and the like */
	SETTING_IN_NAME,
	SETTING_IN_VALUE,
	SETTING_NONE,
} SettingState;

/* With keep_constants on, a statement that has one of these still loses them. */
static const char *const signs_of_secrets[] = {
	"passw", "pwd", "secret", "token", "credential", "apikey", "api_key", "access_key",
	"connection", "conninfo", "connstr", "dblink", "dsn", "://", "host=", "hostaddr", "dbname", "user=",
	"mapping", "server", "subscription", "program", "_command", "crypt", "hmac", "scram-sha", "identified",
};

bool		pgc_keep_constants = false;

static bool
starts_word(char c)
{
	return IS_HIGHBIT_SET(c) || c == '_' || (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z');
}

static bool
is_digit(char c)
{
	return c >= '0' && c <= '9';
}

static const char *
end_of_text(const char *p)
{
	return p + strlen(p);
}

/*
 * "p" is just past the opening quote.  Whether \' ends a plain string depends
 * on a setting, so from there on nothing is known to be outside a string.
 */
static const char *
end_of_string(const char *p, bool has_escapes)
{
	for (; *p != '\0'; p++)
	{
		if (*p == '\\' && p[1] != '\0')
		{
			if (*++p == '\'' && !has_escapes)
				return end_of_text(p);
		}
		else if (*p == '\'' && *++p != '\'')
			break;
	}
	return p;
}

static const char *
end_of_comment(const char *p)
{
	int			depth = 0;

	do
	{
		if (p[0] == '/' && p[1] == '*')
			depth++;
		else if (p[0] == '*' && p[1] == '/')
			depth--;
		else
			p--;
		p += 2;
	} while (depth > 0 && *p != '\0');
	return p;
}

/* Covers 1.5e-3, 0xFF and 1_000. */
static const char *
end_of_number(const char *p)
{
	while (is_digit(*p) || starts_word(*p) || *p == '.' ||
		   ((*p == '-' || *p == '+') && (p[-1] == 'e' || p[-1] == 'E')))
		p++;
	return p;
}

static Token
dollar_token(const char *start)
{
	const char *p = start + 1;
	size_t		length;

	if (is_digit(*p))
		return (Token)
	{
		TOKEN_PARAMETER, start, p + strspn(p, "0123456789")
	};

	while (starts_word(*p) || is_digit(*p))
		p++;
	if (*p != '$')
		return (Token)
	{
		TOKEN_CONSTANT, start, p
	};

	length = ++p - start;
	while (*p != '\0' && (*p != '$' || strncmp(p, start, length) != 0))
		p++;
	return (Token)
	{
		TOKEN_CONSTANT, start, *p != '\0' ? p + length : p
	};
}

static Token
word_token(const char *start)
{
	const char *p = start;

	/* E'', B'', N'', X'' and U&'' */
	if (p[1] == '\'' && strchr("EeBbNnXx", *p) != NULL)
		return (Token)
	{
		TOKEN_CONSTANT, start, end_of_string(p + 2, *p == 'E' || *p == 'e')
	};
	if ((*p == 'U' || *p == 'u') && p[1] == '&' && p[2] == '\'')
		return (Token)
	{
		TOKEN_CONSTANT, start, end_of_string(p + 3, false)
	};

	while (starts_word(*p) || is_digit(*p) || *p == '$')
		p++;
	return (Token)
	{
		TOKEN_WORD, start, p
	};
}

static Token
token_at(const char *p)
{
	if (*p == '\0')
		return (Token)
	{
		TOKEN_END, p, p
	};
	if (starts_word(*p))
		return word_token(p);
	if (*p == ' ' || (*p >= '\t' && *p <= '\r'))
		return (Token)
	{
		TOKEN_BLANK, p, p + 1
	};
	if (p[0] == '-' && p[1] == '-')
		return (Token)
	{
		TOKEN_BLANK, p, p + strcspn(p, "\r\n")
	};
	if (p[0] == '/' && p[1] == '*')
		return (Token)
	{
		TOKEN_BLANK, p, end_of_comment(p)
	};
	if (*p == '\'')
		return (Token)
	{
		TOKEN_CONSTANT, p, end_of_string(p + 1, false)
	};
	if (is_digit(*p) || (*p == '.' && is_digit(p[1])))
		return (Token)
	{
		TOKEN_CONSTANT, p, end_of_number(p)
	};
	if (*p == '$')
		return dollar_token(p);
	if (*p == '"')
	{
		const char *close = strchr(p + 1, '"');

		while (close != NULL && close[1] == '"')
			close = strchr(close + 2, '"');
		return (Token)
		{
			TOKEN_QUOTED_NAME, p, close != NULL ? close + 1 : end_of_text(p)
		};
	}
	return (Token)
	{
		TOKEN_SYMBOL, p, p + 1
	};
}

static Token
nonblank_token_at(const char *p)
{
	Token		token = token_at(p);

	while (token.kind == TOKEN_BLANK)
		token = token_at(token.end);
	return token;
}

/* "text" is in lower case. */
static bool
token_is(Token token, const char *text)
{
	size_t		length = token.end - token.start;

	return length == strlen(text) && pg_strncasecmp(token.start, text, length) == 0;
}

/* SET takes a bare word for a string, and so do ALTER ROLE ... SET and its kin. */
static SettingState
next_setting_state(SettingState state, Token token)
{
	if (token_is(token, ";"))
		return SETTING_AT_START;

	switch (state)
	{
		case SETTING_AT_START:
			if (token_is(token, "set"))
				return SETTING_IN_NAME;
			return token_is(token, "alter") ? SETTING_AFTER_ALTER : SETTING_NONE;
		case SETTING_AFTER_ALTER:
			return token_is(token, "system") || token_is(token, "role") || token_is(token, "user") ||
				token_is(token, "database") || token_is(token, "function") ? SETTING_POSSIBLE : SETTING_NONE;
		case SETTING_POSSIBLE:
			return token_is(token, "set") ? SETTING_IN_NAME : state;
		case SETTING_IN_NAME:
			return token_is(token, "=") || token_is(token, "to") ? SETTING_IN_VALUE : state;
		default:
			return state;
	}
}

/* Is this name a value, or a password that was put in the wrong quotes? */
static bool
name_is_constant(Token token, Token previous, SettingState state)
{
	if (token.kind != TOKEN_WORD && token.kind != TOKEN_QUOTED_NAME)
		return false;
	if (state == SETTING_IN_VALUE)
		return true;
	if (token_is(previous, "password") || token_is(previous, "connection"))
		return token.kind == TOKEN_QUOTED_NAME ||
			(state == SETTING_POSSIBLE && !token_is(token, "null") && !token_is(token, "limit"));
	return false;
}

/* The end of the ", 2, 3" at "p", or "p" if no such constants follow. */
static const char *
end_of_constants(const char *p)
{
	for (;;)
	{
		Token		comma = nonblank_token_at(p);
		Token		item = nonblank_token_at(comma.end);

		if (token_is(item, "-"))
			item = nonblank_token_at(item.end);
		if (!token_is(comma, ",") || item.kind != TOKEN_CONSTANT)
			return p;
		p = item.end;
	}
}

/* The end of the ", (...), (...)" at "p", or "p" if no such rows follow. */
static const char *
end_of_rows(const char *p)
{
	for (;;)
	{
		Token		comma = nonblank_token_at(p);
		Token		token = nonblank_token_at(comma.end);

		if (!token_is(comma, ",") || !token_is(token, "("))
			return p;
		for (int depth = 1; depth > 0 && token.kind != TOKEN_END;)
		{
			token = token_at(token.end);
			depth += (int) token_is(token, "(") - (int) token_is(token, ")");
		}
		p = token.end;
	}
}

static int
highest_parameter(const char *statement)
{
	int			highest = 0;

	if (strchr(statement, '$') == NULL)
		return 0;
	for (Token token = token_at(statement); token.kind != TOKEN_END; token = token_at(token.end))
	{
		/* No parameter's number has over five digits. */
		if (token.kind == TOKEN_PARAMETER && token.end - token.start <= 6)
			highest = Max(highest, strtoint(token.start + 1, NULL, 10));
	}
	return highest;
}

static void
mark_cut(StringInfo out)
{
	int			length = out->len < CUT_STEP ? out->len : out->len - out->len % CUT_STEP;

	/* Do not cut a character in two. */
	while (length > 0 && IS_HIGHBIT_SET(out->data[length - 1]))
		length--;
	out->len = length;
	appendStringInfoString(out, "...");
}

char *
pgc_replace_constants(const char *statement)
{
	int			parameter = highest_parameter(statement);
	SettingState setting = SETTING_AT_START;
	Token		previous = {TOKEN_END, statement, statement};
	bool		opens_list = false; /* previous is the bracket of IN or ARRAY */
	int			values_depth = -1;	/* brackets open since VALUES, if in its
									 * first row */
	Token		token;
	StringInfoData out;

	initStringInfo(&out);
	while ((token = nonblank_token_at(previous.end)).kind != TOKEN_END)
	{
		const char *next = token.end;

		if (token.start > previous.end && out.len > 0)
			appendStringInfoChar(&out, ' ');

		if (token.kind == TOKEN_CONSTANT || name_is_constant(token, previous, setting))
		{
			appendStringInfo(&out, "$%d", ++parameter);
			if (opens_list)
				next = end_of_constants(next);
		}
		else
			appendBinaryStringInfo(&out, token.start, (int) (token.end - token.start));

		if (token_is(token, "("))
			values_depth = token_is(previous, "values") ? 1 : values_depth + (values_depth > 0);
		else if (token_is(token, ")") && values_depth > 0 && --values_depth == 0)
			next = end_of_rows(next);

		/* Lists of any length get one text. */
		if (next != token.end)
			appendStringInfoString(&out, ", ...");

		opens_list = (token_is(token, "(") && token_is(previous, "in")) ||
			(token_is(token, "[") && token_is(previous, "array"));
		setting = next_setting_state(setting, token);
		previous = token;
		previous.end = next;
	}

	if (token.end - statement >= CUT_LENGTH)
		mark_cut(&out);
	return out.len > 0 ? out.data : NULL;
}

/* Looks inside strings and comments too.  Blanks are ignored, for "host = x". */
static bool
may_hold_secret(const char *statement)
{
	char	   *folded = palloc(strlen(statement) + 1);
	char	   *end = folded;
	bool		found = false;

	for (const char *p = statement; *p != '\0'; p++)
	{
		if (!scanner_isspace(*p))
			*end++ = (char) pg_ascii_tolower((unsigned char) *p);
	}
	*end = '\0';

	for (size_t i = 0; i < lengthof(signs_of_secrets) && !found; i++)
		found = strstr(folded, signs_of_secrets[i]) != NULL;
	pfree(folded);
	return found;
}

const char *
pgc_redact(const char *statement)
{
	if (statement == NULL || (pgc_keep_constants && !may_hold_secret(statement)))
		return statement;
	return pgc_replace_constants(statement);
}
