
CREATE FUNCTION contention.blockers(
    OUT pid integer,
    OUT gid text,
    OUT datname name,
    OUT usename name,
    OUT application_name text,
    OUT client_addr inet,
    OUT state text,
    OUT wait_event text,
    OUT xact_start timestamptz,
    OUT idle_time float8,
    OUT object text,
    OUT lock_query text,
    OUT query text,
    OUT waiters integer,
    OUT longest_wait float8,
    OUT advice text,
    OUT command text,
    OUT kind text,
    OUT wait_time float8)
RETURNS SETOF record
AS 'MODULE_PATHNAME', 'pgc_blockers_view'
LANGUAGE C STRICT VOLATILE PARALLEL RESTRICTED;

CREATE VIEW contention.blockers AS SELECT * FROM contention.blockers();

GRANT SELECT ON contention.blockers TO PUBLIC;

COMMENT ON FUNCTION contention.blockers() IS
    'The rows of view blockers.';
COMMENT ON VIEW contention.blockers IS
    'The one query for a lock incident: each session or prepared transaction that is at the root of a wait chain now, costliest first, and what to do about it. Key: pid, gid.';
COMMENT ON COLUMN contention.blockers.pid IS
    'The session, or the leader of a parallel query; NULL for a prepared transaction.';
COMMENT ON COLUMN contention.blockers.gid IS
    'Identifier of a prepared transaction.';
COMMENT ON COLUMN contention.blockers.datname IS
    'Its database; NULL while the catalogs are locked.';
COMMENT ON COLUMN contention.blockers.usename IS
    'Role that it logged in as, or that prepared it; NULL while the catalogs are locked.';
COMMENT ON COLUMN contention.blockers.application_name IS
    'Its application_name.';
COMMENT ON COLUMN contention.blockers.client_addr IS
    'Address of its client; NULL for a Unix socket.';
COMMENT ON COLUMN contention.blockers.state IS
    'As in pg_stat_activity, or prepared.';
COMMENT ON COLUMN contention.blockers.wait_event IS
    'What it is itself waiting for, as in pg_stat_activity.';
COMMENT ON COLUMN contention.blockers.xact_start IS
    'When its transaction began, or was prepared.';
COMMENT ON COLUMN contention.blockers.idle_time IS
    'Milliseconds since it finished its last statement; NULL unless it is idle.';
COMMENT ON COLUMN contention.blockers.object IS
    'What it has locked, as in lock_waits. Of several locks, the one with most sessions behind it.';
COMMENT ON COLUMN contention.blockers.lock_query IS
    'Its statement that took that lock. NULL if several could have: see transaction_statements.';
COMMENT ON COLUMN contention.blockers.query IS
    'Its current or latest statement.';
COMMENT ON COLUMN contention.blockers.waiters IS
    'Sessions behind it, directly or through others.';
COMMENT ON COLUMN contention.blockers.longest_wait IS
    'Milliseconds that the longest of the waits blamed on it has lasted.';
COMMENT ON COLUMN contention.blockers.advice IS
    'What it is doing, the least harmful step that helps, and what that step costs.';
COMMENT ON COLUMN contention.blockers.command IS
    'SQL that takes that step, in any database. It checks the pid and the start of its transaction when it runs, so that it ends nobody else if it is run late. NULL if nothing should be ended.';
COMMENT ON COLUMN contention.blockers.kind IS
    'What it is, as in lock_waits.blocker_kind.';
COMMENT ON COLUMN contention.blockers.wait_time IS
    'Milliseconds that the waits blamed on it have lasted, added up. The rows are in this order.';
