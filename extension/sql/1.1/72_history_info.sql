
-- The state of the history's files, and removing them.

CREATE FUNCTION contention.history_info(
    OUT history_since timestamptz,
    OUT history_thinned_until timestamptz,
    OUT history_bytes bigint,
    OUT history_lost_samples bigint,
    OUT history_lost_waits bigint,
    OUT history_damaged_files integer,
    OUT history_note text)
RETURNS SETOF record
AS 'MODULE_PATHNAME', 'pgc_history_info'
LANGUAGE C STRICT VOLATILE PARALLEL RESTRICTED ROWS 1;

COMMENT ON FUNCTION contention.history_info() IS
    'Internal. Use the view info instead.';

CREATE OR REPLACE VIEW contention.info AS
SELECT * FROM contention.info(), contention.history_info();

COMMENT ON COLUMN contention.info.history_since IS
    'How far back the history''s files reach. NULL if there are none.';
COMMENT ON COLUMN contention.info.history_thinned_until IS
    'Up to this time, some of the files have fewer than one sample a second. NULL if none is thinned.';
COMMENT ON COLUMN contention.info.history_bytes IS
    'Disk space that the files take, which pg_contention.max_disk limits.';
COMMENT ON COLUMN contention.info.history_lost_samples IS
    'Seconds since the server started whose samples could not be written.';
COMMENT ON COLUMN contention.info.history_lost_waits IS
    'How many waits the history''s files have lost since the server started. This includes waits that were only counted, because their role had used up its share of the disk.';
COMMENT ON COLUMN contention.info.history_damaged_files IS
    'Files that were found damaged or cut short when they were read.';
COMMENT ON COLUMN contention.info.history_note IS
    'Why no history is being written, or what is wrong with its files. NULL if all is well.';

CREATE FUNCTION contention.forget()
RETURNS void
AS 'MODULE_PATHNAME', 'pgc_forget'
LANGUAGE C STRICT VOLATILE PARALLEL UNSAFE;

REVOKE ALL ON FUNCTION contention.forget() FROM PUBLIC;

COMMENT ON FUNCTION contention.forget() IS
    'Does what reset() does, and deletes the history''s files too. Only superusers may call it, unless it is granted.';
