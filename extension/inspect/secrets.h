/*-------------------------------------------------------------------------
 *
 * secrets.h
 *	  Keeping passwords out of statements that outlive their execution.
 *
 *-------------------------------------------------------------------------
 */
#ifndef PGC_SECRETS_H
#define PGC_SECRETS_H

/*
 * If a statement mentions a password, or has a URL, cut it off
 * before its first string constant.  The text is changed in place, and never grows.
 */
extern void pgc_hide_secrets(char *text);

#endif							/* PGC_SECRETS_H */
