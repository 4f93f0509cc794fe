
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
    'Heavyweight lock waits now: a row for each waiter and each of its blockers, which are the conflicting holders and the nearest conflicting waiter ahead. A waiter''s first row is the blocker that its wait is blamed on. A parallel query blocks as one session, and waits as one when its processes want the same lock. Key: pid, blocker_pid, blocker_gid.';
COMMENT ON COLUMN contention.lock_waits.object IS
    'What is locked, as text. NULL if unknown, not yet committed, in a locked catalog, or in another database whose names cannot be had.';
COMMENT ON COLUMN contention.lock_waits.root_pid IS
    'The session that this wait is blamed on in the end: the root of the waiter''s tree in lock_tree. It is the same in each of a waiter''s rows, and NULL for a prepared transaction.';
COMMENT ON COLUMN contention.lock_waits.blocker_lock_query IS
    'The blocker''s statement that took the lock in the way, or that is queued for it. NULL if several could have.';
COMMENT ON COLUMN contention.lock_waits.blocker_wait_event IS
    'What the blocker is itself waiting for, as in pg_stat_activity.wait_event.';
COMMENT ON COLUMN contention.lock_waits.blocker_idle_time IS
    'Milliseconds since the blocker finished its last statement; NULL unless it is idle.';
COMMENT ON COLUMN contention.lock_waits.row_lock_mode IS
    'Strength of the row lock that is wanted: FOR KEY SHARE (a foreign key check), FOR SHARE, FOR NO KEY UPDATE (most updates) or FOR UPDATE (also a delete). NULL unless the waiter holds or wants a tuple lock.';
COMMENT ON COLUMN contention.lock_waits.root_application_name IS
    'The root''s application_name.';
COMMENT ON COLUMN contention.lock_waits.root_lock_query IS
    'The root''s statement that took the lock at the head of this chain. NULL if several could have.';
COMMENT ON COLUMN contention.lock_waits.yield_state IS
    'For a request with lock_yield_timeout set: attempting, while it blocks those behind it, or standing aside, while it lets them by. NULL for other requests, as are the other yield columns.';
COMMENT ON COLUMN contention.lock_waits.yield_count IS
    'How often it has stood aside in this wait.';
COMMENT ON COLUMN contention.lock_waits.yield_timeout IS
    'Its lock_yield_timeout, in milliseconds.';
COMMENT ON COLUMN contention.lock_waits.yield_timeout_needed IS
    'Where the transactions on the table are slower than that, a setting in milliseconds with which its latest attempts would have succeeded. NULL while it is one long transaction that is in the way.';
COMMENT ON COLUMN contention.lock_waits.yield_held_locks IS
    'The relation locks of ShareLock or stronger that its transaction already holds, and that block others all the same. Five are named at most. NULL if it has none.';
