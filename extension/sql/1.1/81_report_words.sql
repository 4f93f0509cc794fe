
-- How the report writes texts, names, statements and times.  Whatever comes from a
-- session goes through html_text, and only ever between tags, never in an attribute.

CREATE FUNCTION contention.html_text(plain text)
RETURNS text
LANGUAGE sql IMMUTABLE PARALLEL SAFE
RETURN regexp_replace(replace(replace(replace(replace(plain, '&', '&amp;'), '<', '&lt;'), '>', '&gt;'), '"', '&quot;'),
                      E'[\\x01-\\x08\\x0b\\x0c\\x0e-\\x1f\\x7f]', '&#xfffd;', 'g');

COMMENT ON FUNCTION contention.html_text(text) IS 'Internal. Use report instead.';

-- <bdi> keeps a right-to-left name from reordering the sentence around it.
CREATE FUNCTION contention.html_name(name text)
RETURNS text
LANGUAGE sql IMMUTABLE PARALLEL SAFE
RETURN '<bdi>' || contention.html_text(nullif(name, '')) || '</bdi>';

COMMENT ON FUNCTION contention.html_name(text) IS 'Internal. Use report instead.';

CREATE FUNCTION contention.html_statement(query text, width integer DEFAULT 240)
RETURNS text
LANGUAGE sql IMMUTABLE PARALLEL SAFE
RETURN '<code>' || contention.html_text(left(query, width)) ||
       CASE WHEN length(query) > width THEN '&hellip;' ELSE '' END || '</code>';

COMMENT ON FUNCTION contention.html_statement(text, integer) IS 'Internal. Use report instead.';

CREATE FUNCTION contention.html_duration(ms float8)
RETURNS text
LANGUAGE sql STABLE PARALLEL SAFE
RETURN CASE
    WHEN ms < 999.5 THEN round(ms)::text || '&nbsp;ms'
    WHEN ms < 9950 THEN trim_scale(round(ms::numeric / 1000, 1))::text || '&nbsp;s'
    WHEN ms < 119500 THEN round(ms / 1000)::text || '&nbsp;s'
    WHEN ms < 7170000 THEN trim_scale(round(ms::numeric / 60000, (ms < 600000)::integer))::text || '&nbsp;min'
    ELSE trim_scale(round(ms::numeric / 3600000, 1))::text || '&nbsp;h' END;

COMMENT ON FUNCTION contention.html_duration(float8) IS 'Internal. Use report instead.';

CREATE FUNCTION contention.html_times(first timestamptz, last timestamptz DEFAULT NULL)
RETURNS text
LANGUAGE sql STABLE PARALLEL SAFE
RETURN to_char(first, 'FMDD"&nbsp;"Mon, HH24:MI:SS') || CASE
    WHEN last IS NULL OR date_trunc('second', last) = date_trunc('second', first) THEN ''
    WHEN last::date = first::date THEN to_char(last, '" to "HH24:MI:SS')
    ELSE to_char(last, '" to "FMDD"&nbsp;"Mon, HH24:MI:SS') END;

COMMENT ON FUNCTION contention.html_times(timestamptz, timestamptz) IS 'Internal. Use report instead.';
