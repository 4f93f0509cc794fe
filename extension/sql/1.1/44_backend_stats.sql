
-- backend_stats counts what the patched server's queues did.

CREATE FUNCTION contention.backend_stats_1_1(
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
    OUT sinval_resets bigint,
    OUT row_queue_joins bigint,
    OUT row_queue_waits bigint,
    OUT row_queue_overtakes bigint,
    OUT lock_yields bigint,
    OUT lock_yield_passes bigint,
    OUT notify_group_commits bigint,
    OUT notify_order_waits bigint)
RETURNS SETOF record
AS 'MODULE_PATHNAME', 'pgc_backend_stats_1_1'
LANGUAGE C VOLATILE PARALLEL RESTRICTED;

COMMENT ON FUNCTION contention.backend_stats_1_1() IS 'Behind the view backend_stats; use that.';

CREATE OR REPLACE VIEW contention.backend_stats AS
SELECT * FROM contention.backend_stats_1_1();

COMMENT ON COLUMN contention.backend_stats.row_queue_joins IS
    'Times that it entered the queue for a row that others were updating; see row_lock_queues. NULL on a stock server.';
COMMENT ON COLUMN contention.backend_stats.row_queue_waits IS
    'Of those, the times that it slept behind another session in the queue. NULL on a stock server.';
COMMENT ON COLUMN contention.backend_stats.row_queue_overtakes IS
    'Times that it took a free row ahead of the row''s queue, while the first in line was waking up. NULL on a stock server.';
COMMENT ON COLUMN contention.backend_stats.lock_yields IS
    'Times that a lock request of its stood aside; see lock_yield_timeout. NULL on a stock server.';
COMMENT ON COLUMN contention.backend_stats.lock_yield_passes IS
    'Locks that it got at once, and would have queued for had another session''s request not stood aside. NULL on a stock server.';
COMMENT ON COLUMN contention.backend_stats.notify_group_commits IS
    'Its commits after NOTIFY that let the next one begin before their WAL was flushed; see notify_group_commit. NULL on a stock server.';
COMMENT ON COLUMN contention.backend_stats.notify_order_waits IS
    'Its commits after NOTIFY that slept until an earlier one was visible. NULL on a stock server.';
