/*-------------------------------------------------------------------------
 *
 * history_encoder.c
 *	  Turning samples and rows into the bytes of one history file.
 *
 * Each field of a row becomes a number, and a row is written as its differences
 * from the row before it in the same frame.  A string becomes the number of a
 * text, which is defined in a frame of its own.  So a frame depends on nothing
 * but texts, and the loss of one frame spoils no other.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "common/hashfn.h"
#include "common/pg_lzcompress.h"
#include "store/history_encoder.h"
#include "store/redaction.h"

/* A text's second copy is this many bytes after its first, or this many frames. */
#define COPY_DISTANCE 8192
#define COPY_FRAMES 4

typedef struct TextEntry
{
	const char *string;
	uint32		hash;
	char		status;			/* for simplehash */
	uint8		copies;			/* written so far */
	bool		has_constants;
	uint32		number;
	uint64		first_offset;
	uint64		first_frame;
} TextEntry;

#define SH_PREFIX texts
#define SH_ELEMENT_TYPE TextEntry
#define SH_KEY_TYPE const char *
#define SH_KEY string
#define SH_HASH_KEY(table, key) hash_bytes((const unsigned char *) (key), (int) strlen(key))
#define SH_EQUAL(table, a, b) (strcmp(a, b) == 0)
#define SH_STORE_HASH
#define SH_GET_HASH(table, entry) (entry)->hash
#define SH_SCOPE static inline
#define SH_DECLARE
#define SH_DEFINE
#include "lib/simplehash.h"

struct PgcEncoder
{
	MemoryContext context;
	bool		for_disk;
	texts_hash *texts;
	size_t		text_size;
	uint64		offset;			/* bytes of frames so far */
	uint64		nframes;
	StringInfoData new_texts;	/* to be written before "payload" */
	StringInfoData payload;
	StringInfoData output;
};

PgcEncoder *
pgc_encoder_create(const PgcFileHeader *header, bool for_disk)
{
	PgcEncoder *encoder = palloc0(sizeof(PgcEncoder));

	encoder->context = CurrentMemoryContext;
	encoder->for_disk = for_disk;
	encoder->texts = texts_create(CurrentMemoryContext, 256, NULL);
	initStringInfo(&encoder->new_texts);
	initStringInfo(&encoder->payload);
	initStringInfo(&encoder->output);
	pgc_put_file_header(&encoder->output, header);
	return encoder;
}

/* Seven bits a byte, lowest first.  Needs room for 10 bytes. */
static inline char *
write_number(char *p, uint64 number)
{
	for (; number >= 0x80; number >>= 7)
		*p++ = (char) (number | 0x80);
	*p++ = (char) number;
	return p;
}

static void
append_number(StringInfo out, uint64 number)
{
	char		bytes[10];

	appendBinaryStringInfo(out, bytes, (int) (write_number(bytes, number) - bytes));
}

static bool
second_copy_is_due(const PgcEncoder *encoder, const TextEntry *entry)
{
	return encoder->for_disk && entry->copies == 1 &&
		(encoder->offset - entry->first_offset >= COPY_DISTANCE ||
		 encoder->nframes - entry->first_frame >= COPY_FRAMES);
}

static uint32
text_number(PgcEncoder *encoder, const char *string, bool has_constants)
{
	TextEntry  *entry;
	bool		found;

	if (string == NULL)
		return 0;

	entry = texts_insert(encoder->texts, string, &found);
	if (!found)
	{
		entry->string = MemoryContextStrdup(encoder->context, string);
		entry->number = encoder->texts->members;
		entry->copies = 0;
		entry->has_constants = has_constants;
		entry->first_offset = encoder->offset;
		entry->first_frame = encoder->nframes;
		encoder->text_size += strlen(string) + 1;
	}
	if (!found || second_copy_is_due(encoder, entry))
	{
		entry->copies++;
		append_number(&encoder->new_texts, (uint64) entry->number * 2 + entry->has_constants);
		appendBinaryStringInfo(&encoder->new_texts, string, (int) strlen(string) + 1);
	}
	return entry->number;
}

/* How long before "base" it was.  0 is for an unknown time. */
static int64
time_number(TimestampTz time, TimestampTz base, int64 unit)
{
	int64		before = base / unit - time / unit;

	if (time == 0)
		return 0;
	return before >= 0 ? before + 1 : before;
}

static int64
field_number(PgcEncoder *encoder, PgcFieldType type, const void *member, TimestampTz base)
{
	char		digits[17];

	switch (type)
	{
		case PGC_FIELD_BOOL:
			return *(const bool *) member;
		case PGC_FIELD_UINT8:
			return *(const uint8 *) member;
		case PGC_FIELD_UINT16:
			return *(const uint16 *) member;
		case PGC_FIELD_UINT32:
		case PGC_FIELD_LOCKMODE:
			return *(const uint32 *) member;
		case PGC_FIELD_UINT64:
			return *(const int64 *) member;
		case PGC_FIELD_INDEX:
			return (int64) *(const int *) member + 1;
		case PGC_FIELD_CTID:
			if (!ItemPointerIsValid((ItemPointer) member))
				return 0;
			return (int64) ItemPointerGetBlockNumber((ItemPointer) member) << 16 |
				ItemPointerGetOffsetNumber((ItemPointer) member);
		case PGC_FIELD_TIME:
			return time_number(*(const TimestampTz *) member, base, 1);
		case PGC_FIELD_TIME_MS:
			return time_number(*(const TimestampTz *) member, base, 1000);
		case PGC_FIELD_TEXT:
			return text_number(encoder, *(const char *const *) member, false);
		case PGC_FIELD_STATEMENT:
			return text_number(encoder, *(const char *const *) member, pgc_keep_constants);
		case PGC_FIELD_QUERYID:
			if (*(const uint64 *) member == 0)
				return 0;
			for (int i = 0; i < 16; i++)
				digits[i] = "0123456789abcdef"[*(const uint64 *) member >> (60 - 4 * i) & 15];
			digits[16] = '\0';
			return text_number(encoder, digits, false);
		case PGC_FIELD_LOCKTYPE:
			return text_number(encoder, ((const PgcSampledObject *) member)->locktype, false);
	}
	pg_unreachable();
}

/* Saves most look-ups of texts, since neighbouring rows have much in common. */
static inline bool
has_same_pointer(const PgcField *field, const char *row, const char *previous)
{
	return (field->type == PGC_FIELD_TEXT || field->type == PGC_FIELD_STATEMENT) &&
		memcmp(row + field->offset, previous + field->offset, sizeof(char *)) == 0;
}

static void
append_rows(PgcEncoder *encoder, const PgcRowLayout *layout, TimestampTz base, const void *rows, int count)
{
	uint64		numbers[PGC_MAX_FIELDS] = {0};
	const char *row = rows;

	append_number(&encoder->payload, count);
	for (int i = 0; i < count; i++, row += layout->size)
	{
		char		mask[PGC_MAX_FIELDS / 7] = {0};
		int			mask_size = 1;
		char		changes[PGC_MAX_FIELDS * 10];
		char	   *end = changes;

		for (int f = 0; f < layout->nfields; f++)
		{
			const PgcField *field = &layout->fields[f];
			uint64		change;

			if (i > 0 && has_same_pointer(field, row, row - layout->size))
				continue;
			change = (uint64) field_number(encoder, field->type, row + field->offset, base) - numbers[f];
			if (change == 0)
				continue;

			numbers[f] += change;
			mask[f / 7] |= (char) (1 << f % 7);
			mask_size = f / 7 + 1;

			/* The sign goes in the lowest bit. */
			end = write_number(end, (int64) change < 0 ? ~(change << 1) : change << 1);
		}

		for (int m = 0; m < mask_size - 1; m++)
			mask[m] |= (char) 0x80;
		appendBinaryStringInfo(&encoder->payload, mask, mask_size);
		appendBinaryStringInfo(&encoder->payload, changes, (int) (end - changes));
	}
}

static void
put_frame(PgcEncoder *encoder, PgcFrameKind kind, TimestampTz time, const char *payload, int length)
{
	PgcFrame	frame = {kind, time, payload, length};

	pgc_put_frame(&encoder->output, &frame);
	encoder->offset += PGC_FRAME_HEADER_SIZE + length;
}

static void
put_new_texts(PgcEncoder *encoder, TimestampTz time)
{
	StringInfo	texts = &encoder->new_texts;
	char	   *packed = palloc(10 + PGLZ_MAX_OUTPUT(texts->len));
	char	   *body = write_number(packed, texts->len);
	int			length = -1;

	if (encoder->for_disk)
		length = pglz_compress(texts->data, texts->len, body, PGLZ_strategy_default);
	if (length >= 0)
		put_frame(encoder, PGC_FRAME_PACKED_TEXTS, time, packed, (int) (body - packed) + length);
	else
		put_frame(encoder, PGC_FRAME_TEXTS, time, texts->data, texts->len);
	pfree(packed);
	resetStringInfo(texts);
}

static void
finish_frame(PgcEncoder *encoder, PgcFrameKind kind, TimestampTz time)
{
	if (encoder->new_texts.len > 0)
		put_new_texts(encoder, time);
	put_frame(encoder, kind, time, encoder->payload.data, encoder->payload.len);
	resetStringInfo(&encoder->payload);
	encoder->nframes++;
}

void
pgc_encode_sample(PgcEncoder *encoder, const PgcSample *sample)
{
	append_number(&encoder->payload, sample->duration_us);
	append_number(&encoder->payload, U64FromFullTransactionId(sample->horizon));
	append_rows(encoder, &pgc_session_layout, sample->time, sample->sessions, sample->nsessions);
	append_rows(encoder, &pgc_note_layout, sample->time, sample->notes, sample->nnotes);
	finish_frame(encoder, PGC_FRAME_SAMPLE, sample->time);
}

static void
encode_rows(PgcEncoder *encoder, PgcFrameKind kind, const PgcRowLayout *layout, TimestampTz time,
			const void *rows, int count)
{
	if (count == 0)
		return;
	append_rows(encoder, layout, time, rows, count);
	finish_frame(encoder, kind, time);
}

void
pgc_encode_waits(PgcEncoder *encoder, TimestampTz time, const PgcPastWait *rows, int count)
{
	encode_rows(encoder, PGC_FRAME_WAITS, &pgc_wait_layout, time, rows, count);
}

void
pgc_encode_blame(PgcEncoder *encoder, TimestampTz time, const PgcPastBlame *rows, int count)
{
	encode_rows(encoder, PGC_FRAME_BLAME, &pgc_blame_layout, time, rows, count);
}

void
pgc_encode_deadlocks(PgcEncoder *encoder, TimestampTz time, const PgcPastDeadlock *rows, int count)
{
	encode_rows(encoder, PGC_FRAME_DEADLOCKS, &pgc_deadlock_layout, time, rows, count);
}

bool
pgc_encoder_has_text(PgcEncoder *encoder, const char *string)
{
	return texts_lookup(encoder->texts, string) != NULL;
}

size_t
pgc_encoder_text_size(const PgcEncoder *encoder)
{
	return encoder->text_size;
}

StringInfo
pgc_encoder_output(PgcEncoder *encoder)
{
	return &encoder->output;
}
