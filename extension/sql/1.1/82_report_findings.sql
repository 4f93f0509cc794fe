
-- The report's opening: what happened, when, who caused it and what to change.
-- The findings and the advice are those of diagnose.  Findings with one culprit
-- are told as one story, which names the application instead of a pid.

CREATE FUNCTION contention.report_findings(
    since timestamptz,
    until timestamptz,
    OUT place bigint,
    OUT title text,
    OUT body text)
RETURNS SETOF record
LANGUAGE sql VOLATILE ROWS 10
BEGIN ATOMIC
WITH period AS MATERIALIZED (
    SELECT ARRAY(SELECT e FROM contention.past_evidence(since, until) e) AS evidence
),
-- Each finding about a lock, with the evidence that its words were made from
found AS MATERIALIZED (
    SELECT f.*, e, (e).object, (e).datname, (e).root_application_name AS culprit, (e).root_lock_query AS lock_query,
           (e).cause IS NOT NULL AND f.finding IN ('idle transaction', 'idle advisory lock', 'long transaction',
                                                   'backup', 'autovacuum', 'prepared transaction') AS has_culprit
    FROM period
         CROSS JOIN contention.findings(period.evidence, is_now => false) WITH ORDINALITY f
         LEFT JOIN LATERAL (
             SELECT e FROM unnest(period.evidence) e
             WHERE e.first_seen = f.first_seen AND e.last_seen = f.last_seen AND e.object IS NOT NULL AND NOT e.is_rest
               AND f.finding IN ('idle transaction', 'idle advisory lock', 'long transaction', 'backup', 'autovacuum',
                                 'prepared transaction', 'DDL queue', 'hot row', 'advisory lock', 'deadlock',
                                 'lock wait', 'foreign key', 'duplicate key')
               AND contention.finding_evidence(f.finding, e, NULL) = f.evidence
             LIMIT 1) source ON true
),
-- A DDL queue joins its culprit's story if that covers all of it.
placed AS (
    SELECT f.*, coalesce((
        SELECT min(c.ordinality)
        FROM found c
        WHERE c.has_culprit AND (f.has_culprit OR f.finding = 'DDL queue')
          AND (c.object, c.datname, c.culprit, c.lock_query) IS NOT DISTINCT FROM (f.object, f.datname, f.culprit, f.lock_query)
        HAVING f.has_culprit OR (min(c.first_seen) <= f.first_seen + interval '2 s' AND
                                 max(c.last_seen) >= f.last_seen - interval '2 s')), f.ordinality) AS story
    FROM found f
),
stories AS (
    SELECT head.finding, head.subject, head.evidence, head.e, head.has_culprit, whole.*,
           -- Whatever has a name makes a better headline than the sum of all that has none.
           row_number() OVER (ORDER BY head.finding = 'assorted waits', whole.wait_time DESC NULLS LAST, whole.story) AS place,
           coalesce(contention.html_name(head.culprit), CASE
               WHEN (head.e).root_state = 'prepared' THEN 'A prepared transaction'
               WHEN starts_with((head.e).root_state, 'autovacuum') THEN 'Autovacuum'
               ELSE 'A session with no application name' END) AS who,
           contention.html_name(head.object) AS what,
           1000 * date_part('epoch', whole.last_seen - whole.first_seen) > 2 * whole.longest + 10000 AS recurs
    FROM (SELECT story, min(first_seen) AS first_seen, max(last_seen) AS last_seen,
                 coalesce(sum(wait_time) FILTER (WHERE has_culprit), max(wait_time)) AS wait_time,
                 least(1, coalesce(sum(share) FILTER (WHERE has_culprit), max(share))) AS share,
                 max((e).most) AS most, max((e).longest) AS longest,
                 count(DISTINCT (e).root_pid) FILTER (WHERE has_culprit) AS culprits,
                 string_agg(DISTINCT '<p>' || contention.html_text(advice) || '</p>', '') AS advice,
                 max((e).blocker_query) FILTER (WHERE finding = 'DDL queue' AND NOT (e).blocker_holds) AS queued_query,
                 max((e).query) FILTER (WHERE finding = 'DDL queue') AS stuck_query,
                 bool_or(removed_by_patches) AS removed_by_patches
          FROM placed GROUP BY story) whole
         JOIN found head ON head.ordinality = whole.story
),
told AS (
    SELECT stories.place,
        concat(CASE WHEN recurs THEN 'At times, from ' END,
               contention.html_times(first_seen, last_seen), contention.html_text(to_char(last_seen, ' TZ'))) AS times,
        CASE
            WHEN has_culprit THEN concat(
                who, ' kept ', CASE most WHEN 1 THEN 'a session' ELSE concat('up to ', most, ' sessions') END,
                ' waiting for ', what)
            WHEN finding = 'DDL queue' AND what IS NOT NULL THEN 'Statements queued behind a strong lock on ' || what
            WHEN finding = 'hot row' AND what IS NOT NULL THEN 'Sessions queued for the same rows of ' || what
            WHEN finding = 'advisory lock' AND what IS NOT NULL THEN 'Sessions took turns at ' || what
            WHEN finding = 'deadlock' AND what IS NOT NULL THEN 'Transactions deadlocked on ' || what
            WHEN finding = 'lock wait' AND what IS NOT NULL THEN 'Sessions waited for ' || what
            WHEN finding = 'assorted waits' THEN 'Many small waits added up'
            ELSE contention.html_text(upper(left(finding, 1)) || substr(finding, 2)) || coalesce(': ' || contention.html_name(subject), '')
        END AS title,
        CASE
            WHEN what IS NULL THEN contention.html_text(evidence)
            WHEN finding = 'deadlock' THEN concat(
                'The server broke ', (e).count, CASE (e).count WHEN 1 THEN ' deadlock' ELSE ' deadlocks' END,
                ' in database ' || contention.html_name((e).datname), ' by making a statement fail.')
            ELSE concat(
                CASE most WHEN 1 THEN 'One session at a time' ELSE concat('Up to ', most, ' sessions at once') END,
                ' waited for ', what, ' in database ' || contention.html_name((e).datname),
                CASE WHEN longest >= 500 THEN ', for up to ' || contention.html_duration(longest) END,
                '. Their waits add up to ', contention.html_duration(wait_time),
                ', which is ' || CASE WHEN share < 0.01 THEN 'under 1' ELSE round(100 * share)::text END ||
                '% of the time that all sessions were active', '.',
                ' A statement that waited: ' || contention.html_statement(coalesce(stuck_query, (e).query)))
        END AS happened,
        CASE
            WHEN what IS NULL THEN NULL
            WHEN finding = 'deadlock' THEN concat(
                'Both sides.', CASE WHEN (e).count > 1 THEN ' Here is one case.' END, ' The statement that failed',
                ', in ' || contention.html_name((e).application_name) || ',', ' was ', contention.html_statement((e).query),
                ' and the other side ran ' || contention.html_statement((e).blocker_query))
            WHEN finding IN ('hot row', 'advisory lock') THEN concat(
                'No single session: the lock kept changing hands.',
                ' One holder was ' || contention.html_name((e).root_application_name) || '.',
                ' It took the lock with ' || contention.html_statement((e).root_lock_query))
            WHEN (e).root_state IS NOT NULL THEN concat(
                who, CASE WHEN culprits > 1 THEN concat(', in at least ', culprits, ' sessions,') END,
                CASE WHEN NOT has_culprit THEN ', at least once,' END,
                CASE
                    WHEN starts_with((e).root_state, 'idle in') THEN ' held the lock while it sat idle in an open transaction.'
                    WHEN (e).root_state = 'idle' THEN ' held the lock while it sat idle.'
                    WHEN (e).root_state = 'active' THEN ' held the lock while it was at work.'
                    ELSE ' held the lock.' END,
                coalesce(' It took the lock with ' || contention.html_statement((e).root_lock_query, 1024),
                         ' Which statement took the lock is not known. Its latest was ' ||
                         contention.html_statement((e).root_query)),
                ' This statement had to wait for it, and made later ones wait too: ' || contention.html_statement(queued_query),
                CASE WHEN recurs THEN ' This happened more than once, and the table and the statements are from one '
                                      'of those times. The top blockers below may have others.' END)
        END AS cause,
        concat(advice, CASE WHEN removed_by_patches THEN '<p>The pg_contention patch series removes this cause.</p>' END) AS change
    FROM stories
)
SELECT place, title, concat(
           '<dl><dt>What happened</dt><dd>', happened, '</dd>',
           '<dt>When</dt><dd>', times, '</dd>',
           '<dt>Who caused it</dt><dd>' || cause || '</dd>',
           '<dt>What to change</dt><dd>', change, '</dd></dl>')
FROM told;
END;

COMMENT ON FUNCTION contention.report_findings(timestamptz, timestamptz) IS 'Internal. Use report instead.';
