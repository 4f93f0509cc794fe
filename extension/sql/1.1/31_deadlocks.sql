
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
    'The latest deadlocks, also those that the application caught: a row for each member of the cycle, the victim first. It keeps 512 rows, and 32 of one cycle. A role without pg_read_all_stats sees only its own rows. Key: deadlock_id, pid.';
COMMENT ON COLUMN contention.deadlocks.deadlock_id IS
    'The same for all members of a cycle. It goes on across reset(), and starts again with the server.';
COMMENT ON COLUMN contention.deadlocks.detected_at IS
    'When the server broke the cycle.';
COMMENT ON COLUMN contention.deadlocks.pid IS
    'The member.';
COMMENT ON COLUMN contention.deadlocks.victim IS
    'True for the member whose statement failed.';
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
    'The member that it was waiting for.';
COMMENT ON COLUMN contention.deadlocks.blocker_lock_query IS
    'That member''s statement that took the lock in the way. NULL if several could have.';
COMMENT ON COLUMN contention.deadlocks.usename IS
    'Present name of the role that it logged in as.';
COMMENT ON COLUMN contention.deadlocks.locktype IS
    'Kind of lock that it wanted, as in pg_locks.';
COMMENT ON COLUMN contention.deadlocks.row_lock_mode IS
    'Strength of the row lock that it wanted, as in lock_waits.';
