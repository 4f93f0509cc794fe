# For "promtool test rules": when each alert fires, and when it must not.

rule_files:
  - ../../monitoring/pg_contention.rules.yml

tests:
  - name: a queue must be long, old and lasting
    interval: 1m
    input_series:
      - {series: 'sql_contention_largest_queue_sessions{instance="stuck"}', values: 0 7 7 7 0}
      - {series: 'sql_contention_longest_wait_seconds{instance="stuck"}', values: 0 20 80 140 0}
      - {series: 'sql_contention_largest_queue_sessions{instance="hot row"}', values: 50x4}
      - {series: 'sql_contention_longest_wait_seconds{instance="hot row"}', values: 0.2x4}
      - {series: 'sql_contention_largest_queue_sessions{instance="one waiter"}', values: 1x4}
      - {series: 'sql_contention_longest_wait_seconds{instance="one waiter"}', values: 60+60x4}
    alert_rule_test:
      - {alertname: PostgresLockQueueBlocked, eval_time: 1m}
      - alertname: PostgresLockQueueBlocked
        eval_time: 2m
        exp_alerts:
          - exp_labels: {instance: stuck, severity: critical}
            exp_annotations:
              summary: 7 sessions wait behind one blocker
              description: contention.lock_tree shows the queue, and whom to cancel.
      - {alertname: PostgresLockQueueBlocked, eval_time: 4m}

  - name: the waiters' database is paged once, and told where the culprit is
    interval: 1m
    input_series:
      - {series: 'sql_contention_database_largest_queue_sessions{instance="a", datname="shop"}', values: _ 7 7 7 stale}
      - {series: 'sql_contention_database_longest_wait_seconds{instance="a", datname="shop"}', values: _ 320 380 440 stale}
      - {series: 'sql_contention_database_blocked_sessions{instance="a", datname="shop", culprit_datname="shop"}', values: _ 1 1 7 stale}
      - {series: 'sql_contention_database_blocked_sessions{instance="a", datname="shop", culprit_datname="hr"}', values: _ 7 7 stale}
      - {series: 'sql_contention_database_blocked_sessions{instance="b", datname="shop", culprit_datname="other"}', values: 50x4}
      - {series: 'sql_contention_database_largest_queue_sessions{instance="b", datname="shop"}', values: 50x4}
      - {series: 'sql_contention_database_longest_wait_seconds{instance="b", datname="shop"}', values: 0.2x4}
      - {series: 'sql_contention_database_largest_queue_sessions{instance="b", datname="batch"}', values: 1x4}
      - {series: 'sql_contention_database_longest_wait_seconds{instance="b", datname="batch"}', values: 260+60x4}
    alert_rule_test:
      - {alertname: PostgresDatabaseLockQueueBlocked, eval_time: 1m}
      - alertname: PostgresDatabaseLockQueueBlocked
        eval_time: 2m
        exp_alerts:
          - exp_labels: {instance: a, datname: shop, severity: critical}
            exp_annotations:
              summary: 7 sessions of database shop wait because of one culprit
              description: Most of the waiting comes from a culprit in database hr. The view contention.blockers names the culprit and says what to do.
      - alertname: PostgresDatabaseLockQueueBlocked
        eval_time: 3m
        exp_alerts:
          - exp_labels: {instance: a, datname: shop, severity: critical}
            exp_annotations:
              summary: 7 sessions of database shop wait because of one culprit
              description: Most of the waiting comes from a culprit in database shop. The view contention.blockers names the culprit and says what to do.
      - {alertname: PostgresDatabaseLockQueueBlocked, eval_time: 4m}
      - {alertname: PostgresDatabaseLongLockWait, eval_time: 1m}
      - alertname: PostgresDatabaseLongLockWait
        eval_time: 2m
        exp_alerts:
          - exp_labels: {instance: b, datname: batch, severity: warning}
            exp_annotations:
              summary: A session of database batch has waited 6m 20s for a lock
              description: The view contention.blockers names the culprit and says what to do.

  - name: only a new deadlock counts
    interval: 1m
    input_series:
      - {series: 'sql_contention_deadlocks_total{datname="shop"}', values: 0 0 1x20}
      - {series: 'sql_contention_deadlocks_total{datname="old"}', values: 9x22}
      - {series: 'sql_contention_deadlocks_total{datname="reset"}', values: 9 9 0x20}
    promql_expr_test:
      - expr: count by (datname) (ALERTS{alertname="PostgresDeadlocks", alertstate="firing"})
        eval_time: 3m
        exp_samples: [{labels: '{datname="shop"}', value: 1}]
    alert_rule_test:
      - {alertname: PostgresDeadlocks, eval_time: 15m}

  - name: resets must go on, and waits stand in for them only on a stock server
    interval: 1m
    input_series:
      - {series: 'sql_contention_cache_resets_total{instance="churn"}', values: 0+10x20}
      - {series: 'sql_contention_cache_resets_total{instance="one migration"}', values: 0 0 500x18}
      - {series: 'sql_contention_cache_resets_total{instance="patched"}', values: 0x20}
      - {series: 'sql_contention_lwlock_wait_seconds_total{instance="patched", name="SInvalWrite"}', values: 0+6x20}
      - {series: 'sql_contention_lwlock_wait_seconds_total{instance="stock", name="SInvalRead"}', values: 0+2x20}
      - {series: 'sql_contention_lwlock_wait_seconds_total{instance="stock", name="SInvalWrite"}', values: 0+2x20}
      - {series: 'sql_contention_lwlock_wait_seconds_total{instance="slow disk", name="WALWrite"}', values: 0+60x20}
    promql_expr_test:
      - expr: count by (instance) (max_over_time(ALERTS{alertname="PostgresCacheResets", alertstate="firing"}[20m]))
        eval_time: 20m
        exp_samples:
          - {labels: '{instance="churn"}', value: 1}
          - {labels: '{instance="stock"}', value: 1}

  - name: old values and failing queries are noticed
    interval: 1m
    input_series:
      - {series: 'sql_contention_collected_timestamp_seconds{instance="well"}', values: 0+60x10}
      - {series: 'sql_exporter_last_scrape_failed{instance="well", sql_job="pg_contention"}', values: 0x10}
      - {series: 'sql_contention_collected_timestamp_seconds{instance="hung"}', values: 0x10}
      - {series: 'sql_exporter_last_scrape_failed{instance="failing", sql_job="pg_contention"}', values: 1x10}
    promql_expr_test:
      - expr: count by (instance) (ALERTS{alertname="PostgresContentionNotCollected", alertstate="firing"})
        eval_time: 10m
        exp_samples:
          - {labels: '{instance="hung"}', value: 1}
          - {labels: '{instance="failing"}', value: 1}

  - name: no metrics at all are noticed
    interval: 1m
    promql_expr_test:
      - expr: count by (alertname) (ALERTS{alertstate="firing"})
        eval_time: 6m
        exp_samples: [{labels: '{alertname="PostgresContentionNotCollected"}', value: 1}]
