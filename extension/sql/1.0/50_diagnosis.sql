
-- Findings.  Each branch reads only the other views, so it shows a role nothing
-- that those would not.

-- The planner would compile a query this large, which takes seconds.
CREATE FUNCTION contention.diagnosis(
    OUT finding text,
    OUT wait_time float8,
    OUT evidence text,
    OUT advice text,
    OUT subject text,
    OUT removed_by_patches boolean)
RETURNS SETOF record
LANGUAGE sql VOLATILE ROWS 10
SET jit = off
BEGIN ATOMIC
WITH period AS (
    -- Some waiting is normal.  A finding needs half a second of it, and a
    -- thousandth of the time since the reset.
    SELECT source = 'sampled' AS sampled, elapsed, greatest(500, elapsed / 1000) AS notable
    FROM contention.info,
         LATERAL (SELECT 1000 * date_part('epoch', clock_timestamp() - stats_reset)) e (elapsed)
),
waits AS (
    -- Finished waits and those in progress, each with one blocker.
    SELECT dbid, datname, relid, object, locktype, mode, query, wait_start, wait_time, outcome,
           blocker_pid, blocker_application_name, blocker_kind, blocker_gid, blocker_mode,
           blocker_reason, blocker_state, blocker_query, false AS ongoing
    FROM contention.lock_wait_history
    UNION ALL
    (SELECT DISTINCT ON (pid)
            dbid, datname, relid, object, locktype, mode, query, wait_start, wait_time, NULL,
            blocker_pid, blocker_application_name, blocker_kind, blocker_gid, blocker_mode,
            blocker_reason, blocker_state, blocker_query, true
     FROM contention.lock_waits
     ORDER BY pid, blocker_reason, blocker_xact_start)
),
objects AS (
    SELECT *, concat(coalesce(object, present_name, 'relation ' || relid, 'an unknown table'), ' in ',
                     coalesce(quote_ident(datname), 'database ' || dbid)) AS subject
    FROM contention.object_stats
),
lwlocks AS (
    SELECT *, sum(wait_time) OVER (PARTITION BY name) AS tranche_wait_time
    FROM contention.lwlock_stats
),
backends AS (
    SELECT * FROM contention.backend_stats
),
hot_row AS (
    SELECT 'hot row' AS finding,
           subject,
           row_wait_time AS wait_time,
           concat(row_waits, ' waits for rows, ', round((row_wait_time / row_waits)::numeric, 1),
                  ' ms on average',
                  (SELECT '; longest in the history: ' || left(w.query, 200)
                   FROM waits w
                   WHERE w.dbid = o.dbid AND w.relid = o.relid AND w.locktype IN ('tuple', 'transactionid')
                   ORDER BY w.wait_time DESC NULLS LAST LIMIT 1)) AS evidence,
           'Change the row last in its transaction and commit at once, spread it over several rows, '
           'or take work from it with SKIP LOCKED.' AS advice,
           false AS removed_by_patches
    FROM objects o, period
    WHERE row_waits >= 10 AND row_wait_time >= notable
),
ddl_queue AS (
    SELECT 'DDL queue',
           concat(coalesce(max(object),
                           (SELECT present_name FROM objects o WHERE o.dbid = w.dbid AND o.relid = w.relid),
                           'relation ' || relid), ' in ',
                  coalesce(quote_ident(max(datname)), 'database ' || dbid)),
           sum(wait_time),
           concat(count(*), ' waits of ordinary statements behind ', string_agg(DISTINCT blocker_mode, ', '),
                  ', ', count(*) FILTER (WHERE blocker_reason = 'queued_ahead'),
                  ' of them while it was only queued; the blocker''s latest statement: ',
                  coalesce(left((array_agg(blocker_query ORDER BY wait_time DESC NULLS LAST))[1], 200), 'not known')),
           'Run DDL with a short lock_timeout and retry it, keep its transaction short, and use CONCURRENTLY '
           'where there is such a form. While it lasts, lock_tree says whom to cancel.',
           false
    FROM waits w
    WHERE locktype = 'relation'
      AND mode IN ('AccessShareLock', 'RowShareLock', 'RowExclusiveLock')
      AND blocker_kind IS DISTINCT FROM 'prepared'
    GROUP BY dbid, relid
    HAVING sum(wait_time) >= (SELECT notable FROM period) AND count(blocker_mode) > 0
),
idle_transaction AS (
    -- Every transaction is idle between its statements, so short waits prove nothing.
    SELECT 'idle transaction',
           'pid ' || blocker_pid,
           sum(wait_time),
           concat('Idle in a transaction', CASE WHEN NOT bool_or(ongoing) THEN ' when the waiting began' END,
                  ', it kept ', count(*), ' waiting for ',
                  (array_agg(coalesce(object, locktype) ORDER BY wait_time DESC))[1],
                  '; application: ' || max(nullif(blocker_application_name, '')),
                  '; its latest statement: ' || left((array_agg(blocker_query ORDER BY wait_start DESC))[1], 200)),
           concat(CASE WHEN bool_or(ongoing)
                       THEN format('Cancelling it will not help: SELECT pg_terminate_backend(%s); ', blocker_pid)
                  END,
                  'Make the application commit promptly, and set idle_in_transaction_session_timeout.'),
           false
    FROM waits
    WHERE blocker_state LIKE 'idle in transaction%' AND wait_time >= 500
    GROUP BY blocker_pid
    HAVING sum(wait_time) >= (SELECT notable FROM period) OR bool_or(ongoing)
),
prepared_transaction AS (
    SELECT 'prepared transaction',
           quote_literal(blocker_gid),
           sum(wait_time),
           concat('Prepared and not finished, it kept ', count(*), ' waiting for ',
                  (array_agg(coalesce(object, locktype) ORDER BY wait_time DESC))[1]),
           'If it is still in pg_prepared_xacts, ask its transaction manager whether to run '
           'COMMIT PREPARED or ROLLBACK PREPARED.',
           false
    FROM waits
    WHERE blocker_gid IS NOT NULL AND wait_time >= 500
    GROUP BY blocker_gid
    HAVING sum(wait_time) >= (SELECT notable FROM period) OR bool_or(ongoing)
),
fastpath_overflow AS (
    SELECT 'fast-path overflow',
           'LockManager',
           (SELECT sum(wait_time) FROM lwlocks WHERE name = 'LockManager'),
           concat(sum(fastpath_overflows), ' of ', sum(fastpath_overflows + fastpath_grants),
                  ' weak locks found the fast path full',
                  (SELECT concat('; ', s.fastpath_overflows, ' of them in ',
                                 coalesce(left(s.query, 200), 'query id ' || s.queryid, 'statements with no query id'))
                   FROM contention.statement_stats s
                   WHERE s.toplevel AND s.fastpath_overflows > 0
                   ORDER BY s.fastpath_overflows DESC LIMIT 1)),
           'Raise max_fast_path_locks, or lock fewer relations: let the planner prune partitions, '
           'and drop unused indexes.',
           false
    FROM backends
    HAVING sum(fastpath_overflows) >= greatest(1000, sum(fastpath_grants) / 100, (SELECT elapsed / 1000 FROM period))
),
cache_resets AS (
    SELECT 'cache resets',
           'invalidation queue',
           NULL::float8,
           concat('Sessions lost all their caches ', sum(sinval_resets), ' times, most often ',
                  (array_agg(who ORDER BY sinval_resets DESC NULLS LAST))[1], '; ',
                  max(sinval_sent), ' of ', sum(sinval_sent), ' messages came from ',
                  (array_agg(who ORDER BY sinval_sent DESC NULLS LAST))[1]),
           'Have the sender reuse its temporary tables or do less DDL, move it to another database, '
           'or raise sinval_queue_size.',
           false
    FROM backends,
         LATERAL (SELECT coalesce('pid ' || pid || coalesce(' (' || application_name || ')', ''),
                                  'processes that have exited')) w (who)
    HAVING sum(sinval_resets) >= greatest(3, (SELECT elapsed / 600000 FROM period))
),
hot_partition AS (
    SELECT 'hot LWLock partition',
           name || ' ' || instance,
           wait_time,
           concat(waits, ' sleeps, and ', round(100 * wait_time / tranche_wait_time),
                  '% of the wait time of all ', name, ' partitions'),
           CASE name
               WHEN 'LockManager' THEN 'Many sessions lock one object outside the fast path: look for a shared '
                   'advisory lock, and at fastpath_conflicts and fastpath_overflows in backend_stats.'
               WHEN 'BufferMapping' THEN 'Many sessions look up one page while pages are being replaced: '
                   'raise shared_buffers, or read less.'
               ELSE 'Find the statements with the most lwlock_wait_time in statement_stats.'
           END,
           false
    FROM lwlocks, period
    WHERE instance IS NOT NULL AND waits >= 20 AND wait_time >= notable AND wait_time >= 0.6 * tranche_wait_time
),
sleeping_spinlock AS (
    SELECT 'sleeping spinlock',
           coalesce(function || ' at ' || file || ':' || line, 'other call sites'),
           delay_time,
           concat(delays, ' sleeps in ', collisions, ' collisions'),
           'Holders are losing their CPU: run fewer sessions at once, through a pooler, or add CPUs. '
           'statement_stats.spin_delays shows who sleeps.',
           false
    FROM contention.spinlock_stats, period
    WHERE delays >= 20 AND delay_time >= notable
),
sampled_lwlock AS (
    -- A stock server has none of the counters above, but their causes show as LWLock waits.
    SELECT cause.finding,
           name,
           wait_time,
           concat('Probable cause of ', waits, ' sampled waits for the LWLock ', name,
                  '; a stock server does not count it'),
           cause.advice || ' If that is the cause, the pg_contention patch series removes it.',
           true
    FROM lwlocks
    JOIN (VALUES
          ('LockManager', 'fast-path overflow',
           'Lock fewer relations: let the planner prune partitions, and drop unused indexes. '
           'From PostgreSQL 18 on, raising max_locks_per_transaction helps too.'),
          ('SInvalRead', 'cache resets', 'Reuse temporary tables, do less DDL, and close idle connections.'),
          ('SInvalWrite', 'cache resets', 'Reuse temporary tables, do less DDL, and close idle connections.')
         ) cause (name, finding, advice) USING (name),
         period
    WHERE sampled AND waits >= 10 AND wait_time >= notable
)
SELECT finding, wait_time, evidence, advice, subject, removed_by_patches
FROM (SELECT DISTINCT ON (finding, subject) *  -- a table can have a dropped one's name
      FROM (TABLE hot_row
            UNION ALL TABLE ddl_queue
            UNION ALL TABLE idle_transaction
            UNION ALL TABLE prepared_transaction
            UNION ALL TABLE fastpath_overflow
            UNION ALL TABLE cache_resets
            UNION ALL TABLE hot_partition
            UNION ALL TABLE sleeping_spinlock
            UNION ALL TABLE sampled_lwlock) candidates
      ORDER BY finding, subject, wait_time DESC) findings
ORDER BY wait_time DESC NULLS LAST, finding, subject;
END;

COMMENT ON FUNCTION contention.diagnosis() IS 'Behind the view diagnosis; use that.';

CREATE VIEW contention.diagnosis AS
SELECT * FROM contention.diagnosis();

GRANT SELECT ON contention.diagnosis TO PUBLIC;

COMMENT ON VIEW contention.diagnosis IS
    'What the statistics and the waits in progress point to, costliest first. Empty on a healthy server: a finding needs 500 ms of waiting and 0.1% of the time since the last reset, or 1000 fast-path overflows that are 1% of weak locks and one a second, or 3 cache resets and one in ten minutes. Unique key: finding, subject.';
COMMENT ON COLUMN contention.diagnosis.finding IS
    'hot row, DDL queue, idle transaction, prepared transaction, fast-path overflow, cache resets, hot LWLock partition or sleeping spinlock.';
COMMENT ON COLUMN contention.diagnosis.wait_time IS
    'The waiting that goes with it, in milliseconds. One wait can count towards several findings. NULL if the cost is not a wait.';
COMMENT ON COLUMN contention.diagnosis.evidence IS
    'The figures, sessions and statements that led to the finding.';
COMMENT ON COLUMN contention.diagnosis.advice IS
    'The next step.';
COMMENT ON COLUMN contention.diagnosis.subject IS
    'The table, process, lock or call site that it is about.';
COMMENT ON COLUMN contention.diagnosis.removed_by_patches IS
    'True on a stock server if the patch series removes the probable cause.';
