
-- The history's files.  Each function checks for pg_read_all_stats itself, so that
-- its error can say what to grant.  They are not strict: NULL for "until" means the
-- moment of the call, and for "since" an hour before "until".

CREATE FUNCTION contention.activity(
    since timestamptz DEFAULT NULL,
    until timestamptz DEFAULT NULL,
    OUT sample_time timestamptz,
    OUT pid integer,
    OUT datname name,
    OUT usename name,
    OUT application_name text,
    OUT client_addr inet,
    OUT backend_type text,
    OUT state text,
    OUT wait_event_type text,
    OUT wait_event text,
    OUT queryid bigint,
    OUT query text,
    OUT object text,
    OUT blocker_pid integer,
    OUT root_pid integer,
    OUT lock_query text,
    OUT gid text,
    OUT mode text,
    OUT xact_start timestamptz,
    OUT wait_start timestamptz,
    OUT duration float8)
RETURNS SETOF record
AS 'MODULE_PATHNAME', 'pgc_activity'
LANGUAGE C VOLATILE PARALLEL RESTRICTED;

COMMENT ON FUNCTION contention.activity(timestamptz, timestamptz) IS
    'What the sessions were doing in a period. Each second has a row for every session that was not idle, and for every idle session or prepared transaction that others waited for.';

CREATE FUNCTION contention.waits(
    since timestamptz DEFAULT NULL,
    until timestamptz DEFAULT NULL,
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
    OUT row_ctid tid,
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
    OUT repeats bigint,
    OUT max_wait_time float8)
RETURNS SETOF record
AS 'MODULE_PATHNAME', 'pgc_waits'
LANGUAGE C VOLATILE PARALLEL RESTRICTED;

COMMENT ON FUNCTION contention.waits(timestamptz, timestamptz) IS
    'The lock waits of a period, including those that never ended. Granted waits shorter than pg_contention.history_min_duration are left out. Similar waits of under a second can share a row, with their count in repeats and their total in wait_time.';

CREATE FUNCTION contention.top_blockers(
    since timestamptz DEFAULT NULL,
    until timestamptz DEFAULT NULL,
    OUT datname name,
    OUT usename name,
    OUT application_name text,
    OUT lock_queryid bigint,
    OUT lock_query text,
    OUT waits bigint,
    OUT wait_time float8,
    OUT first_seen timestamptz,
    OUT last_seen timestamptz,
    OUT object text,
    OUT kind text,
    OUT query text)
RETURNS SETOF record
AS 'MODULE_PATHNAME', 'pgc_top_blockers'
LANGUAGE C VOLATILE PARALLEL RESTRICTED;

COMMENT ON FUNCTION contention.top_blockers(timestamptz, timestamptz) IS
    'Who kept others waiting in a period, costliest first. Each stretch of a wait is charged to the application and statement that were then at the root of its chain.';

CREATE FUNCTION contention.past_deadlocks(
    since timestamptz DEFAULT NULL,
    until timestamptz DEFAULT NULL,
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
AS 'MODULE_PATHNAME', 'pgc_past_deadlocks'
LANGUAGE C VOLATILE PARALLEL RESTRICTED;

COMMENT ON FUNCTION contention.past_deadlocks(timestamptz, timestamptz) IS
    'The deadlocks of a period, with a row for each member of a cycle, as in the view deadlocks.';

CREATE FUNCTION contention.lock_tree_at(
    "at" timestamptz,
    OUT root_pid integer,
    OUT depth integer,
    OUT pid integer,
    OUT tree text,
    OUT state text,
    OUT waiters integer,
    OUT wait_time float8,
    OUT advice text)
RETURNS SETOF record
AS 'MODULE_PATHNAME', 'pgc_lock_tree_at'
LANGUAGE C STRICT VOLATILE PARALLEL RESTRICTED;

COMMENT ON FUNCTION contention.lock_tree_at(timestamptz) IS
    'The view lock_tree as it was in the sample nearest to a time. The column advice is NULL, because a pid may now belong to another session.';

CREATE FUNCTION contention.activity_summary(
    since timestamptz DEFAULT NULL,
    until timestamptz DEFAULT NULL,
    step interval DEFAULT '1 minute',
    OUT step_start timestamptz,
    OUT wait_event_type text,
    OUT sessions float8,
    OUT sampled_time float8,
    OUT peak_sessions integer,
    OUT peak_time timestamptz,
    OUT longest_wait float8,
    OUT longest_wait_time timestamptz)
RETURNS SETOF record
AS 'MODULE_PATHNAME', 'pgc_activity_summary'
LANGUAGE C VOLATILE PARALLEL RESTRICTED;

COMMENT ON FUNCTION contention.activity_summary(timestamptz, timestamptz, interval) IS
    'The average number of active sessions in each step of a period, by wait event type or CPU, with the moments of the most sessions and of the longest wait. A step without samples has no row.';
