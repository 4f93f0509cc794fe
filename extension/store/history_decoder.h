/*-------------------------------------------------------------------------
 *
 * history_decoder.h
 *	  Turning the bytes of one history file back into samples and rows.
 *
 *-------------------------------------------------------------------------
 */
#ifndef PGC_HISTORY_DECODER_H
#define PGC_HISTORY_DECODER_H

#include "store/history_format.h"

typedef struct PgcDecoder PgcDecoder;

/*
 * Who wants a file's contents.  Any callback can be NULL, and then such frames
 * cost nothing.  A struct is lent for the call, but its strings last as long
 * as the decoder.
 */
typedef struct PgcVisitor
{
	void	   *arg;
	void		(*sample) (void *arg, const PgcSample *sample);
	void		(*wait) (void *arg, const PgcPastWait *wait);
	void		(*blame) (void *arg, const PgcPastBlame *blame);
	void		(*deadlock) (void *arg, const PgcPastDeadlock *member);
} PgcVisitor;

/*
 * Check the frames of a whole file, and read its texts.  The decoder lives in
 * the current memory context, and refers to "bytes".  Unless keep_constants is
 * on, it replaces the constants of statements that were written with them.
 */
extern PgcDecoder *pgc_decoder_create(const char *bytes, size_t size);

/* Visit the file's contents in order.  Samples outside the period are skipped. */
extern void pgc_decode(PgcDecoder *decoder, const PgcVisitor *visitor, TimestampTz since, TimestampTz until);

/* How many bytes after the header were found to be of no use */
extern size_t pgc_decoder_damage(const PgcDecoder *decoder);

#endif							/* PGC_HISTORY_DECODER_H */
