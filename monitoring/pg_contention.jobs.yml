# A configuration for justwatchcom/sql_exporter, which Debian calls
# prometheus-sql-exporter; see docs/monitoring.md.  Set the connection in your copy.
#
# Made by tools/generate/exporter-jobs from pg_contention.collector.yml.

jobs:
  - name: pg_contention
    interval: 15s
    connections:
      - postgres://contention_monitor@localhost:5432/postgres?sslmode=disable
    queries:

      - name: contention_info
        help: Always 1. The label says whether the statistics are exact or sampled.
        labels: [source]
        values: [value]
        allow_zero_rows: true
        query: |
          SELECT source, 1 AS value FROM contention.info

      - name: contention_collected_timestamp_seconds
        help: When the server last answered, by its own clock.
        labels: []
        values: [value]
        allow_zero_rows: true
        query: |
          SELECT date_part('epoch', now()) AS value

      - name: contention_waiting_sessions
        help: Sessions that wait for a heavyweight lock now.
        labels: []
        values: [value]
        allow_zero_rows: true
        query: |
          SELECT count(*) AS value FROM contention.lock_tree WHERE state = 'waiting'

      - name: contention_largest_queue_sessions
        help: The most sessions that wait behind one blocker now, directly or through others.
        labels: []
        values: [value]
        allow_zero_rows: true
        query: |
          SELECT coalesce(max(waiters), 0) AS value FROM contention.lock_tree

      - name: contention_longest_wait_seconds
        help: Age of the oldest heavyweight lock wait in progress.
        labels: []
        values: [value]
        allow_zero_rows: true
        query: |
          SELECT coalesce(max(wait_time), 0) / 1000 AS value FROM contention.lock_tree

      - name: contention_lock_waits_total
        help: Heavyweight lock waits that have ended.
        labels: [locktype, mode]
        values: [value]
        allow_zero_rows: true
        query: |
          SELECT locktype, mode, waits AS value FROM contention.lock_stats

      - name: contention_lock_wait_seconds_total
        help: Duration of the heavyweight lock waits that have ended.
        labels: [locktype, mode]
        values: [value]
        allow_zero_rows: true
        query: |
          SELECT locktype, mode, wait_time / 1000 AS value FROM contention.lock_stats

      - name: contention_lock_timeouts_total
        help: Lock waits ended by lock_timeout or statement_timeout. Patched servers only.
        labels: []
        values: [value]
        allow_zero_rows: true
        query: |
          SELECT (SELECT coalesce(sum(timeouts), 0) FROM contention.lock_stats) AS value
          FROM contention.info WHERE source = 'exact'

      - name: contention_deadlocks_total
        help: Deadlocks, from pg_stat_database.
        labels: [datname]
        values: [value]
        allow_zero_rows: true
        query: |
          SELECT datname::text, deadlocks AS value FROM pg_catalog.pg_stat_database WHERE datname IS NOT NULL

      - name: contention_lwlock_wait_seconds_total
        help: Time asleep on LWLocks, summed over partitions.
        labels: [name]
        values: [value]
        allow_zero_rows: true
        query: |
          SELECT name, sum(wait_time) / 1000 AS value FROM contention.lwlock_stats GROUP BY name

      - name: contention_spinlock_sleep_seconds_total
        help: Time asleep on spinlocks. Patched servers only.
        labels: []
        values: [value]
        allow_zero_rows: true
        query: |
          SELECT (SELECT coalesce(sum(delay_time), 0) / 1000 FROM contention.spinlock_stats) AS value
          FROM contention.info WHERE source = 'exact'

      - name: contention_fastpath_overflows_total
        help: Weak relation locks that found the fast path full. Patched servers only.
        labels: []
        values: [value]
        allow_zero_rows: true
        query: |
          SELECT sum(fastpath_overflows) AS value FROM contention.backend_stats HAVING count(fastpath_overflows) > 0

      - name: contention_cache_resets_total
        help: Times that a process had to discard all its caches. Patched servers only.
        labels: []
        values: [value]
        allow_zero_rows: true
        query: |
          SELECT sum(sinval_resets) AS value FROM contention.backend_stats HAVING count(sinval_resets) > 0

      - name: contention_findings
        help: Rows of contention.diagnosis, by kind.
        labels: [finding]
        values: [value]
        allow_zero_rows: true
        query: |
          SELECT finding, count(*) AS value FROM contention.diagnosis GROUP BY finding
