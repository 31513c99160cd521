# promtool test rules monitoring/alerts.test.yaml
rule_files: [alerts.yaml]
evaluation_interval: 1m
tests:
  - name: a node that stays down
    interval: 1m
    input_series:
      - { series: 'up{job="segmint", instance="a"}', values: '1 0x9' }
      - { series: 'up{job="other", instance="b"}', values: '0x10' }
    alert_rule_test:
      - { eval_time: 2m, alertname: SegmintNodeDown, exp_alerts: [] }
      - eval_time: 4m
        alertname: SegmintNodeDown
        exp_alerts:
          - exp_labels: { severity: warning, job: segmint, instance: a }
            exp_annotations:
              summary: a does not answer scrapes.

  - name: an outage, but not a blip
    interval: 1m
    input_series:
      - { series: 'segmint_store_up{instance="a"}', values: '1 0 1 0x9' }
    alert_rule_test:
      - { eval_time: 1m, alertname: SegmintStoreDown, exp_alerts: [] }
      - eval_time: 5m
        alertname: SegmintStoreDown
        exp_alerts:
          - exp_labels: { severity: critical, instance: a }
            exp_annotations:
              summary: a cannot reach its store, and serves only the IDs that it holds.

  - name: two stores behind one job
    interval: 1m
    input_series:
      - { series: 'segmint_store_info{job="j", instance="a", store="x"}', values: '1x9' }
      - { series: 'segmint_store_info{job="j", instance="b", store="x"}', values: '1x9' }
      - { series: 'segmint_store_info{job="j", instance="c", store="y"}', values: '_x3 1x5' }
    alert_rule_test:
      - { eval_time: 1m, alertname: SegmintStoresDiffer, exp_alerts: [] }
      - eval_time: 5m
        alertname: SegmintStoresDiffer
        exp_alerts:
          - exp_labels: { severity: critical, job: j }
            exp_annotations:
              summary: Nodes of one job use different stores, and may issue the same IDs.

  - name: a buffer that drains, but not a small one that is idle
    interval: 1m
    input_series:
      - { series: 'segmint_buffered_ids{instance="a", tag="order"}', values: '6000x15 5400-600x9 0x5' }
      - { series: 'segmint_ids_issued_total{instance="a", tag="order"}', values: '0+600x30' }
      - { series: 'segmint_buffered_ids{instance="a", tag="idle"}', values: '1x30' }
      - { series: 'segmint_ids_issued_total{instance="a", tag="idle"}', values: '9x30' }
    alert_rule_test:
      - { eval_time: 20m, alertname: SegmintBufferLow, exp_alerts: [] }
      - eval_time: 25m
        alertname: SegmintBufferLow
        exp_alerts:
          - exp_labels: { severity: critical, instance: a, tag: order }
            exp_annotations:
              summary: a holds under two minutes of IDs for tag order.

  - name: leases that keep failing, but not one that failed once
    interval: 1m
    input_series:
      - { series: 'segmint_lease_failures_total{instance="a"}', values: '0+5x9' }
      - { series: 'segmint_lease_failures_total{instance="b"}', values: '0 0 0 0 1x5' }
    alert_rule_test:
      - { eval_time: 2m, alertname: SegmintLeasesFailing, exp_alerts: [] }
      - eval_time: 5m
        alertname: SegmintLeasesFailing
        exp_alerts:
          - exp_labels: { severity: critical, instance: a }
            exp_annotations:
              summary: a keeps failing to lease IDs.

  - name: a rewind
    interval: 1m
    input_series:
      - { series: 'segmint_rewinds_total{instance="a", reason="counter"}', values: '0x20 1x30' }
      - { series: 'segmint_rewinds_total{instance="a", reason="vouched"}', values: '1x15 2x35' }
      - { series: 'process_start_time_seconds{instance="a"}', values: '0x50' }
    alert_rule_test:
      - { eval_time: 19m, alertname: SegmintRewind, exp_alerts: [] }
      - eval_time: 22m
        alertname: SegmintRewind
        exp_alerts:
          - exp_labels: { severity: warning, instance: a, reason: counter }
            exp_annotations:
              summary: The rewind guard acted on a (counter).
      - { eval_time: 40m, alertname: SegmintRewind, exp_alerts: [] }

  - name: a rewind before the first scrape
    interval: 1m
    input_series:
      - { series: 'segmint_rewinds_total{instance="a", reason="incarnation"}', values: '1x30' }
      - { series: 'segmint_rewinds_total{instance="a", reason="counter"}', values: '0x30' }
      - { series: 'process_start_time_seconds{instance="a"}', values: '0x30' }
    alert_rule_test:
      - eval_time: 1m
        alertname: SegmintRewind
        exp_alerts:
          - exp_labels: { severity: warning, instance: a, reason: incarnation }
            exp_annotations:
              summary: The rewind guard acted on a (incarnation).
      - { eval_time: 20m, alertname: SegmintRewind, exp_alerts: [] }

  - name: a tag past 80%, once for all nodes
    interval: 1m
    input_series:
      - { series: 'segmint_tag_used_ratio{instance="a", tag="order"}', values: '0.79 0.81' }
      - { series: 'segmint_tag_used_ratio{instance="b", tag="order"}', values: '0.79 0.82' }
    alert_rule_test:
      - { eval_time: 0m, alertname: SegmintTagNearingEnd, exp_alerts: [] }
      - eval_time: 1m
        alertname: SegmintTagNearingEnd
        exp_alerts:
          - exp_labels: { severity: warning, tag: order }
            exp_annotations:
              summary: Tag order has used over 80% of its range.

  - name: a tag that two nodes together use up in a week
    interval: 1m
    input_series:
      - { series: 'segmint_tag_remaining_ids{instance="a", tag="order"}', values: '1300000x380 1000000x30' }
      - { series: 'segmint_ids_issued_total{instance="a", tag="order"}', values: '0+60x410' }
      - { series: 'segmint_ids_issued_total{instance="b", tag="order"}', values: '0+60x410' }
    alert_rule_test:
      - { eval_time: 380m, alertname: SegmintTagRunningOut, exp_alerts: [] }
      - eval_time: 400m
        alertname: SegmintTagRunningOut
        exp_alerts:
          - exp_labels: { severity: critical, tag: order }
            exp_annotations:
              summary: Tag order will run out within a week.

  - name: a clock that is behind
    interval: 1m
    input_series:
      - { series: 'segmint_clock_skew_seconds{instance="a"}', values: '-3x9' }
      - { series: 'segmint_clock_skew_seconds{instance="b"}', values: '0.2x9' }
    alert_rule_test:
      - { eval_time: 4m, alertname: SegmintClockSkew, exp_alerts: [] }
      - eval_time: 6m
        alertname: SegmintClockSkew
        exp_alerts:
          - exp_labels: { severity: warning, instance: a }
            exp_annotations:
              summary: The clocks of a and its store differ by over a second.

  - name: snowflake time running out on a node that issues them
    interval: 1m
    input_series:
      - { series: 'segmint_snowflake_leased_seconds{instance="a"}', values: '660-60x11' }
      - { series: 'segmint_snowflakes_issued_total{instance="a"}', values: '5x11' }
      - { series: 'segmint_snowflake_leased_seconds{instance="b"}', values: '0x11' }
      - { series: 'segmint_snowflakes_issued_total{instance="b"}', values: '0x11' }
    alert_rule_test:
      - { eval_time: 8m, alertname: SegmintSnowflakesRunningOut, exp_alerts: [] }
      - eval_time: 11m
        alertname: SegmintSnowflakesRunningOut
        exp_alerts:
          - exp_labels: { severity: critical, instance: a }
            exp_annotations:
              summary: a has under two minutes of snowflake time leased.

  - name: the layout's last year
    interval: 1m
    input_series:
      - { series: 'segmint_snowflake_remaining_seconds{instance="a"}', values: '31536030-60x3' }
    alert_rule_test:
      - { eval_time: 0m, alertname: SegmintSnowflakeRangeEnding, exp_alerts: [] }
      - eval_time: 1m
        alertname: SegmintSnowflakeRangeEnding
        exp_alerts:
          - exp_labels: { severity: warning }
            exp_annotations:
              summary: The time range of the snowflake layout ends within a year.

  - name: the node's failures, but not the callers'
    interval: 1m
    input_series:
      - { series: 'segmint_request_failures_total{instance="a", code="SEGMINT_OVERLOADED"}', values: '0+9x9' }
      - { series: 'segmint_request_failures_total{instance="a", code="SEGMINT_UNKNOWN_TAG"}', values: '0+9x9' }
    alert_rule_test:
      - { eval_time: 3m, alertname: SegmintRequestsFailing, exp_alerts: [] }
      - eval_time: 8m
        alertname: SegmintRequestsFailing
        exp_alerts:
          - exp_labels: { severity: critical, instance: a, code: SEGMINT_OVERLOADED }
            exp_annotations:
              summary: a keeps answering SEGMINT_OVERLOADED.

  - name: a certificate's last two weeks
    interval: 1m
    input_series:
      - { series: 'segmint_tls_expiry_timestamp_seconds{instance="a"}', values: '1209700x3' }
    alert_rule_test:
      - { eval_time: 1m, alertname: SegmintCertificateExpiring, exp_alerts: [] }
      - eval_time: 2m
        alertname: SegmintCertificateExpiring
        exp_alerts:
          - exp_labels: { severity: warning, instance: a }
            exp_annotations:
              summary: The certificate that a uses expires within two weeks.

  - name: a transaction left prepared
    interval: 1m
    input_series:
      - { series: 'segmint_oldest_prepared_seconds{instance="a"}', values: '0 2 0 30+60x5' }
    alert_rule_test:
      - { eval_time: 3m, alertname: SegmintTransactionStuck, exp_alerts: [] }
      - eval_time: 6m
        alertname: SegmintTransactionStuck
        exp_alerts:
          - exp_labels: { severity: critical }
            exp_annotations:
              summary: A transaction across sources has been prepared for over a minute, and holds its locks.

  - name: a source that came back without its half of a commit
    interval: 1m
    input_series:
      - { series: 'segmint_lost_commits{instance="a"}', values: '0 0 0 2 2' }
    alert_rule_test:
      - { eval_time: 2m, alertname: SegmintCommitLost, exp_alerts: [] }
      - eval_time: 4m
        alertname: SegmintCommitLost
        exp_alerts:
          - exp_labels: { severity: critical }
            exp_annotations:
              summary: A source has lost its half of a committed transaction. Run segmint doctor.

  - name: a MySQL port that is full, but not one that denies a wrong password
    interval: 1m
    input_series:
      - { series: 'segmint_mysql_logins_total{instance="a", outcome="full"}', values: '0+5x15' }
      - { series: 'segmint_mysql_logins_total{instance="b", outcome="denied"}', values: '0+5x15' }
    alert_rule_test:
      - { eval_time: 3m, alertname: SegmintMysqlClientsRefused, exp_alerts: [] }
      - eval_time: 10m
        alertname: SegmintMysqlClientsRefused
        exp_alerts:
          - exp_labels: { severity: warning, instance: a }
            exp_annotations:
              summary: The MySQL port of a has no room for some of its clients.

  - name: a source that is down, but not the odd duplicate key
    interval: 1m
    input_series:
      - { series: 'segmint_statement_duration_seconds_count{instance="a", kind="select"}', values: '0+1000x15' }
      - { series: 'segmint_statement_failures_total{instance="a", kind="select"}', values: '0+500x15' }
      - { series: 'segmint_statement_duration_seconds_count{instance="b", kind="insert"}', values: '0+1000x15' }
      - { series: 'segmint_statement_failures_total{instance="b", kind="insert"}', values: '0+5x15' }
    alert_rule_test:
      - eval_time: 10m
        alertname: SegmintStatementsFailing
        exp_alerts:
          - exp_labels: { severity: critical, instance: a }
            exp_annotations:
              summary: Over a tenth of the SQL statements on a fail.

  - name: a revoked token that is still in use on the Redis or the MySQL port, but not one mistyped password
    interval: 1m
    input_series:
      - { series: 'segmint_request_failures_total{instance="a", code="SEGMINT_UNAUTHENTICATED"}', values: '0+60x20' }
      - { series: 'segmint_mysql_logins_total{instance="b", outcome="denied"}', values: '0+60x20' }
      - { series: 'segmint_mysql_logins_total{instance="c", outcome="denied"}', values: '0 0 3x18' }
    alert_rule_test:
      - eval_time: 15m
        alertname: SegmintCallersDenied
        exp_alerts:
          - exp_labels: { severity: warning, instance: a }
            exp_annotations:
              summary: a keeps refusing callers for their tokens.
          - exp_labels: { severity: warning, instance: b }
            exp_annotations:
              summary: b keeps refusing callers for their tokens.

  - name: a backfill that stopped, but not a job that waits for a person
    interval: 1m
    input_series:
      - { series: 'segmint_reshard_idle_seconds{table="t_order", phase="backfill"}', values: '0+60x15' }
      - { series: 'segmint_reshard_idle_seconds{table="t_user", phase="verified"}', values: '0+60x15' }
    alert_rule_test:
      - { eval_time: 9m, alertname: SegmintReshardStuck, exp_alerts: [] }
      - eval_time: 13m
        alertname: SegmintReshardStuck
        exp_alerts:
          - exp_labels: { severity: warning, table: t_order }
            exp_annotations:
              summary: The reshard of t_order has made no progress for ten minutes.

  - name: repairs that pile up
    interval: 1m
    input_series:
      - { series: 'segmint_reshard_queued_repairs{table="t_order"}', values: '0+2000x15' }
    alert_rule_test:
      - { eval_time: 9m, alertname: SegmintReshardRepairsQueued, exp_alerts: [] }
      - eval_time: 12m
        alertname: SegmintReshardRepairsQueued
        exp_alerts:
          - exp_labels: { severity: warning, table: t_order }
            exp_annotations:
              summary: Changes to t_order are not reaching its new layout.
