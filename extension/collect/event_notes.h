/*-------------------------------------------------------------------------
 *
 * event_notes.h
 *	  Notes that any server can give: errors, and the background to a wait.
 *
 *-------------------------------------------------------------------------
 */
#ifndef PGC_EVENT_NOTES_H
#define PGC_EVENT_NOTES_H

#include "collect/note_list.h"

/* Add the deadlocks and other errors since the last call. */
extern void pgc_note_errors(PgcNoteList *list);

/*
 * Look for what tells the causes of a sample's LWLock waits apart.  Call the
 * first for every sample; the second adds what has been found since it last ran.
 */
extern void pgc_examine_lwlock_waits(const PgcSample *sample);
extern void pgc_note_lwlock_waits(PgcNoteList *list, const PgcSample *sample);

#endif							/* PGC_EVENT_NOTES_H */
