rule_files: [../../../deploy/prometheus/alerts.yml]
evaluation_interval: 15s

# A sample every 15 s, so "90x19" is 20 samples, or five minutes, of 90.
tests:
  - name: tier 1 pages after five minutes, and stops on recovery
    interval: 15s
    input_series:
      - {series: 'tailrace_lag_seconds{job="tailrace",instance="a",table="orders"}', values: 0x3 90x27 0x20}
      - {series: 'tailrace_table_tier{job="tailrace",instance="a",table="orders"}', values: 1x60}
      - {series: 'tailrace_lag_seconds{job="tailrace",instance="b",table="orders"}', values: 0x60}
      - {series: 'tailrace_table_tier{job="tailrace",instance="b",table="orders"}', values: 1x60}
    alert_rule_test:
      - {eval_time: 5m45s, alertname: TailraceTableBehind}
      - eval_time: 6m
        alertname: TailraceTableBehind
        exp_alerts: &ordersBehind
          - exp_labels: {severity: page, job: tailrace, table: orders}
            exp_annotations: {summary: Table orders is 1m 30s behind its source, runbook: "docs/alerts.md#tailracetablebehind"}
      - {eval_time: 8m15s, alertname: TailraceTableBehind}

  - name: lag at the limit, short spells and lower tiers do not page
    interval: 15s
    input_series:
      - {series: 'tailrace_lag_seconds{job="tailrace",instance="a",table="limit"}', values: 60x130}
      - {series: 'tailrace_table_tier{job="tailrace",instance="a",table="limit"}', values: 1x130}
      - {series: 'tailrace_lag_seconds{job="tailrace",instance="a",table="spells"}', values: 90x15 0x2 90x15 1000x95}
      - {series: 'tailrace_table_tier{job="tailrace",instance="a",table="spells"}', values: 1x130}
      - {series: 'tailrace_lag_seconds{job="tailrace",instance="a",table="audit"}', values: 900x39 1200x90}
      - {series: 'tailrace_table_tier{job="tailrace",instance="a",table="audit"}', values: 2x130}
    alert_rule_test:
      - {eval_time: 8m, alertname: TailraceTableBehind}
      - {eval_time: 24m, alertname: TailraceLowerTierTableBehind}
      - eval_time: 25m
        alertname: TailraceLowerTierTableBehind
        exp_alerts:
          - exp_labels: {severity: warn, job: tailrace, table: audit}
            exp_annotations: {summary: Table audit is 20m 0s behind its source, runbook: "docs/alerts.md#tailracelowertiertablebehind"}

  - name: the clock runs on while a crashed owner's partition finds a new one, which starts at 0
    interval: 15s
    input_series:
      - {series: 'tailrace_lag_seconds{job="tailrace",instance="a",table="orders"}', values: 90x7 stale}
      - {series: 'tailrace_table_tier{job="tailrace",instance="a",table="orders"}', values: 1x7 stale}
      - {series: 'tailrace_lag_seconds{job="tailrace",instance="b",table="orders"}', values: _x12 0 0 90x20}
      - {series: 'tailrace_table_tier{job="tailrace",instance="b",table="orders"}', values: _x12 1x22}
    alert_rule_test:
      - {eval_time: 5m, alertname: TailraceTableBehind, exp_alerts: *ordersBehind}

  - name: the clock runs on when the stuck partition moves between two owners of healthy ones
    interval: 15s
    input_series:
      - {series: 'tailrace_lag_seconds{job="tailrace",instance="a",table="orders"}', values: 90x7 0x20}
      - {series: 'tailrace_table_tier{job="tailrace",instance="a",table="orders"}', values: 1x30}
      - {series: 'tailrace_lag_seconds{job="tailrace",instance="b",table="orders"}', values: 0x8 90x20}
      - {series: 'tailrace_table_tier{job="tailrace",instance="b",table="orders"}', values: 1x30}
    alert_rule_test:
      - {eval_time: 5m, alertname: TailraceTableBehind, exp_alerts: *ordersBehind}

  - name: a former owner's lag is forgotten, and groups are kept apart
    interval: 15s
    input_series:
      - {series: 'tailrace_lag_seconds{job="tailrace",instance="a",table="orders"}', values: 90x7 stale}
      - {series: 'tailrace_table_tier{job="tailrace",instance="a",table="orders"}', values: 1x7 stale}
      - {series: 'tailrace_lag_seconds{job="tailrace",instance="b",table="orders"}', values: _x8 0x20}
      - {series: 'tailrace_table_tier{job="tailrace",instance="b",table="orders"}', values: _x8 1x20}
      - {series: 'tailrace_lag_seconds{job="tailrace-archive",instance="c",table="orders"}', values: 90x30}
      - {series: 'tailrace_table_tier{job="tailrace-archive",instance="c",table="orders"}', values: 2x30}
    alert_rule_test:
      - {eval_time: 5m, alertname: TailraceTableBehind}

  - name: a budget that is too low warns until it is raised, a burst does not
    interval: 1m
    input_series:
      - {series: 'tailrace_budget_too_low{job="tailrace",instance="a",table="orders"}', values: _ 1x19 stale _x10}
      - {series: 'tailrace_budget_too_low{job="tailrace",instance="a",table="burst"}', values: _ 1x9 stale _x20}
    alert_rule_test:
      - {eval_time: 15m, alertname: TailraceBudgetTooLow}
      - eval_time: 16m
        alertname: TailraceBudgetTooLow
        exp_alerts:
          - exp_labels: {severity: warn, job: tailrace, table: orders}
            exp_annotations:
              summary: "The budget is too low for table orders: set TAILRACE_WRITE_MODE=stream, or raise TAILRACE_BIGQUERY_DAILY_BYTES"
              runbook: "docs/alerts.md#tailracebudgettoolow"
      - {eval_time: 23m, alertname: TailraceBudgetTooLow}

  - name: a merge is overdue by its own table's interval, pause and tier
    interval: 1m
    input_series:
      - {series: 'tailrace_merge_lag_seconds{job="tailrace",instance="a",table="orders"}', values: 1260x19 0x10}
      - {series: 'tailrace_merge_interval_seconds{job="tailrace",instance="a",table="orders"}', values: 60x30}
      - {series: 'tailrace_merge_pause_seconds{job="tailrace",instance="a",table="orders"}', values: 0x30}
      - {series: 'tailrace_table_tier{job="tailrace",instance="a",table="orders"}', values: 1x30}
      - {series: 'tailrace_merge_lag_seconds{job="tailrace",instance="a",table="hourly"}', values: 4500x30}
      - {series: 'tailrace_merge_interval_seconds{job="tailrace",instance="a",table="hourly"}', values: 3600x30}
      - {series: 'tailrace_merge_pause_seconds{job="tailrace",instance="a",table="hourly"}', values: 0x30}
      - {series: 'tailrace_table_tier{job="tailrace",instance="a",table="hourly"}', values: 1x30}
      # Instance b merged this table last, and was asked for a pause.
      - {series: 'tailrace_merge_lag_seconds{job="tailrace",instance="a",table="costly"}', values: 18000x30}
      - {series: 'tailrace_merge_interval_seconds{job="tailrace",instance="a",table="costly"}', values: 3600x30}
      - {series: 'tailrace_merge_pause_seconds{job="tailrace",instance="a",table="costly"}', values: 0x30}
      - {series: 'tailrace_table_tier{job="tailrace",instance="a",table="costly"}', values: 1x30}
      - {series: 'tailrace_merge_lag_seconds{job="tailrace",instance="b",table="costly"}', values: 18000x30}
      - {series: 'tailrace_merge_interval_seconds{job="tailrace",instance="b",table="costly"}', values: 3600x30}
      - {series: 'tailrace_merge_pause_seconds{job="tailrace",instance="b",table="costly"}', values: 14400x30}
      - {series: 'tailrace_table_tier{job="tailrace",instance="b",table="costly"}', values: 1x30}
      - {series: 'tailrace_merge_lag_seconds{job="tailrace",instance="a",table="audit"}', values: 3660x4 7260x25}
      - {series: 'tailrace_merge_interval_seconds{job="tailrace",instance="a",table="audit"}', values: 60x30}
      - {series: 'tailrace_merge_pause_seconds{job="tailrace",instance="a",table="audit"}', values: 0x30}
      - {series: 'tailrace_table_tier{job="tailrace",instance="a",table="audit"}', values: 2x30}
    alert_rule_test:
      - {eval_time: 4m, alertname: TailraceMergeOverdue}
      - eval_time: 5m
        alertname: TailraceMergeOverdue
        exp_alerts: &ordersOverdue
          - exp_labels: {severity: page, job: tailrace, table: orders}
            exp_annotations: {summary: The merge of table orders is 20m 0s overdue, runbook: "docs/alerts.md#tailracemergeoverdue"}
      - {eval_time: 19m, alertname: TailraceLowerTierMergeOverdue}
      - eval_time: 20m
        alertname: TailraceLowerTierMergeOverdue
        exp_alerts:
          - exp_labels: {severity: warn, job: tailrace, table: audit}
            exp_annotations: {summary: The merge of table audit is 2h 0m 0s overdue, runbook: "docs/alerts.md#tailracelowertiermergeoverdue"}
      - {eval_time: 21m, alertname: TailraceMergeOverdue}

  - name: an overdue merge's clock runs on while the table finds a new owner
    interval: 15s
    input_series:
      - {series: 'tailrace_merge_lag_seconds{job="tailrace",instance="a",table="orders"}', values: 1260x7 stale}
      - {series: 'tailrace_merge_interval_seconds{job="tailrace",instance="a",table="orders"}', values: 60x7 stale}
      - {series: 'tailrace_merge_pause_seconds{job="tailrace",instance="a",table="orders"}', values: 0x7 stale}
      - {series: 'tailrace_table_tier{job="tailrace",instance="a",table="orders"}', values: 1x7 stale}
      - {series: 'tailrace_merge_lag_seconds{job="tailrace",instance="b",table="orders"}', values: _x12 0 0 1260x20}
      - {series: 'tailrace_merge_interval_seconds{job="tailrace",instance="b",table="orders"}', values: _x12 60x22}
      - {series: 'tailrace_merge_pause_seconds{job="tailrace",instance="b",table="orders"}', values: _x12 0x22}
      - {series: 'tailrace_table_tier{job="tailrace",instance="b",table="orders"}', values: _x12 1x22}
    alert_rule_test:
      - {eval_time: 5m, alertname: TailraceMergeOverdue, exp_alerts: *ordersOverdue}

  - name: dead letters warn once for the group, across a restart, until they are closed
    interval: 15s
    input_series:
      - {series: 'tailrace_dead_letters_pending{job="tailrace",instance="a",table="orders"}', values: 0x3 3x7 stale _x3 3x3 0x8}
      - {series: 'tailrace_dead_letters_pending{job="tailrace",instance="b",table="orders"}', values: 0x3 3x7 stale _x3 3x3 0x8}
      - {series: 'tailrace_dead_letters_needing_snapshot{job="tailrace",instance="a",table="orders"}', values: 0x19 1x8}
      - {series: 'tailrace_dead_letters_needing_snapshot{job="tailrace",instance="b",table="orders"}', values: 0x19 1x8}
    alert_rule_test:
      - {eval_time: 1m45s, alertname: TailraceDeadLettersPending}
      - eval_time: 2m
        alertname: TailraceDeadLettersPending
        exp_alerts: &pending
          - exp_labels: {severity: warn, job: tailrace, table: orders}
            exp_annotations: {summary: "Table orders lacks dead-lettered events: 3", runbook: "docs/alerts.md#tailracedeadletterspending"}
      - {eval_time: 3m30s, alertname: TailraceDeadLettersPending, exp_alerts: *pending}
      - {eval_time: 5m, alertname: TailraceDeadLettersPending}
      - {eval_time: 4m, alertname: TailraceDeadLettersNeedSnapshot}
      - eval_time: 6m
        alertname: TailraceDeadLettersNeedSnapshot
        exp_alerts:
          - exp_labels: {severity: warn, job: tailrace, table: orders}
            exp_annotations: {summary: "Table orders has dead letters that only a snapshot can fix: 1", runbook: "docs/alerts.md#tailracedeadlettersneedsnapshot"}

  - name: a missing TOAST value warns for an hour, even if it came before the first scrape
    interval: 1m
    input_series:
      - {series: 'tailrace_rows_missing_toast_total{job="tailrace",instance="a",table="files"}', values: 1x69 2x10}
      - {series: 'tailrace_rows_missing_toast_total{job="tailrace",instance="a",table="orders"}', values: 0x80}
    alert_rule_test:
      - eval_time: 1m
        alertname: TailraceRowsMissingToast
        exp_alerts: &toast
          - exp_labels: {severity: warn, job: tailrace, table: files}
            exp_annotations: {summary: Table files got rows with NULL in place of a large value, runbook: "docs/alerts.md#tailracerowsmissingtoast"}
      - {eval_time: 65m, alertname: TailraceRowsMissingToast}
      - {eval_time: 71m, alertname: TailraceRowsMissingToast, exp_alerts: *toast}

  - name: heartbeats warn only if no instance hears them
    interval: 15s
    input_series:
      - {series: 'tailrace_heartbeat_age_seconds{job="tailrace",instance="a",topic="dead"}', values: 0+15x30}
      - {series: 'tailrace_heartbeat_age_seconds{job="tailrace",instance="b",topic="dead"}', values: 0+15x30}
      - {series: 'tailrace_heartbeat_age_seconds{job="tailrace",instance="a",topic="alive"}', values: 0+15x30}
      - {series: 'tailrace_heartbeat_age_seconds{job="tailrace",instance="b",topic="alive"}', values: 5x30}
    alert_rule_test:
      - {eval_time: 5m, alertname: TailraceHeartbeatSilent}
      - eval_time: 6m
        alertname: TailraceHeartbeatSilent
        exp_alerts:
          - exp_labels: {severity: warn, job: tailrace, topic: dead}
            exp_annotations: {summary: No heartbeat on dead for 6m 0s, runbook: "docs/alerts.md#tailraceheartbeatsilent"}

  - name: a process that is down pages, a brief stop or another service does not
    interval: 15s
    input_series:
      - {series: 'up{job="tailrace",instance="a"}', values: 1x3 0x20}
      - {series: 'up{job="tailrace",instance="b"}', values: 1x3 0x5 1x20}
      - {series: 'up{job="kafka",instance="c"}', values: 0x30}
    alert_rule_test:
      - {eval_time: 2m15s, alertname: TailraceDown}
      - eval_time: 3m
        alertname: TailraceDown
        exp_alerts:
          - exp_labels: {severity: page, job: tailrace, instance: a}
            exp_annotations: {summary: Tailrace at a does not answer, runbook: "docs/alerts.md#tailracedown"}
      - {eval_time: 3m, alertname: TailraceAbsent}

  - name: a job that loses its last target pages
    interval: 15s
    input_series:
      - {series: 'up{job="tailrace",instance="a"}', values: 1x3 stale}
      - {series: 'up{job="kafka",instance="c"}', values: 1x30}
    alert_rule_test:
      - {eval_time: 2m45s, alertname: TailraceAbsent}
      - eval_time: 3m
        alertname: TailraceAbsent
        exp_alerts:
          - exp_labels: {severity: page, job: tailrace}
            exp_annotations: {summary: Prometheus knows no instance of job tailrace, runbook: "docs/alerts.md#tailraceabsent"}

  - name: halting after each retry budget pages, a release and its rollback do not
    interval: 1m
    input_series:
      - {series: 'tailrace_start_time_seconds{job="tailrace",instance="a"}', values: 0x4 stale 360x4 stale 720x4 stale 1080x40}
      - {series: 'tailrace_start_time_seconds{job="tailrace",instance="b"}', values: 0x4 300x4 600x50}
    alert_rule_test:
      - {eval_time: 17m, alertname: TailraceRestarting}
      - eval_time: 18m
        alertname: TailraceRestarting
        exp_alerts:
          - exp_labels: {severity: page, job: tailrace, instance: a}
            exp_annotations: {summary: Tailrace at a restarted 3 times in 30 minutes, runbook: "docs/alerts.md#tailracerestarting"}
      - {eval_time: 40m, alertname: TailraceRestarting}

  - name: an instance that never gets to consume pages, a slow start does not
    interval: 15s
    input_series:
      - {series: 'tailrace_ready{job="tailrace",instance="a"}', values: 0x30}
      - {series: 'tailrace_ready{job="tailrace",instance="b"}', values: 0x11 1x20}
    alert_rule_test:
      - {eval_time: 4m45s, alertname: TailraceNotReady}
      - eval_time: 5m
        alertname: TailraceNotReady
        exp_alerts:
          - exp_labels: {severity: page, job: tailrace, instance: a}
            exp_annotations: {summary: Tailrace at a runs but is not consuming, runbook: "docs/alerts.md#tailracenotready"}

  - name: a failed table of any tier pages once and at once, and not for its lag
    interval: 15s
    input_series:
      - {series: 'tailrace_table_failed{job="tailrace",instance="a",table="audit"}', values: _x4 1x119 stale _x20}
      - {series: 'tailrace_table_failed{job="tailrace",instance="b",table="audit"}', values: _x4 1x119 stale _x20}
      - {series: 'tailrace_table_tier{job="tailrace",instance="a",table="audit"}', values: 3x150}
      - {series: 'tailrace_lag_seconds{job="tailrace",instance="a",table="audit"}', values: 5000x150}
    alert_rule_test:
      - {eval_time: 45s, alertname: TailraceTableFailed}
      - eval_time: 1m
        alertname: TailraceTableFailed
        exp_alerts:
          - exp_labels: {severity: page, job: tailrace, table: audit}
            exp_annotations: {summary: "Table audit has failed: the status page and `tailrace table list` have the cause and the remedy", runbook: "docs/alerts.md#tailracetablefailed"}
      - {eval_time: 30m, alertname: TailraceLowerTierTableBehind}
      - {eval_time: 34m, alertname: TailraceTableFailed}

  - name: a paused table warns after an hour, through a restart, and pages for lag only once it is resumed
    interval: 15s
    input_series:
      - {series: 'tailrace_table_paused{job="tailrace",instance="a",table="orders"}', values: 1x99 stale _x3 1x175 stale _x40}
      - {series: 'tailrace_table_tier{job="tailrace",instance="a",table="orders"}', values: 1x320}
      - {series: 'tailrace_lag_seconds{job="tailrace",instance="a",table="orders"}', values: 3600x320}
      - {series: 'tailrace_merge_lag_seconds{job="tailrace",instance="a",table="orders"}', values: 3600x320}
      - {series: 'tailrace_merge_interval_seconds{job="tailrace",instance="a",table="orders"}', values: 60x320}
      - {series: 'tailrace_merge_pause_seconds{job="tailrace",instance="a",table="orders"}', values: 0x320}
      - {series: 'tailrace_budget_too_low{job="tailrace",instance="a",table="orders"}', values: 1x320}
    alert_rule_test:
      - {eval_time: 59m, alertname: TailraceTablePausedLong}
      - {eval_time: 59m, alertname: TailraceTableBehind}
      - {eval_time: 59m, alertname: TailraceMergeOverdue}
      - {eval_time: 59m, alertname: TailraceBudgetTooLow}
      - eval_time: 61m
        alertname: TailraceTablePausedLong
        exp_alerts:
          - exp_labels: {severity: warn, job: tailrace, table: orders}
            exp_annotations: {summary: "Table orders has been paused for over an hour", runbook: "docs/alerts.md#tailracetablepausedlong"}
      - {eval_time: 73m, alertname: TailraceTablePausedLong}
      - eval_time: 78m
        alertname: TailraceTableBehind
        exp_alerts:
          - exp_labels: {severity: page, job: tailrace, table: orders}
            exp_annotations: {summary: "Table orders is 1h 0m 0s behind its source", runbook: "docs/alerts.md#tailracetablebehind"}

  - name: a long flush interval raises the limit
    interval: 15s
    input_series:
      - {series: 'tailrace_lag_limit_seconds{job="tailrace",instance="a",table="orders"}', values: 1200x80}
      - {series: 'tailrace_table_tier{job="tailrace",instance="a",table="orders"}', values: 1x80}
      - {series: 'tailrace_lag_seconds{job="tailrace",instance="a",table="orders"}', values: 1200x39 1260x40}
    alert_rule_test:
      - {eval_time: 9m, alertname: TailraceTableBehind}
      - eval_time: 16m
        alertname: TailraceTableBehind
        exp_alerts:
          - exp_labels: {severity: page, job: tailrace, table: orders}
            exp_annotations: {summary: "Table orders is 21m 0s behind its source", runbook: "docs/alerts.md#tailracetablebehind"}
