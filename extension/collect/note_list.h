/*-------------------------------------------------------------------------
 *
 * note_list.h
 *	  The notes of one sample, while they are being gathered.
 *
 *-------------------------------------------------------------------------
 */
#ifndef PGC_NOTE_LIST_H
#define PGC_NOTE_LIST_H

#include "inspect/session.h"
#include "store/sample.h"

/* All zeroes is an empty list.  It grows in the current context. */
typedef struct PgcNoteList
{
	int			count;
	int			capacity;
	PgcNote    *notes;
} PgcNoteList;

/* Add a note.  The result is valid until the next is added. */
extern PgcNote *pgc_note_add(PgcNoteList *list, PgcNoteKind kind, uint64 count);

/* Make a note about a process, as it is now. */
extern void pgc_note_blame(PgcNote *note, PgcProcRef ref);

#endif							/* PGC_NOTE_LIST_H */
