
CREATE FUNCTION contention.deadlocks(
    OUT deadlock_id bigint,
    OUT detected_at timestamptz,
    OUT pid integer,
    OUT victim boolean,
    OUT datname name,
    OUT application_name text,
    OUT object text,
    OUT mode text,
    OUT query text,
    OUT blocker_pid integer,
    OUT blocker_lock_query text,
    OUT usename name,
    OUT locktype text,
    OUT row_lock_mode text)
RETURNS SETOF record
AS 'MODULE_PATHNAME', 'pgc_deadlocks'
LANGUAGE C STRICT VOLATILE PARALLEL RESTRICTED;

CREATE VIEW contention.deadlocks AS SELECT * FROM contention.deadlocks();

GRANT SELECT ON contention.deadlocks TO PUBLIC;

COMMENT ON FUNCTION contention.deadlocks() IS
    'The rows of view deadlocks.';
COMMENT ON VIEW contention.deadlocks IS
    'The latest deadlocks, including those whose error the application caught. Each session in a deadlock has a row, and the victim comes first. The view keeps 512 rows, and at most 32 for one deadlock. A role without pg_read_all_stats sees only its own rows. Key: deadlock_id, pid.';
COMMENT ON COLUMN contention.deadlocks.deadlock_id IS
    'The same for all sessions in one deadlock. The numbering restarts when the server does, but not at reset().';
COMMENT ON COLUMN contention.deadlocks.detected_at IS
    'When the server broke the cycle.';
COMMENT ON COLUMN contention.deadlocks.pid IS
    'A session in the deadlock.';
COMMENT ON COLUMN contention.deadlocks.victim IS
    'True for the session whose statement failed.';
COMMENT ON COLUMN contention.deadlocks.datname IS
    'Present name of its database.';
COMMENT ON COLUMN contention.deadlocks.application_name IS
    'Its application_name.';
COMMENT ON COLUMN contention.deadlocks.object IS
    'What it was waiting for, as in lock_wait_history.';
COMMENT ON COLUMN contention.deadlocks.mode IS
    'Lock mode that it wanted, as in pg_locks.';
COMMENT ON COLUMN contention.deadlocks.query IS
    'Its statement that was waiting, up to 1023 bytes.';
COMMENT ON COLUMN contention.deadlocks.blocker_pid IS
    'The session that it was waiting for.';
COMMENT ON COLUMN contention.deadlocks.blocker_lock_query IS
    'The statement with which that session took the lock. NULL if more than one of its statements could have taken it.';
COMMENT ON COLUMN contention.deadlocks.usename IS
    'Present name of the role that it logged in as.';
COMMENT ON COLUMN contention.deadlocks.locktype IS
    'Kind of lock that it wanted, as in pg_locks.';
COMMENT ON COLUMN contention.deadlocks.row_lock_mode IS
    'Strength of the row lock that it wanted, as in lock_waits.';
