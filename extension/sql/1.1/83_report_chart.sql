
-- The report's chart, and its note on what the history lacks.  Both take the rows of
-- chart_steps as JSON, so that the report reads the samples only once.

-- Positions across are in percent and those down in pixels, so that the labels keep
-- their size on a narrow screen.  The plot is 200 pixels high.
CREATE FUNCTION contention.report_chart(since timestamptz, until timestamptz, step interval, steps jsonb)
RETURNS text
LANGUAGE sql STABLE
BEGIN ATOMIC
WITH period AS (
    SELECT 100 / greatest(date_part('epoch', until - since), 0.001) AS per_second,
           contention.chart_interval(since, until, 8) AS tick
),
bars AS (
    SELECT s.*, (SELECT sum(n) FROM unnest(sessions) n) AS total,
           round((per_second * date_part('epoch', step_start - since))::numeric, 2) AS x,
           round((per_second * date_part('epoch', step_end - since))::numeric, 2) AS x_end
    FROM period, jsonb_to_recordset(steps)
         s (step_start timestamptz, step_end timestamptz, sessions float8[], peak_waiters integer)
),
bands (band, class, label) AS (
    VALUES (1, 'cpu', 'On a CPU'), (2, 'io', 'Disk (IO)'), (3, 'lwlock', 'Internal locks (LWLock)'),
           (4, 'lock', 'Table, row and other locks'), (5, 'other', 'Other waits')
),
axis AS (
    SELECT unit, ceil(most / unit)::integer AS lines, 200 / (unit * ceil(most / unit)) AS pixels
    FROM (SELECT greatest(max(total), max(peak_waiters), 2) FROM bars) m (most),
         LATERAL (SELECT min(digit * 10 ^ power) FROM unnest('{1, 2, 5}'::float8[]) digit, generate_series(0, 6) power
                  WHERE 5 * digit * 10 ^ power >= most) u (unit)
)
SELECT concat(
    '<figure><svg class="chart" height="236" role="img" aria-label="Active sessions over time, by kind of wait">',
    '<defs><pattern id="gap" width="6" height="6" patternUnits="userSpaceOnUse" patternTransform="rotate(45)">',
    '<rect width="1.5" height="6" fill="#ccd1d7"/></pattern></defs>',
    (SELECT string_agg(format('<line class="grid" x2="100%%" y1="%1$s" y2="%1$s"/><text x="-6" y="%1$s" dy="4" text-anchor="end">%2$s</text>',
                              round(210 - line * unit * pixels), line * unit), '')
     FROM generate_series(0, lines) line),
    (SELECT string_agg(format('<line class="tick" x1="%1$s%%" x2="%1$s%%" y1="210" y2="215"/>'
                              '<text class="time%2$s" x="%1$s%%" y="229" text-anchor="middle">%3$s</text>',
                              round((per_second * date_part('epoch', at - since))::numeric, 2), number % 2,
                              to_char(at, CASE WHEN tick < interval '1 minute' THEN 'HH24:MI:SS'
                                               WHEN tick >= interval '1 day' OR at = date_trunc('day', at) THEN 'FMDD Mon'
                                               ELSE 'HH24:MI' END)), '')
     -- A narrow screen hides every second label, but never the first.
     FROM period, generate_series(date_bin(tick, since - interval '1 us', date_trunc('day', since)) + tick, until, tick)
          WITH ORDINALITY t (at, number)),
    (SELECT string_agg(concat(
         E'\n<g><title>', contention.html_times(step_start, step_end), ': ',
         coalesce(round(total::numeric, 1)::text || ' active, and up to ' || peak_waiters::text || ' waiting for a lock', 'not recorded'),
         '</title>',
         CASE WHEN sessions IS NULL THEN format('<rect class="gap" x="%s%%" width="%s%%" y="10" height="200"/>', x, x_end - x) END,
         (SELECT string_agg(format('<rect class="%s" x="%s%%" width="%s%%" y="%s" height="%s"/>', class, x, x_end - x,
                                   round((210 - top * pixels)::numeric, 1), round((sessions[band] * pixels)::numeric, 1)), '')
          -- Locks are at the bottom, where their average can be compared with their peak.
          FROM (SELECT *, sum(sessions[band]) OVER (ORDER BY class <> 'lock', band) AS top FROM bands) b
          WHERE sessions[band] > 0),
         -- An average over minutes would hide a short outage.
         CASE WHEN peak_waiters >= sessions[4] + 1 THEN format('<circle class="peak" cx="%s%%" cy="%s" r="2"/>',
                                                round((x + x_end) / 2, 2), round(210 - peak_waiters * pixels)) END,
         '</g>'), '' ORDER BY step_start)
     FROM bars),
    '</svg><figcaption><ul>',
    (SELECT string_agg(format('<li><i class="%s"></i>%s</li>', class, label), '' ORDER BY class <> 'lock', band) FROM bands),
    '<li><i class="peak"></i>Peak of lock waiters, if higher</li>',
    (SELECT '<li><i class="gap"></i>Not recorded</li>' FROM bars WHERE sessions IS NULL LIMIT 1),
    '</ul>Each bar is the average number of active sessions over ', contention.html_duration(1000 * date_part('epoch', step)),
    '.</figcaption></figure>')
FROM axis;
END;

COMMENT ON FUNCTION contention.report_chart(timestamptz, timestamptz, interval, jsonb) IS 'Internal. Use report instead.';

CREATE FUNCTION contention.report_limits(since timestamptz, until timestamptz, steps jsonb)
RETURNS text
LANGUAGE sql VOLATILE
BEGIN ATOMIC
WITH marked AS (
    SELECT *, count(*) FILTER (WHERE NOT is_short) OVER (ORDER BY step_start) AS run
    FROM jsonb_to_recordset(steps) s (step_start timestamptz, step_end timestamptz, missing_time float8, sessions float8[]),
         LATERAL (SELECT sessions IS NULL OR missing_time > 3000) m (is_short)
),
gaps AS (
    SELECT min(step_start) AS opens, max(step_end) AS closes, sum(missing_time) AS missing,
           row_number() OVER (ORDER BY sum(missing_time) DESC) AS place
    FROM marked WHERE is_short GROUP BY run
)
SELECT '<ul>' || string_agg('<li>' || note || '</li>', E'\n' ORDER BY number) || '</ul>'
FROM contention.info, unnest(ARRAY[
    (SELECT 'There are no samples for ' ||
            string_agg(contention.html_duration(missing) || ' within ' || contention.html_times(opens, closes), '; '
                       ORDER BY opens) FILTER (WHERE place <= 5) ||
            CASE WHEN count(*) > 5 THEN '; and for shorter times elsewhere' ELSE '' END ||
            '. The server was down or stalled, or its history was not being kept.'
     FROM gaps),
    CASE WHEN history_since IS NULL THEN 'The server has no history.'
         WHEN history_since > since THEN 'The history begins at ' || contention.html_times(history_since) || '.' END,
    contention.html_text(history_note),
    CASE WHEN history_damaged_files > 0 THEN
        'Damaged files in the history: ' || history_damaged_files::text || '. What was in the damaged parts is missing.' END,
    CASE WHEN history_lost_samples > 0 OR history_lost_waits > 0 THEN concat(
        'Since the server started, though perhaps not in this period, ', history_lost_samples, ' samples and ',
        history_lost_waits, ' waits could not be kept in full.') END,
    CASE WHEN history_thinned_until > since THEN
        'Up to ' || contention.html_times(history_thinned_until) || ', samples have been thinned to save space, so short peaks may be missing.' END,
    'Sessions are sampled once a second, so the findings and the chart are estimates.',
    CASE WHEN source = 'sampled' THEN 'This server does not report each lock wait, so most very short waits are not counted.' END,
    CASE WHEN current_setting('pg_contention.keep_constants')::boolean
         THEN 'Statements are shown with their constants, which may be private data.'
         ELSE 'Constants in statements are replaced by $1, $2 and so on.' END
    ]) WITH ORDINALITY notes (note, number);
END;

COMMENT ON FUNCTION contention.report_limits(timestamptz, timestamptz, jsonb) IS 'Internal. Use report instead.';
