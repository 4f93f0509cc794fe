/*-------------------------------------------------------------------------
 *
 * client_text.h
 *	  Making text fit to be sent to this client.
 *
 *-------------------------------------------------------------------------
 */
#ifndef PGC_CLIENT_TEXT_H
#define PGC_CLIENT_TEXT_H

/*
 * Replace with '?' each character that the client's encoding lacks.  The server
 * would fail the whole query on it.  Returns "value" itself if it is ASCII.
 */
extern const char *pgc_client_text(const char *value);

#endif							/* PGC_CLIENT_TEXT_H */
