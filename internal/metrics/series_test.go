package metrics

import (
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
)

func TestOnlyStreamedTablesHaveSeriesOfMerges(t *testing.T) {
	monitor := NewMonitor("group", "duckdb", 1)
	monitor.Count("streamed", func(t *Table) { t.Merges = 7 })
	monitor.Count("moved", func(t *Table) { t.Merges = 2 })
	monitor.Present(func(s *Status) {
		s.Table("plain").Partitions = []Partition{{Topic: "plain"}}
		s.Table("streamed").Partitions = []Partition{{Topic: "streamed"}}
		s.Table("streamed").Stream = &Stream{MergeLagSeconds: 42, MergeIntervalSeconds: 60, MergePauseSeconds: 300}
	})
	families, err := monitor.Registry("test").Gather()
	if err != nil {
		t.Fatal(err)
	}

	got := map[string]float64{}
	for _, family := range families {
		if !strings.HasPrefix(family.GetName(), "tailrace_merge") {
			continue
		}
		for _, sample := range family.GetMetric() {
			name := family.GetName() + " " + sample.GetLabel()[0].GetValue()
			got[name] = sample.GetGauge().GetValue() + sample.GetCounter().GetValue()
		}
	}
	want := map[string]float64{
		"tailrace_merge_lag_seconds streamed":      42,
		"tailrace_merge_interval_seconds streamed": 60,
		"tailrace_merge_pause_seconds streamed":    300,
		"tailrace_merges_total streamed":           7,
		"tailrace_merges_total moved":              2,
	}
	if diff := cmp.Diff(want, got); diff != "" {
		t.Errorf("(-want +got):\n%s", diff)
	}
}

// Users' queries rely on the series at 0: without one, increase() misses a counter's first step.
func TestAHealthyTableHasEveryCounterAndNoSeriesOfRareStates(t *testing.T) {
	monitor := NewMonitor("group", "duckdb", 1)
	monitor.Present(func(s *Status) {
		s.DeadLettersKnown = true
		s.Table("healthy").Partitions = []Partition{{Topic: "healthy"}}
	})
	families, err := monitor.Registry("test").Gather()
	if err != nil {
		t.Fatal(err)
	}

	got := map[string]int{}
	for _, family := range families {
		for _, sample := range family.GetMetric() {
			for _, label := range sample.GetLabel() {
				if label.GetValue() == "healthy" {
					got[strings.TrimPrefix(family.GetName(), prefix)]++
				}
			}
		}
	}
	want := map[string]int{
		"events_total": 5, "replays_total": 3, "values_replaced_total": 1, "retries_total": 1, "schema_changes_total": 1,
		"rows_missing_toast_total": 1, "warehouse_requests_total": 1, "bytes_billed_total": 1,
		"dead_letters_pending": 1, "dead_letters_needing_snapshot": 1, "lag_seconds": 1, "lag_limit_seconds": 1,
		"table_tier": 1, "flush_pause_seconds": 1, "consumer_lag_records": 1,
	}
	if diff := cmp.Diff(want, got); diff != "" {
		t.Errorf("(-want +got):\n%s", diff)
	}
}
