/*-------------------------------------------------------------------------
 *
 * history_format.c
 *	  The layout of a history file: its header, its frames and the fields of rows.
 *
 * Files outlive releases.  A field may be added at the end of a list, and a new
 * kind of frame may be added, since readers skip what they do not know.  Any
 * other change needs a new PGC_FORMAT_VERSION, and code to read the old one.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "libpq/pqformat.h"
#include "port/pg_bswap.h"
#include "port/pg_crc32c.h"
#include "store/history_format.h"

#define FILE_MAGIC "PGCHIST\n"
#define FILE_MAGIC_SIZE 8
#define FILE_CHECKSUM_OFFSET 28

/* A text has no zero byte, so none can be taken for the start of a frame. */
#define FRAME_MAGIC 0xF1500043
#define FRAME_CHECKED_OFFSET 8

/* A version up to this is believed even if the header's checksum is wrong. */
#define PLAUSIBLE_VERSION 16

/* ROW is the struct whose fields are being listed. */
#define FIELD(type, member) {PGC_FIELD_##type, offsetof(ROW, member)}
#define INNER(type, member, inner_struct, inner) \
	{PGC_FIELD_##type, offsetof(ROW, member) + offsetof(inner_struct, inner)}

#define PARTY(member) \
	INNER(UINT32, member, PgcSampledParty, pid), \
	INNER(STATEMENT, member, PgcSampledParty, query), \
	INNER(QUERYID, member, PgcSampledParty, queryid), \
	INNER(TEXT, member, PgcSampledParty, application_name), \
	INNER(UINT32, member, PgcSampledParty, userid), \
	INNER(TEXT, member, PgcSampledParty, usename), \
	INNER(UINT32, member, PgcSampledParty, dbid), \
	INNER(TEXT, member, PgcSampledParty, datname)

#define OBJECT \
	FIELD(LOCKTYPE, object), \
	FIELD(TEXT, object.name), \
	FIELD(UINT32, object.dbid), \
	FIELD(UINT32, object.relid), \
	FIELD(CTID, object.ctid), \
	FIELD(BOOL, object.is_private), \
	FIELD(UINT32, object.tag.locktag_field1), \
	FIELD(UINT32, object.tag.locktag_field2), \
	FIELD(UINT32, object.tag.locktag_field3), \
	FIELD(UINT16, object.tag.locktag_field4), \
	FIELD(UINT8, object.tag.locktag_lockmethodid)

#define LAYOUT(fields) {fields, lengthof(fields), sizeof(ROW)}

/* Fields that change from row to row come first, which keeps the masks short. */
#define ROW PgcSampledSession
static const PgcField session_fields[] = {
	FIELD(TIME_MS, xact_start),
	FIELD(TIME_MS, state_change),
	FIELD(TIME_MS, wait_start),
	FIELD(TEXT, wait_event_type),
	FIELD(TEXT, wait_event),
	FIELD(TEXT, state),
	FIELD(TEXT, client_addr),
	PARTY(who),
	FIELD(TEXT, backend_type),
	FIELD(TEXT, kind),
	FIELD(UINT32, leader_pid),
	FIELD(STATEMENT, lock_query),
	FIELD(QUERYID, lock_queryid),
	FIELD(INDEX, blocker),
	FIELD(INDEX, root),
	FIELD(LOCKMODE, blocker_mode),
	FIELD(BOOL, blocker_holds),
	OBJECT,
	FIELD(LOCKMODE, mode),
	FIELD(TEXT, operation),
	FIELD(TEXT, row_lock_mode),
	FIELD(TEXT, gid),
	FIELD(TIME_MS, blocking_since),
	FIELD(BOOL, is_backup),
	FIELD(BOOL, blocker_yields),
};
const PgcRowLayout pgc_session_layout = LAYOUT(session_fields);
#undef ROW

#define ROW PgcNote
static const PgcField note_fields[] = {
	FIELD(UINT32, kind),
	FIELD(UINT64, count),
	FIELD(UINT64, total),
	FIELD(UINT64, wait_us),
	FIELD(TEXT, subject),
	FIELD(STATEMENT, detail),
	PARTY(who),
	OBJECT,
};
const PgcRowLayout pgc_note_layout = LAYOUT(note_fields);
#undef ROW

#define ROW PgcPastWait
static const PgcField wait_fields[] = {
	FIELD(UINT64, seq),
	FIELD(UINT32, phase),
	FIELD(UINT64, wait_us),
	FIELD(UINT64, longest_us),
	FIELD(UINT64, repeats),
	FIELD(TIME, wait_start),
	FIELD(TIME, wait_end),
	FIELD(TEXT, outcome),
	PARTY(who),
	FIELD(UINT32, leader_pid),
	OBJECT,
	FIELD(LOCKMODE, mode),
	FIELD(TEXT, operation),
	FIELD(TEXT, row_lock_mode),
	FIELD(UINT64, horizon),
	PARTY(blocker),
	FIELD(TEXT, blocker_kind),
	FIELD(TEXT, blocker_gid),
	FIELD(LOCKMODE, blocker_mode),
	FIELD(BOOL, blocker_holds),
	FIELD(TEXT, blocker_state),
	FIELD(TEXT, blocker_wait_event),
	FIELD(TIME, blocker_xact_start),
	FIELD(UINT64, blocker_idle_us),
	FIELD(STATEMENT, blocker_lock_query),
	FIELD(UINT32, root_pid),
	FIELD(UINT32, root_dbid),
	FIELD(TEXT, root_application_name),
	FIELD(STATEMENT, root_lock_query),
	FIELD(UINT32, nblockers),
	FIELD(UINT32, blocker_pids[0]), FIELD(UINT32, blocker_pids[1]),
	FIELD(UINT32, blocker_pids[2]), FIELD(UINT32, blocker_pids[3]),
	FIELD(UINT32, blocker_pids[4]), FIELD(UINT32, blocker_pids[5]),
	FIELD(UINT32, blocker_pids[6]), FIELD(UINT32, blocker_pids[7]),
	FIELD(UINT32, blocker_pids[8]), FIELD(UINT32, blocker_pids[9]),
	FIELD(UINT32, blocker_pids[10]), FIELD(UINT32, blocker_pids[11]),
	FIELD(UINT32, blocker_pids[12]), FIELD(UINT32, blocker_pids[13]),
	FIELD(UINT32, blocker_pids[14]), FIELD(UINT32, blocker_pids[15]),
};
const PgcRowLayout pgc_wait_layout = LAYOUT(wait_fields);
#undef ROW

#define ROW PgcPastBlame
static const PgcField blame_fields[] = {
	FIELD(TIME, from),
	FIELD(TIME, to),
	FIELD(UINT64, wait_us),
	FIELD(UINT64, new_waits),
	FIELD(UINT64, old_waits),
	PARTY(root),
	FIELD(TEXT, kind),
	FIELD(STATEMENT, last_query),
	OBJECT,
	FIELD(UINT64, horizon),
};
const PgcRowLayout pgc_blame_layout = LAYOUT(blame_fields);
#undef ROW

#define ROW PgcPastDeadlock
static const PgcField deadlock_fields[] = {
	FIELD(UINT64, deadlock_id),
	FIELD(TIME, detected_at),
	FIELD(BOOL, victim),
	PARTY(who),
	OBJECT,
	FIELD(LOCKMODE, mode),
	FIELD(TEXT, row_lock_mode),
	FIELD(UINT64, horizon),
	FIELD(UINT32, blocker_pid),
	FIELD(STATEMENT, blocker_lock_query),
};
const PgcRowLayout pgc_deadlock_layout = LAYOUT(deadlock_fields);
#undef ROW

StaticAssertDecl(lengthof(wait_fields) <= PGC_MAX_FIELDS, "a row has too many fields");

/* Where the field's string is in a row; 0, where no row has one, for other fields. */
static size_t
string_offset(const PgcField *field)
{
	if (field->type == PGC_FIELD_LOCKTYPE)
		return field->offset + offsetof(PgcSampledObject, locktype);
	return field->type == PGC_FIELD_TEXT || field->type == PGC_FIELD_STATEMENT ? field->offset : 0;
}

void *
pgc_copy_row(MemoryContext context, const PgcRowLayout *layout, const void *row)
{
	size_t		sizes[PGC_MAX_FIELDS] = {0};
	size_t		total = layout->size;
	char	   *copy;

	for (int f = 0; f < layout->nfields; f++)
	{
		size_t		offset = string_offset(&layout->fields[f]);
		const char *string = offset != 0 ? *(const char *const *) ((const char *) row + offset) : NULL;

		sizes[f] = string != NULL ? strlen(string) + 1 : 0;
		total += sizes[f];
	}

	copy = MemoryContextAlloc(context, total);
	memcpy(copy, row, layout->size);
	for (int f = 0; f < layout->nfields; f++)
	{
		const char **string = (const char **) (copy + string_offset(&layout->fields[f]));

		if (sizes[f] == 0)
			continue;
		total -= sizes[f];
		*string = memcpy(copy + total, *string, sizes[f]);
	}
	return copy;
}

static uint32
checksum(const char *bytes, size_t size)
{
	pg_crc32c	crc;

	INIT_CRC32C(crc);
	COMP_CRC32C(crc, bytes, size);
	FIN_CRC32C(crc);
	return crc;
}

static uint32
get_uint32(const char *bytes)
{
	uint32		value;

	memcpy(&value, bytes, sizeof(value));
	return pg_ntoh32(value);
}

static TimestampTz
get_time(const char *bytes)
{
	return (TimestampTz) ((uint64) get_uint32(bytes) << 32 | get_uint32(bytes + 4));
}

void
pgc_put_file_header(StringInfo out, const PgcFileHeader *header)
{
	int			start = out->len;

	/* Nothing here adds a terminator, so this can overwrite an older header. */
	appendBinaryStringInfoNT(out, FILE_MAGIC, FILE_MAGIC_SIZE);
	pq_sendint32(out, PGC_FORMAT_VERSION);
	pq_sendint16(out, header->thinning);
	pq_sendint16(out, header->flags);
	pq_sendint64(out, header->first_time);
	pq_sendint32(out, header->length);
	pq_sendint32(out, checksum(out->data + start, FILE_CHECKSUM_OFFSET));
}

PgcHeaderState
pgc_get_file_header(const char *bytes, size_t size, PgcFileHeader *header)
{
	bool		intact;

	memset(header, 0, sizeof(PgcFileHeader));
	if (size < PGC_FILE_HEADER_SIZE || memcmp(bytes, FILE_MAGIC, FILE_MAGIC_SIZE) != 0)
		return PGC_HEADER_DAMAGED;

	intact = get_uint32(bytes + FILE_CHECKSUM_OFFSET) == checksum(bytes, FILE_CHECKSUM_OFFSET);
	header->version = get_uint32(bytes + 8);
	if (header->version > PGC_FORMAT_VERSION && (intact || header->version <= PLAUSIBLE_VERSION))
		return PGC_HEADER_NEWER;
	if (!intact)
		return PGC_HEADER_DAMAGED;

	header->thinning = (uint16) (get_uint32(bytes + 12) >> 16);
	header->flags = (uint16) get_uint32(bytes + 12);
	header->first_time = get_time(bytes + 16);
	header->length = get_uint32(bytes + 24);
	return PGC_HEADER_VALID;
}

void
pgc_put_frame(StringInfo out, const PgcFrame *frame)
{
	int			checked = out->len + FRAME_CHECKED_OFFSET;
	uint32		crc;

	pq_sendint32(out, FRAME_MAGIC);
	pq_sendint32(out, 0);
	pq_sendint32(out, frame->length);
	pq_sendint8(out, frame->kind);
	pq_sendint64(out, frame->time);
	appendBinaryStringInfo(out, frame->payload, (int) frame->length);

	crc = pg_hton32(checksum(out->data + checked, out->len - checked));
	memcpy(out->data + checked - sizeof(crc), &crc, sizeof(crc));
}

bool
pgc_get_frame(const char *bytes, size_t size, PgcFrame *frame)
{
	if (size < PGC_FRAME_HEADER_SIZE || get_uint32(bytes) != FRAME_MAGIC)
		return false;

	frame->length = get_uint32(bytes + 8);
	frame->kind = (PgcFrameKind) (uint8) bytes[12];
	frame->time = get_time(bytes + 13);
	frame->payload = bytes + PGC_FRAME_HEADER_SIZE;
	return frame->length <= size - PGC_FRAME_HEADER_SIZE &&
		IS_VALID_TIMESTAMP(frame->time) &&
		get_uint32(bytes + 4) == checksum(bytes + FRAME_CHECKED_OFFSET,
										  PGC_FRAME_HEADER_SIZE - FRAME_CHECKED_OFFSET + frame->length);
}
