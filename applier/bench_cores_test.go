//go:build unix

package applier

import (
	"context"
	"hash/crc32"
	"runtime"
	"slices"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kgo"
	"go.uber.org/zap"

	"tailrace/applier/internal/events"
	"tailrace/applier/internal/tablewriter"
	"tailrace/destinations"
	"tailrace/schemaevo"
)

const (
	backlogPartitions = 4
	backlogEvents     = 400_000
)

// BenchmarkOneTable drains four lz4 partitions of one table, through the whole of Run and a broker in this process.
func BenchmarkOneTable(b *testing.B) {
	sample := benchBatch(b, 10_000)
	broker := benchBacklog(b)

	b.Run("cores", func(b *testing.B) {
		var oneCore, twoCores timeTaken
		for b.Loop() {
			oneCore.add(drainPerEvent(b, broker, 1, 0))
			twoCores.add(drainPerEvent(b, broker, 2, 0))
		}
		b.ReportMetric(float64(b.N)/oneCore.elapsed.Seconds(), "events/s-on-one")
		b.ReportMetric(float64(b.N)/twoCores.elapsed.Seconds(), "events/s-on-two")
		b.ReportMetric(float64(oneCore.elapsed)/float64(twoCores.elapsed), "times-one-core(target-1.7)")
		// These two tell whether a core was idle, or each event cost more.
		b.ReportMetric(float64(twoCores.cpu)/float64(twoCores.elapsed), "busy-cores")
		b.ReportMetric(float64(twoCores.cpu)/float64(oneCore.cpu), "times-the-cpu")
	})

	// A table that decodes and then writes needs twice the decoding's time, even if all else is free.
	b.Run("overlap", func(b *testing.B) {
		var inTurn, overlapped time.Duration
		for b.Loop() {
			decoding := decodingPerEvent(b, sample)
			inTurn += 2 * decoding
			overlapped += drainPerEvent(b, broker, 2, decoding).elapsed
		}
		b.ReportMetric(float64(b.N)/overlapped.Seconds(), "events/s")
		b.ReportMetric(float64(inTurn)/float64(overlapped), "times-in-turn(target-1.6)")
	})
}

// benchBacklog returns the address of a broker that holds the backlog.
func benchBacklog(b *testing.B) string {
	cluster, err := kfake.NewCluster(kfake.NumBrokers(1), kfake.SeedTopics(backlogPartitions, orders))
	must(b, err)
	b.Cleanup(cluster.Close)
	client, err := kgo.NewClient(kgo.SeedBrokers(cluster.ListenAddrs()...), kgo.DefaultProduceTopic(orders),
		kgo.RecordPartitioner(kgo.ManualPartitioner()), kgo.ProducerBatchCompression(kgo.Lz4Compression()))
	must(b, err)
	defer client.Close()
	records := benchBatch(b, backlogEvents).Records
	for _, record := range records {
		record.Partition = int32(crc32.ChecksumIEEE(record.Key) % backlogPartitions)
	}
	must(b, client.ProduceSync(b.Context(), records...).FirstErr())
	return cluster.ListenAddrs()[0]
}

// decodingPerEvent is the time that BenchmarkDecodeAndFold measures.
func decodingPerEvent(b *testing.B, sample *events.Batch) time.Duration {
	const rounds = 10
	defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(1))
	cfg := settings(b)
	writer := New(cfg, &nowhere{}, zap.NewNop()).env.NewWriter(cfg.TableFor(orders), tablewriter.BadEventPolicy{Halt: true})
	started := time.Now()
	for range rounds {
		_, err := writer.Apply(b.Context(), tablewriter.Request{Batches: []*events.Batch{sample}})
		must(b, err)
	}
	return time.Since(started) / time.Duration(rounds*len(sample.Records))
}

type timeTaken struct{ elapsed, cpu time.Duration }

func (t *timeTaken) add(more timeTaken) {
	t.elapsed += more.elapsed
	t.cpu += more.cpu
}

// drainPerEvent times the middle of the run. At its start the member joins, and at its end the last batches wait to be flushed.
func drainPerEvent(b *testing.B, broker string, cores int, writePerEvent time.Duration) timeTaken {
	defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(cores))
	runtime.GC()
	group := "KAFKA_GROUP=" + time.Now().Format("g150405.000000")
	cfg := settings(b, "KAFKA_BROKERS="+broker, "KAFKA_TOPICS="+orders, group, "WATERMARK_MARGIN=1ms")
	dest := &timedNowhere{b: b, perEvent: writePerEvent}
	a := New(cfg, dest, zap.NewNop())
	must(b, a.Run(b.Context(), RunOptions{UntilCaughtUp: true}))
	if s := a.Stats(); s.Applied+s.Folded != backlogEvents {
		b.Fatalf("%+v: not every event went through", s)
	}
	from := dest.firstWriteBeyond(backlogEvents / 10)
	to := dest.firstWriteBeyond(backlogEvents * 8 / 10)
	count := time.Duration(to.eventsSoFar - from.eventsSoFar)
	return timeTaken{elapsed: to.ended.Sub(from.ended) / count, cpu: (to.cpuSoFar - from.cpuSoFar) / count}
}

// timedNowhere takes a fixed time for each event of orders, and uses no CPU for it.
type timedNowhere struct {
	nowhere
	b        *testing.B
	perEvent time.Duration

	next     [backlogPartitions]int64
	events   int64
	writes   []timedWrite
	progress nowhere
}

type timedWrite struct {
	ended       time.Time
	cpuSoFar    time.Duration
	eventsSoFar int64
}

func (n *timedNowhere) firstWriteBeyond(events int64) timedWrite {
	return n.writes[slices.IndexFunc(n.writes, func(w timedWrite) bool { return w.eventsSoFar > events })]
}

const ordersTable = "orders"

func (n *timedNowhere) tableNamed(name string) *nowhere {
	if name == ordersTable {
		return &n.nowhere
	}
	return &n.progress
}

func (n *timedNowhere) Describe(ctx context.Context, name string) (schemaevo.Table, error) {
	table, err := n.tableNamed(name).Describe(ctx, name)
	table.Name = name
	return table, err
}

func (n *timedNowhere) Evolve(ctx context.Context, plan schemaevo.Plan) error {
	return n.tableNamed(plan.To.Name).Evolve(ctx, plan)
}

func (n *timedNowhere) Write(ctx context.Context, batch destinations.Batch) (destinations.Result, error) {
	if batch.Table.Name != ordersTable {
		return n.progress.Write(ctx, batch)
	}
	var count int64
	for i := range batch.Rows {
		stamp := &batch.Rows[i].Stamp
		count += max(stamp.Offset+1-n.next[stamp.Partition], 0)
		n.next[stamp.Partition] = max(n.next[stamp.Partition], stamp.Offset+1)
	}
	time.Sleep(time.Duration(count) * n.perEvent)
	n.events += count
	n.writes = append(n.writes, timedWrite{ended: time.Now(), cpuSoFar: cpuTime(n.b), eventsSoFar: n.events})
	return n.nowhere.Write(ctx, batch)
}
