/*-------------------------------------------------------------------------
 *
 * note_list.c
 *	  The notes of one sample, while they are being gathered.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "collect/note_list.h"
#include "collect/session_sample.h"
#include "inspect/wait_record.h"

PgcNote *
pgc_note_add(PgcNoteList *list, PgcNoteKind kind, uint64 count)
{
	PgcNote    *note;

	if (list->count == list->capacity)
	{
		Size		size;

		list->capacity = Max(8, 2 * list->capacity);
		size = list->capacity * sizeof(PgcNote);
		list->notes = list->notes != NULL ? repalloc(list->notes, size) : palloc(size);
	}

	note = &list->notes[list->count++];
	memset(note, 0, sizeof(PgcNote));
	note->kind = kind;
	note->count = count;
	return note;
}

void
pgc_note_blame(PgcNote *note, PgcProcRef ref)
{
	char		query[PGC_HISTORY_QUERY_SIZE];
	PgcSession	session;

	pgc_session_read(ref, &session, query, sizeof(query));
	pgc_sample_party(&note->who, &session, query);
}
