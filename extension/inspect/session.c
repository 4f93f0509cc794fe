/*-------------------------------------------------------------------------
 *
 * session.c
 *	  Reading one process's state from shared memory.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "inspect/session.h"

/* Attempts to read a status entry: at once, and then after 1 ms of sleep each */
#define QUICK_READS 100
#define SLOW_READS	20

/* Call this while a partition lock keeps proc from being reused. */
PgcProcRef
pgc_proc_ref(const PGPROC *proc)
{
	PgcProcRef	ref = {.procno = pgc_procno(proc),.pid = proc->pid,.lxid = pgc_lxid(proc)};

	if (ref.procno >= (int) ProcGlobal->allProcCount)
		ref.prepared_xid = proc->xid;
	return ref;
}

static PgcKind
kind_of(BackendType type, uint8 status_flags)
{
	switch (type)
	{
		case B_BACKEND:
			return PGC_KIND_CLIENT;
		case B_AUTOVAC_WORKER:
			return (status_flags & PROC_VACUUM_FOR_WRAPAROUND) ?
				PGC_KIND_AUTOVACUUM_WRAPAROUND : PGC_KIND_AUTOVACUUM;
		case B_STARTUP:
			return PGC_KIND_STARTUP;
		case B_WAL_SENDER:
			return PGC_KIND_WALSENDER;
		case B_BG_WORKER:
			return PGC_KIND_BACKGROUND_WORKER;
		default:
			return PGC_KIND_OTHER;
	}
}

const char *
pgc_kind_name(PgcKind kind)
{
	static const char *const names[] = {
		[PGC_KIND_UNKNOWN] = NULL,
		[PGC_KIND_CLIENT] = "client",
		[PGC_KIND_AUTOVACUUM] = "autovacuum",
		[PGC_KIND_AUTOVACUUM_WRAPAROUND] = "autovacuum_wraparound",
		[PGC_KIND_PREPARED] = "prepared",
		[PGC_KIND_STARTUP] = "startup",
		[PGC_KIND_WALSENDER] = "walsender",
		[PGC_KIND_BACKGROUND_WORKER] = "background_worker",
		[PGC_KIND_OTHER] = "other",
	};

	return names[kind];
}

/*
 * Copy an entry that its owner may be changing.  The strings are safe to read
 * meanwhile, because the last byte of their buffers is always zero.
 */
static void
copy_status(volatile PgBackendStatus *entry, PgcSession *session, char *query, size_t query_size)
{
	session->pid = entry->st_procpid;
	session->userid = entry->st_userid;
	session->dbid = entry->st_databaseid;
	session->backend_type = entry->st_backendType;
	session->state = entry->st_state;
	session->xact_start = entry->st_xact_start_timestamp;
	session->backend_start = entry->st_proc_start_timestamp;
	session->query_start = entry->st_activity_start_timestamp;
	session->state_change = entry->st_state_start_timestamp;
	session->client_addr = entry->st_clientaddr;
	session->queryid = (int64) entry->st_query_id;
	session->index_build_relid = entry->st_progress_command == PROGRESS_COMMAND_CREATE_INDEX ?
		entry->st_progress_command_target : InvalidOid;
	strlcpy(session->application_name, entry->st_appname, NAMEDATALEN);
	if (query != NULL)
		strlcpy(query, entry->st_activity_raw, query_size);
}

/*
 * The owner writes in a critical section, but can lose the CPU or be stopped
 * there.  Our caller may be holding interrupts, so give up in the end.
 */
static bool
read_status(volatile PgBackendStatus *entry, PgcSession *session, char *query, size_t query_size)
{
	for (int tries = 0; tries < QUICK_READS + SLOW_READS; tries++)
	{
		int			before;
		int			after;

		if (tries >= QUICK_READS)
			pg_usleep(1000L);
		pgstat_begin_read_activity(entry, before);
		copy_status(entry, session, query, query_size);
		pgstat_end_read_activity(entry, after);
		if (pgstat_read_activity_complete(before, after))
			return true;
	}
	return false;
}

static bool
read_process(PGPROC *proc, int pid, PgcSession *session, char *query, size_t query_size)
{
	volatile PgBackendStatus *entry = pgc_status_entry(proc);
	PGPROC	   *leader = proc->lockGroupLeader;

	if (entry == NULL || pid == 0 || !read_status(entry, session, query, query_size))
		return false;

	session->kind = kind_of(session->backend_type, proc->statusFlags);
	session->wait_event_info = *(volatile uint32 *) &proc->wait_event_info;
	if (leader != NULL && leader != proc)
		session->leader_pid = leader->pid;

	/* A walsender does not keep this up to date. */
	if (session->kind == PGC_KIND_WALSENDER)
		session->xact_start = 0;

	return session->pid == pid;
}

static bool
read_prepared(PGPROC *proc, TransactionId xid, PgcSession *session)
{
	session->userid = proc->roleId;
	session->dbid = proc->databaseId;
	return pgc_prepared_details(proc, xid, session->gid, &session->xact_start);
}

bool
pgc_session_read(PgcProcRef ref, PgcSession *session, char *query, size_t query_size)
{
	PGPROC	   *proc = &ProcGlobal->allProcs[ref.procno];
	bool		prepared = TransactionIdIsValid(ref.prepared_xid);
	bool		found;

	memset(session, 0, sizeof(PgcSession));
	if (prepared)
		found = read_prepared(proc, ref.prepared_xid, session);
	else
		found = read_process(proc, ref.pid, session, query, query_size);

	if (!found)
	{
		memset(session, 0, sizeof(PgcSession));
		session->pid = ref.pid;
	}
	if (prepared)
		session->kind = PGC_KIND_PREPARED;
	if (query != NULL && (prepared || !found))
		query[0] = '\0';

	return found;
}

bool
pgc_is_idle(const PgcSession *session)
{
	return session->state == STATE_IDLE || session->state == STATE_IDLEINTRANSACTION ||
		session->state == STATE_IDLEINTRANSACTION_ABORTED;
}

int64
pgc_idle_us(const PgcSession *session, TimestampTz when)
{
	return pgc_is_idle(session) ? Max(when - session->state_change, 0) : -1;
}

/*
 * Backup scripts often set their own application_name, so we also know
 * pg_dump by the two ways in which it reads a table.
 */
bool
pgc_is_backup(const PgcSession *session, const char *query)
{
	static const char *const names[] = {"dump", "backup", "backrest", "barman", "wal-g", "pgcopydb"};
	char		name[NAMEDATALEN];

	for (int i = 0; i < NAMEDATALEN; i++)
		name[i] = (char) pg_ascii_tolower((unsigned char) session->application_name[i]);
	for (size_t i = 0; i < lengthof(names); i++)
	{
		if (strstr(name, names[i]) != NULL)
			return true;
	}
	return query != NULL &&
		((strncmp(query, "COPY ", 5) == 0 && strstr(query, " TO stdout;") != NULL) ||
		 strstr(query, "_pg_dump_cursor") != NULL || strstr(query, "pg_backup_start") != NULL);
}
