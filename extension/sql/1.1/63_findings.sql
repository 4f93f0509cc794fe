
-- Which evidence is worth a finding.  diagnosis and diagnose both come here.

-- Has a cause that was seen in samples kept sessions waiting enough to matter?
-- It has if one wait stood still, if it dominated some half minutes, or if it took
-- a notable share of the session time and kept sessions waiting while it lasted.
CREATE FUNCTION contention.is_notable(e contention.evidence)
RETURNS boolean
LANGUAGE sql IMMUTABLE PARALLEL SAFE
RETURN e.count = 0 AND CASE
    -- A working server waits for its disks and its clients, so these need more.
    WHEN e.cause = 'WAL flush' OR (e.cause = 'wait event' AND e.subject ~ '^(IO|Client):') THEN
        e.busy_time >= 27000 OR
        e.wait_time >= greatest(2000, e.session_time / 4, 900 * date_part('epoch', e.last_seen - e.first_seen))
    ELSE
        e.busy_time > 0 OR
        e.wait_time >= greatest(2000, e.session_time / 10, 400 * date_part('epoch', e.last_seen - e.first_seen)) OR
        e.longest >= CASE
            WHEN e.cause IN ('idle transaction', 'idle advisory lock', 'prepared transaction', 'DDL queue',
                             'synchronous standby', 'slot creation', 'deferrable reader', 'buffer pin',
                             'concurrent index build', 'concurrent detach', 'foreign key', 'duplicate key',
                             'replay blocked', 'replay lock', 'backup') THEN 500
            WHEN e.cause IN ('long transaction', 'lock wait') THEN 800
            ELSE 2000 END
END;

COMMENT ON FUNCTION contention.is_notable(contention.evidence) IS 'Internal. Use diagnosis or diagnose instead.';

-- The planner would compile a query this large, which takes seconds.
CREATE FUNCTION contention.findings(
    period contention.evidence[],
    is_now boolean DEFAULT false,
    OUT finding text,
    OUT wait_time float8,
    OUT evidence text,
    OUT advice text,
    OUT subject text,
    OUT removed_by_patches boolean,
    OUT first_seen timestamptz,
    OUT last_seen timestamptz,
    OUT share float8)
RETURNS SETOF record
LANGUAGE sql VOLATILE ROWS 10
SET jit = off
BEGIN ATOMIC
WITH server AS MATERIALIZED (
    SELECT source = 'exact' AS patched FROM contention.info()
),
seen AS MATERIALIZED (
    SELECT e, contention.is_notable(e) AS notable, e.* FROM unnest(period) e
),
culprits AS MATERIALIZED (
    SELECT array_agg(coalesce(root_pid, pid)) AS pids, array_agg(object || ' in ' || datname) AS objects,
           bool_or(cause = 'synchronous standby') AS standby
    FROM seen
    WHERE notable AND cause IN ('idle transaction', 'idle advisory lock', 'long transaction', 'backup', 'autovacuum',
                                'synchronous standby', 'prepared transaction')
),
-- A root becomes a culprit only after half a second, and until then its waiters
-- look like traffic, as they do again while the queue drains.  Those sightings are
-- no second finding.
waits AS MATERIALIZED (
    SELECT seen.*
    FROM seen, culprits
    WHERE count = 0 AND total = 0
      AND (cause IN ('hot row', 'advisory lock', 'lock wait') AND new_roots < 4 AND
           (root_pid = ANY (pids) OR object || ' in ' || datname = ANY (objects) OR
            (root_state = 'prepared' AND pids IS NOT NULL) OR (remark = 'SyncRep' AND standby))) IS NOT TRUE
),
overflow AS MATERIALIZED (
    SELECT *
    FROM seen
    WHERE (cause = 'fast path full' AND count >= greatest(3, total / 4))
       OR (cause = 'fast-path overflow'
           AND count >= greatest(1000, total / 100, date_part('epoch', last_seen - first_seen))
           AND (last_seen - first_seen >= '1 s' OR
                EXISTS (SELECT FROM waits WHERE cause = 'lock manager' AND wait_time >= 500)))
),
chosen (finding, e, wait_time) AS (
    -- A row is hot only if it changes hands, and the lock table's waiters are
    -- there for want of a fast path only if theirs is full.
    SELECT CASE
               WHEN cause = 'hot row' AND new_roots < 4 THEN 'lock wait'
               WHEN cause = 'lock manager' AND EXISTS (SELECT FROM overflow o WHERE o.cause = 'fast path full')
                   THEN 'fast-path overflow'
               WHEN cause = 'invalidations' AND remark IS NULL THEN 'cache invalidation'
               WHEN cause = 'invalidations' THEN 'cache resets'
               WHEN subject = 'Timeout:SpinDelay' THEN 'sleeping spinlock'
               WHEN cause = 'LWLock' THEN 'wait event'
               ELSE cause
           END, e, wait_time
    FROM waits
    -- These two cost far more CPU than waiting, so less waiting will do.
    WHERE (notable OR (wait_time >= greatest(1000, session_time / 100) AND
                       ((cause = 'invalidations' AND remark IS NOT NULL) OR
                        (cause = 'lock manager' AND EXISTS (SELECT FROM overflow o WHERE o.cause = 'fast path full')))))
      AND NOT (cause = 'lock manager' AND
               (SELECT coalesce(sum(o.count), 0) FROM overflow o WHERE o.cause = 'fast-path overflow') >
               (SELECT coalesce(sum(s.count), 0) FROM seen s WHERE s.cause = 'strong locks'))
  UNION ALL
    SELECT cause, e, (SELECT sum(w.wait_time) FROM waits w WHERE w.cause = 'lock manager')
    FROM overflow
    WHERE cause = 'fast-path overflow'
  UNION ALL
    SELECT cause, e, nullif(wait_time, 0)
    FROM seen
    WHERE count > 0 AND CASE
        WHEN cause IN ('deadlock', 'lock table full', 'lock table overcommitted', 'recovery conflict') THEN true
        WHEN cause = 'cache resets' THEN count >= greatest(3, date_part('epoch', last_seen - first_seen) / 600)
        WHEN cause = 'sleeping spinlock' THEN count >= 20 AND wait_time >= greatest(500, session_time / 50)
        WHEN cause = 'hot LWLock partition' THEN
            count >= 20 AND wait_time >= greatest(500, session_time / 20) AND
            wait_time >= 0.6 * (SELECT sum(p.total) / 1000.0 FROM seen p
                                WHERE p.cause = seen.cause
                                  AND split_part(p.subject, ' ', 1) = split_part(seen.subject, ' ', 1))
    END
),
named AS (
    SELECT DISTINCT ON (finding, subject) *
    FROM (SELECT finding, e, wait_time,
                 CASE
                     WHEN (e).is_rest THEN 'others'
                     WHEN finding IN ('idle transaction', 'idle advisory lock', 'long transaction', 'backup', 'autovacuum')
                         THEN 'pid ' || (e).root_pid::text
                     WHEN finding = 'prepared transaction' THEN quote_literal(coalesce((e).subject, ''))
                     WHEN finding = 'synchronous standby' THEN 'synchronous_standby_names'
                     WHEN finding = 'lock table overcommitted' THEN 'max_locks_per_transaction'
                     WHEN finding = 'fast-path overflow' THEN 'LockManager'
                     WHEN finding = 'WAL flush' THEN 'pg_wal'
                     WHEN finding = 'subtransactions' THEN 'pg_subtrans'
                     WHEN finding = 'MultiXacts' THEN 'pg_multixact'
                     WHEN finding = 'SKIP LOCKED queue' THEN 'its workers'
                     WHEN finding = 'NOTIFY' THEN 'commits that notify'
                     WHEN finding = 'slot creation' THEN 'logical replication slot'
                     WHEN (e).cause = 'cache resets' THEN 'invalidation queue'
                     WHEN finding IN ('hot row', 'foreign key', 'duplicate key', 'DDL queue', 'advisory lock', 'deadlock',
                                      'relation extension', 'lock wait', 'concurrent index build', 'concurrent detach',
                                      'replay lock')
                         THEN concat(coalesce((e).object, 'an unknown table'), ' in ' || (e).datname)
                     WHEN finding IN ('wait event', 'replay blocked') THEN (e).subject
                     WHEN (e).count = 0 THEN split_part((e).subject, ':', 2)
                     ELSE coalesce((e).subject, finding)
                 END AS subject
          FROM chosen) c
    ORDER BY finding, subject, wait_time DESC
),
-- A day can have hundreds of one kind, and the worst few tell the story.
worst AS MATERIALIZED (
    SELECT *
    FROM (SELECT *, row_number() OVER (PARTITION BY finding ORDER BY wait_time DESC, (e).count DESC) AS place
          FROM named) n
    WHERE place <= 10
),
-- Only the view blockers says whom to cancel, so that the two never disagree.
steps AS MATERIALIZED (
    SELECT DISTINCT ON (pid) pid, advice AS step, command
    FROM contention.blockers
    WHERE command IS NOT NULL AND is_now
      AND EXISTS (SELECT FROM worst WHERE (e).last_seen > clock_timestamp() - interval '3 s'
                                      AND (e).root_state IS NOT NULL)
),
told AS (
    SELECT finding, wait_time,
           contention.finding_evidence(finding, e, (
               SELECT a.e FROM seen a
               WHERE a.cause = CASE
                   WHEN finding IN ('subtransactions', 'MultiXacts') THEN 'oldest transaction'
                   WHEN finding IN ('SKIP LOCKED queue', 'hot page') THEN 'skipped rows'
                   WHEN (worst.e).cause = 'lock manager' AND patched THEN 'strong locks'
                   WHEN (worst.e).cause = 'lock manager' THEN 'fast path full' END
               ORDER BY a.count DESC LIMIT 1)) AS evidence,
           concat(step || ' For next time: ', contention.finding_advice(finding, e, patched),
                  ' The command for now: ' || command) AS advice,
           subject,
           NOT patched AND (finding IN ('fast-path overflow', 'cache resets') OR
                            (finding = 'NOTIFY' AND (e).remark IS DISTINCT FROM 'SyncRep')) AS removed_by_patches,
           (e).first_seen, (e).last_seen, (e).session_time
    FROM server, worst LEFT JOIN steps ON steps.pid = (e).root_pid
                                     AND (e).last_seen > clock_timestamp() - interval '3 s'
  UNION ALL
    -- Never silent: much waiting can be made of many small causes.
    SELECT 'assorted waits', sum(rest),
           concat('Sessions waited for ', round(100 * sum(rest) / max(session_time)),
                  '% of their time for things that are each too small for a finding, most for: ',
                  array_to_string((array_agg(concat(cause, ' (', coalesce(object, subject), ')') ORDER BY rest DESC))[1:3], ', '),
                  '. A statement that waited: ' || (array_agg(query ORDER BY rest DESC))[1]),
           contention.finding_advice('assorted waits', NULL, NULL), 'all sessions', false,
           min(first_seen), max(last_seen), max(session_time)
    FROM (SELECT *, wait_time - shared_time AS rest FROM waits WHERE NOT notable) w
    HAVING sum(rest) >= greatest(2000, 0.3 * max(session_time), 1000 * date_part('epoch', max(last_seen) - min(first_seen)))
)
SELECT finding, wait_time, evidence, advice, subject, removed_by_patches, first_seen, last_seen,
       CASE WHEN wait_time IS NOT NULL THEN least(1, wait_time / nullif(session_time, 0)) END
FROM told
ORDER BY wait_time DESC NULLS LAST, finding, subject;
END;

COMMENT ON FUNCTION contention.findings(contention.evidence[], boolean) IS 'Internal. Use diagnosis or diagnose instead.';
