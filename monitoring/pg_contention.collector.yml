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
    help: Always 1. The label source is exact on a patched server, and sampled on a stock one.
    key_labels:
      - source
    values:
      - value
    query: |
      SELECT source, 1 AS value FROM contention.info

  - metric_name: sql_contention_collected_timestamp_seconds
    type: gauge
    help: Unix time, by the server's clock, at which it last answered the exporter.
    values:
      - value
    query: |
      SELECT date_part('epoch', now()) AS value

  - metric_name: sql_contention_waiting_sessions
    type: gauge
    help: Sessions that are waiting for a lock now, in all databases.
    values:
      - value
    query: |
      SELECT count(*) AS value FROM contention.lock_tree WHERE state = 'waiting'

  - metric_name: sql_contention_largest_queue_sessions
    type: gauge
    help: Sessions in the largest queue behind one blocker now, counting those that wait behind other waiters.
    values:
      - value
    query: |
      SELECT coalesce(max(waiters), 0) AS value FROM contention.lock_tree

  - metric_name: sql_contention_longest_wait_seconds
    type: gauge
    help: How long the oldest lock wait that is still going on has lasted.
    values:
      - value
    query: |
      SELECT coalesce(max(wait_time), 0) / 1000 AS value FROM contention.lock_tree

  - metric_name: sql_contention_lock_waits_total
    type: counter
    help: Lock waits that have ended. A stock server misses most of the very short ones.
    key_labels:
      - locktype
      - mode
    values:
      - value
    query: |
      SELECT locktype, mode, waits AS value FROM contention.lock_stats

  - metric_name: sql_contention_lock_wait_seconds_total
    type: counter
    help: Time spent in lock waits. A wait is added when it ends.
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
    help: Deadlocks in each database, as counted by pg_stat_database.
    key_labels:
      - datname
    values:
      - value
    query: |
      SELECT datname::text, deadlocks AS value FROM pg_catalog.pg_stat_database WHERE datname IS NOT NULL

  - metric_name: sql_contention_lwlock_wait_seconds_total
    type: counter
    help: Time spent waiting for each kind of LWLock. These locks guard the server's shared memory.
    key_labels:
      - name
    values:
      - value
    query: |
      SELECT name, sum(wait_time) / 1000 AS value FROM contention.lwlock_stats GROUP BY name

  - metric_name: sql_contention_spinlock_sleep_seconds_total
    type: counter
    help: Time spent sleeping because a spinlock was taken. Patched servers only.
    values:
      - value
    query: |
      SELECT (SELECT coalesce(sum(delay_time), 0) / 1000 FROM contention.spinlock_stats) AS value
      FROM contention.info WHERE source = 'exact'

  - metric_name: sql_contention_fastpath_overflows_total
    type: counter
    help: Locks on tables and indexes that went to the slower, shared lock table because the session's fast-path slots were full. Patched servers only.
    values:
      - value
    query: |
      SELECT sum(fastpath_overflows) AS value FROM contention.backend_stats HAVING count(fastpath_overflows) > 0

  - metric_name: sql_contention_cache_resets_total
    type: counter
    help: Times that a process fell behind on catalog changes and had to discard all its caches and plans. Patched servers only.
    values:
      - value
    query: |
      SELECT sum(sinval_resets) AS value FROM contention.backend_stats HAVING count(sinval_resets) > 0

  - metric_name: sql_contention_findings
    type: gauge
    help: Findings of each kind in contention.diagnosis, which covers the last 15 minutes.
    key_labels:
      - finding
    values:
      - value
    query: |
      SELECT finding, count(*) AS value FROM contention.diagnosis GROUP BY finding

  # The metrics by database have a row only for a database in which somebody waits.
  # They read lock_tree, which has one row for each session.  lock_waits has one for
  # each waiter and each of its blockers, and starts workers to look up tables' names.
  - metric_name: sql_contention_database_waiting_sessions
    type: gauge
    help: Sessions of this database that are waiting for a lock now.
    key_labels:
      - datname
    values:
      - value
    query: |
      SELECT d.datname::text, count(*) AS value
      FROM contention.lock_tree t
      JOIN pg_catalog.pg_stat_get_activity(NULL) a USING (pid)
      JOIN pg_catalog.pg_database d ON d.oid = a.datid
      WHERE t.state = 'waiting'
      GROUP BY 1

  # Each tree starts with its root, at depth 0.  root_pid would not tell prepared transactions apart.
  - metric_name: sql_contention_database_largest_queue_sessions
    type: gauge
    help: The most sessions of this database that are waiting because of one culprit now.
    key_labels:
      - datname
    values:
      - value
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

  - metric_name: sql_contention_database_longest_wait_seconds
    type: gauge
    help: How long the oldest lock wait that is still going on in this database has lasted.
    key_labels:
      - datname
    values:
      - value
    query: |
      SELECT d.datname::text, coalesce(max(wait_time), 0) / 1000 AS value
      FROM contention.lock_tree t
      JOIN pg_catalog.pg_stat_get_activity(NULL) a USING (pid)
      JOIN pg_catalog.pg_database d ON d.oid = a.datid
      WHERE t.state = 'waiting'
      GROUP BY 1

  - metric_name: sql_contention_database_blocked_sessions
    type: gauge
    help: Sessions of database datname that are waiting now because of a culprit in database culprit_datname.
    key_labels:
      - datname
      - culprit_datname
    values:
      - value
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
