package applier

import (
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"tailrace/internal/metrics"
)

func producedAgo(age time.Duration, id int) *kgo.Record {
	r := change("c", id, id, `"n":1`)
	r.Timestamp = time.Now().Add(-age)
	return r
}

func TestAnInstanceKnowsTheLagOfAnothersTable(t *testing.T) {
	const week = 7 * 24 * time.Hour
	for name, c := range map[string]struct {
		// written are the ages of the records that are written before the table hangs.
		written   []time.Duration
		unwritten time.Duration
		want      metrics.State
	}{
		"never written":           {unwritten: 3 * time.Hour, want: metrics.Behind},
		"hours behind":            {written: []time.Duration{week}, unwritten: 3 * time.Hour, want: metrics.Behind},
		"idle, with a new event":  {written: []time.Duration{week}, unwritten: time.Second, want: metrics.Elsewhere},
		"timestamps out of order": {written: []time.Duration{week, 2 * week}, unwritten: time.Second, want: metrics.Elsewhere},
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t, 1)
			for i, age := range c.written {
				w.produce(producedAgo(age, i+1))
			}
			w.serve()
			w.awaitCommitted(orders, int64(len(c.written)))
			stalled, release := w.stall("orders")
			defer release()
			w.produce(producedAgo(c.unwritten, 100), producedAgo(0, 101))
			<-stalled

			other := w.serve()
			table := other.awaitTable("it knows the group's progress", func(t metrics.Table) bool { return t.Group != nil })
			excess := table.Group.LagSeconds - c.unwritten.Seconds()
			if table.State != c.want || excess < 0 || excess > 30 || table.Group.RecordsBehind != 2 {
				t.Errorf("it is %s, with %+v", table.State, table.Group)
			}
			if !slices.Equal(table.Topics, []string{orders}) || table.LagSeconds != 0 || len(table.Partitions) > 0 {
				t.Errorf("got %+v", table)
			}
			if table.Group.NewestWritten.IsZero() != (len(c.written) == 0) {
				t.Errorf("the newest written record is of %v", table.Group.NewestWritten)
			}
			expectNoTableSeries(t, other)
		})
	}
}

func TestAPausedTablesLagIsRightAfterARestart(t *testing.T) {
	w := newWorld(t, 1)
	w.produce(producedAgo(48*time.Hour, 1))
	first := w.serve()
	w.awaitCommitted(orders, 1)
	_, err := first.Control(t.Context(), TableRequest{Table: "orders", Action: "pause"})
	must(t, err)
	must(t, first.stop())
	w.produce(producedAgo(time.Hour, 2))

	restarted := w.serve()
	table := restarted.awaitTable("it owns the table, and knows its progress", func(t metrics.Table) bool { return t.Group != nil && len(t.Partitions) > 0 })
	for _, lag := range []float64{table.LagSeconds, table.Group.LagSeconds} {
		if table.State != metrics.Paused || lag < 3600 || lag > 3700 {
			t.Errorf("it is %s, with a lag of %v s", table.State, lag)
		}
	}
	restarted.awaitTable("its lag grows", func(t metrics.Table) bool { return t.LagSeconds > table.LagSeconds })
	w.expectCommitted(1)
}

func expectNoTableSeries(t *testing.T, in *instance) {
	t.Helper()
	families, err := in.Monitor().Registry("test").Gather()
	must(t, err)
	var names []string
	for _, family := range families {
		for _, label := range family.GetMetric()[0].GetLabel() {
			if label.GetName() == "table" || label.GetName() == "topic" {
				names = append(names, family.GetName())
			}
		}
	}
	if got := strings.Join(names, " "); got != "" {
		t.Errorf("for a table that it does not own, it exports %s", got)
	}
}
