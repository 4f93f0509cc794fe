
-- The report's lists: blockers, lock trees and deadlocks.  Each is NULL if it is empty.

CREATE FUNCTION contention.report_blockers(since timestamptz, until timestamptz)
RETURNS text
LANGUAGE sql VOLATILE
BEGIN ATOMIC
SELECT '<table><thead><tr><th>Who, and the statement that took the lock</th><th>Waiting caused</th><th>When</th></tr></thead><tbody>' ||
       string_agg(concat(
           '<tr><td>', coalesce(contention.html_name(application_name), contention.html_text(kind), 'Others, or not known'),
           '<span class="aside">', ' as ' || contention.html_name(usename), ' in ' || contention.html_name(datname),
           ', on ' || contention.html_name(object), '</span>',
           coalesce(contention.html_statement(lock_query),
                    '<span class="aside">. Which statement took the lock is not known. Its latest was</span>' || contention.html_statement(query)),
           '</td><td><b>', contention.html_duration(wait_time), '</b> in ', to_char(waits, 'FM999,999,999,999'),
           CASE waits WHEN 1 THEN '&nbsp;wait' ELSE '&nbsp;waits' END,
           '<div class="share" style="width:', round(100 * wait_time / greatest(most, 1)), '%"></div></td><td>',
           contention.html_times(first_seen, last_seen), '</td></tr>'), E'\n' ORDER BY ordinality) FILTER (WHERE ordinality <= 10) ||
       '</tbody></table>' ||
       coalesce('<p class="aside">The other ' || (count(*) - 10)::text || ' caused ' ||
                contention.html_duration(sum(wait_time) FILTER (WHERE ordinality > 10)) || ' of waiting.</p>', '')
FROM (SELECT *, max(wait_time) OVER () AS most FROM contention.top_blockers(since, until) WITH ORDINALITY) b;
END;

COMMENT ON FUNCTION contention.report_blockers(timestamptz, timestamptz) IS 'Internal. Use report instead.';

-- "steps" has the rows of chart_steps.  Trees are looked for at the three worst of its peaks.
CREATE FUNCTION contention.report_trees(steps jsonb)
RETURNS text
LANGUAGE sql VOLATILE
BEGIN ATOMIC
WITH peaks AS (
    SELECT peak_time, longest_wait_time
    FROM (SELECT *, lag(cost, 1, 0) OVER by_time AS before, lead(cost, 1, 0) OVER by_time AS after
          FROM jsonb_to_recordset(steps) s (step_start timestamptz, peak_waiters integer, peak_time timestamptz,
                                            longest_wait float8, longest_wait_time timestamptz),
               coalesce(peak_waiters * longest_wait, 0) cost
          WINDOW by_time AS (ORDER BY step_start)) s
    WHERE cost >= 1000 AND cost >= before AND cost > after
    ORDER BY cost DESC
    LIMIT 3
),
moments AS MATERIALIZED (
    SELECT DISTINCT at FROM peaks, unnest(ARRAY[peak_time, longest_wait_time]) at
),
-- lock_tree_at has the shape, and activity the names and the whole statements.
sessions AS MATERIALIZED (
    SELECT DISTINCT ON (at, pid) at, pid, application_name, query, lock_query, object, mode
    FROM moments, contention.activity(at, at)
),
lines AS MATERIALIZED (
    SELECT at, t.ordinality, depth, t.state, waiters, wait_time, application_name, object, mode, lock_query,
           CASE WHEN t.pid IS NULL THEN tree ELSE query END AS query,
           count(*) FILTER (WHERE depth = 0) OVER in_order AS tree,
           count(*) FILTER (WHERE waiters > 0) OVER in_order AS branch
    FROM moments CROSS JOIN contention.lock_tree_at(at) WITH ORDINALITY t LEFT JOIN sessions USING (at, pid)
    WINDOW in_order AS (PARTITION BY at ORDER BY t.ordinality)
),
-- Of the trees with one culprit and one object, the worst stands for all.
worst AS (
    SELECT *
    FROM (SELECT DISTINCT ON (culprit, object) *
          FROM (SELECT at, tree, count(*) - 1 AS waiters, sum(wait_time) AS cost, min(object) AS object,
                       min(concat(application_name, ' ', lock_query)) FILTER (WHERE depth = 0) AS culprit
                FROM lines GROUP BY at, tree) t
          WHERE cost >= 1000
          ORDER BY culprit, object, cost DESC) t
    ORDER BY cost DESC
    LIMIT 3
),
-- Sessions at the end of one branch share a line if they run the same statement.
folded AS (
    SELECT at, tree, depth, state, application_name, query, object, mode, count(*) AS sessions,
           max(wait_time) AS wait_time, min(lock_query) AS lock_query,
           row_number() OVER (PARTITION BY at, tree ORDER BY min(ordinality)) AS line
    FROM lines
    GROUP BY at, tree, branch, waiters, depth, state, application_name, query, object, mode
)
SELECT string_agg(concat(
    '<article><h3>', contention.html_times(w.at), ': ', w.waiters,
    CASE w.waiters WHEN 1 THEN ' session' ELSE ' sessions' END, ' waiting</h3><ul class="tree">',
    (SELECT concat(
         string_agg(concat(
             '<li', CASE WHEN depth > 0 THEN concat(' class="waiter" style="margin-left:', least(depth, 6), 'em"') END, '>',
             CASE WHEN sessions > 1 THEN concat(sessions, ' sessions of ') END,
             coalesce(contention.html_name(application_name), CASE state WHEN 'prepared' THEN 'A transaction' ELSE 'an unnamed application' END),
             CASE WHEN wait_time IS NULL THEN ' was ' || contention.html_text(state)
                  ELSE concat(' had waited ', CASE WHEN sessions > 1 THEN 'up to ' END, contention.html_duration(wait_time),
                              '<span class="aside">', ' for ' || contention.html_name(f.object),
                              ' (' || contention.html_text(mode) || ')', '</span>') END,
             CASE WHEN depth = 0 AND lock_query <> query
                  THEN '. It took the lock with' || contention.html_statement(lock_query) || 'and its latest statement was' END,
             contention.html_statement(query), '</li>'), E'\n' ORDER BY line) FILTER (WHERE line <= 8),
         '<li class="aside">and ' || (sum(sessions) FILTER (WHERE line > 8))::text || ' more</li>')
     FROM folded f WHERE (f.at, f.tree) = (w.at, w.tree)),
    '</ul></article>'), E'\n' ORDER BY cost DESC)
FROM worst w;
END;

COMMENT ON FUNCTION contention.report_trees(jsonb) IS 'Internal. Use report instead.';

-- Deadlocks between the same statements are shown once, with their latest members.
CREATE FUNCTION contention.report_deadlocks(since timestamptz, until timestamptz)
RETURNS text
LANGUAGE sql VOLATILE
BEGIN ATOMIC
WITH cycles AS (
    SELECT min(detected_at) AS detected_at,
           array_agg(concat_ws(' ', datname, application_name, query) ORDER BY application_name, query) AS shape,
           string_agg(concat(
               '<li>', coalesce(contention.html_name(application_name), 'An unnamed application'),
               CASE WHEN victim THEN ', whose statement failed,' END, ' waited', ' for ' || contention.html_name(object),
               ' in database ' || contention.html_name(datname), contention.html_statement(query),
               '<span class="aside">The lock in its way was taken with</span>' || contention.html_statement(blocker_lock_query),
               '</li>'), E'\n' ORDER BY ordinality) AS members
    FROM contention.past_deadlocks(since, until) WITH ORDINALITY
    GROUP BY deadlock_id
),
shapes AS (
    SELECT DISTINCT ON (shape) members, detected_at AS last_seen, min(detected_at) OVER alike AS first_seen,
           count(*) OVER alike AS times
    FROM cycles
    WINDOW alike AS (PARTITION BY shape)
    ORDER BY shape, detected_at DESC
)
SELECT string_agg(concat('<article><h3>', CASE times WHEN 1 THEN 'Once' ELSE concat(times, ' times') END, ': ',
                         contention.html_times(first_seen, last_seen), '</h3><ul class="tree">', members, '</ul></article>'),
                  E'\n' ORDER BY place) FILTER (WHERE place <= 5) ||
       coalesce('<p class="aside">Deadlocks between other statements: ' || (sum(times) FILTER (WHERE place > 5))::text || '.</p>', '')
FROM (SELECT *, row_number() OVER (ORDER BY times DESC, last_seen DESC) AS place FROM shapes) s;
END;

COMMENT ON FUNCTION contention.report_deadlocks(timestamptz, timestamptz) IS 'Internal. Use report instead.';
