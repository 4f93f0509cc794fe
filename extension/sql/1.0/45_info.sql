
-- The state of the statistics themselves.

CREATE FUNCTION contention.info(
    OUT source text,
    OUT patches text,
    OUT stats_reset timestamptz,
    OUT history_overwritten bigint,
    OUT dealloc bigint,
    OUT statement_dealloc bigint,
    OUT object_dealloc bigint,
    OUT enabled boolean)
RETURNS SETOF record
AS 'MODULE_PATHNAME', 'pgc_info'
LANGUAGE C VOLATILE PARALLEL RESTRICTED;

COMMENT ON FUNCTION contention.info() IS 'Behind the view info; use that.';

CREATE VIEW contention.info AS
SELECT * FROM contention.info();

GRANT SELECT ON contention.info TO PUBLIC;

COMMENT ON VIEW contention.info IS
    'Where the statistics come from, since when, and what has been lost. It has one row, and needs no preloading.';
COMMENT ON COLUMN contention.info.source IS
    'exact on a patched server, sampled on a stock one, and none if pg_contention is not in shared_preload_libraries.';
COMMENT ON COLUMN contention.info.patches IS
    'The patches in this server, separated by commas. NULL on a stock server.';
COMMENT ON COLUMN contention.info.stats_reset IS
    'When the statistics last started from zero: at reset(), at server start, or after a crash. NULL without preloading.';
COMMENT ON COLUMN contention.info.history_overwritten IS
    'Waits that have dropped out of lock_wait_history since then. Raise pg_contention.history_size to keep more. NULL without preloading.';
COMMENT ON COLUMN contention.info.dealloc IS
    'Statements and objects dropped since then for want of room. Raise pg_contention.max to keep more. NULL without preloading.';
COMMENT ON COLUMN contention.info.statement_dealloc IS
    'The statements among them. NULL without preloading.';
COMMENT ON COLUMN contention.info.object_dealloc IS
    'The objects among them. NULL without preloading.';
COMMENT ON COLUMN contention.info.enabled IS
    'Whether waits are being recorded. On a stock server it is also false while the sampler is not running: raise max_worker_processes. With pg_contention.enabled off, only a patched server''s own counters go on: lwlock_stats, spinlock_stats, backend_stats, and the LWLock and Spinlock rows of wait_histogram.';

CREATE FUNCTION contention.reset()
RETURNS void
AS 'MODULE_PATHNAME', 'pgc_reset'
LANGUAGE C VOLATILE PARALLEL RESTRICTED;

REVOKE ALL ON FUNCTION contention.reset() FROM PUBLIC;

COMMENT ON FUNCTION contention.reset() IS
    'Empties the history and starts all statistics from zero, for the whole server. Only superusers may call it, unless it is granted.';
