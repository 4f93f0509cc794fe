
-- The report's page: its head, its style and the order of its sections.

CREATE FUNCTION contention.report_head(title text)
RETURNS text
LANGUAGE sql STABLE
RETURN concat(
    E'<!DOCTYPE html>\n<html lang="en">\n<head>\n<meta charset="',
    -- The page reaches its file in the client's encoding, which browsers know by another name.
    (SELECT CASE
         WHEN encoding IN ('UTF8', 'SQL_ASCII') THEN 'utf-8'
         WHEN encoding ~ '^LATIN([7-9]|10)' THEN concat('iso-8859-', substr(encoding, 6)::integer + 6)
         ELSE translate(replace(replace(encoding, 'WIN', 'windows-'), 'KOI8', 'koi8-'), '_', '-') END
     FROM CAST(pg_client_encoding() AS text) encoding),
    $html$">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'">
<meta name="viewport" content="width=device-width, initial-scale=1">
<title>$html$, title, $html$</title>
<style>
body { max-width: 58rem; margin: 2rem auto; padding: 0 1rem; font: 15px/1.45 system-ui, sans-serif;
       color: #1c2128; background: #fff; overflow-wrap: anywhere; print-color-adjust: exact }
h1 { font-size: 1.6em; line-height: 1.25; margin: .3em 0 .7em }
h2 { font-size: 1.2em; margin: 1.8em 0 .5em; padding-bottom: .2em; border-bottom: 1px solid #ccd1d7 }
h3 { font-size: 1em; margin: 1.2em 0 .4em }
p { margin: 0 0 .4em }
bdi { font-weight: 600 }
h1 bdi, h3 bdi { font-weight: inherit; color: #a32a15 }
code { display: block; margin: .2em 0 .35em; padding: .2em .5em; border-radius: 3px; background: #f1f3f5;
       font: .87em/1.4 ui-monospace, monospace; white-space: pre-line; unicode-bidi: isolate }
header, .aside, figcaption, dt, th, footer { color: #555e68 }
.aside bdi { font-weight: inherit }
.notice { margin: .8em 0; padding: .4em .8em; border-left: 4px solid #d9a400; background: #fff8e0 }
a { color: inherit }
dl { display: grid; grid-template-columns: 9em minmax(0, 1fr); gap: .5em 1em; margin: 0 }
dt { font-weight: 600 }
dd { margin: 0 }
figure { margin: 0 }
figcaption, footer { font-size: .87em }
figcaption ul { display: flex; flex-wrap: wrap; gap: .1em 1.2em; margin: .4em 0 .2em; padding: 0; list-style: none }
figcaption i { display: inline-block; width: .85em; height: .85em; margin-right: .4em; vertical-align: -.08em }
.chart { display: block; width: calc(100% - 56px); margin-left: 36px; overflow: visible }
.chart text { font-size: 12px; fill: #555e68 }
.chart rect, .chart line { shape-rendering: crispEdges }
.grid { stroke: #e3e6ea }
.tick { stroke: #555e68 }
.lock { fill: #c23b22; background: #c23b22 }
.cpu { fill: #a9d8b8; background: #a9d8b8 }
.io { fill: #5b9bd5; background: #5b9bd5 }
.lwlock { fill: #f2bd4e; background: #f2bd4e }
.other { fill: #a59cb8; background: #a59cb8 }
.peak { fill: #4a1006; background: #4a1006; border-radius: 50% }
i.peak { transform: scale(.5) }
.gap { fill: url(#gap); background: repeating-linear-gradient(135deg, #aab1b9 0 1.5px, #fff 0 4px) }
table { width: 100%; margin-bottom: .5em; border-collapse: collapse; table-layout: fixed }
th { font-size: .87em; text-align: left }
th + th { width: 12.5em }
th, td { padding: .45em 1em .35em 0; border-bottom: 1px solid #e3e6ea; vertical-align: top }
.share { height: 5px; min-width: 1px; margin-top: .3em; background: #c23b22 }
.tree { margin: 0; padding: 0; list-style: none }
.waiter { padding-left: .7em; border-left: 2px solid #ccd1d7 }
footer { margin-top: 2em }
@media screen and (max-width: 600px) {
    body { margin: 1rem auto }
    h1 { font-size: 1.3em }
    dl, table, tbody, tr, td { display: block }
    dd { margin-bottom: .6em }
    thead, .time0 { display: none }
    tr { padding: .5em 0; border-bottom: 1px solid #e3e6ea }
    td { padding: 0; border: 0 }
}
@page { margin: 16mm }
@media print {
    body { max-width: none; margin: 0; padding: 0; font-size: 10pt }
    h1, h2, h3, h2 + p { break-after: avoid }
    article, figure, tr, li { break-inside: avoid }
}
</style>
</head>
$html$);

COMMENT ON FUNCTION contention.report_head(text) IS 'Internal. Use report instead.';

CREATE FUNCTION contention.report(since timestamptz DEFAULT NULL, until timestamptz DEFAULT NULL)
RETURNS text
LANGUAGE sql VOLATILE
SET jit = off
BEGIN ATOMIC
WITH period AS MATERIALIZED (
    SELECT p.since AS opens, p.until AS closes, step, s.*
    FROM contention.chart_period(since, until) p,
         contention.chart_interval(p.since, p.until, 150) step,
         LATERAL (SELECT coalesce(jsonb_agg(s), '[]') AS steps, count(sessions) > 0 AS has_samples,
                         sum(missing_time) FILTER (WHERE sessions IS NULL OR missing_time > 3000) AS missing
                  FROM contention.chart_steps(p.since, p.until, step) s) s
),
findings AS MATERIALIZED (
    SELECT f.* FROM period, contention.report_findings(opens, closes) f
)
SELECT concat(
    contention.report_head('PostgreSQL waits, ' || contention.html_times(opens, closes)),
    E'<body>\n<header>PostgreSQL waits', ' on ' || contention.html_name(current_setting('cluster_name')),
    CASE WHEN pg_is_in_recovery() THEN ' (a standby)' END, ' &middot; ',
    contention.html_times(opens, closes), contention.html_text(to_char(closes, ' TZ')), E'</header>\n',
    coalesce((SELECT '<h1>' || title || '</h1>' || body FROM findings WHERE place = 1),
             CASE WHEN NOT has_samples
                  THEN '<h1>Nothing was recorded in this period</h1><p>This page cannot say whether sessions waited.</p>'
                  WHEN missing IS NOT NULL
                  THEN '<h1>No notable waiting, but the record has gaps</h1><p>While samples were taken, sessions '
                       'did not spend much of their time waiting. This page cannot speak for the rest of the period.</p>'
                  ELSE '<h1>No notable waiting</h1><p>Sessions did not spend much of their time waiting, and there is '
                       'nothing to change. If the application was slow, look at its queries and at the CPU.</p>' END),
    (SELECT '<p class="notice"><a href="#findings">Also found</a>: ' ||
            string_agg(title, '; ' ORDER BY place) FILTER (WHERE place <= 4) ||
            CASE WHEN max(place) > 4 THEN concat('; and ', max(place) - 4, ' more') ELSE '' END || '.</p>'
     FROM findings WHERE place > 1),
    '<p class="notice">The record lacks ' || contention.html_duration(missing) ||
    ' of this period. See <a href="#limits">what was not recorded</a>.</p>',

    CASE WHEN has_samples THEN concat(
        E'\n<h2>Sessions by kind of wait</h2>\n', contention.report_chart(opens, closes, step, steps)) END,
    (SELECT E'\n<h2 id="findings">Other findings</h2>\n' ||
            string_agg('<article><h3>' || title || '</h3>' || body || '</article>', E'\n' ORDER BY place) FILTER (WHERE place <= 8) ||
            coalesce('<p class="aside">Smaller still: ' || string_agg(title, '; ' ORDER BY place) FILTER (WHERE place > 8) || '.</p>', '')
     FROM findings WHERE place > 1),
    E'\n<h2>Top blockers</h2>\n',
    coalesce('<p class="aside">Each wait is charged to the session at the head of its queue.</p>' ||
             contention.report_blockers(opens, closes), '<p>No lock wait was recorded.</p>'),
    E'\n<h2>The worst lock trees</h2>\n',
    coalesce('<p class="aside">An indented session waited for the one that it is indented under.</p>' ||
             contention.report_trees(steps), '<p>No sample has a queue whose waits add up to a second.</p>'),
    E'\n<h2>Deadlocks</h2>\n', coalesce(contention.report_deadlocks(opens, closes), '<p>None was recorded.</p>'),
    -- This comes last, because damage is found by reading.
    E'\n<h2 id="limits">What was not recorded</h2>\n', contention.report_limits(opens, closes, steps),
    E'\n<footer>Written by pg_contention on ', contention.html_text(to_char(clock_timestamp(), 'FMDD Mon YYYY "at" HH24:MI TZ')),
    ', from PostgreSQL ', contention.html_text(current_setting('server_version')), E'.</footer>\n</body>\n</html>')
FROM period;
END;

COMMENT ON FUNCTION contention.report(timestamptz, timestamptz) IS
    'A period as one HTML page that needs no network or scripts: findings, a chart of sessions by kind of wait, top blockers, the worst lock trees and deadlocks.';
