
-- Counters by process.

CREATE FUNCTION contention.backend_stats(
    OUT pid integer,
    OUT backend_type text,
    OUT userid oid,
    OUT dbid oid,
    OUT application_name text,
    OUT lock_waits bigint,
    OUT lock_wait_time float8,
    OUT lwlock_waits bigint,
    OUT lwlock_wait_time float8,
    OUT fastpath_grants bigint,
    OUT fastpath_overflows bigint,
    OUT fastpath_conflicts bigint,
    OUT fastpath_transfers bigint,
    OUT vxid_materialized bigint,
    OUT sinval_sent bigint,
    OUT sinval_received bigint,
    OUT sinval_resets bigint)
RETURNS SETOF record
AS 'MODULE_PATHNAME', 'pgc_backend_stats'
LANGUAGE C VOLATILE PARALLEL RESTRICTED;

COMMENT ON FUNCTION contention.backend_stats() IS 'Behind the view backend_stats; use that.';

CREATE VIEW contention.backend_stats AS
SELECT * FROM contention.backend_stats();

GRANT SELECT ON contention.backend_stats TO PUBLIC;

COMMENT ON VIEW contention.backend_stats IS
    'Lock and invalidation counters of each process since the last reset. A role without pg_read_all_stats sees NULL for the type and counters of other roles'' processes. Unique key: pid.';
COMMENT ON COLUMN contention.backend_stats.pid IS
    'Process ID. The row with NULL has the total of all processes that have exited.';
COMMENT ON COLUMN contention.backend_stats.backend_type IS
    'Kind of process, such as client backend or autovacuum worker.';
COMMENT ON COLUMN contention.backend_stats.userid IS
    'Role that it logged in as.';
COMMENT ON COLUMN contention.backend_stats.dbid IS
    'Database that it is connected to.';
COMMENT ON COLUMN contention.backend_stats.application_name IS
    'Its application_name.';
COMMENT ON COLUMN contention.backend_stats.lock_waits IS
    'Its waits for heavyweight locks.';
COMMENT ON COLUMN contention.backend_stats.lock_wait_time IS
    'Their total duration, in milliseconds.';
COMMENT ON COLUMN contention.backend_stats.lwlock_waits IS
    'Its sleeps on LWLocks.';
COMMENT ON COLUMN contention.backend_stats.lwlock_wait_time IS
    'Their total duration, in milliseconds.';
COMMENT ON COLUMN contention.backend_stats.fastpath_grants IS
    'Weak relation locks that it took by the fast path. NULL on a stock server.';
COMMENT ON COLUMN contention.backend_stats.fastpath_overflows IS
    'Weak relation locks that went to the main lock table because its fast path was full. NULL on a stock server.';
COMMENT ON COLUMN contention.backend_stats.fastpath_conflicts IS
    'Weak relation locks that went to the main lock table because a strong lock might conflict. NULL on a stock server.';
COMMENT ON COLUMN contention.backend_stats.fastpath_transfers IS
    'Fast-path locks that it moved to the main lock table. NULL on a stock server.';
COMMENT ON COLUMN contention.backend_stats.vxid_materialized IS
    'Virtual transaction locks that it moved to the main lock table, to wait for them. NULL on a stock server.';
COMMENT ON COLUMN contention.backend_stats.sinval_sent IS
    'Cache invalidation messages that it sent. NULL on a stock server.';
COMMENT ON COLUMN contention.backend_stats.sinval_received IS
    'Cache invalidation messages that it received. NULL on a stock server.';
COMMENT ON COLUMN contention.backend_stats.sinval_resets IS
    'Times that it missed messages, and had to discard all its caches and plans. NULL on a stock server.';
