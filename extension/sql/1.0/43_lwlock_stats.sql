
-- LWLocks, spinlocks, and the durations of all waits.

CREATE FUNCTION contention.lwlock_stats(
    OUT name text,
    OUT instance integer,
    OUT shared_acquires bigint,
    OUT exclusive_acquires bigint,
    OUT waits bigint,
    OUT wait_time float8,
    OUT max_wait_time float8,
    OUT spin_delays bigint)
RETURNS SETOF record
AS 'MODULE_PATHNAME', 'pgc_lwlock_stats'
LANGUAGE C VOLATILE PARALLEL RESTRICTED;

COMMENT ON FUNCTION contention.lwlock_stats() IS 'Behind the view lwlock_stats; use that.';

CREATE VIEW contention.lwlock_stats AS
SELECT * FROM contention.lwlock_stats();

GRANT SELECT ON contention.lwlock_stats TO PUBLIC;

COMMENT ON VIEW contention.lwlock_stats IS
    'Use of lightweight locks since the last reset. Unique key: name, instance.';
COMMENT ON COLUMN contention.lwlock_stats.name IS
    'The LWLock or tranche, as in pg_stat_activity.wait_event. Extensions'' tranches are included.';
COMMENT ON COLUMN contention.lwlock_stats.instance IS
    'The partition number of a partitioned lock, such as LockManager. NULL for other locks, and on a stock server.';
COMMENT ON COLUMN contention.lwlock_stats.shared_acquires IS
    'Acquisitions in shared mode, but for conditional ones. NULL on a stock server.';
COMMENT ON COLUMN contention.lwlock_stats.exclusive_acquires IS
    'Acquisitions in exclusive mode, but for conditional ones. Commits take WALWrite and ProcArray conditionally, so there waits can outnumber them. NULL on a stock server.';
COMMENT ON COLUMN contention.lwlock_stats.waits IS
    'Times that a process slept on it. A stock server counts those that a sample caught.';
COMMENT ON COLUMN contention.lwlock_stats.wait_time IS
    'Their total duration, in milliseconds.';
COMMENT ON COLUMN contention.lwlock_stats.max_wait_time IS
    'The longest of them, in milliseconds.';
COMMENT ON COLUMN contention.lwlock_stats.spin_delays IS
    'Sleeps on the spinlock of its wait list. NULL on a stock server.';

CREATE FUNCTION contention.spinlock_stats(
    OUT file text,
    OUT line integer,
    OUT function text,
    OUT collisions bigint,
    OUT spins bigint,
    OUT delays bigint,
    OUT delay_time float8)
RETURNS SETOF record
AS 'MODULE_PATHNAME', 'pgc_spinlock_stats'
LANGUAGE C VOLATILE PARALLEL RESTRICTED;

COMMENT ON FUNCTION contention.spinlock_stats() IS 'Behind the view spinlock_stats; use that.';

CREATE VIEW contention.spinlock_stats AS
SELECT * FROM contention.spinlock_stats();

GRANT SELECT ON contention.spinlock_stats TO PUBLIC;

COMMENT ON VIEW contention.spinlock_stats IS
    'Spinlock collisions since the last reset, by call site. Empty on a stock server. Unique key: file, line, function.';
COMMENT ON COLUMN contention.spinlock_stats.file IS
    'Source file of the call site. The row with NULL gathers sites for which there was no room.';
COMMENT ON COLUMN contention.spinlock_stats.line IS
    'Its line number.';
COMMENT ON COLUMN contention.spinlock_stats.function IS
    'Its C function.';
COMMENT ON COLUMN contention.spinlock_stats.collisions IS
    'Times that the spinlock was found taken.';
COMMENT ON COLUMN contention.spinlock_stats.spins IS
    'Retries made without sleeping.';
COMMENT ON COLUMN contention.spinlock_stats.delays IS
    'Times that a process gave up spinning and slept.';
COMMENT ON COLUMN contention.spinlock_stats.delay_time IS
    'Total duration of those sleeps, in milliseconds.';

CREATE FUNCTION contention.wait_histogram(
    OUT wait_type text,
    OUT name text,
    OUT upper_bound float8,
    OUT waits bigint)
RETURNS SETOF record
AS 'MODULE_PATHNAME', 'pgc_wait_histogram'
LANGUAGE C VOLATILE PARALLEL RESTRICTED;

COMMENT ON FUNCTION contention.wait_histogram() IS 'Behind the view wait_histogram; use that.';

CREATE VIEW contention.wait_histogram AS
SELECT wait_type, name, upper_bound, sum(waits)::bigint AS waits
FROM contention.wait_histogram()
GROUP BY wait_type, name, upper_bound
ORDER BY wait_type, name, upper_bound;

GRANT SELECT ON contention.wait_histogram TO PUBLIC;

COMMENT ON VIEW contention.wait_histogram IS
    'Waits since the last reset, by duration. Empty buckets are left out. Unique key: wait_type, name, upper_bound.';
COMMENT ON COLUMN contention.wait_histogram.wait_type IS
    'Lock, LWLock or Spinlock.';
COMMENT ON COLUMN contention.wait_histogram.name IS
    'The lock type, the name of the LWLock, or the file and line of the spinlock.';
COMMENT ON COLUMN contention.wait_histogram.upper_bound IS
    'The bucket has the waits longer than half of this, up to this, in milliseconds. Bounds are powers of two in microseconds; the last is Infinity.';
COMMENT ON COLUMN contention.wait_histogram.waits IS
    'Waits in this bucket alone, not cumulative.';
