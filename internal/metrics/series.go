package metrics

import (
	"strconv"
	"strings"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
)

const prefix = "tailrace_"

// Registry returns every series of the instance, the Go runtime's and the process's among them.
func (m *Monitor) Registry(version string) *prometheus.Registry {
	registry := prometheus.NewRegistry()
	registry.MustRegister(collectors.NewGoCollector(), collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}),
		m.endToEnd, m.toKafka, m.toWarehouse, m.flushEvents, m.flushBytes, m.flushSeconds, statusCollector{m, version})
	return registry
}

type statusCollector struct {
	monitor *Monitor
	version string
}

// Describe describes nothing, which tells the registry that series come and go.
func (statusCollector) Describe(chan<- *prometheus.Desc) {}

func (c statusCollector) Collect(metrics chan<- prometheus.Metric) {
	s := c.monitor.Status()
	out := series{metrics: metrics, descriptions: map[string]*prometheus.Desc{}}
	out.add("build_info", "Always 1.", 1, "version", c.version)
	out.add("start_time_seconds", "When the process started, in Unix time.", float64(s.Started.Unix()))
	out.add("ready", "1 while /readyz answers 200.", oneIf(s.Ready))
	out.add("buffer_bytes", "Bytes of records that are waiting or being written.", float64(s.BufferBytes))
	out.add("buffer_limit_bytes", "TAILRACE_BUFFER_BYTES.", float64(s.BufferLimitBytes))
	out.add("kafka_retries_total", "Requests to Kafka that were tried again.", float64(s.KafkaRetries))
	for _, h := range s.Heartbeats {
		out.add("heartbeat_age_seconds", "Time since the connector's last heartbeat.", h.AgeSeconds, "topic", h.Topic)
	}
	for i := range s.Tables {
		out.addTable(&s.Tables[i], s.DeadLettersKnown)
	}
}

func (out series) addTable(t *Table, deadLettersKnown bool) {
	add := func(name, help string, value float64, labels ...string) {
		out.add(name, help, value, append(labels, "table", t.Name)...)
	}
	// Rare states have no series at 0. Counters do, so that increase() sees their first step.
	if t.Failure != "" {
		add("table_failed", "1 while a permanent error has stopped the table, on any instance.", 1)
	}
	if t.Paused {
		add("table_paused", "1 while the operator has paused the table.", 1)
	}
	if !t.CompleteThrough.IsZero() {
		add("complete_through_seconds", "The source's commit time before which every change is in the table, in Unix time.", float64(t.CompleteThrough.Unix()))
	}
	if !t.LiveThrough.IsZero() {
		add("live_through_seconds", "The source's commit time before which every change is in the live view, in Unix time.", float64(t.LiveThrough.Unix()))
	}
	if t.OnlyListed {
		return
	}
	for outcome, n := range map[string]int64{
		"applied": t.Events.Applied, "folded": t.Events.Folded, "stale": t.Events.Stale,
		"ignored": t.Events.Ignored, "dead_lettered": t.Events.DeadLettered,
	} {
		add("events_total", "Events by what became of them.", float64(n), "outcome", outcome)
	}
	for reason, n := range t.Reasons {
		add("dead_letters_total", "Events that this instance dead-lettered.", float64(n), "reason", reason)
	}
	for outcome, n := range map[string]int64{"applied": t.Replays.Applied, "stale": t.Replays.Stale, "failed": t.Replays.Failed} {
		add("replays_total", "Dead letters that this instance replayed.", float64(n), "outcome", outcome)
	}
	add("values_replaced_total", "Values beyond their column's range that were clamped or set to NULL.", float64(t.Replaced))
	add("retries_total", "Transient errors that were retried.", float64(t.Retries))
	add("schema_changes_total", "Changes to the table's columns, its creation included.", float64(t.SchemaChanges))
	add("rows_missing_toast_total", "Rows written without a TOAST value that neither the event nor the mirror had.", float64(t.MissingToast))
	add("warehouse_requests_total", "Requests that writes sent to a remote warehouse.", float64(t.Requests))
	add("bytes_billed_total", "Bytes that the warehouse billed for writes.", float64(t.BytesBilled))
	if t.Stream != nil || t.Merges > 0 {
		add("merges_total", "Merges by this instance that applied changes, in stream mode.", float64(t.Merges))
	}
	if deadLettersKnown {
		add("dead_letters_pending", "The group's dead letters that await a replay or a discard.", float64(t.Pending))
		add("dead_letters_needing_snapshot", "The group's replayed dead letters whose row only a snapshot can fix.", float64(t.NeedSnapshot))
	}
	if len(t.Partitions) == 0 {
		return
	}
	add("lag_seconds", "Age of the oldest event that is not written yet, from its commit at the source; 0 when caught up.", t.LagSeconds)
	add("lag_limit_seconds", "The lag above which the table is behind, by its tier and flush interval.", t.LagLimitSeconds)
	add("table_tier", "The table's tier; alerts for tier 1 page someone.", float64(t.Tier))
	add("flush_pause_seconds", "The wait between writes that the warehouse's quota or budget asks for.", t.PauseSeconds)
	if t.PauseSeconds > 0 || t.BudgetTooLow {
		add("budget_too_low", "1 while the pauses between writes make the table's backlog in Kafka grow.", oneIf(t.BudgetTooLow))
	}
	if t.Stream != nil {
		add("merge_lag_seconds", "Age of the oldest change that waits for a merge; 0 when none waits.", t.Stream.MergeLagSeconds)
		add("merge_interval_seconds", "The table's merge interval.", t.Stream.MergeIntervalSeconds)
		add("merge_pause_seconds", "The wait after the last merge that the warehouse's budget asked for.", t.Stream.MergePauseSeconds)
	}
	for _, p := range t.Partitions {
		out.add("consumer_lag_records", "Offsets between what is written and the end of the partition.", float64(p.Behind),
			"topic", p.Topic, "partition", strconv.Itoa(int(p.Partition)))
	}
}

func oneIf(holds bool) float64 {
	if holds {
		return 1
	}
	return 0
}

// series sends the samples of one scrape.
type series struct {
	metrics chan<- prometheus.Metric
	// descriptions has one for each name so far. Making one costs more than a sample does.
	descriptions map[string]*prometheus.Desc
}

// add takes labels as pairs of name and value. A name that ends in _total is a counter's.
func (out series) add(name, help string, value float64, labels ...string) {
	kind := prometheus.GaugeValue
	if strings.HasSuffix(name, "_total") {
		kind = prometheus.CounterValue
	}
	labelValues := make([]string, len(labels)/2)
	for i := range labelValues {
		labelValues[i] = validLabel(labels[2*i+1])
	}
	out.metrics <- prometheus.MustNewConstMetric(out.describe(name, help, labels), kind, value, labelValues...)
}

func (out series) describe(name, help string, labels []string) *prometheus.Desc {
	if description := out.descriptions[name]; description != nil {
		return description
	}
	labelNames := make([]string, len(labels)/2)
	for i := range labelNames {
		labelNames[i] = labels[2*i]
	}
	out.descriptions[name] = prometheus.NewDesc(prefix+name, help, labelNames, nil)
	return out.descriptions[name]
}

func validLabel(value string) string { return strings.ToValidUTF8(value, "\ufffd") }
