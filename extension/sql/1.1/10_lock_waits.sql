
-- A user's view may call the function of 1.0, which therefore stays.
ALTER FUNCTION contention.lock_waits() RENAME TO lock_waits_1_0;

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
    OUT root_pid integer,
    OUT blocker_lock_query text,
    OUT blocker_wait_event text,
    OUT blocker_idle_time float8,
    OUT row_lock_mode text,
    OUT root_application_name text,
    OUT root_lock_query text,
    OUT yield_state text,
    OUT yield_count integer,
    OUT yield_timeout float8,
    OUT yield_timeout_needed float8,
    OUT yield_held_locks text)
RETURNS SETOF record
AS 'MODULE_PATHNAME', 'pgc_lock_waits_1_1'
LANGUAGE C STRICT VOLATILE PARALLEL RESTRICTED;

CREATE OR REPLACE VIEW contention.lock_waits AS SELECT * FROM contention.lock_waits();

COMMENT ON FUNCTION contention.lock_waits_1_0() IS
    'The columns that lock_waits had in version 1.0, for views that were built on them.';
COMMENT ON FUNCTION contention.lock_waits() IS
    'The rows of view lock_waits.';
COMMENT ON VIEW contention.lock_waits IS
    'Sessions that are waiting for a heavyweight lock now. There is one row for each waiter and each of its blockers. The blockers are all sessions that hold a conflicting lock, and the nearest conflicting request ahead in the queue. A waiter''s first row has the blocker that the wait is blamed on. The processes of a parallel query count as one blocker, and as one waiter if they want the same lock. Key: pid, blocker_pid, blocker_gid.';
COMMENT ON COLUMN contention.lock_waits.object IS
    'Name of the table or other object that is locked. NULL if the name cannot be read, for example because the table''s creation is not yet committed, or because a system catalog is locked.';
COMMENT ON COLUMN contention.lock_waits.root_pid IS
    'The session at the head of this waiter''s chain of blockers, which is the root of its tree in lock_tree. NULL if the root is a prepared transaction.';
COMMENT ON COLUMN contention.lock_waits.blocker_lock_query IS
    'The statement with which the blocker took the lock, or asked for it. NULL if more than one of its statements could have taken it.';
COMMENT ON COLUMN contention.lock_waits.blocker_wait_event IS
    'What the blocker is itself waiting for, as in pg_stat_activity.wait_event.';
COMMENT ON COLUMN contention.lock_waits.blocker_idle_time IS
    'Milliseconds since the blocker finished its last statement; NULL unless it is idle.';
COMMENT ON COLUMN contention.lock_waits.row_lock_mode IS
    'Strength of the row lock that is wanted: FOR KEY SHARE (a foreign key check), FOR SHARE, FOR NO KEY UPDATE (most updates) or FOR UPDATE (also a delete). NULL unless the waiter holds or wants a tuple lock.';
COMMENT ON COLUMN contention.lock_waits.root_application_name IS
    'The root''s application_name.';
COMMENT ON COLUMN contention.lock_waits.root_lock_query IS
    'The statement with which the root took its lock. NULL if more than one of its statements could have taken it.';
COMMENT ON COLUMN contention.lock_waits.yield_state IS
    'Set only for a request made with lock_yield_timeout. It is attempting while the request blocks the sessions behind it, and standing aside while it lets them pass. The other yield columns are NULL when this one is.';
COMMENT ON COLUMN contention.lock_waits.yield_count IS
    'How often the request has stood aside during this wait.';
COMMENT ON COLUMN contention.lock_waits.yield_timeout IS
    'The waiter''s lock_yield_timeout, in milliseconds.';
COMMENT ON COLUMN contention.lock_waits.yield_timeout_needed IS
    'A lock_yield_timeout, in milliseconds, that would have let the request''s latest attempts succeed. It is set when the table''s ordinary transactions take longer than yield_timeout. NULL while a single long transaction is in the way.';
COMMENT ON COLUMN contention.lock_waits.yield_held_locks IS
    'Up to five table locks, of ShareLock or stronger, that the waiter''s transaction holds already. These keep blocking other sessions while the request stands aside. NULL if there are none.';
