/*-------------------------------------------------------------------------
 *
 * session.h
 *	  What a process or a prepared transaction is doing at this instant.
 *
 *-------------------------------------------------------------------------
 */
#ifndef PGC_SESSION_H
#define PGC_SESSION_H

#include "access/xact.h"
#include "compat/server_version.h"

typedef enum PgcKind
{
	PGC_KIND_UNKNOWN = 0,		/* it left before it could be read */
	PGC_KIND_CLIENT,
	PGC_KIND_AUTOVACUUM,
	PGC_KIND_AUTOVACUUM_WRAPAROUND,
	PGC_KIND_PREPARED,
	PGC_KIND_STARTUP,
	PGC_KIND_WALSENDER,
	PGC_KIND_BACKGROUND_WORKER,
	PGC_KIND_OTHER,
} PgcKind;

/* Who somebody was when a partition lock was held.  All zeroes is nobody. */
typedef struct PgcProcRef
{
	int			procno;
	int			pid;			/* 0 for a prepared transaction */
	TransactionId prepared_xid; /* valid only for a prepared transaction */
	LocalTransactionId lxid;	/* the transaction that a process was in */
} PgcProcRef;

/* Holds no pointer, so it can be kept in shared memory.  Zero is unknown. */
typedef struct PgcSession
{
	int			pid;			/* 0 for a prepared transaction */
	int			leader_pid;		/* 0 unless it is a parallel worker */
	Oid			userid;
	Oid			dbid;
	PgcKind		kind;
	BackendType backend_type;
	BackendState state;
	TimestampTz xact_start;		/* if prepared, when it was prepared */
	TimestampTz backend_start;
	TimestampTz query_start;
	TimestampTz state_change;
	uint32		wait_event_info;
	SockAddr	client_addr;
	int64		queryid;
	Oid			index_build_relid;	/* table of a running CREATE INDEX */
	char		application_name[NAMEDATALEN];
	char		gid[GIDSIZE];
} PgcSession;

extern PgcProcRef pgc_proc_ref(const PGPROC *proc);

/*
 * Fill *session, and copy up to query_size - 1 bytes of its latest query
 * (query may be NULL).  The text is in the encoding of session->dbid and may
 * end in the middle of a character: show it through pgc_text().  Returns
 * false, with only the pid filled in, if it has gone or cannot be read.
 *
 * This allocates nothing, reads no catalog and needs no database connection,
 * so a wait hook may call it, provided that no LWLock is held.
 */
extern bool pgc_session_read(PgcProcRef ref, PgcSession *session,
							 char *query, size_t query_size);

/* Is it waiting for its client's next statement? */
extern bool pgc_is_idle(const PgcSession *session);

/* For how many microseconds it had been idle at "when"; -1 if it was not. */
extern int64 pgc_idle_us(const PgcSession *session, TimestampTz when);

/* Does it look like a backup?  "query" is its latest, and may be NULL. */
extern bool pgc_is_backup(const PgcSession *session, const char *query);

/* As in lock_waits.blocker_kind; NULL for PGC_KIND_UNKNOWN. */
extern const char *pgc_kind_name(PgcKind kind);

#endif							/* PGC_SESSION_H */
