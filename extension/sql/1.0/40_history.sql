
-- Finished waits.

CREATE FUNCTION contention.lock_wait_history(
    OUT seq bigint,
    OUT wait_end timestamptz,
    OUT outcome text,
    OUT blockers integer,
    OUT blocker_pids integer[],
    OUT pid integer,
    OUT leader_pid integer,
    OUT userid oid,
    OUT usename name,
    OUT application_name text,
    OUT dbid oid,
    OUT datname name,
    OUT queryid bigint,
    OUT query text,
    OUT locktype text,
    OUT mode text,
    OUT relid oid,
    OUT object text,
    OUT ctid tid,
    OUT operation text,
    OUT wait_start timestamptz,
    OUT wait_time float8,
    OUT blocker_pid integer,
    OUT blocker_userid oid,
    OUT blocker_application_name text,
    OUT blocker_kind text,
    OUT blocker_gid text,
    OUT blocker_mode text,
    OUT blocker_reason text,
    OUT blocker_state text,
    OUT blocker_xact_start timestamptz,
    OUT blocker_queryid bigint,
    OUT blocker_query text,
    OUT root_pid integer)
RETURNS SETOF record
AS 'MODULE_PATHNAME', 'pgc_lock_wait_history'
LANGUAGE C VOLATILE PARALLEL RESTRICTED;

COMMENT ON FUNCTION contention.lock_wait_history() IS 'Behind the view lock_wait_history; use that.';

CREATE VIEW contention.lock_wait_history AS
SELECT * FROM contention.lock_wait_history();

GRANT SELECT ON contention.lock_wait_history TO PUBLIC;

COMMENT ON VIEW contention.lock_wait_history IS
    'The latest pg_contention.history_size heavyweight lock waits that lasted at least pg_contention.history_min_duration or ended in an error. Sessions and blockers are shown as they were when the wait began. A role without pg_read_all_stats sees only its own waits. Unique key: seq.';
COMMENT ON COLUMN contention.lock_wait_history.seq IS
    'Numbers the waits in the order that they were recorded. It goes on across reset(), and starts again with the server.';
COMMENT ON COLUMN contention.lock_wait_history.wait_end IS
    'When the wait ended.';
COMMENT ON COLUMN contention.lock_wait_history.outcome IS
    'granted, lock_timeout, statement_timeout, deadlock, cancelled, terminated, recovery_conflict, or nowait for a NOWAIT request that failed. NULL on a stock server.';
COMMENT ON COLUMN contention.lock_wait_history.blockers IS
    'How many were in the way: each session or prepared transaction that held a conflicting lock, and the nearest conflicting waiter ahead. NULL if none was seen.';
COMMENT ON COLUMN contention.lock_wait_history.blocker_pids IS
    'Process IDs of the first 16 blockers; 0 stands for a prepared transaction.';
COMMENT ON COLUMN contention.lock_wait_history.pid IS
    'Process that waited.';
COMMENT ON COLUMN contention.lock_wait_history.leader_pid IS
    'Its leader, if it was a parallel worker.';
COMMENT ON COLUMN contention.lock_wait_history.userid IS
    'Role that the waiting session logged in as.';
COMMENT ON COLUMN contention.lock_wait_history.usename IS
    'Present name of that role.';
COMMENT ON COLUMN contention.lock_wait_history.application_name IS
    'application_name of the waiting session.';
COMMENT ON COLUMN contention.lock_wait_history.dbid IS
    'Database that the waiting session was connected to.';
COMMENT ON COLUMN contention.lock_wait_history.datname IS
    'Present name of that database.';
COMMENT ON COLUMN contention.lock_wait_history.queryid IS
    'Query id of the top-level statement that waited. NULL if ids are not computed or it failed while being parsed, and on a stock server for any wait during parsing.';
COMMENT ON COLUMN contention.lock_wait_history.query IS
    'Text of that statement, up to 1023 bytes.';
COMMENT ON COLUMN contention.lock_wait_history.locktype IS
    'Type of the lock, as in pg_locks.';
COMMENT ON COLUMN contention.lock_wait_history.mode IS
    'Mode that was requested, as in pg_locks.';
COMMENT ON COLUMN contention.lock_wait_history.relid IS
    'The relation that was locked, or the table behind a wait for a row or a transaction.';
COMMENT ON COLUMN contention.lock_wait_history.object IS
    'What was waited for, under the name that it had then. NULL if that name is not known.';
COMMENT ON COLUMN contention.lock_wait_history.ctid IS
    'The row that was waited for, where it was then.';
COMMENT ON COLUMN contention.lock_wait_history.operation IS
    'What the waiter was doing to the row or table, such as update or insert_index. NULL on a stock server.';
COMMENT ON COLUMN contention.lock_wait_history.wait_start IS
    'When the wait began.';
COMMENT ON COLUMN contention.lock_wait_history.wait_time IS
    'How long it lasted, in milliseconds. On a stock server, to within pg_contention.sample_interval.';
COMMENT ON COLUMN contention.lock_wait_history.blocker_pid IS
    'Process ID of the first blocker, or of its leader. NULL for a prepared transaction. Of several holders it is the oldest transaction, or any one if the request failed without sleeping.';
COMMENT ON COLUMN contention.lock_wait_history.blocker_userid IS
    'Role of the first blocker.';
COMMENT ON COLUMN contention.lock_wait_history.blocker_application_name IS
    'application_name of the first blocker.';
COMMENT ON COLUMN contention.lock_wait_history.blocker_kind IS
    'What the first blocker was, as in lock_waits: client, autovacuum, autovacuum_wraparound, prepared, startup and so on.';
COMMENT ON COLUMN contention.lock_wait_history.blocker_gid IS
    'Its global identifier, if it was a prepared transaction.';
COMMENT ON COLUMN contention.lock_wait_history.blocker_mode IS
    'The conflicting mode that it held or was waiting for.';
COMMENT ON COLUMN contention.lock_wait_history.blocker_reason IS
    'holds, or queued_ahead.';
COMMENT ON COLUMN contention.lock_wait_history.blocker_state IS
    'Its state when the wait began, as in pg_stat_activity.';
COMMENT ON COLUMN contention.lock_wait_history.blocker_xact_start IS
    'When its transaction began, or was prepared.';
COMMENT ON COLUMN contention.lock_wait_history.blocker_queryid IS
    'Query id of its latest statement when the wait began, which need not be the one that took the lock.';
COMMENT ON COLUMN contention.lock_wait_history.blocker_query IS
    'Text of its latest statement when the wait began, up to 1023 bytes. That need not be the one that took the lock.';
COMMENT ON COLUMN contention.lock_wait_history.root_pid IS
    'Process at the head of the chain of first blockers. NULL if that was a prepared transaction, or the chain was a cycle. Where a lock has several holders, lock_tree may follow another.';
