
-- The findings of the last quarter of an hour.

CREATE OR REPLACE VIEW contention.diagnosis AS
SELECT *
FROM contention.findings(ARRAY(SELECT e FROM contention.evidence e), is_now => true)
UNION ALL
-- An empty answer would pass for health.  The worker may take a moment to start.
SELECT 'not sampling', NULL, 'The worker "pg_contention activity" is not running, so nothing is known of recent waits.',
       'Raise max_worker_processes, and restart. Meanwhile blockers shows the lock waits in progress.',
       'max_worker_processes', false, NULL, NULL, NULL
WHERE NOT contention.is_sampling() AND clock_timestamp() > pg_postmaster_start_time() + interval '2 s'
UNION ALL
SELECT 'not sampling', NULL, 'pg_contention.enabled is off, so nothing is known of waits since it was turned off.',
       'Turn pg_contention.enabled on, and reload. Meanwhile blockers shows the lock waits in progress.',
       'pg_contention.enabled', false, NULL, NULL, NULL
WHERE current_setting('pg_contention.enabled', true) = 'off';

-- A function's columns cannot change while users' views may depend on it.
CREATE OR REPLACE FUNCTION contention.diagnosis(
    OUT finding text,
    OUT wait_time float8,
    OUT evidence text,
    OUT advice text,
    OUT subject text,
    OUT removed_by_patches boolean)
RETURNS SETOF record
LANGUAGE sql VOLATILE ROWS 10
BEGIN ATOMIC
SELECT finding, wait_time, evidence, advice, subject, removed_by_patches FROM contention.diagnosis;
END;

COMMENT ON FUNCTION contention.diagnosis() IS 'Returns the first six columns of the view diagnosis. Use the view instead.';

COMMENT ON VIEW contention.diagnosis IS
    'What kept sessions waiting in the last 15 minutes, or since the last reset, costliest first. Empty on a healthy server. Unique key: finding, subject.';
COMMENT ON COLUMN contention.diagnosis.finding IS
    'The kind of trouble, such as hot row, DDL queue or idle transaction. docs/incidents.md explains each.';
COMMENT ON COLUMN contention.diagnosis.wait_time IS
    'How long sessions waited because of it, in milliseconds, estimated from samples. One wait can count towards two findings. NULL if the finding is about errors or CPU time and not about waiting.';
COMMENT ON COLUMN contention.diagnosis.advice IS
    'What to change. If a session is in the way right now and there is a safe step to take, the text begins with the advice from the view blockers and ends with the command to run.';
COMMENT ON COLUMN contention.diagnosis.subject IS
    'The table, process, lock, wait event, setting or call site that it is about.';
COMMENT ON COLUMN contention.diagnosis.removed_by_patches IS
    'True on a stock server if the patch series removes the cause.';
COMMENT ON COLUMN contention.diagnosis.first_seen IS
    'When it was first seen in the period.';
COMMENT ON COLUMN contention.diagnosis.last_seen IS
    'When it was last seen. A time within the last second or two means that it is still going on.';
COMMENT ON COLUMN contention.diagnosis.share IS
    'wait_time as a fraction, from 0 to 1, of all the time that sessions spent running statements or waiting in them.';
