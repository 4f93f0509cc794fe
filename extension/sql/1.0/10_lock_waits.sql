CREATE FUNCTION contention.lock_waits(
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
AS 'MODULE_PATHNAME', 'pg_contention_lock_waits'
LANGUAGE C STRICT VOLATILE PARALLEL RESTRICTED;

CREATE VIEW contention.lock_waits AS SELECT * FROM contention.lock_waits();

GRANT SELECT ON contention.lock_waits TO PUBLIC;

COMMENT ON FUNCTION contention.lock_waits() IS
    'The rows of view lock_waits.';
COMMENT ON VIEW contention.lock_waits IS
    'Heavyweight lock waits now: a row for each waiter and each of its blockers, which are the conflicting holders and the nearest conflicting waiter ahead. A parallel query blocks as one session, and waits as one when its processes want the same lock. Key: pid, blocker_pid, blocker_gid.';
COMMENT ON COLUMN contention.lock_waits.pid IS
    'Process that waits.';
COMMENT ON COLUMN contention.lock_waits.leader_pid IS
    'Its leader, if it is a parallel worker.';
COMMENT ON COLUMN contention.lock_waits.userid IS
    'Role that the waiter logged in as.';
COMMENT ON COLUMN contention.lock_waits.usename IS
    'Name of that role; NULL while the catalogs are locked.';
COMMENT ON COLUMN contention.lock_waits.application_name IS
    'The waiter''s application_name.';
COMMENT ON COLUMN contention.lock_waits.dbid IS
    'The waiter''s database; for the startup process, that of the lock.';
COMMENT ON COLUMN contention.lock_waits.datname IS
    'Name of that database; NULL while the catalogs are locked.';
COMMENT ON COLUMN contention.lock_waits.queryid IS
    'The waiter''s query identifier; NULL if it waits while its statement is parsed, or compute_query_id is off.';
COMMENT ON COLUMN contention.lock_waits.query IS
    'Statement that waits, cut at track_activity_query_size.';
COMMENT ON COLUMN contention.lock_waits.locktype IS
    'Kind of lock, as in pg_locks.';
COMMENT ON COLUMN contention.lock_waits.mode IS
    'Lock mode wanted, as in pg_locks.';
COMMENT ON COLUMN contention.lock_waits.relid IS
    'Relation behind the wait, also when the lock is on a transaction. A stock server knows it then only while a tuple lock is involved, or for an index build.';
COMMENT ON COLUMN contention.lock_waits.object IS
    'What is locked, as text. NULL if unknown, or if the name is in another database, not yet committed, or in a locked catalog.';
COMMENT ON COLUMN contention.lock_waits.ctid IS
    'Row that is waited for, if known.';
COMMENT ON COLUMN contention.lock_waits.operation IS
    'What the waiter is doing, such as update, insert_index or wait_for_snapshots; NULL on a stock server.';
COMMENT ON COLUMN contention.lock_waits.wait_start IS
    'When this wait began; NULL for a moment at first.';
COMMENT ON COLUMN contention.lock_waits.wait_time IS
    'Milliseconds since wait_start. It repeats in each of a waiter''s rows.';
COMMENT ON COLUMN contention.lock_waits.blocker_pid IS
    'Process in the way, or its parallel leader; NULL for a prepared transaction.';
COMMENT ON COLUMN contention.lock_waits.blocker_userid IS
    'Role that the blocker logged in as, or that prepared the transaction.';
COMMENT ON COLUMN contention.lock_waits.blocker_application_name IS
    'The blocker''s application_name.';
COMMENT ON COLUMN contention.lock_waits.blocker_kind IS
    'client, autovacuum (yields after deadlock_timeout), autovacuum_wraparound (does not), prepared, startup, walsender, background_worker or other.';
COMMENT ON COLUMN contention.lock_waits.blocker_gid IS
    'Identifier of the blocking prepared transaction.';
COMMENT ON COLUMN contention.lock_waits.blocker_mode IS
    'Strongest conflicting mode that the blocker holds, or the mode that it is queued for.';
COMMENT ON COLUMN contention.lock_waits.blocker_reason IS
    'holds or queued_ahead.';
COMMENT ON COLUMN contention.lock_waits.blocker_state IS
    'The blocker''s state, as in pg_stat_activity.';
COMMENT ON COLUMN contention.lock_waits.blocker_xact_start IS
    'When the blocker''s transaction began, or when it was prepared.';
COMMENT ON COLUMN contention.lock_waits.blocker_queryid IS
    'Query identifier of blocker_query.';
COMMENT ON COLUMN contention.lock_waits.blocker_query IS
    'The blocker''s latest statement, which is not always the one that took the lock.';
COMMENT ON COLUMN contention.lock_waits.root_pid IS
    'Root of the blocker''s tree in lock_tree; NULL if that is a prepared transaction.';
