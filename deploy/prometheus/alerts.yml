# A job is one consumer group. Route on the label severity, which is page or warn.
groups:
  - name: tailrace-tables
    rules:
      # Only a partition's owner exports lag, so a move leaves a gap that would restart an alert's clock.
      # The last value of an owner that has gone counts for two minutes more, and a single
      # low sample, from an instance that is handing a partition over, does not count.
      - record: job_table:tailrace_lag_seconds:max
        expr: |
          max by (job, table) (
            max_over_time(tailrace_lag_seconds[25s]) or last_over_time(tailrace_lag_seconds[2m])
          )

      - record: job_table:tailrace_table_tier:min
        expr: min by (job, table) (last_over_time(tailrace_table_tier[2m]))

      # Every instance reports these two for the whole group. The window bridges a restart.
      - record: job_table:tailrace_table_failed:max
        expr: max by (job, table) (max_over_time(tailrace_table_failed[2m]))

      - record: job_table:tailrace_table_paused:max
        expr: max by (job, table) (max_over_time(tailrace_table_paused[2m]))

      # A stopped table has an alert of its own, and raises none for its lag, its merges or its budget.
      - record: job_table:tailrace_table_stopped:max
        expr: max by (job, table) (job_table:tailrace_table_failed:max == 1 or job_table:tailrace_table_paused:max == 1)

      - alert: TailraceTableFailed
        expr: job_table:tailrace_table_failed:max == 1
        labels:
          severity: page
        annotations:
          summary: "Table {{ $labels.table }} has failed: the status page and `tailrace table list` have the cause and the remedy"
          runbook: docs/alerts.md#tailracetablefailed

      - alert: TailraceTablePausedLong
        expr: job_table:tailrace_table_paused:max == 1
        for: 1h
        labels:
          severity: warn
        annotations:
          summary: "Table {{ $labels.table }} has been paused for over an hour"
          runbook: docs/alerts.md#tailracetablepausedlong

      # A long flush interval raises a table's limit above that of its tier. The status page goes by the same limit.
      - record: job_table:tailrace_lag_seconds:unexcused
        expr: |
          job_table:tailrace_lag_seconds:max
          unless job_table:tailrace_lag_seconds:max <= max by (job, table) (last_over_time(tailrace_lag_limit_seconds[2m]))
          unless job_table:tailrace_table_stopped:max

      - alert: TailraceTableBehind
        expr: job_table:tailrace_lag_seconds:unexcused > 60 and job_table:tailrace_table_tier:min == 1
        for: 5m
        labels:
          severity: page
        annotations:
          summary: "Table {{ $labels.table }} is {{ $value | humanizeDuration }} behind its source"
          runbook: docs/alerts.md#tailracetablebehind

      - alert: TailraceLowerTierTableBehind
        expr: job_table:tailrace_lag_seconds:unexcused > 900 and job_table:tailrace_table_tier:min > 1
        for: 15m
        labels:
          severity: warn
        annotations:
          summary: "Table {{ $labels.table }} is {{ $value | humanizeDuration }} behind its source"
          runbook: docs/alerts.md#tailracelowertiertablebehind

      # The series is 1 only after several writes, so the wait here is for a burst to pass.
      - alert: TailraceBudgetTooLow
        expr: max by (job, table) (last_over_time(tailrace_budget_too_low[2m])) == 1 unless job_table:tailrace_table_stopped:max
        for: 15m
        labels:
          severity: warn
        annotations:
          summary: "The budget is too low for table {{ $labels.table }}: set TAILRACE_WRITE_MODE=stream, or raise TAILRACE_BIGQUERY_DAILY_BYTES"
          runbook: docs/alerts.md#tailracebudgettoolow

      # A change may wait out the budget's pause, and then for up to an interval until the next tick.
      # Any owner may merge, and only the one that did knows the pause. A move is bridged as it is for lag.
      - record: job_table:tailrace_merge_overdue_seconds:max
        expr: |
          max by (job, table) (
            max_over_time(tailrace_merge_lag_seconds[25s]) or last_over_time(tailrace_merge_lag_seconds[2m])
          )
          - max by (job, table) (last_over_time(tailrace_merge_interval_seconds[2m]))
          - max by (job, table) (last_over_time(tailrace_merge_pause_seconds[2m]))

      # The limit leaves time for the merge itself.
      - alert: TailraceMergeOverdue
        expr: job_table:tailrace_merge_overdue_seconds:max > 900 and job_table:tailrace_table_tier:min == 1 unless job_table:tailrace_table_stopped:max
        for: 5m
        labels:
          severity: page
        annotations:
          summary: "The merge of table {{ $labels.table }} is {{ $value | humanizeDuration }} overdue"
          runbook: docs/alerts.md#tailracemergeoverdue

      - alert: TailraceLowerTierMergeOverdue
        expr: job_table:tailrace_merge_overdue_seconds:max > 3600 and job_table:tailrace_table_tier:min > 1 unless job_table:tailrace_table_stopped:max
        for: 15m
        labels:
          severity: warn
        annotations:
          summary: "The merge of table {{ $labels.table }} is {{ $value | humanizeDuration }} overdue"
          runbook: docs/alerts.md#tailracelowertiermergeoverdue

      # Every instance reports the whole group's dead letters, and none does while it starts.
      - alert: TailraceDeadLettersPending
        expr: max by (job, table) (last_over_time(tailrace_dead_letters_pending[2m])) > 0
        for: 1m
        labels:
          severity: warn
        annotations:
          summary: "Table {{ $labels.table }} lacks dead-lettered events: {{ $value }}"
          runbook: docs/alerts.md#tailracedeadletterspending

      - alert: TailraceDeadLettersNeedSnapshot
        expr: max by (job, table) (last_over_time(tailrace_dead_letters_needing_snapshot[2m])) > 0
        for: 1m
        labels:
          severity: warn
        annotations:
          summary: "Table {{ $labels.table }} has dead letters that only a snapshot can fix: {{ $value }}"
          runbook: docs/alerts.md#tailracedeadlettersneedsnapshot

      # The second half catches a counter that is above 0 at its first scrape.
      - alert: TailraceRowsMissingToast
        expr: |
          max by (job, table) (
            increase(tailrace_rows_missing_toast_total[1h]) > 0
            or (tailrace_rows_missing_toast_total > 0 unless tailrace_rows_missing_toast_total offset 1h)
          )
        labels:
          severity: warn
        annotations:
          summary: "Table {{ $labels.table }} got rows with NULL in place of a large value"
          runbook: docs/alerts.md#tailracerowsmissingtoast

      - alert: TailraceHeartbeatSilent
        expr: min by (job, topic) (tailrace_heartbeat_age_seconds) > 120
        for: 3m
        labels:
          severity: warn
        annotations:
          summary: "No heartbeat on {{ $labels.topic }} for {{ $value | humanizeDuration }}"
          runbook: docs/alerts.md#tailraceheartbeatsilent

  - name: tailrace-processes
    rules:
      - alert: TailraceDown
        expr: up{job=~"tailrace.*"} == 0
        for: 2m
        labels:
          severity: page
        annotations:
          summary: "Tailrace at {{ $labels.instance }} does not answer"
          runbook: docs/alerts.md#tailracedown

      # Repeat this rule for each job: absent() cannot miss one job among several.
      - alert: TailraceAbsent
        expr: absent(up{job="tailrace"})
        for: 2m
        labels:
          severity: page
        annotations:
          summary: "Prometheus knows no instance of job {{ $labels.job }}"
          runbook: docs/alerts.md#tailraceabsent

      # The window holds three halts that each come after the default retry budget of five minutes.
      - alert: TailraceRestarting
        expr: changes(tailrace_start_time_seconds[30m]) >= 3
        labels:
          severity: page
        annotations:
          summary: "Tailrace at {{ $labels.instance }} restarted {{ $value }} times in 30 minutes"
          runbook: docs/alerts.md#tailracerestarting

      # An instance outside the group owns nothing, so it exports no lag that could page.
      - alert: TailraceNotReady
        expr: tailrace_ready == 0
        for: 5m
        labels:
          severity: page
        annotations:
          summary: "Tailrace at {{ $labels.instance }} runs but is not consuming"
          runbook: docs/alerts.md#tailracenotready
