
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

COMMENT ON FUNCTION contention.backend_stats_1_1() IS 'Internal. Use the view backend_stats instead.';

CREATE OR REPLACE VIEW contention.backend_stats AS
SELECT * FROM contention.backend_stats_1_1();

COMMENT ON COLUMN contention.backend_stats.row_queue_joins IS
    'Times that it entered the queue for a row that others were updating; see row_lock_queues. NULL on a stock server.';
COMMENT ON COLUMN contention.backend_stats.row_queue_waits IS
    'How often it had to sleep in such a queue, behind another session. NULL on a stock server.';
COMMENT ON COLUMN contention.backend_stats.row_queue_overtakes IS
    'Times that it took a free row ahead of the row''s queue, while the first in line was waking up. NULL on a stock server.';
COMMENT ON COLUMN contention.backend_stats.lock_yields IS
    'How often one of its lock requests stood aside to let other sessions pass; see lock_yield_timeout. NULL on a stock server.';
COMMENT ON COLUMN contention.backend_stats.lock_yield_passes IS
    'How many locks it got without waiting because another session''s request was standing aside. NULL on a stock server.';
COMMENT ON COLUMN contention.backend_stats.notify_group_commits IS
    'How many of its commits after NOTIFY let the next such commit start before their own WAL was flushed; see notify_group_commit. NULL on a stock server.';
COMMENT ON COLUMN contention.backend_stats.notify_order_waits IS
    'How many of its commits after NOTIFY had to wait for an earlier one to become visible. NULL on a stock server.';
