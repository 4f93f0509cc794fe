
-- The rules of the view diagnosis, over the history's files.

CREATE FUNCTION contention.past_evidence(since timestamptz, until timestamptz)
RETURNS SETOF contention.evidence
AS 'MODULE_PATHNAME', 'pgc_past_evidence'
LANGUAGE C VOLATILE PARALLEL RESTRICTED;

COMMENT ON FUNCTION contention.past_evidence(timestamptz, timestamptz) IS
    'Internal. Use diagnose instead.';

CREATE FUNCTION contention.diagnose(
    since timestamptz DEFAULT NULL,
    until timestamptz DEFAULT NULL,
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
BEGIN ATOMIC
SELECT * FROM contention.findings(ARRAY(SELECT e FROM contention.past_evidence(since, until) e), is_now => false);
END;

COMMENT ON FUNCTION contention.diagnose(timestamptz, timestamptz) IS
    'The view diagnosis for a period in the past. It never offers a process to end.';
