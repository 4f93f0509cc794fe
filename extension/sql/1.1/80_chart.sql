
-- Sessions by kind of wait over time: the steps of a chart, and the chart in text.

-- The period that a chart shows.  It ends now at the latest, and one of more than
-- a month begins no earlier than the history does.
CREATE FUNCTION contention.chart_period(INOUT since timestamptz, INOUT until timestamptz)
LANGUAGE sql VOLATILE
BEGIN ATOMIC
SELECT CASE WHEN since IS NULL THEN ending - interval '1 hour'
            WHEN since < ending - interval '32 days'
                THEN greatest(since, least((SELECT history_since FROM contention.info), ending - interval '1 hour'))
            ELSE since END,
       ending
FROM (SELECT CASE WHEN until IS NULL THEN now ELSE least(until, greatest(now, since)) END
      FROM clock_timestamp() now) p (ending);
END;

COMMENT ON FUNCTION contention.chart_period(timestamptz, timestamptz) IS 'Internal. Use activity_chart or report instead.';

-- The shortest round interval that cuts a period into no more than so many parts.
CREATE FUNCTION contention.chart_interval(since timestamptz, until timestamptz, parts integer)
RETURNS interval
LANGUAGE sql IMMUTABLE PARALLEL SAFE
RETURN (SELECT make_interval(secs => coalesce(min(seconds) FILTER (WHERE seconds >= shortest), 86400 * ceil(shortest / 86400)))
        FROM unnest('{2, 5, 10, 15, 30, 60, 120, 300, 600, 900, 1800, 3600, 7200, 10800, 21600, 43200}'::float8[]) seconds,
             (SELECT (date_part('epoch', until) - date_part('epoch', since) - 1) / parts) l (shortest)
        GROUP BY shortest);

COMMENT ON FUNCTION contention.chart_interval(timestamptz, timestamptz, integer) IS
    'Internal. Use activity_chart or report instead.';

-- A row for every step, with or without samples, from one scan of the history.
-- "sessions" has the averages for CPU, IO, LWLock, Lock and all other waits, and is
-- NULL without samples.  The last four columns are about heavyweight locks.
CREATE FUNCTION contention.chart_steps(
    since timestamptz,
    until timestamptz,
    step interval,
    OUT step_start timestamptz,
    OUT step_end timestamptz,
    OUT missing_time float8,
    OUT sessions float8[],
    OUT peak_waiters integer,
    OUT peak_time timestamptz,
    OUT longest_wait float8,
    OUT longest_wait_time timestamptz)
RETURNS SETOF record
LANGUAGE sql VOLATILE ROWS 100
SET jit = off
BEGIN ATOMIC
WITH sampled AS (
    SELECT s.step_start AS start, max(s.sampled_time) AS sampled_time,
           ARRAY[coalesce(sum(s.sessions) FILTER (WHERE wait_event_type = 'CPU'), 0),
                 coalesce(sum(s.sessions) FILTER (WHERE wait_event_type = 'IO'), 0),
                 coalesce(sum(s.sessions) FILTER (WHERE wait_event_type = 'LWLock'), 0),
                 coalesce(sum(s.sessions) FILTER (WHERE wait_event_type = 'Lock'), 0),
                 coalesce(sum(s.sessions) FILTER (WHERE wait_event_type NOT IN ('CPU', 'IO', 'LWLock', 'Lock')), 0)] AS bands,
           coalesce(max(s.peak_sessions) FILTER (WHERE wait_event_type = 'Lock'), 0) AS peak,
           max(s.peak_time) FILTER (WHERE wait_event_type = 'Lock') AS peak_at,
           max(s.longest_wait) FILTER (WHERE wait_event_type = 'Lock') AS longest,
           max(s.longest_wait_time) FILTER (WHERE wait_event_type = 'Lock') AS longest_at
    FROM contention.activity_summary(since, until, step) s
    GROUP BY 1
)
-- A full join, so that activity_summary checks its arguments even if there is no step.
SELECT opens, closes, greatest(0, 1000 * date_part('epoch', closes - opens) - coalesce(sampled_time, 0)),
       bands, peak, peak_at, longest, longest_at
FROM generate_series(date_bin(step, since, timestamptz '2000-01-01 00:00+00'), until, step) start
     FULL JOIN sampled USING (start),
     LATERAL (SELECT greatest(start, since), least(start + step, until)) edges (opens, closes)
-- The sample of a sliver at either end is as likely as not outside the period.
WHERE bands IS NOT NULL OR closes - opens >= least(interval '2 s', until - since)
ORDER BY start;
END;

COMMENT ON FUNCTION contention.chart_steps(timestamptz, timestamptz, interval) IS
    'Internal. Use activity_chart or report instead.';

CREATE FUNCTION contention.activity_chart(
    since timestamptz DEFAULT NULL,
    until timestamptz DEFAULT NULL,
    OUT step_start timestamptz,
    OUT active numeric,
    OUT peak_lock_waiters integer,
    OUT chart text)
RETURNS SETOF record
LANGUAGE sql VOLATILE ROWS 30
SET jit = off
BEGIN ATOMIC
WITH steps AS MATERIALIZED (
    SELECT s.*, (SELECT sum(n) FROM unnest(s.sessions) n) AS total
    FROM contention.chart_period(since, until) p,
         contention.chart_steps(p.since, p.until, contention.chart_interval(p.since, p.until, 30)) s
),
-- The longest bar has 60 characters, unless that gives one session more than 10.
scale AS (
    SELECT 60 / greatest(max(total), 6) AS width FROM steps
)
SELECT *
FROM (SELECT NULL::timestamptz, NULL::numeric, NULL::integer, '. CPU   o IO   = LWLock   # Lock   ~ other waits'
      UNION ALL
      SELECT date_trunc('second', s.step_start), round(total::numeric, 1), peak_waiters,
             CASE WHEN sessions IS NULL THEN '(not recorded)' ELSE concat(
                 -- Rounding where each band ends keeps the whole bar's length right.
                 (SELECT string_agg(repeat(mark, (round(top * width) - round((top - n) * width))::integer), '' ORDER BY band)
                  FROM (SELECT *, sum(n) OVER (ORDER BY band) AS top
                        FROM unnest(sessions, '{., o, =, #, ~}'::text[]) WITH ORDINALITY u (n, mark, band)) b),
                 CASE WHEN missing_time > 5000 THEN ' (partly recorded)' END) END
      FROM steps s, scale) lines
ORDER BY 1 NULLS FIRST;
END;

COMMENT ON FUNCTION contention.activity_chart(timestamptz, timestamptz) IS
    'The average number of active sessions by kind of wait, as a bar of text for each of about 30 steps of a period. The first row is the legend.';
