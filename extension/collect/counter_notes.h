/*-------------------------------------------------------------------------
 *
 * counter_notes.h
 *	  Notes of how much a patched server's counters have grown.
 *
 *-------------------------------------------------------------------------
 */
#ifndef PGC_COUNTER_NOTES_H
#define PGC_COUNTER_NOTES_H

#include "collect/note_list.h"

/*
 * Add the growth in the "elapsed_us" since the last call.  Pass 0 to start
 * from the present values and add nothing.
 */
extern void pgc_note_counters(PgcNoteList *list, uint64 elapsed_us);

#endif							/* PGC_COUNTER_NOTES_H */
