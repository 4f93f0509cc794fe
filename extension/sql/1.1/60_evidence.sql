
-- What findings are made from: samples, added up by cause.  The view's row type
-- serves for the evidence of any period.

CREATE FUNCTION contention.recent_evidence(
    OUT cause text,
    OUT is_rest boolean,
    OUT instance bigint,
    OUT first_seen timestamptz,
    OUT last_seen timestamptz,
    OUT session_time float8,
    OUT wait_time float8,
    OUT shared_time float8,
    OUT busy_time float8,
    OUT longest float8,
    OUT count bigint,
    OUT total bigint,
    OUT most bigint,
    OUT samples integer,
    OUT new_roots integer,
    OUT remark text,
    OUT subject text,
    OUT object text,
    OUT datname text,
    OUT pid integer,
    OUT application_name text,
    OUT query text,
    OUT blocker_mode text,
    OUT blocker_holds boolean,
    OUT blocker_query text,
    OUT root_pid integer,
    OUT root_application_name text,
    OUT root_state text,
    OUT root_wait_event text,
    OUT root_query text,
    OUT root_lock_query text)
RETURNS SETOF record
AS 'MODULE_PATHNAME', 'pgc_recent_evidence'
LANGUAGE C VOLATILE PARALLEL RESTRICTED ROWS 20;

COMMENT ON FUNCTION contention.recent_evidence() IS 'Internal. Use the view evidence instead.';

CREATE VIEW contention.evidence AS
SELECT * FROM contention.recent_evidence();

GRANT SELECT ON contention.evidence TO PUBLIC;

COMMENT ON VIEW contention.evidence IS
    'The causes from which diagnosis picks its findings. The waiting and the errors of the last 15 minutes are added up by cause. It includes causes that are too small to become a finding. Unique key: cause, is_rest, instance.';
COMMENT ON COLUMN contention.evidence.cause IS
    'The kind of trouble, such as hot row.';
COMMENT ON COLUMN contention.evidence.is_rest IS
    'True for a row that adds up the smallest cases of its cause, when there were too many to keep apart.';
COMMENT ON COLUMN contention.evidence.instance IS
    'A number that tells apart the rows of one cause, such as hot rows in two tables.';
COMMENT ON COLUMN contention.evidence.first_seen IS
    'Time of the first sample that showed it.';
COMMENT ON COLUMN contention.evidence.last_seen IS
    'Time of the last sample that showed it.';
COMMENT ON COLUMN contention.evidence.session_time IS
    'The time that all sessions spent running statements in the period, in milliseconds. It is the same in every row.';
COMMENT ON COLUMN contention.evidence.wait_time IS
    'How long sessions waited because of it, in milliseconds.';
COMMENT ON COLUMN contention.evidence.shared_time IS
    'The part of wait_time that is also counted in another row, the one about the session at the head of the chain.';
COMMENT ON COLUMN contention.evidence.busy_time IS
    'The part of wait_time that fell in bad half minutes. A half minute is bad if this cause took at least 10 seconds, and a quarter of the session time, in it.';
COMMENT ON COLUMN contention.evidence.longest IS
    'The longest single wait, in milliseconds. For a row about a blocking session, the longest time that it was in the way.';
COMMENT ON COLUMN contention.evidence.count IS
    'How many errors there were, or by how much a counter grew. 0 for a cause that is found by sampling sessions.';
COMMENT ON COLUMN contention.evidence.total IS
    'The whole of which count is a part. For fast-path overflows, it is the number of all weak locks.';
COMMENT ON COLUMN contention.evidence.most IS
    'The most sessions that waited at once, or the highest count in one sample.';
COMMENT ON COLUMN contention.evidence.samples IS
    'How many samples showed it.';
COMMENT ON COLUMN contention.evidence.new_roots IS
    'In how many samples the session at the head of the chain had changed since the previous sample.';
COMMENT ON COLUMN contention.evidence.remark IS
    'What the session at the head of the chain was mostly doing. For a DDL queue, whether the DDL had lock_yield_timeout set.';
COMMENT ON COLUMN contention.evidence.subject IS
    'The wait event, prepared transaction, call site or setting that it is about. If the cause covers several internal locks, it is the one that had most of the waiting. Otherwise it comes from one sample, as an example. The following columns always come from that sample.';
COMMENT ON COLUMN contention.evidence.object IS
    'The table or other locked object. It is looked up only if there was enough waiting for a finding, and is NULL otherwise.';
COMMENT ON COLUMN contention.evidence.datname IS
    'Name of the database, quoted as an SQL identifier.';
COMMENT ON COLUMN contention.evidence.pid IS
    'The session that waited, or that the event is about.';
COMMENT ON COLUMN contention.evidence.application_name IS
    'Its application.';
COMMENT ON COLUMN contention.evidence.query IS
    'The start of its statement.';
COMMENT ON COLUMN contention.evidence.blocker_mode IS
    'The lock mode that its blocker held or wanted.';
COMMENT ON COLUMN contention.evidence.blocker_holds IS
    'False if the blocker was only queued ahead.';
COMMENT ON COLUMN contention.evidence.blocker_query IS
    'The start of the blocker''s statement.';
COMMENT ON COLUMN contention.evidence.root_pid IS
    'The session at the head of the chain of blockers.';
COMMENT ON COLUMN contention.evidence.root_application_name IS
    'Its application.';
COMMENT ON COLUMN contention.evidence.root_state IS
    'Its state. If it is not a client''s session, its kind, such as autovacuum.';
COMMENT ON COLUMN contention.evidence.root_wait_event IS
    'What it was waiting for itself.';
COMMENT ON COLUMN contention.evidence.root_query IS
    'The start of its latest statement.';
COMMENT ON COLUMN contention.evidence.root_lock_query IS
    'The start of the statement that took the lock.';

CREATE FUNCTION contention.is_sampling()
RETURNS boolean
AS 'MODULE_PATHNAME', 'pgc_is_sampling'
LANGUAGE C VOLATILE PARALLEL RESTRICTED;

COMMENT ON FUNCTION contention.is_sampling() IS
    'Whether the worker that diagnosis and the history depend on is running.';
