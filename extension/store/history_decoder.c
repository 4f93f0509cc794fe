/*-------------------------------------------------------------------------
 *
 * history_decoder.c
 *	  Turning the bytes of one history file back into samples and rows.
 *
 * Where a frame fails its check, we look for the next one that passes, so damage
 * costs only the frames that it touches.  A text whose every copy is lost reads
 * as NULL.  Even a frame that passes is not trusted to stay within bounds.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "common/pg_lzcompress.h"
#include "miscadmin.h"
#include "port/pg_bitutils.h"
#include "store/history_decoder.h"
#include "store/redaction.h"

/* Far more than a writer ever puts in one frame, or one file */
#define MAX_ROWS (1 << 19)
#define MAX_TEXTS (1 << 22)

typedef struct Text
{
	const char *string;
	bool		is_parsed;		/* as a query id or a lock type */
	uint64		parsed;
} Text;

typedef struct Cursor
{
	const char *next;
	const char *end;
	bool		failed;
} Cursor;

/* Room for the rows of one frame */
typedef struct Rows
{
	char	   *data;
	size_t		room;
	int			count;
} Rows;

struct PgcDecoder
{
	MemoryContext context;
	size_t		damage;
	PgcFrame   *frames;			/* all but those of texts */
	int			nframes;
	Text	   *texts;			/* by number */
	uint64		text_room;
	size_t		unpacked_size;
	Rows		rows;
	Rows		notes;
};

static inline uint8
read_byte(Cursor *cursor)
{
	if (likely(cursor->next < cursor->end))
		return (uint8) *cursor->next++;
	cursor->failed = true;
	return 0;
}

static inline uint64
read_number(Cursor *cursor)
{
	uint8		byte = read_byte(cursor);
	uint64		number = byte & 0x7F;

	for (int shift = 7; byte >= 0x80 && shift < 64; shift += 7)
	{
		byte = read_byte(cursor);
		number |= (uint64) (byte & 0x7F) << shift;
	}
	return number;
}

static void
define_text(PgcDecoder *decoder, uint64 number, const char *string, bool has_constants)
{
	if (number >= decoder->text_room)
	{
		uint64		room = pg_nextpower2_64(number + 1);

		decoder->texts = repalloc(decoder->texts, room * sizeof(Text));
		memset(decoder->texts + decoder->text_room, 0, (room - decoder->text_room) * sizeof(Text));
		decoder->text_room = room;
	}
	if (decoder->texts[number].string != NULL)
		return;

	if (has_constants && !pgc_keep_constants)
	{
		char	   *roomy = pgc_replace_constants(string);

		if (roomy == NULL)
			return;
		string = pstrdup(roomy);
		pfree(roomy);
	}
	decoder->texts[number].string = string;
}

static bool
read_texts(PgcDecoder *decoder, const PgcFrame *frame)
{
	Cursor		cursor = {frame->payload, frame->payload + frame->length};

	if (frame->kind == PGC_FRAME_PACKED_TEXTS)
	{
		uint64		size = read_number(&cursor);
		char	   *plain;

		if (size > (uint64) PGC_MAX_FILE_SIZE - decoder->unpacked_size)
			return false;
		decoder->unpacked_size += size;
		plain = palloc(size);
		if (pglz_decompress(cursor.next, (int32) (cursor.end - cursor.next), plain, (int32) size, true) < 0)
			return false;
		cursor = (Cursor)
		{
			plain, plain + size
		};
	}

	while (cursor.next < cursor.end)
	{
		uint64		tag = read_number(&cursor);
		const char *terminator = memchr(cursor.next, '\0', cursor.end - cursor.next);

		if (terminator == NULL || tag / 2 == 0 || tag / 2 >= MAX_TEXTS)
			return false;
		define_text(decoder, tag / 2, cursor.next, tag % 2 != 0);
		cursor.next = terminator + 1;
	}
	return true;
}

PgcDecoder *
pgc_decoder_create(const char *bytes, size_t size)
{
	PgcDecoder *decoder = palloc0(sizeof(PgcDecoder));
	int			frame_room = 1024;

	decoder->context = CurrentMemoryContext;
	decoder->frames = palloc(frame_room * sizeof(PgcFrame));
	decoder->text_room = 256;
	decoder->texts = palloc0(decoder->text_room * sizeof(Text));

	for (size_t offset = PGC_FILE_HEADER_SIZE; offset < size;)
	{
		PgcFrame	frame;

		CHECK_FOR_INTERRUPTS();
		if (!pgc_get_frame(bytes + offset, size - offset, &frame))
		{
			decoder->damage++;
			offset++;
			continue;
		}
		offset += PGC_FRAME_HEADER_SIZE + frame.length;

		if (frame.kind == PGC_FRAME_TEXTS || frame.kind == PGC_FRAME_PACKED_TEXTS)
		{
			if (!read_texts(decoder, &frame))
				decoder->damage += frame.length;
			continue;
		}
		if (decoder->nframes == frame_room)
		{
			frame_room *= 2;
			decoder->frames = repalloc(decoder->frames, frame_room * sizeof(PgcFrame));
		}
		decoder->frames[decoder->nframes++] = frame;
	}
	return decoder;
}

static inline Text *
find_text(const PgcDecoder *decoder, uint64 number)
{
	return &decoder->texts[number < decoder->text_room ? number : 0];
}

static uint64
parse_queryid(Text *entry)
{
	if (!entry->is_parsed && entry->string != NULL)
	{
		entry->parsed = strtou64(entry->string, NULL, 16);
		entry->is_parsed = true;
	}
	return entry->parsed;
}

/* A type that this server does not have becomes one that nothing interprets. */
static uint8
parse_locktype(Text *entry)
{
	if (!entry->is_parsed && entry->string != NULL)
	{
		entry->parsed = LOCKTAG_USERLOCK;
		for (int type = 0; type <= LOCKTAG_LAST_TYPE; type++)
		{
			if (strcmp(entry->string, LockTagTypeNames[type]) == 0)
				entry->parsed = type;
		}
		entry->is_parsed = true;
	}
	return (uint8) Min(entry->parsed, LOCKTAG_LAST_TYPE);
}

static inline TimestampTz
time_from(uint64 number, TimestampTz base, int64 unit)
{
	uint64		before = (int64) number > 0 ? number - 1 : number;
	TimestampTz time = (TimestampTz) (((uint64) (base / unit) - before) * (uint64) unit);

	return number != 0 && IS_VALID_TIMESTAMP(time) ? time : 0;
}

static inline void
set_field(const PgcDecoder *decoder, PgcFieldType type, void *member, uint64 number, TimestampTz base, int count)
{
	switch (type)
	{
		case PGC_FIELD_BOOL:
			*(bool *) member = number != 0;
			break;
		case PGC_FIELD_UINT8:
			*(uint8 *) member = (uint8) number;
			break;
		case PGC_FIELD_UINT16:
			*(uint16 *) member = (uint16) number;
			break;
		case PGC_FIELD_UINT32:
			*(uint32 *) member = (uint32) number;
			break;
		case PGC_FIELD_UINT64:
			*(uint64 *) member = number;
			break;
		case PGC_FIELD_INDEX:
			*(int *) member = number <= (uint64) count ? (int) number - 1 : PGC_SAMPLE_NOBODY;
			break;
		case PGC_FIELD_LOCKMODE:
			*(LOCKMODE *) member = number <= MaxLockMode ? (LOCKMODE) number : NoLock;
			break;
		case PGC_FIELD_CTID:
			ItemPointerSet((ItemPointer) member, (BlockNumber) (number >> 16), (OffsetNumber) number);
			break;
		case PGC_FIELD_TIME:
			*(TimestampTz *) member = time_from(number, base, 1);
			break;
		case PGC_FIELD_TIME_MS:
			*(TimestampTz *) member = time_from(number, base, 1000);
			break;
		case PGC_FIELD_TEXT:
		case PGC_FIELD_STATEMENT:
			*(const char **) member = find_text(decoder, number)->string;
			break;
		case PGC_FIELD_QUERYID:
			*(uint64 *) member = parse_queryid(find_text(decoder, number));
			break;
		case PGC_FIELD_LOCKTYPE:
			((PgcSampledObject *) member)->locktype = find_text(decoder, number)->string;
			((PgcSampledObject *) member)->tag.locktag_type = parse_locktype(find_text(decoder, number));
			break;
	}
}

/* Apply one row's changes to "numbers", and to "row", which is a copy of the one before. */
static inline void
read_row(const PgcDecoder *decoder, Cursor *cursor, const PgcRowLayout *layout, TimestampTz base,
		 int count, uint64 *numbers, char *row)
{
	const char *mask = cursor->next;
	const char *mask_end;

	while (read_byte(cursor) >= 0x80)
		;
	mask_end = cursor->next;

	for (int first = 0; mask < mask_end; mask++, first += 7)
	{
		for (uint32 bits = *mask & 0x7F; bits != 0; bits &= bits - 1)
		{
			int			f = first + pg_rightmost_one_pos32(bits);
			uint64		change = read_number(cursor);

			/* A later release may have added fields. */
			if (f >= layout->nfields)
				continue;
			numbers[f] += (change & 1) != 0 ? ~(change >> 1) : change >> 1;
			set_field(decoder, layout->fields[f].type, row + layout->fields[f].offset, numbers[f], base, count);
		}
	}
}

static void
read_rows(PgcDecoder *decoder, Cursor *cursor, const PgcRowLayout *layout, TimestampTz base, Rows *rows)
{
	uint64		count = read_number(cursor);
	uint64		numbers[PGC_MAX_FIELDS];
	char	   *row;

	/* A row takes at least a byte. */
	if (count > MAX_ROWS || count > (uint64) (cursor->end - cursor->next))
		cursor->failed = true;
	rows->count = cursor->failed ? 0 : (int) count;
	if (rows->count == 0)
		return;

	if (count * layout->size > rows->room)
	{
		if (rows->data != NULL)
			pfree(rows->data);
		rows->room = count * layout->size * 2;
		rows->data = MemoryContextAlloc(decoder->context, rows->room);
	}

	row = rows->data;
	memset(row, 0, layout->size);
	for (int f = 0; f < layout->nfields; f++)
	{
		numbers[f] = 0;
		set_field(decoder, layout->fields[f].type, row + layout->fields[f].offset, 0, base, rows->count);
	}

	for (int i = 0; i < rows->count; i++, row += layout->size)
	{
		if (i > 0)
			memcpy(row, row - layout->size, layout->size);
		read_row(decoder, cursor, layout, base, rows->count, numbers, row);
	}
	if (cursor->failed)
		rows->count = 0;
}

static void
visit_sample(PgcDecoder *decoder, Cursor *cursor, TimestampTz time, const PgcVisitor *visitor)
{
	PgcSample	sample = {.time = time};

	sample.duration_us = read_number(cursor);
	sample.horizon = FullTransactionIdFromU64(read_number(cursor));
	read_rows(decoder, cursor, &pgc_session_layout, time, &decoder->rows);
	read_rows(decoder, cursor, &pgc_note_layout, time, &decoder->notes);
	sample.nsessions = decoder->rows.count;
	sample.sessions = (PgcSampledSession *) decoder->rows.data;
	sample.nnotes = decoder->notes.count;
	sample.notes = (PgcNote *) decoder->notes.data;
	if (!cursor->failed)
		visitor->sample(visitor->arg, &sample);
}

void
pgc_decode(PgcDecoder *decoder, const PgcVisitor *visitor, TimestampTz since, TimestampTz until)
{
	Rows	   *rows = &decoder->rows;

	for (int f = 0; f < decoder->nframes; f++)
	{
		const PgcFrame *frame = &decoder->frames[f];
		Cursor		cursor = {frame->payload, frame->payload + frame->length};

		CHECK_FOR_INTERRUPTS();
		if (frame->kind == PGC_FRAME_SAMPLE && visitor->sample != NULL)
		{
			if (frame->time >= since && frame->time <= until)
				visit_sample(decoder, &cursor, frame->time, visitor);
		}
		else if (frame->kind == PGC_FRAME_WAITS && visitor->wait != NULL)
		{
			read_rows(decoder, &cursor, &pgc_wait_layout, frame->time, rows);
			for (int i = 0; i < rows->count; i++)
				visitor->wait(visitor->arg, (PgcPastWait *) rows->data + i);
		}
		else if (frame->kind == PGC_FRAME_BLAME && visitor->blame != NULL)
		{
			read_rows(decoder, &cursor, &pgc_blame_layout, frame->time, rows);
			for (int i = 0; i < rows->count; i++)
				visitor->blame(visitor->arg, (PgcPastBlame *) rows->data + i);
		}
		else if (frame->kind == PGC_FRAME_DEADLOCKS && visitor->deadlock != NULL)
		{
			read_rows(decoder, &cursor, &pgc_deadlock_layout, frame->time, rows);
			for (int i = 0; i < rows->count; i++)
				visitor->deadlock(visitor->arg, (PgcPastDeadlock *) rows->data + i);
		}

		if (cursor.failed)
			decoder->damage += frame->length;
	}
}

size_t
pgc_decoder_damage(const PgcDecoder *decoder)
{
	return decoder->damage;
}
