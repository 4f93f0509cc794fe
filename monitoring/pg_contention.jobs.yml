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
        help: Always 1. The label source is exact on a patched server, and sampled on a stock one.
        labels: [source]
        values: [value]
        allow_zero_rows: true
        query: |
          SELECT source, 1 AS value FROM contention.info

      - name: contention_collected_timestamp_seconds
        help: Unix time, by the server's clock, at which it last answered the exporter.
        labels: []
        values: [value]
        allow_zero_rows: true
        query: |
          SELECT date_part('epoch', now()) AS value

      - name: contention_waiting_sessions
        help: Sessions that are waiting for a lock now, in all databases.
        labels: []
        values: [value]
        allow_zero_rows: true
        query: |
          SELECT count(*) AS value FROM contention.lock_tree WHERE state = 'waiting'

      - name: contention_largest_queue_sessions
        help: Sessions in the largest queue behind one blocker now, counting those that wait behind other waiters.
        labels: []
        values: [value]
        allow_zero_rows: true
        query: |
          SELECT coalesce(max(waiters), 0) AS value FROM contention.lock_tree

      - name: contention_longest_wait_seconds
        help: How long the oldest lock wait that is still going on has lasted.
        labels: []
        values: [value]
        allow_zero_rows: true
        query: |
          SELECT coalesce(max(wait_time), 0) / 1000 AS value FROM contention.lock_tree

      - name: contention_lock_waits_total
        help: Lock waits that have ended. A stock server misses most of the very short ones.
        labels: [locktype, mode]
        values: [value]
        allow_zero_rows: true
        query: |
          SELECT locktype, mode, waits AS value FROM contention.lock_stats

      - name: contention_lock_wait_seconds_total
        help: Time spent in lock waits. A wait is added when it ends.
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
        help: Deadlocks in each database, as counted by pg_stat_database.
        labels: [datname]
        values: [value]
        allow_zero_rows: true
        query: |
          SELECT datname::text, deadlocks AS value FROM pg_catalog.pg_stat_database WHERE datname IS NOT NULL

      - name: contention_lwlock_wait_seconds_total
        help: Time spent waiting for each kind of LWLock. These locks guard the server's shared memory.
        labels: [name]
        values: [value]
        allow_zero_rows: true
        query: |
          SELECT name, sum(wait_time) / 1000 AS value FROM contention.lwlock_stats GROUP BY name

      - name: contention_spinlock_sleep_seconds_total
        help: Time spent sleeping because a spinlock was taken. Patched servers only.
        labels: []
        values: [value]
        allow_zero_rows: true
        query: |
          SELECT (SELECT coalesce(sum(delay_time), 0) / 1000 FROM contention.spinlock_stats) AS value
          FROM contention.info WHERE source = 'exact'

      - name: contention_fastpath_overflows_total
        help: Locks on tables and indexes that went to the slower, shared lock table because the session's fast-path slots were full. Patched servers only.
        labels: []
        values: [value]
        allow_zero_rows: true
        query: |
          SELECT sum(fastpath_overflows) AS value FROM contention.backend_stats HAVING count(fastpath_overflows) > 0

      - name: contention_cache_resets_total
        help: Times that a process fell behind on catalog changes and had to discard all its caches and plans. Patched servers only.
        labels: []
        values: [value]
        allow_zero_rows: true
        query: |
          SELECT sum(sinval_resets) AS value FROM contention.backend_stats HAVING count(sinval_resets) > 0

      - name: contention_findings
        help: Findings of each kind in contention.diagnosis, which covers the last 15 minutes.
        labels: [finding]
        values: [value]
        allow_zero_rows: true
        query: |
          SELECT finding, count(*) AS value FROM contention.diagnosis GROUP BY finding

      - name: contention_database_waiting_sessions
        help: Sessions of this database that are waiting for a lock now.
        labels: [datname]
        values: [value]
        allow_zero_rows: true
        query: |
          SELECT d.datname::text, count(*) AS value
          FROM contention.lock_tree t
          JOIN pg_catalog.pg_stat_get_activity(NULL) a USING (pid)
          JOIN pg_catalog.pg_database d ON d.oid = a.datid
          WHERE t.state = 'waiting'
          GROUP BY 1

      - name: contention_database_largest_queue_sessions
        help: The most sessions of this database that are waiting because of one culprit now.
        labels: [datname]
        values: [value]
        allow_zero_rows: true
        query: |
          SELECT datname::text, max(sessions) AS value
          FROM (SELECT d.datname, count(*) AS sessions
          FROM (SELECT pid, state, count(*) FILTER (WHERE depth = 0) OVER (ORDER BY ordinality) AS queue
          FROM contention.lock_tree() WITH ORDINALITY) t
          JOIN pg_catalog.pg_stat_get_activity(NULL) a USING (pid)
          JOIN pg_catalog.pg_database d ON d.oid = a.datid
          WHERE t.state = 'waiting'
          GROUP BY d.datname, queue) queues
          GROUP BY 1

      - name: contention_database_longest_wait_seconds
        help: How long the oldest lock wait that is still going on in this database has lasted.
        labels: [datname]
        values: [value]
        allow_zero_rows: true
        query: |
          SELECT d.datname::text, coalesce(max(wait_time), 0) / 1000 AS value
          FROM contention.lock_tree t
          JOIN pg_catalog.pg_stat_get_activity(NULL) a USING (pid)
          JOIN pg_catalog.pg_database d ON d.oid = a.datid
          WHERE t.state = 'waiting'
          GROUP BY 1

      - name: contention_database_blocked_sessions
        help: Sessions of database datname that are waiting now because of a culprit in database culprit_datname.
        labels: [datname, culprit_datname]
        values: [value]
        allow_zero_rows: true
        query: |
          WITH members AS (
          SELECT t.state, t.ordinality, d.datname, count(*) FILTER (WHERE depth = 0) OVER (ORDER BY ordinality) AS queue
          FROM contention.lock_tree() WITH ORDINALITY t
          LEFT JOIN pg_catalog.pg_stat_get_activity(NULL) a USING (pid)
          LEFT JOIN pg_catalog.pg_prepared_xact() p ON t.pid IS NULL AND t.tree = quote_literal(p.gid)
          LEFT JOIN pg_catalog.pg_database d ON d.oid = coalesce(a.datid, p.dbid))
          SELECT datname::text, coalesce(culprit::text, '(none)') AS culprit_datname, count(*) AS value
          FROM (SELECT *, first_value(datname) OVER (PARTITION BY queue ORDER BY ordinality) AS culprit FROM members) m
          WHERE state = 'waiting' AND datname IS NOT NULL
          GROUP BY 1, 2
