/*-------------------------------------------------------------------------
 *
 * transaction_log.h
 *	  The statements of each open transaction, and the locks that they took.
 *
 *-------------------------------------------------------------------------
 */
#ifndef PGC_TRANSACTION_LOG_H
#define PGC_TRANSACTION_LOG_H

#include "inspect/wait_record.h"
#include "store/store.h"

/* The bounds of one log.  docs/views.md states them. */
#define PGC_LOG_STATEMENTS	64
#define PGC_LOG_TEXT_BYTES	16384
#define PGC_LOG_TABLE_NOTES 96
#define PGC_LOG_HELD_LOCKS	64

/* In place of a statement's id: one that we did not see */
#define PGC_UNSEEN_STATEMENT 0

typedef struct PgcLoggedStatement
{
	uint64		id;				/* counts the process's statements, from 1 */
	TimestampTz start;
	int64		queryid;
	uint16		offset;			/* of its text, which has no terminator */
	uint16		length;
} PgcLoggedStatement;

/* What a statement did.  The first three are the weak modes of table lock. */
typedef enum PgcNoteType
{
	PGC_TOOK_ACCESS_SHARE = AccessShareLock,
	PGC_TOOK_ROW_SHARE = RowShareLock,
	PGC_TOOK_ROW_EXCLUSIVE = RowExclusiveLock,
	PGC_LOCKED_ROWS,			/* it may have locked rows that were there */
	PGC_ADDED_ROWS,				/* it may have inserted rows */
	PGC_RAN_DDL,				/* it may have taken strong locks */
	PGC_DID_ANYTHING,			/* it may have taken a lock of any kind */
} PgcNoteType;

typedef struct PgcLogNote
{
	uint64		statement;
	Oid			relid;			/* InvalidOid: it could be any table */
	SubTransactionId subxact;
	PgcNoteType type;
} PgcLogNote;

/* A strong table lock or an advisory lock, and the statement that took it */
typedef struct PgcHeldLock
{
	LOCKTAG		tag;
	LOCKMODE	mode;
	uint64		statement;
} PgcHeldLock;

/* Once the notes on tables are full, there is room for two of each type. */
#define PGC_LOG_NOTES (PGC_LOG_TABLE_NOTES + 2 * PGC_DID_ANYTHING)

typedef struct PgcTransactionLog
{
	uint32		changes;		/* odd while its owner is writing */
	int			pid;			/* 0 if it is unused or prepared */
	TransactionId prepared_xid;
	LocalTransactionId lxid;	/* the transaction that the notes are about */
	uint64		first;			/* id of that transaction's first statement */
	uint64		latest;			/* id of the latest statement */
	TimestampTz message_start;	/* of the latest client message that we saw */
	bool		more_follows;	/* that message has further statements */
	bool		rows_pending;	/* the latest may lock rows of tables that
								 * cannot be noted until it ends */

	/*
	 * "held" is as of the start of the latest statement.  If it is complete,
	 * any lock of its kinds that it lacks was taken by that statement.
	 */
	bool		held_is_complete;

	int			nstatements;
	int			nnotes;
	int			nheld;
	int			text_used;
	PgcLoggedStatement statements[PGC_LOG_STATEMENTS];	/* oldest first */
	PgcLogNote	notes[PGC_LOG_NOTES];	/* oldest first */
	PgcHeldLock held[PGC_LOG_HELD_LOCKS];
	char		texts[PGC_LOG_TEXT_BYTES];
} PgcTransactionLog;

extern const PgcStore pgc_transaction_store;

/*
 * For a log's owner.  None of these takes a lock or raises an error.
 *
 * pgc_log_statement() starts a statement, and a new transaction if MyProc is
 * in one.  The others say more about the latest statement.
 */
extern void pgc_log_statement(const char *text, int length, int64 queryid, bool more_follows);
extern bool pgc_log_latest_is(const char *text, int length);
extern void pgc_log_next_message(void);
extern void pgc_log_note(PgcNoteType type, Oid relid);
extern void pgc_log_note_unseen(void);
extern void pgc_log_rows_pending(void);
extern void pgc_log_roll_back(SubTransactionId subxact);
extern void pgc_log_hand_over(TransactionId prepared_xid);
extern void pgc_log_abandon(void);

/*
 * Call "look" on the log of a process or a prepared transaction, again and
 * again until the log has held still.  It can meet contents that do not fit
 * together, and must then do no harm.  Returns false if there is no such log,
 * or if it was never still.
 */
typedef void (*PgcLogVisitor) (const PgcTransactionLog *log, void *arg);
extern bool pgc_log_visit(PgcProcRef ref, PgcLogVisitor look, void *arg);

/* For a visitor.  The first gives NULL if the statement is not kept. */
extern const PgcLoggedStatement *pgc_log_find(const PgcTransactionLog *log, uint64 id);
extern void pgc_log_copy_text(const PgcTransactionLog *log, const PgcLoggedStatement *statement,
							  char query[PGC_HISTORY_QUERY_SIZE]);

#endif							/* PGC_TRANSACTION_LOG_H */
