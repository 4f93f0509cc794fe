
-- A user's view may call the function of 1.0, which therefore stays.
ALTER FUNCTION contention.lock_wait_history() RENAME TO lock_wait_history_1_0;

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
    OUT root_pid integer,
    OUT blocker_lock_query text,
    OUT blocker_wait_event text,
    OUT blocker_idle_time float8,
    OUT row_lock_mode text,
    OUT root_application_name text,
    OUT root_lock_query text)
RETURNS SETOF record
AS 'MODULE_PATHNAME', 'pgc_lock_wait_history_1_1'
LANGUAGE C STRICT VOLATILE PARALLEL RESTRICTED;

CREATE OR REPLACE VIEW contention.lock_wait_history AS SELECT * FROM contention.lock_wait_history();

COMMENT ON FUNCTION contention.lock_wait_history_1_0() IS
    'The columns that lock_wait_history had in version 1.0, for views that were built on them.';
COMMENT ON FUNCTION contention.lock_wait_history() IS
    'The rows of view lock_wait_history.';
COMMENT ON COLUMN contention.lock_wait_history.outcome IS
    'How the wait ended: granted, lock_timeout, statement_timeout, deadlock, cancelled, terminated, recovery_conflict, or nowait for a NOWAIT request that failed. A stock server never shows nowait, and shows NULL if it could not tell.';
COMMENT ON COLUMN contention.lock_wait_history.query IS
    'The first 1023 bytes of that statement. A statement that mentions a password is cut off before its first string constant.';
COMMENT ON COLUMN contention.lock_wait_history.blocker_pid IS
    'Process ID of the blocker that the wait was blamed on, or of its leader. NULL for a prepared transaction.';
COMMENT ON COLUMN contention.lock_wait_history.root_pid IS
    'The session at the head of the chain of blockers when the wait began. NULL if that was a prepared transaction.';
COMMENT ON COLUMN contention.lock_wait_history.blocker_lock_query IS
    'The statement with which the blocker took the lock, or asked for it. NULL if more than one of its statements could have taken it.';
COMMENT ON COLUMN contention.lock_wait_history.blocker_wait_event IS
    'What the blocker was itself waiting for, as in pg_stat_activity.wait_event.';
COMMENT ON COLUMN contention.lock_wait_history.blocker_idle_time IS
    'Milliseconds for which the blocker had been idle when the wait began; NULL unless it was idle.';
COMMENT ON COLUMN contention.lock_wait_history.row_lock_mode IS
    'Strength of the row lock that was wanted, as in lock_waits.';
COMMENT ON COLUMN contention.lock_wait_history.root_application_name IS
    'The root''s application_name.';
COMMENT ON COLUMN contention.lock_wait_history.root_lock_query IS
    'The statement with which the root took its lock. NULL if more than one of its statements could have taken it.';
