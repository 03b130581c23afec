package consumer

import (
	"fmt"
	"testing"
	"time"

	"tailrace/config"
	"tailrace/internal/kafkaconn"
	"tailrace/internal/metrics"
	"tailrace/internal/naming"
)

func BenchmarkStatusOf5000Tables(b *testing.B) {
	now := time.Now()
	c := &Consumer{overview: overview{at: now}}
	monitor := metrics.NewMonitor("group", "duckdb", 1)
	monitor.Present(c.FillStatus)
	for n := range 5000 {
		name := fmt.Sprint("table_", n)
		p := &groupPartition{TopicPartition: kafkaconn.TopicPartition{Topic: name}, end: 1, oldestUnwritten: now, stuckSince: now}
		topics := naming.TableTopics{Ref: naming.RefOf(name), Options: config.Table{Name: name, Tier: 1}, Topics: []string{name}}
		c.overview.tables = append(c.overview.tables, tableOverview{TableTopics: topics, partitions: []*groupPartition{p}})
		if n%2 == 0 {
			monitor.Count(name, func(t *metrics.Table) { t.Retries++ })
		}
	}
	for b.Loop() {
		if got := len(monitor.Status().Tables); got != 5000 {
			b.Fatalf("it lists %d tables", got)
		}
	}
}
