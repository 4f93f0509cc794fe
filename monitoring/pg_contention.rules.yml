# Prometheus alert rules for either sql_exporter; see docs/monitoring.md.

groups:
  - name: pg_contention
    rules:
      # A hot row has a long queue that moves, and one slow waiter is no outage.
      - alert: PostgresLockQueueBlocked
        expr: sql_contention_largest_queue_sessions >= 3 and sql_contention_longest_wait_seconds > 10
        for: 1m
        labels:
          severity: critical
        annotations:
          summary: "{{ $value }} sessions wait behind one blocker"
          description: contention.lock_tree shows the queue, and whom to cancel.

      # The same for each database.  Let Alertmanager inhibit the alert above while this one fires.
      # The culprit's database is no label, since a change of culprit would then page again.
      - alert: PostgresDatabaseLockQueueBlocked
        expr: sql_contention_database_largest_queue_sessions >= 3 and sql_contention_database_longest_wait_seconds > 10
        for: 1m
        labels:
          severity: critical
        annotations:
          summary: "{{ $value }} sessions of database {{ $labels.datname }} wait because of one culprit"
          description: >-
            {{ with printf "topk(1, sql_contention_database_blocked_sessions{instance=%q, host=%q, datname=%q})"
            $labels.instance $labels.host $labels.datname | query }}Most of the waiting comes from a culprit in database
            {{ . | first | label "culprit_datname" }}. {{ end }}The view contention.blockers names the culprit and says what to do.

      # Too few sessions wait to make a queue, but one of them may never get its lock.
      - alert: PostgresDatabaseLongLockWait
        expr: sql_contention_database_longest_wait_seconds > 300 unless sql_contention_database_largest_queue_sessions >= 3
        for: 1m
        labels:
          severity: warning
        annotations:
          summary: "A session of database {{ $labels.datname }} has waited {{ $value | humanizeDuration }} for a lock"
          description: The view contention.blockers names the culprit and says what to do.

      - alert: PostgresDeadlocks
        expr: increase(sql_contention_deadlocks_total[10m]) > 0
        labels:
          severity: warning
        annotations:
          summary: "Deadlocks in database {{ $labels.datname }}"
          description: The view contention.deadlocks has the statements. Make the transactions take their locks in the same order.

      # A stock server does not count resets, but their cause shows as waits for the invalidation queue.
      - alert: PostgresCacheResets
        expr: |
          increase(sql_contention_cache_resets_total[5m]) >= 5
          or (
            sum without (name) (rate(sql_contention_lwlock_wait_seconds_total{name=~"SInvalRead|SInvalWrite"}[5m])) > 0.05
            unless sql_contention_cache_resets_total
          )
        for: 10m
        labels:
          severity: warning
        annotations:
          summary: Sessions keep losing their caches
          description: Some session runs DDL or creates temporary tables very often. On a patched server, it has the highest sinval_sent in contention.backend_stats.

      # justwatchcom's exporter goes on serving old values when its queries fail or hang.
      - alert: PostgresContentionNotCollected
        expr: |
          time() - sql_contention_collected_timestamp_seconds > 120
          or sql_exporter_last_scrape_failed{sql_job="pg_contention"} == 1
          or absent(sql_contention_collected_timestamp_seconds)
        for: 5m
        labels:
          severity: warning
        annotations:
          summary: Lock metrics are missing or out of date
          description: Until this is fixed, the other lock alerts may stay silent or be wrong. Look for the cause in the exporter's log.
