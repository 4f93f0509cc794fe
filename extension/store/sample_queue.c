/*-------------------------------------------------------------------------
 *
 * sample_queue.c
 *	  Samples on their way from the activity worker to the history's writer.
 *
 * They are two processes so that a slow disk does not stop the sampling.  Each
 * sample travels as a length and a little history file of its own.  queue_lock
 * guards the queue.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "store/history_decoder.h"
#include "store/history_encoder.h"
#include "store/history_folder.h"
#include "store/history_status.h"
#include "store/redaction.h"
#include "store/sample_queue.h"
#include "utils/memutils.h"

typedef struct SampleQueue
{
	size_t		used;
	char		bytes[FLEXIBLE_ARRAY_MEMBER];
} SampleQueue;

static SampleQueue *queue;
static LWLock *queue_lock;

/* One sample fits even if no two sessions have the same statement. */
static Size
queue_capacity(void)
{
	return (Size) 512 * 1024 + (Size) 1536 * pgc_process_slots();
}

static Size
queue_size(void)
{
	return offsetof(SampleQueue, bytes) + queue_capacity();
}

static void
queue_init(void *memory, LWLockPadded *locks, bool found)
{
	queue = memory;
	queue_lock = &locks[0].lock;
	if (!found)
		queue->used = 0;
}

const PgcStore pgc_sample_queue_store = {
	.name = "pg_contention sample queue",
	.nlocks = 1,
	.size = queue_size,
	.init = queue_init,
};

static PgcSample
redacted_copy(const PgcSample *sample)
{
	PgcSample	copy = *sample;
	PgcSampledSession *sessions = palloc(sample->nsessions * sizeof(PgcSampledSession));
	PgcNote    *notes = palloc(sample->nnotes * sizeof(PgcNote));

	for (int i = 0; i < sample->nsessions; i++)
	{
		sessions[i] = sample->sessions[i];
		sessions[i].who.query = pgc_redact(sessions[i].who.query);
		sessions[i].lock_query = pgc_redact(sessions[i].lock_query);
	}
	for (int i = 0; i < sample->nnotes; i++)
	{
		notes[i] = sample->notes[i];
		notes[i].who.query = pgc_redact(notes[i].who.query);
		notes[i].detail = pgc_redact(notes[i].detail);
	}
	copy.sessions = sessions;
	copy.notes = notes;
	return copy;
}

static bool
enqueue(const StringInfoData *file)
{
	bool		fits;

	LWLockAcquire(queue_lock, LW_EXCLUSIVE);
	fits = queue->used + sizeof(file->len) + file->len <= queue_capacity();
	if (fits)
	{
		memcpy(queue->bytes + queue->used, &file->len, sizeof(file->len));
		memcpy(queue->bytes + queue->used + sizeof(file->len), file->data, file->len);
		queue->used += sizeof(file->len) + file->len;
	}
	LWLockRelease(queue_lock);
	return fits;
}

void
pgc_history_offer(const PgcSample *sample)
{
	MemoryContext context;
	MemoryContext outer;
	PgcFileHeader header = {0};
	PgcEncoder *encoder;
	PgcSample	copy;

	if (pgc_retention == 0)
		return;

	context = AllocSetContextCreate(CurrentMemoryContext, "pg_contention offered sample", ALLOCSET_DEFAULT_SIZES);
	outer = MemoryContextSwitchTo(context);
	copy = redacted_copy(sample);
	encoder = pgc_encoder_create(&header, false);
	pgc_encode_sample(encoder, &copy);
	if (!enqueue(pgc_encoder_output(encoder)))
		pgc_count_history_loss(sample->duration_us > 0, 0);
	MemoryContextSwitchTo(outer);
	MemoryContextDelete(context);
	pgc_wake_writer();
}

void
pgc_take_samples(void (*visit) (void *arg, const PgcSample *sample), void *arg)
{
	PgcVisitor	visitor = {.arg = arg,.sample = visit};
	char	   *bytes;
	size_t		used;
	int			length;

	LWLockAcquire(queue_lock, LW_EXCLUSIVE);
	used = queue->used;
	bytes = palloc(used);
	memcpy(bytes, queue->bytes, used);
	queue->used = 0;
	LWLockRelease(queue_lock);

	for (size_t offset = 0; offset < used; offset += sizeof(length) + length)
	{
		memcpy(&length, bytes + offset, sizeof(length));
		pgc_decode(pgc_decoder_create(bytes + offset + sizeof(length), length), &visitor, DT_NOBEGIN, DT_NOEND);
	}
}
