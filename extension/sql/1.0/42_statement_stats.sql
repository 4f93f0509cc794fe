
-- Waits by statement.

CREATE FUNCTION contention.statement_texts(
    OUT userid oid,
    OUT dbid oid,
    OUT toplevel boolean,
    OUT queryid bigint,
    OUT query text,
    OUT calls bigint,
    OUT total_exec_time float8)
RETURNS SETOF record
AS 'MODULE_PATHNAME', 'pgc_statement_texts'
LANGUAGE C VOLATILE;

COMMENT ON FUNCTION contention.statement_texts() IS
    'Reads pg_stat_statements for the view statement_stats, in whichever schema it is. No rows if it is absent.';

CREATE FUNCTION contention.statement_stats(
    OUT userid oid,
    OUT dbid oid,
    OUT toplevel boolean,
    OUT queryid bigint,
    OUT lock_waits bigint,
    OUT lock_wait_time float8,
    OUT lwlock_waits bigint,
    OUT lwlock_wait_time float8,
    OUT spin_delays bigint,
    OUT fastpath_overflows bigint,
    OUT stats_since timestamptz)
RETURNS SETOF record
AS 'MODULE_PATHNAME', 'pgc_statement_stats'
LANGUAGE C VOLATILE PARALLEL RESTRICTED;

COMMENT ON FUNCTION contention.statement_stats() IS 'Behind the view statement_stats; use that.';

CREATE VIEW contention.statement_stats AS
WITH texts AS (SELECT * FROM contention.statement_texts())
SELECT s.*, coalesce(t.query, other.query) AS query, t.calls, t.total_exec_time
FROM contention.statement_stats() s
LEFT JOIN texts t USING (userid, dbid, toplevel, queryid)
-- What a deferred trigger runs is nested for us, and top-level for pg_stat_statements.
LEFT JOIN texts other
    ON (other.userid, other.dbid, other.toplevel, other.queryid) = (s.userid, s.dbid, NOT s.toplevel, s.queryid);

GRANT SELECT ON contention.statement_stats TO PUBLIC;

COMMENT ON VIEW contention.statement_stats IS
    'Waits since the last reset, for each statement that has had any. Beyond pg_contention.max statements, those with the least wait time are dropped and counted in info.dealloc. A role without pg_read_all_stats sees only its own. Unique key: userid, dbid, toplevel, queryid.';
COMMENT ON COLUMN contention.statement_stats.userid IS
    'Role that ran the statement.';
COMMENT ON COLUMN contention.statement_stats.dbid IS
    'Database that it ran in.';
COMMENT ON COLUMN contention.statement_stats.toplevel IS
    'False if it ran inside another statement, which is charged too: add up only the rows where this is true.';
COMMENT ON COLUMN contention.statement_stats.queryid IS
    'Its query id, which needs pg_stat_statements or compute_query_id = on, and track_activities. The row with NULL gathers statements that had none, such as those that failed while being parsed.';
COMMENT ON COLUMN contention.statement_stats.lock_waits IS
    'Its waits for heavyweight locks, from parsing to commit, whether it succeeded or not.';
COMMENT ON COLUMN contention.statement_stats.lock_wait_time IS
    'Their total duration in milliseconds, summed over parallel workers. It can exceed total_exec_time, which leaves out parsing, commit and failed calls.';
COMMENT ON COLUMN contention.statement_stats.lwlock_waits IS
    'Its sleeps on LWLocks.';
COMMENT ON COLUMN contention.statement_stats.lwlock_wait_time IS
    'Their total duration, in milliseconds.';
COMMENT ON COLUMN contention.statement_stats.spin_delays IS
    'Its sleeps on spinlocks. NULL on a stock server.';
COMMENT ON COLUMN contention.statement_stats.fastpath_overflows IS
    'Its weak relation locks that found no room in the fast path. NULL on a stock server.';
COMMENT ON COLUMN contention.statement_stats.stats_since IS
    'When counting for this row began.';
COMMENT ON COLUMN contention.statement_stats.query IS
    'Its normalized text, from pg_stat_statements. NULL if that is not installed in this database, has no such entry, or cannot show its texts in this encoding.';
COMMENT ON COLUMN contention.statement_stats.calls IS
    'Its successful executions, from pg_stat_statements. NULL if that is not installed in this database, or has no such entry.';
COMMENT ON COLUMN contention.statement_stats.total_exec_time IS
    'Their total duration in milliseconds, from pg_stat_statements. NULL if that is not installed in this database, or has no such entry.';
