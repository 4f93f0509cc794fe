/*-------------------------------------------------------------------------
 *
 * transaction_log.c
 *	  The statements of each open transaction, and the locks that they took.
 *
 * Every process and every prepared transaction has a log, by procno.  Only its
 * owner writes to it, and without a lock.  The owner makes "changes" odd while
 * it writes, and a reader tries again if that number was odd or has moved.
 *
 * Locks are noted in two ways.  Strong table locks and advisory locks are
 * always in the main lock table, so before each statement we look at which of
 * them the process holds, and put the new ones down to the statement before.
 * Weak table locks and row locks are not to be found there.  For those,
 * collect/statement_locks.c tells us what each statement's plan asks for.
 *
 * A transaction can outgrow its log.  Statements that no note refers to are
 * dropped first, and a note that finds no room is kept without its table.
 * Either can make an answer unknown, but neither can make it wrong.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "access/twophase.h"
#include "port/pg_bitutils.h"
#include "storage/s_lock.h"
#include "storage/shmem.h"
#include "store/transaction_log.h"

/* How often a reader tries.  It may be a wait hook, so it does not sleep. */
#define READ_ATTEMPTS 100

/* Beyond this many locks, looking before each statement would cost too much. */
#define MAX_LOCKS_WALKED 256

/* Eighths of a full log that may stay: of noted statements, and of all */
#define KEEP_NOTED	5
#define KEEP_ALL	6

static PgcTransactionLog *logs;
static PgcTransactionLog *mine; /* NULL until we have a statement in it */

static int
log_count(void)
{
	return pgc_process_slots() + max_prepared_xacts;
}

static Size
logs_size(void)
{
	return mul_size(log_count(), sizeof(PgcTransactionLog));
}

/* The arrays are left untouched, so an unused log takes one page of memory. */
static void
logs_init(void *memory, LWLockPadded *locks, bool found)
{
	logs = memory;
	for (int i = 0; i < log_count() && !found; i++)
		memset(&logs[i], 0, offsetof(PgcTransactionLog, statements));
}

const PgcStore pgc_transaction_store = {
	.name = "pg_contention transactions",
	.size = logs_size,
	.init = logs_init,
};

/*
 * These barriers keep our stores between the two increments.  Their partners
 * are the read barriers in pgc_log_visit().
 */
static inline void
begin_write(PgcTransactionLog *log)
{
	log->changes |= 1;
	pg_write_barrier();
}

static inline void
end_write(PgcTransactionLog *log)
{
	pg_write_barrier();
	log->changes++;
}

bool
pgc_log_visit(PgcProcRef ref, PgcLogVisitor look, void *arg)
{
	const PgcTransactionLog *log;

	if (logs == NULL || ref.procno >= log_count())
		return false;
	log = &logs[ref.procno];

	for (int attempt = 0; attempt < READ_ATTEMPTS; attempt++)
	{
		uint32		before = *(const volatile uint32 *) &log->changes;
		bool		is_theirs;

		if (before % 2 != 0)
		{
			SPIN_DELAY();
			continue;
		}

		/* These keep our loads between the two looks: see begin_write(). */
		pg_read_barrier();
		is_theirs = log->pid == ref.pid && log->prepared_xid == ref.prepared_xid && log->nstatements > 0;
		if (is_theirs)
			look(log, arg);
		pg_read_barrier();
		if (*(const volatile uint32 *) &log->changes == before)
			return is_theirs;
	}
	return false;
}

const PgcLoggedStatement *
pgc_log_find(const PgcTransactionLog *log, uint64 id)
{
	for (int i = 0; i < log->nstatements; i++)
	{
		if (log->statements[i].id == id)
			return &log->statements[i];
	}
	return NULL;
}

void
pgc_log_copy_text(const PgcTransactionLog *log, const PgcLoggedStatement *statement,
				  char query[PGC_HISTORY_QUERY_SIZE])
{
	const volatile PgcLoggedStatement *changing = statement;
	int			offset = changing->offset;
	int			length = changing->length;

	if (length >= PGC_HISTORY_QUERY_SIZE || offset + length > PGC_LOG_TEXT_BYTES)
		offset = length = 0;
	memcpy(query, &log->texts[offset], length);
	query[length] = '\0';
}

/* Add to held[] the modes of a PROCLOCK that we note.  False if it is full. */
static bool
list_held_modes(const PROCLOCK *own, PgcHeldLock *held, int *count)
{
	LOCKMASK	modes = own->holdMask;
	const LOCKTAG *tag = &own->tag.myLock->tag;

	if (modes < LOCKBIT_ON(ShareUpdateExclusiveLock) ||
		(tag->locktag_type != LOCKTAG_RELATION && tag->locktag_type != LOCKTAG_ADVISORY))
		return true;

	for (LOCKMODE mode = ShareUpdateExclusiveLock; mode <= MaxLockMode; mode++)
	{
		if ((modes & LOCKBIT_ON(mode)) == 0)
			continue;
		if (*count == PGC_LOG_HELD_LOCKS)
			return false;
		held[*count].tag = *tag;
		held[(*count)++].mode = mode;
	}
	return true;
}

/* Returns how many strong and advisory locks we hold, or -1 if too many. */
static int
list_held_locks(PgcHeldLock *held, uint32 partitions)
{
	int			count = 0;
	int			walked = 0;

	for (; partitions != 0; partitions &= partitions - 1)
	{
		int			partition = pg_rightmost_one_pos32(partitions);
		PROCLOCK   *own = NULL;

		while ((own = pgc_next_my_proclock(partition, own)) != NULL)
		{
			if (++walked > MAX_LOCKS_WALKED || !list_held_modes(own, held, &count))
				return -1;
		}
	}
	return count;
}

/* The locks come in much the same order each time, so start at "hint". */
static uint64
taker_of(const PgcHeldLock *lock, int hint)
{
	for (int i = 0; i < mine->nheld; i++)
	{
		const PgcHeldLock *known = &mine->held[(hint + i) % mine->nheld];

		if (known->mode == lock->mode && memcmp(&known->tag, &lock->tag, sizeof(LOCKTAG)) == 0)
			return known->statement;
	}
	return mine->held_is_complete ? mine->latest : PGC_UNSEEN_STATEMENT;
}

/*
 * We stop looking for the rest of the transaction.  A table lock stays until
 * then, so its note stays true.  An advisory lock can go at any time.
 */
static void
stop_noting_held_locks(bool is_new_transaction)
{
	int			kept = 0;

	for (int i = 0; i < mine->nheld && !is_new_transaction; i++)
	{
		if (mine->held[i].tag.locktag_type == LOCKTAG_RELATION)
			mine->held[kept++] = mine->held[i];
	}
	mine->nheld = kept;
	mine->held_is_complete = false;
}

static pg_noinline void
note_held_locks(uint32 partitions, bool is_new_transaction)
{
	PgcHeldLock held[PGC_LOG_HELD_LOCKS];
	int			count = list_held_locks(held, partitions);

	if (count < 0)
	{
		stop_noting_held_locks(is_new_transaction);
		return;
	}
	for (int i = 0; i < count; i++)
		held[i].statement = taker_of(&held[i], i);
	for (int i = 0; i < count; i++)
		mine->held[i] = held[i];
	mine->nheld = count;
	mine->held_is_complete = true;
}

static bool
is_noted(uint64 id)
{
	for (int i = 0; i < mine->nheld; i++)
	{
		if (mine->held[i].statement == id)
			return true;
	}
	for (int i = 0; i < mine->nnotes; i++)
	{
		if (mine->notes[i].statement == id)
			return true;
	}
	return false;
}

/* Count a statement as kept, unless that would fill more than "eighths". */
static bool
fits(const PgcLoggedStatement *statement, int eighths, int *count, int *bytes)
{
	if (*count >= PGC_LOG_STATEMENTS / 8 * eighths ||
		*bytes + statement->length > PGC_LOG_TEXT_BYTES / 8 * eighths)
		return false;
	*count += 1;
	*bytes += statement->length;
	return true;
}

/* Keep the oldest noted statements, then this transaction's newest others. */
static pg_noinline void
make_room(void)
{
	bool		keep[PGC_LOG_STATEMENTS];
	int			total = mine->nstatements;
	int			count = 0;
	int			bytes = 0;

	for (int i = 0; i < total; i++)
		keep[i] = is_noted(mine->statements[i].id) && fits(&mine->statements[i], KEEP_NOTED, &count, &bytes);
	for (int i = total - 1; i >= 0 && mine->statements[i].id >= mine->first; i--)
		keep[i] = keep[i] || fits(&mine->statements[i], KEEP_ALL, &count, &bytes);

	count = bytes = 0;
	for (int i = 0; i < total; i++)
	{
		PgcLoggedStatement statement = mine->statements[i];

		if (!keep[i])
			continue;
		memmove(&mine->texts[bytes], &mine->texts[statement.offset], statement.length);
		statement.offset = bytes;
		bytes += statement.length;
		mine->statements[count++] = statement;
	}
	mine->nstatements = count;
	mine->text_used = bytes;
}

/* Take over the log from the last process in our slot, or after a pause. */
static void
claim_log(void)
{
	mine = &logs[pgc_procno(MyProc)];
	begin_write(mine);
	mine->pid = MyProcPid;
	mine->lxid = InvalidLocalTransactionId;
	mine->latest = PGC_UNSEEN_STATEMENT;
	mine->held_is_complete = false;
	mine->nstatements = mine->nnotes = mine->nheld = mine->text_used = 0;
	end_write(mine);
}

void
pgc_log_statement(const char *text, int length, int64 queryid, bool more_follows)
{
	PgcLoggedStatement *statement;
	bool		is_new_transaction;

	if (unlikely(mine == NULL))
		claim_log();
	is_new_transaction = mine->lxid != pgc_lxid(MyProc);
	length = Min(length, PGC_HISTORY_QUERY_SIZE - 1);

	begin_write(mine);
	if (is_new_transaction || mine->held_is_complete)
	{
		uint32		partitions = pgc_partitions_in_use(MyProc);

		if (partitions != 0)
			note_held_locks(partitions, is_new_transaction);
		else
		{
			mine->nheld = 0;
			mine->held_is_complete = true;
		}
	}

	mine->latest++;
	if (is_new_transaction)
	{
		mine->lxid = pgc_lxid(MyProc);
		mine->first = mine->latest;
		mine->nnotes = 0;

		/* A session-level lock keeps its statement. */
		if (mine->nheld == 0)
			mine->nstatements = mine->text_used = 0;
	}
	if (mine->nstatements == PGC_LOG_STATEMENTS || mine->text_used + length > PGC_LOG_TEXT_BYTES)
		make_room();

	statement = &mine->statements[mine->nstatements++];
	statement->id = mine->latest;
	statement->start = mine->message_start = GetCurrentStatementStartTimestamp();
	statement->queryid = queryid;
	statement->offset = mine->text_used;
	statement->length = length;
	memcpy(&mine->texts[mine->text_used], text, length);
	mine->text_used += length;
	mine->more_follows = more_follows;
	mine->rows_pending = false;
	end_write(mine);
}

static bool
has_text(const PgcLoggedStatement *statement, const char *text, int length)
{
	return statement->length == length && memcmp(&mine->texts[statement->offset], text, length) == 0;
}

bool
pgc_log_latest_is(const char *text, int length)
{
	return has_text(&mine->statements[mine->nstatements - 1], text, Min(length, PGC_HISTORY_QUERY_SIZE - 1));
}

/* The latest statement goes on in a further message from the client. */
void
pgc_log_next_message(void)
{
	begin_write(mine);
	mine->message_start = GetCurrentStatementStartTimestamp();
	end_write(mine);
}

/* A statement that is run again and again is still only one answer. */
static bool
repeats_latest(uint64 id)
{
	const PgcLoggedStatement *latest = &mine->statements[mine->nstatements - 1];
	const PgcLoggedStatement *earlier = id == latest->id ? latest : pgc_log_find(mine, id);

	return earlier == latest ||
		(earlier != NULL && latest->length < PGC_HISTORY_QUERY_SIZE - 1 &&
		 has_text(earlier, &mine->texts[latest->offset], latest->length));
}

/*
 * A table lock is taken by the first statement that asks for it.  For the
 * other notes, a second statement is enough to show that there were several.
 */
static bool
is_redundant(PgcNoteType type, Oid relid)
{
	const PgcLogNote *found = NULL;

	for (const PgcLogNote *note = mine->notes; note < mine->notes + mine->nnotes; note++)
	{
		if (note->relid != relid || note->type != type)
			continue;
		if (found != NULL || (OidIsValid(relid) && type <= PGC_TOOK_ROW_EXCLUSIVE))
			return true;
		found = note;
	}
	return found != NULL && repeats_latest(found->statement);
}

static void
append_note(PgcNoteType type, Oid relid, uint64 statement, SubTransactionId subxact)
{
	PgcLogNote	note = {.statement = statement,.relid = relid,.subxact = subxact,.type = type};

	Assert(mine->nnotes < PGC_LOG_NOTES);
	begin_write(mine);
	mine->notes[mine->nnotes++] = note;
	end_write(mine);
}

void
pgc_log_note(PgcNoteType type, Oid relid)
{
	if (is_redundant(type, relid))
		return;
	if (OidIsValid(relid) && mine->nnotes >= PGC_LOG_TABLE_NOTES)
		pgc_log_note(type, InvalidOid);
	else
		append_note(type, relid, mine->latest, GetCurrentSubTransactionId());
}

/* The log has just begun, in a transaction that has had other statements. */
void
pgc_log_note_unseen(void)
{
	for (int type = PGC_TOOK_ACCESS_SHARE; type <= PGC_DID_ANYTHING; type++)
		append_note(type, InvalidOid, PGC_UNSEEN_STATEMENT, TopSubTransactionId);
}

/* One store cannot be seen half done, so readers need not be told. */
void
pgc_log_rows_pending(void)
{
	mine->rows_pending = true;
}

/* Whatever was noted since a subtransaction began has its id or a later one. */
void
pgc_log_roll_back(SubTransactionId subxact)
{
	if (mine == NULL || mine->lxid != pgc_lxid(MyProc))
		return;

	begin_write(mine);
	while (mine->nnotes > 0 && mine->notes[mine->nnotes - 1].subxact >= subxact)
		mine->nnotes--;

	/* Otherwise the next statement will find out which locks are left. */
	if (!mine->held_is_complete)
		mine->nheld = 0;
	end_write(mine);
}

/*
 * Copy our log to the transaction that we have just prepared.  Nobody can
 * finish that before we are done with it, so its log has no other writer.
 */
void
pgc_log_hand_over(TransactionId prepared_xid)
{
	int			procno = log_count() - 1;
	PgcTransactionLog *copy;

	if (mine == NULL)
		return;

	/* The server uses its last entries first. */
	while (procno >= pgc_process_slots() && ProcGlobal->allProcs[procno].xid != prepared_xid)
		procno--;
	if (procno < pgc_process_slots())
		return;

	copy = &logs[procno];
	begin_write(copy);
	memcpy(&copy->lxid, &mine->lxid,
		   offsetof(PgcTransactionLog, statements) - offsetof(PgcTransactionLog, lxid));
	copy->prepared_xid = prepared_xid;
	memcpy(copy->statements, mine->statements, sizeof(PgcLoggedStatement) * mine->nstatements);
	memcpy(copy->notes, mine->notes, sizeof(PgcLogNote) * mine->nnotes);
	memcpy(copy->held, mine->held, sizeof(PgcHeldLock) * mine->nheld);
	memcpy(copy->texts, mine->texts, mine->text_used);
	end_write(copy);
}

/* A statement is going unrecorded, so the log can no longer be trusted. */
void
pgc_log_abandon(void)
{
	if (mine == NULL)
		return;
	begin_write(mine);
	mine->nstatements = 0;
	end_write(mine);
	mine = NULL;
}
