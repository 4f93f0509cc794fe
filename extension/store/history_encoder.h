/*-------------------------------------------------------------------------
 *
 * history_encoder.h
 *	  Turning samples and rows into the bytes of one history file.
 *
 *-------------------------------------------------------------------------
 */
#ifndef PGC_HISTORY_ENCODER_H
#define PGC_HISTORY_ENCODER_H

#include "store/history_format.h"

typedef struct PgcEncoder PgcEncoder;

/*
 * Begin a file.  The encoder lives in the current memory context.  If the bytes
 * are "for_disk", texts are compressed, and one that is used again is written
 * a second time, so that damage to one place does not take it from the rest.
 */
extern PgcEncoder *pgc_encoder_create(const PgcFileHeader *header, bool for_disk);

/* Statements must have been through pgc_redact(). */
extern void pgc_encode_sample(PgcEncoder *encoder, const PgcSample *sample);
extern void pgc_encode_waits(PgcEncoder *encoder, TimestampTz time, const PgcPastWait *rows, int count);
extern void pgc_encode_blame(PgcEncoder *encoder, TimestampTz time, const PgcPastBlame *rows, int count);
extern void pgc_encode_deadlocks(PgcEncoder *encoder, TimestampTz time, const PgcPastDeadlock *rows, int count);

/* Does the file have this text already? */
extern bool pgc_encoder_has_text(PgcEncoder *encoder, const char *string);

/* The total length of the file's texts, which a reader has to hold in memory */
extern size_t pgc_encoder_text_size(const PgcEncoder *encoder);

/* The bytes that are ready to be appended to the file.  The caller resets it. */
extern StringInfo pgc_encoder_output(PgcEncoder *encoder);

#endif							/* PGC_HISTORY_ENCODER_H */
