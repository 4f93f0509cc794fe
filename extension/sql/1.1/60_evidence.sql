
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

COMMENT ON FUNCTION contention.recent_evidence() IS 'Behind the view evidence; use that.';

CREATE VIEW contention.evidence AS
SELECT * FROM contention.recent_evidence();

GRANT SELECT ON contention.evidence TO PUBLIC;

COMMENT ON VIEW contention.evidence IS
    'All that diagnosis is made from, including what is too little for a finding. Unique key: cause, is_rest, instance.';
COMMENT ON COLUMN contention.evidence.cause IS
    'What the waiting or the event is put down to.';
COMMENT ON COLUMN contention.evidence.is_rest IS
    'True if the row stands for those of its cause that found no room.';
COMMENT ON COLUMN contention.evidence.instance IS
    'Tells the rows of one cause apart.';
COMMENT ON COLUMN contention.evidence.first_seen IS
    'Its first sample.';
COMMENT ON COLUMN contention.evidence.last_seen IS
    'Its last sample.';
COMMENT ON COLUMN contention.evidence.session_time IS
    'All session time in the period, in milliseconds, and so alike in every row.';
COMMENT ON COLUMN contention.evidence.wait_time IS
    'Its waiting, in milliseconds.';
COMMENT ON COLUMN contention.evidence.shared_time IS
    'The part of wait_time that a row about the root has too.';
COMMENT ON COLUMN contention.evidence.busy_time IS
    'The part of wait_time in half minutes of which it took a quarter, and 10 seconds.';
COMMENT ON COLUMN contention.evidence.longest IS
    'The longest wait, or a root''s longest time in the way, in milliseconds.';
COMMENT ON COLUMN contention.evidence.count IS
    'Errors, or a counter''s growth. 0 for a cause that is seen in samples of sessions.';
COMMENT ON COLUMN contention.evidence.total IS
    'What count is a part of, or is measured against.';
COMMENT ON COLUMN contention.evidence.most IS
    'Most sessions waiting at once, or the highest count in one sample.';
COMMENT ON COLUMN contention.evidence.samples IS
    'Samples that had it.';
COMMENT ON COLUMN contention.evidence.new_roots IS
    'Samples in which its root had changed.';
COMMENT ON COLUMN contention.evidence.remark IS
    'What the root was doing for a good part of the time. For a DDL queue, whether the DDL was yielding.';
COMMENT ON COLUMN contention.evidence.subject IS
    'A wait event, GID, call site or setting. This and the following columns are from one example.';
COMMENT ON COLUMN contention.evidence.object IS
    'The table or other lock object. NULL if the waiting is too little for a finding.';
COMMENT ON COLUMN contention.evidence.datname IS
    'The database, quoted.';
COMMENT ON COLUMN contention.evidence.pid IS
    'The session that waited, or that the event is about.';
COMMENT ON COLUMN contention.evidence.application_name IS
    'Its application.';
COMMENT ON COLUMN contention.evidence.query IS
    'The start of its statement.';
COMMENT ON COLUMN contention.evidence.blocker_mode IS
    'The mode that was in its way.';
COMMENT ON COLUMN contention.evidence.blocker_holds IS
    'False if the blocker was only queued ahead.';
COMMENT ON COLUMN contention.evidence.blocker_query IS
    'The start of the blocker''s statement.';
COMMENT ON COLUMN contention.evidence.root_pid IS
    'The head of the wait chain.';
COMMENT ON COLUMN contention.evidence.root_application_name IS
    'Its application.';
COMMENT ON COLUMN contention.evidence.root_state IS
    'Its state, or its kind if it is no client.';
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
