package deploy

import (
	"fmt"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"tailrace/internal/metrics"
)

// labelsBySeries holds the names of each series' labels.
type labelsBySeries map[string][]string

// exported is what Prometheus stores of an instance to which everything has happened.
func exported(t *testing.T) labelsBySeries {
	t.Helper()
	monitor := metrics.NewMonitor("group", "duckdb", 1)
	monitor.Count("orders", func(table *metrics.Table) {
		table.Reasons["bad-value"]++
		table.Failure = "refused"
		table.Paused = true
		table.BudgetTooLow = true
	})
	monitor.ObserveFlush("orders", 1, 1, time.Second)
	monitor.Present(func(s *metrics.Status) {
		s.DeadLettersKnown, s.Heartbeats = true, []metrics.Heartbeat{{Topic: "heartbeats"}}
		s.Table("orders").Partitions = []metrics.Partition{{Topic: "shop.public.orders"}}
		s.Table("orders").Stream = &metrics.Stream{}
	})
	families, err := monitor.Registry("test").Gather()
	must(t, err)

	series := labelsBySeries{"up": {"job", "instance"}}
	for _, family := range families {
		name, sample, labels := family.GetName(), family.GetMetric()[0], []string{"job", "instance"}
		for _, label := range sample.GetLabel() {
			labels = append(labels, label.GetName())
		}
		if sample.GetHistogram() == nil {
			series[name] = labels
		} else {
			series[name+"_sum"], series[name+"_count"], series[name+"_bucket"] = labels, labels, append(labels, "le")
		}
	}
	return series
}

const grouping = `\b(?:by|on|without|ignoring|group_left|group_right) *\(([^)]*)\)`

var (
	notSeries = regexp.MustCompile(grouping + `|"[^"]*"|\[[^]]*]|\b\d[\w.]*`)
	// A word is a function if a bracket follows, and otherwise an operator or a series.
	word      = regexp.MustCompile(`([A-Za-z_][\w:]*)(?:(\s*\()|\{([^}]*)\})?`)
	operators = []string{"and", "or", "unless", "offset", "bool"}
)

// faults lists the series and labels that q names in vain.
func (known labelsBySeries) faults(q query) (faults []string) {
	var available []string
	for _, match := range word.FindAllStringSubmatch(notSeries.ReplaceAllString(q.expr, " "), -1) {
		name, matchers := match[1], match[3]
		if match[2] != "" || slices.Contains(operators, name) {
			continue
		}
		labels, found := known[name]
		if !found {
			return []string{"no series " + name}
		}
		available = append(available, labels...)
		for _, label := range captures(`(\w+)`, matchers) {
			if !slices.Contains(labels, label) {
				faults = append(faults, fmt.Sprintf("%s has no label %s", name, label))
			}
		}
	}
	if available == nil {
		return []string{"no series at all"}
	}
	for _, label := range captures(`(\w+)`, strings.Join(captures(grouping, q.expr), ",")) {
		if !slices.Contains(available, label) {
			faults = append(faults, "no label "+label+" to group by")
		}
	}
	if kept := keptLabels(q.expr); kept != nil {
		available = kept
	}
	for _, label := range captures(`\{\{ *(?:\$labels\.)?(\w+) *\}\}`, q.caption) {
		if !slices.Contains(available, label) {
			faults = append(faults, "no label "+label+" to show")
		}
	}
	return faults
}

// keptLabels is nil if expr does not aggregate by labels.
func keptLabels(expr string) []string {
	return captures(`(\w+)`, strings.Join(captures(`\bby *\(([^)]*)\)`, expr), ","))
}

func TestPanelsAndRulesNameOnlyWhatIsExported(t *testing.T) {
	known, queries := exported(t), dashboardQueries(t)
	for _, r := range rules(t) {
		queries = append(queries, query{"rule " + r.Alert + r.Record, r.Expr, r.Annotations["summary"]})
		if r.Record != "" {
			known[r.Record] = keptLabels(r.Expr)
		}
	}
	for _, q := range queries {
		for _, fault := range known.faults(q) {
			t.Errorf("%s: %s", q.where, fault)
		}
	}
}

func TestWrongNamesAreNoticed(t *testing.T) {
	known := exported(t)
	for want, q := range map[string]query{
		"no series tailrace_lag":                  {expr: `up > 0 and max(rate(tailrace_lag[5m]))`},
		"tailrace_lag_seconds has no label topic": {expr: `tailrace_lag_seconds{job="a", topic=~"b"}`},
		"no label reason to group by":             {expr: `sum by (table, reason) (tailrace_events_total)`},
		"no label outcome to show":                {expr: `sum by (table) (tailrace_events_total)`, caption: "{{outcome}}"},
		"no label table to show":                  {expr: `up == 0`, caption: "{{ $labels.table }}"},
	} {
		if got := known.faults(q); !slices.Equal(got, []string{want}) {
			t.Errorf("%s: got %q, want %q", q.expr, got, want)
		}
	}
}
