# A collector for burningalchemist/sql_exporter; see docs/monitoring.md.
#
# No label holds a pid, table or statement.  A query returns no row for what
# the server cannot know.  Every value column is called "value", and the names
# start with sql_, so that the alert rules also fit the other sql_exporter,
# whose file is made from this one:
#
#     tools/generate/exporter-jobs >monitoring/pg_contention.jobs.yml

collector_name: pg_contention

metrics:
  - metric_name: sql_contention_info
    type: gauge
    help: Always 1. The label says whether the statistics are exact or sampled.
    key_labels:
      - source
    values:
      - value
    query: |
      SELECT source, 1 AS value FROM contention.info

  - metric_name: sql_contention_collected_timestamp_seconds
    type: gauge
    help: When the server last answered, by its own clock.
    values:
      - value
    query: |
      SELECT date_part('epoch', now()) AS value

  - metric_name: sql_contention_waiting_sessions
    type: gauge
    help: Sessions that wait for a heavyweight lock now.
    values:
      - value
    query: |
      SELECT count(*) AS value FROM contention.lock_tree WHERE state = 'waiting'

  - metric_name: sql_contention_largest_queue_sessions
    type: gauge
    help: The most sessions that wait behind one blocker now, directly or through others.
    values:
      - value
    query: |
      SELECT coalesce(max(waiters), 0) AS value FROM contention.lock_tree

  - metric_name: sql_contention_longest_wait_seconds
    type: gauge
    help: Age of the oldest heavyweight lock wait in progress.
    values:
      - value
    query: |
      SELECT coalesce(max(wait_time), 0) / 1000 AS value FROM contention.lock_tree

  - metric_name: sql_contention_lock_waits_total
    type: counter
    help: Heavyweight lock waits that have ended.
    key_labels:
      - locktype
      - mode
    values:
      - value
    query: |
      SELECT locktype, mode, waits AS value FROM contention.lock_stats

  - metric_name: sql_contention_lock_wait_seconds_total
    type: counter
    help: Duration of the heavyweight lock waits that have ended.
    key_labels:
      - locktype
      - mode
    values:
      - value
    query: |
      SELECT locktype, mode, wait_time / 1000 AS value FROM contention.lock_stats

  - metric_name: sql_contention_lock_timeouts_total
    type: counter
    help: Lock waits ended by lock_timeout or statement_timeout. Patched servers only.
    values:
      - value
    query: |
      SELECT (SELECT coalesce(sum(timeouts), 0) FROM contention.lock_stats) AS value
      FROM contention.info WHERE source = 'exact'

  # From core, which counts them on a stock server too.  A sum would fall when a
  # database is dropped, and Prometheus would read what is left as new deadlocks.
  - metric_name: sql_contention_deadlocks_total
    type: counter
    help: Deadlocks, from pg_stat_database.
    key_labels:
      - datname
    values:
      - value
    query: |
      SELECT datname::text, deadlocks AS value FROM pg_catalog.pg_stat_database WHERE datname IS NOT NULL

  - metric_name: sql_contention_lwlock_wait_seconds_total
    type: counter
    help: Time asleep on LWLocks, summed over partitions.
    key_labels:
      - name
    values:
      - value
    query: |
      SELECT name, sum(wait_time) / 1000 AS value FROM contention.lwlock_stats GROUP BY name

  - metric_name: sql_contention_spinlock_sleep_seconds_total
    type: counter
    help: Time asleep on spinlocks. Patched servers only.
    values:
      - value
    query: |
      SELECT (SELECT coalesce(sum(delay_time), 0) / 1000 FROM contention.spinlock_stats) AS value
      FROM contention.info WHERE source = 'exact'

  - metric_name: sql_contention_fastpath_overflows_total
    type: counter
    help: Weak relation locks that found the fast path full. Patched servers only.
    values:
      - value
    query: |
      SELECT sum(fastpath_overflows) AS value FROM contention.backend_stats HAVING count(fastpath_overflows) > 0

  - metric_name: sql_contention_cache_resets_total
    type: counter
    help: Times that a process had to discard all its caches. Patched servers only.
    values:
      - value
    query: |
      SELECT sum(sinval_resets) AS value FROM contention.backend_stats HAVING count(sinval_resets) > 0

  - metric_name: sql_contention_findings
    type: gauge
    help: Rows of contention.diagnosis, by kind.
    key_labels:
      - finding
    values:
      - value
    query: |
      SELECT finding, count(*) AS value FROM contention.diagnosis GROUP BY finding
