-- Print the generated part of docs/views.md.  Run with psql -XAtq, on a server
-- that preloads pg_contention and has the extension.

CREATE FUNCTION pg_temp.cell(text) RETURNS text
RETURN regexp_replace(coalesce($1, 'NO COMMENT'), '([|<*])', '\\\1', 'g');

SELECT E'\n## Views';

SELECT format(E'\n### %s\n\n%s\n\n| Column | Type | Meaning |\n|---|---|---|\n%s',
              relname, pg_temp.cell(obj_description(c.oid, 'pg_class')),
              string_agg(format('| `%s` | %s | %s |', attname,
                                CASE WHEN atttypid IN ('float8'::regtype, 'timestamptz'::regtype)
                                     THEN t.typname ELSE format_type(atttypid, NULL) END,
                                pg_temp.cell(col_description(c.oid, attnum))),
                         E'\n' ORDER BY attnum))
FROM pg_class c
JOIN pg_attribute ON attrelid = c.oid AND attnum > 0
JOIN pg_type t ON t.oid = atttypid
WHERE relnamespace = 'contention'::regnamespace
GROUP BY c.oid, relname
ORDER BY c.oid;

SELECT E'\n## Functions\n\nFunctions whose comment begins with "Internal" are left out.\n\n| Function | Granted to | Purpose |\n|---|---|---|';

SELECT format('| `%s(%s)` | %s | %s |', proname, oidvectortypes(proargtypes),
              CASE WHEN has_function_privilege('public', oid, 'EXECUTE') THEN 'PUBLIC' ELSE 'nobody' END,
              pg_temp.cell(obj_description(oid, 'pg_proc')))
FROM pg_proc
WHERE pronamespace = 'contention'::regnamespace
  AND starts_with(obj_description(oid, 'pg_proc'), 'Internal.') IS NOT TRUE
ORDER BY proretset, proname;

SELECT E'\n## Settings\n\n| Setting | Default | Range | Takes effect at | Meaning |\n|---|---|---|---|---|';

SELECT format('| `%s` | %s | %s | %s | %s |', name, concat_ws(' ', boot_val, unit),
              CASE vartype WHEN 'bool' THEN 'on, off' ELSE concat_ws(' ', min_val, 'to', max_val, unit) END,
              CASE context WHEN 'postmaster' THEN 'restart' WHEN 'sighup' THEN 'reload' ELSE context END,
              pg_temp.cell(concat_ws(' ', short_desc, extra_desc)))
FROM pg_settings
WHERE starts_with(name, 'pg_contention.')
ORDER BY name COLLATE "C";
