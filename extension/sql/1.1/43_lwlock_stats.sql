
-- lwlock_stats tells writers' turns and untimed sleeps from other waits.

CREATE FUNCTION contention.lwlock_stats_1_1(
    OUT name text,
    OUT instance integer,
    OUT shared_acquires bigint,
    OUT exclusive_acquires bigint,
    OUT waits bigint,
    OUT wait_time float8,
    OUT max_wait_time float8,
    OUT spin_delays bigint,
    OUT turn_waits bigint,
    OUT turn_wait_time float8,
    OUT untimed_waits bigint)
RETURNS SETOF record
AS 'MODULE_PATHNAME', 'pgc_lwlock_stats_1_1'
LANGUAGE C VOLATILE PARALLEL RESTRICTED;

COMMENT ON FUNCTION contention.lwlock_stats_1_1() IS 'Internal. Use the view lwlock_stats instead.';

CREATE OR REPLACE VIEW contention.lwlock_stats AS
SELECT * FROM contention.lwlock_stats_1_1();

COMMENT ON COLUMN contention.lwlock_stats.turn_waits IS
    'How many of the waits were by readers that held back to let a starved writer in; see lwlock_starvation_timeout. NULL on a stock server.';
COMMENT ON COLUMN contention.lwlock_stats.turn_wait_time IS
    'The part of wait_time that those readers waited, in milliseconds. NULL on a stock server.';
COMMENT ON COLUMN contention.lwlock_stats.untimed_waits IS
    'How many of the waits happened while track_lwlock_timing was off. The time columns leave these waits out, and are NULL if no wait was timed. NULL on a stock server.';
