# Generated from monitoring/alerts.yaml by monitoring/wrap-alerts.js. Do not edit.
apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
metadata:
  name: segmint
  labels:
    app.kubernetes.io/name: segmint
spec:
  groups:
    - name: segmint
      rules:
        - alert: SegmintNodeDown
          expr: up{job="segmint"} == 0
          for: 2m
          labels: { severity: warning }
          annotations:
            summary: '{{ $labels.instance }} does not answer scrapes.'

        - alert: SegmintStoreDown
          expr: segmint_store_up == 0
          for: 1m
          labels: { severity: critical }
          annotations:
            summary: '{{ $labels.instance }} cannot reach its store, and serves only the IDs that it holds.'

        - alert: SegmintStoresDiffer
          expr: count by (job, namespace) (count by (job, namespace, store) (segmint_store_info)) > 1
          labels: { severity: critical }
          annotations:
            summary: Nodes of one job use different stores, and may issue the same IDs.

        - alert: SegmintBufferLow
          expr: segmint_buffered_ids / rate(segmint_ids_issued_total[15m]) < 120
          for: 1m
          labels: { severity: critical }
          annotations:
            summary: '{{ $labels.instance }} holds under two minutes of IDs for tag {{ $labels.tag }}.'

        - alert: SegmintLeasesFailing
          expr: increase(segmint_lease_failures_total[2m]) > 0
          for: 3m
          labels: { severity: critical }
          annotations:
            summary: '{{ $labels.instance }} keeps failing to lease IDs.'

        - alert: SegmintRewind
          # The second part catches a rewind before a node's first scrape, which shows no increase.
          expr: |
            increase(segmint_rewinds_total{reason!="vouched"}[15m]) > 0
            or (segmint_rewinds_total{reason!="vouched"} > 0 and ignoring (reason) time() - process_start_time_seconds < 900)
          labels: { severity: warning }
          annotations:
            summary: The rewind guard acted on {{ $labels.instance }} ({{ $labels.reason }}).

        - alert: SegmintTagNearingEnd
          expr: max by (job, namespace, tag) (segmint_tag_used_ratio) > 0.8
          labels: { severity: warning }
          annotations:
            summary: Tag {{ $labels.tag }} has used over 80% of its range.

        - alert: SegmintTagRunningOut
          expr: |
            min by (job, namespace, tag) (segmint_tag_remaining_ids)
            <= 7 * 86400 * sum by (job, namespace, tag) (rate(segmint_ids_issued_total[6h]))
          for: 15m
          labels: { severity: critical }
          annotations:
            summary: Tag {{ $labels.tag }} will run out within a week.

        - alert: SegmintClockSkew
          expr: abs(segmint_clock_skew_seconds) > 1
          for: 5m
          labels: { severity: warning }
          annotations:
            summary: The clocks of {{ $labels.instance }} and its store differ by over a second.

        - alert: SegmintSnowflakesRunningOut
          expr: segmint_snowflake_leased_seconds < 120 and segmint_snowflakes_issued_total > 0
          for: 1m
          labels: { severity: critical }
          annotations:
            summary: '{{ $labels.instance }} has under two minutes of snowflake time leased.'

        - alert: SegmintSnowflakeRangeEnding
          expr: min by (job, namespace) (segmint_snowflake_remaining_seconds) < 365 * 86400
          labels: { severity: warning }
          annotations:
            summary: The time range of the snowflake layout ends within a year.

        - alert: SegmintRequestsFailing
          expr: rate(segmint_request_failures_total{code=~"SEGMINT_(OVERLOADED|UNAVAILABLE|INTERNAL)"}[2m]) > 0
          for: 5m
          labels: { severity: critical }
          annotations:
            summary: '{{ $labels.instance }} keeps answering {{ $labels.code }}.'

        - alert: SegmintCertificateExpiring
          expr: segmint_tls_expiry_timestamp_seconds - time() < 14 * 86400
          labels: { severity: warning }
          annotations:
            summary: The certificate that {{ $labels.instance }} uses expires within two weeks.

        - alert: SegmintTransactionStuck
          expr: max by (job, namespace) (segmint_oldest_prepared_seconds) > 60
          for: 1m
          labels: { severity: critical }
          annotations:
            summary: A transaction across sources has been prepared for over a minute, and holds its locks.

        - alert: SegmintCommitLost
          expr: max by (job, namespace) (segmint_lost_commits) > 0
          labels: { severity: critical }
          annotations:
            summary: A source has lost its half of a committed transaction. Run segmint doctor.

        - alert: SegmintMysqlClientsRefused
          expr: |
            sum by (job, namespace, instance) (
              rate(segmint_mysql_logins_total{outcome="full"}[5m]) or rate(segmint_mysql_disconnects_total{reason="memory"}[5m])
            ) > 0
          for: 5m
          labels: { severity: warning }
          annotations:
            summary: The MySQL port of {{ $labels.instance }} has no room for some of its clients.

        - alert: SegmintStatementsFailing
          expr: |
            sum by (job, namespace, instance) (rate(segmint_statement_failures_total[5m]))
            > 0.1 * sum by (job, namespace, instance) (rate(segmint_statement_duration_seconds_count[5m]))
          for: 5m
          labels: { severity: critical }
          annotations:
            summary: Over a tenth of the SQL statements on {{ $labels.instance }} fail.

        - alert: SegmintCallersDenied
          # The first part counts HTTP, gRPC and the Redis port.
          expr: |
            sum by (job, namespace, instance) (
              rate(segmint_request_failures_total{code=~"SEGMINT_(UNAUTHENTICATED|FORBIDDEN)"}[5m])
              or rate(segmint_mysql_logins_total{outcome="denied"}[5m])
            ) > 0.1
          for: 10m
          labels: { severity: warning }
          annotations:
            summary: '{{ $labels.instance }} keeps refusing callers for their tokens.'

        - alert: SegmintReshardStuck
          # Those two phases wait for a person.
          expr: min by (job, namespace, table) (segmint_reshard_idle_seconds{phase!~"verified|finished"}) > 600
          for: 1m
          labels: { severity: warning }
          annotations:
            summary: The reshard of {{ $labels.table }} has made no progress for ten minutes.

        - alert: SegmintReshardRepairsQueued
          expr: min by (job, namespace, table) (segmint_reshard_queued_repairs) > 1000
          for: 10m
          labels: { severity: warning }
          annotations:
            summary: Changes to {{ $labels.table }} are not reaching its new layout.
