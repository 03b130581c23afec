package applier

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"tailrace/destinations"
	"tailrace/internal/metrics"
)

func (in *instance) awaitTable(what string, holds func(metrics.Table) bool) (table metrics.Table) {
	in.t.Helper()
	eventually(in.t, what, func() bool {
		status := in.Monitor().Status()
		table = *status.Table("orders")
		return holds(table)
	})
	return table
}

func behind(t metrics.Table) (records int64) {
	for _, p := range t.Partitions {
		records += p.Behind
	}
	return records
}

func TestLagRisesWhileStuckAndIsZeroWhenCaughtUp(t *testing.T) {
	w := newWorld(t, 1)
	stalled, release := w.stall("orders")
	late := change("c", 1, 1, `"n":1`)
	late.Value = []byte(strings.Replace(string(late.Value), `"lsn"`, fmt.Sprintf(`"ts_ms":%d,"lsn"`, time.Now().Add(-time.Hour).UnixMilli()), 1))
	w.produce(late)
	in := w.serve("BUFFER_BYTES=64KiB")
	<-stalled
	first := in.awaitTable("lag counts from the source's commit", func(t metrics.Table) bool { return t.LagSeconds >= 3600 })
	// Most of these are never fetched, since the buffer fills.
	w.produce(inserts(2, 3000)...)
	in.awaitTable("lag rises", func(t metrics.Table) bool { return t.LagSeconds > first.LagSeconds+0.2 && behind(t) == 3000 })
	release()
	table := in.awaitTable("it has caught up", func(t metrics.Table) bool { return t.State == metrics.Idle && t.Events.Applied >= 3000 })
	if table.LagSeconds != 0 || behind(table) != 0 || table.Events.Applied != 3000 || table.SchemaChanges != 1 {
		t.Errorf("got %+v", table)
	}
}

func TestRetriesShowWithTheirError(t *testing.T) {
	w := newWorld(t, 1)
	var fixed atomic.Bool
	w.onWrite(func(context.Context, destinations.Batch) error {
		if fixed.Load() {
			return nil
		}
		return fmt.Errorf("%w: busy", destinations.ErrTransient)
	})
	w.produce(inserts(1, 1)...)
	in := w.serve()
	table := in.awaitTable("it is retrying", func(t metrics.Table) bool { return t.State == metrics.Retrying && t.Retries > 0 })
	if !strings.Contains(table.LastError, "busy") || table.LagSeconds == 0 {
		t.Errorf("got %+v", table)
	}
	fixed.Store(true)
	in.awaitTable("it has recovered", func(t metrics.Table) bool { return t.State == metrics.Idle })
}

func TestSeriesOfPartitionsThatMovedAwayDisappear(t *testing.T) {
	w := newWorld(t, 2)
	first := w.serve()
	series := func() (count int) {
		families, err := first.Monitor().Registry("test").Gather()
		must(t, err)
		for _, family := range families {
			if family.GetName() == "tailrace_consumer_lag_records" {
				count = len(family.Metric)
			}
		}
		return count
	}
	eventually(t, "it has both partitions", func() bool { return series() == 2 })
	w.serve()
	eventually(t, "one has moved away", func() bool { return series() == 1 })
}

func TestHeartbeatsTellASilentConnector(t *testing.T) {
	const beats = "__debezium-heartbeat.shop"
	w := newWorld(t, 1, beats)
	w.produce(&kgo.Record{Topic: beats, Value: []byte("{}"), Timestamp: time.Now().Add(-time.Hour)})
	in := w.serve()
	age := func() float64 {
		if seen := in.Monitor().Status().Heartbeats; len(seen) == 1 && seen[0].Topic == beats {
			return seen[0].AgeSeconds
		}
		return -1
	}
	eventually(t, "the silence from before the start shows", func() bool { return age() >= 3600 })
	w.produce(&kgo.Record{Topic: beats, Value: []byte("{}")})
	eventually(t, "the new heartbeat shows", func() bool { return age() >= 0 && age() < 60 })
}

func TestHeartbeatTopicsFollowFromPrefixes(t *testing.T) {
	got := HeartbeatTopics(settings(t), []string{"shop.public.orders", "shop.public.items", "eu.erp.db.dbo.orders", "plain"})
	for _, prefix := range []string{"shop", "eu.erp", "plain"} {
		if !slices.Contains(got, "__debezium-heartbeat."+prefix) {
			t.Errorf("%s is missing from %q", prefix, got)
		}
	}
}
