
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
    'The one query for a lock incident. Each row is a session or prepared transaction that others are waiting for now and that is at the head of their chain, with what to do about it. The one that has caused the most waiting comes first. Key: pid, gid.';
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
    'The table or other object that it has locked. If it blocks others on several, this is the one with the most waiters.';
COMMENT ON COLUMN contention.blockers.lock_query IS
    'The statement with which it took that lock. NULL if more than one could have; transaction_statements lists them.';
COMMENT ON COLUMN contention.blockers.query IS
    'Its current or latest statement.';
COMMENT ON COLUMN contention.blockers.waiters IS
    'Sessions behind it, directly or through others.';
COMMENT ON COLUMN contention.blockers.longest_wait IS
    'The longest of the waits that are blamed on it, in milliseconds.';
COMMENT ON COLUMN contention.blockers.advice IS
    'What it is doing, the least harmful step that helps, and what that step costs.';
COMMENT ON COLUMN contention.blockers.command IS
    'SQL that takes that step, in any database. It checks the pid and the start of its transaction when it runs, so that it ends nobody else if it is run late. NULL if nothing should be ended.';
COMMENT ON COLUMN contention.blockers.kind IS
    'What it is, as in lock_waits.blocker_kind.';
COMMENT ON COLUMN contention.blockers.wait_time IS
    'The total length of the waits that are blamed on it, in milliseconds. The rows are sorted by this column.';
