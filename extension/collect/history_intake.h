/*-------------------------------------------------------------------------
 *
 * history_intake.h
 *	  Bringing samples, finished waits and deadlocks into the current history file.
 *
 *-------------------------------------------------------------------------
 */
#ifndef PGC_HISTORY_INTAKE_H
#define PGC_HISTORY_INTAKE_H

#include "datatype/timestamp.h"

/* Encode or batch what has arrived.  Returns whether a wait had finished. */
extern bool pgc_take_in(TimestampTz now);

/* Drop what has arrived and what is batched, and if "is_loss", count it. */
extern void pgc_turn_away(bool is_loss);

/* Has anything but empty samples been taken in since the last call? */
extern bool pgc_took_in_news(void);

#endif							/* PGC_HISTORY_INTAKE_H */
