/*-------------------------------------------------------------------------
 *
 * history_format.h
 *	  The layout of a history file, which docs/history-format.md describes.
 *
 *-------------------------------------------------------------------------
 */
#ifndef PGC_HISTORY_FORMAT_H
#define PGC_HISTORY_FORMAT_H

#include "lib/stringinfo.h"
#include "store/history_rows.h"

#define PGC_FORMAT_VERSION 1

#define PGC_FILE_HEADER_SIZE 32
#define PGC_FRAME_HEADER_SIZE 21

/* The writer starts a new file well before this; a reader reads no further. */
#define PGC_MAX_FILE_SIZE (64 * 1024 * 1024)

#define PGC_MAX_FIELDS 126

/* PgcFileHeader.flags */
#define PGC_FILE_WAS_DAMAGED	0x01	/* before it was thinned */
#define PGC_FILE_HAS_INCIDENT	0x02	/* thinning found a long wait or a
										 * deadlock */

typedef struct PgcFileHeader
{
	uint32		version;
	uint16		thinning;		/* 0 as first written */
	uint16		flags;
	TimestampTz first_time;
	uint32		length;			/* of the file, if it was closed; else 0 */
} PgcFileHeader;

typedef enum PgcHeaderState
{
	PGC_HEADER_VALID,
	PGC_HEADER_DAMAGED,
	PGC_HEADER_NEWER,			/* only the version can be used */
} PgcHeaderState;

typedef enum PgcFrameKind
{
	PGC_FRAME_TEXTS = 1,
	PGC_FRAME_PACKED_TEXTS = 2,
	PGC_FRAME_SAMPLE = 3,
	PGC_FRAME_WAITS = 4,
	PGC_FRAME_BLAME = 5,
	PGC_FRAME_DEADLOCKS = 6,
} PgcFrameKind;

typedef struct PgcFrame
{
	PgcFrameKind kind;
	TimestampTz time;
	const char *payload;
	uint32		length;
} PgcFrame;

/* How a member of a struct becomes a number */
typedef enum PgcFieldType
{
	PGC_FIELD_BOOL,
	PGC_FIELD_UINT8,
	PGC_FIELD_UINT16,
	PGC_FIELD_UINT32,			/* also an int, an enum or an OID */
	PGC_FIELD_UINT64,
	PGC_FIELD_INDEX,			/* into the sample's sessions */
	PGC_FIELD_LOCKMODE,
	PGC_FIELD_CTID,
	PGC_FIELD_TIME,
	PGC_FIELD_TIME_MS,			/* rounded down to a millisecond */
	PGC_FIELD_TEXT,
	PGC_FIELD_STATEMENT,
	PGC_FIELD_QUERYID,			/* kept as a text, since it is long and recurs */
	PGC_FIELD_LOCKTYPE,			/* the member is a PgcSampledObject */
} PgcFieldType;

typedef struct PgcField
{
	PgcFieldType type;
	size_t		offset;
} PgcField;

typedef struct PgcRowLayout
{
	const PgcField *fields;
	int			nfields;
	size_t		size;			/* of the struct */
} PgcRowLayout;

extern const PgcRowLayout pgc_session_layout;
extern const PgcRowLayout pgc_note_layout;
extern const PgcRowLayout pgc_wait_layout;
extern const PgcRowLayout pgc_blame_layout;
extern const PgcRowLayout pgc_deadlock_layout;

/* Copy a row with its strings, into one chunk of memory. */
extern void *pgc_copy_row(MemoryContext context, const PgcRowLayout *layout, const void *row);

extern void pgc_put_file_header(StringInfo out, const PgcFileHeader *header);
extern PgcHeaderState pgc_get_file_header(const char *bytes, size_t size, PgcFileHeader *header);

extern void pgc_put_frame(StringInfo out, const PgcFrame *frame);

/* Returns false unless a whole frame with the right checksum starts at "bytes". */
extern bool pgc_get_frame(const char *bytes, size_t size, PgcFrame *frame);

#endif							/* PGC_HISTORY_FORMAT_H */
