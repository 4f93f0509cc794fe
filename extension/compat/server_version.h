/*-------------------------------------------------------------------------
 *
 * server_version.h
 *	  Every difference between the supported PostgreSQL versions.
 *
 * No other file of the extension tests PG_VERSION_NUM.
 *
 *-------------------------------------------------------------------------
 */
#ifndef PGC_SERVER_VERSION_H
#define PGC_SERVER_VERSION_H

#if PG_VERSION_NUM < 150001 || PG_VERSION_NUM >= 190000
#error "pg_contention supports PostgreSQL 15.1 to 18: set PG_CONFIG to the pg_config of one of those"
#endif

#include "access/transam.h"
#include "miscadmin.h"
#include "storage/lock.h"
#include "storage/proc.h"
#include "utils/backend_status.h"

#if PG_VERSION_NUM >= 160000
#include "varatt.h"
#endif

#if PG_VERSION_NUM >= 180000
#define PGC_MODULE_MAGIC(ver) PG_MODULE_MAGIC_EXT(.name = "pg_contention", .version = ver)
#else
#define PGC_MODULE_MAGIC(ver) PG_MODULE_MAGIC
#endif

/* Before 16 a library exports everything, and fmgr.h does not declare this. */
#if PG_VERSION_NUM < 160000
extern void _PG_init(void);
#endif

/* The class of the wait event for a buffer pin was renamed in 17. */
#if PG_VERSION_NUM >= 170000
#define PGC_WAIT_BUFFER_PIN PG_WAIT_BUFFERPIN
#else
#define PGC_WAIT_BUFFER_PIN PG_WAIT_BUFFER_PIN
#endif

/* ExecutorRun_hook lost its last parameter in 18. */
#if PG_VERSION_NUM >= 180000
#define PGC_EXECUTOR_RUN_PARAMS QueryDesc *queryDesc, ScanDirection direction, uint64 count
#define PGC_EXECUTOR_RUN_ARGS queryDesc, direction, count
#else
#define PGC_EXECUTOR_RUN_PARAMS QueryDesc *queryDesc, ScanDirection direction, uint64 count, bool execute_once
#define PGC_EXECUTOR_RUN_ARGS queryDesc, direction, count, execute_once
#endif

/*
 * A "procno" is an index into ProcGlobal->allProcs.  Processes come first,
 * below ProcGlobal->allProcCount, and prepared transactions after them.
 */
static inline int
pgc_procno(const PGPROC *proc)
{
	return (int) (proc - ProcGlobal->allProcs);
}

/* The number of a process's transaction; InvalidLocalTransactionId if none */
static inline LocalTransactionId
pgc_lxid(const volatile PGPROC *proc)
{
#if PG_VERSION_NUM >= 170000
	return proc->vxid.lxid;
#else
	return proc->lxid;
#endif
}

/*
 * Walk a lock's wait queue from its head, or its PROCLOCKs.  Pass NULL to get
 * the first; NULL is returned after the last.  The caller holds the lock's
 * partition lock.
 */
extern PGPROC *pgc_next_waiter(LOCK *lock, PGPROC *previous);
extern PROCLOCK *pgc_next_proclock(LOCK *lock, PROCLOCK *previous);

/* Likewise, the PROCLOCKs that a process has in one partition. */
extern PROCLOCK *pgc_next_own_proclock(PGPROC *proc, int partition, PROCLOCK *previous);
extern PROCLOCK *pgc_older_own_proclock(PGPROC *proc, int partition, PROCLOCK *newer);

/* A bit for each partition in which a process has any.  Needs no lock. */
extern uint32 pgc_partitions_in_use(const PGPROC *proc);

/* Could a weak lock find no place in a process's fast path?  For stock servers. */
extern bool pgc_fast_path_is_full(const volatile PGPROC *proc);

/* Read the next XID, unless that would mean waiting for XidGenLock. */
extern void pgc_try_read_next_xid(FullTransactionId *next);

extern void pgc_attach_server_state(void);
extern volatile PgBackendStatus *pgc_status_entry(const PGPROC *proc);
extern bool pgc_prepared_details(const PGPROC *proc, TransactionId xid,
								 char *gid, TimestampTz *prepared_at);
extern TimestampTz pgc_prepared_at(const PGPROC *proc);
extern const char *pgc_state_name(BackendState state);

#endif							/* PGC_SERVER_VERSION_H */
