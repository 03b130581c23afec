package applier

import (
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kgo"
	"go.uber.org/zap"
	"go.uber.org/zap/zaptest/observer"

	"tailrace/config"
	"tailrace/destinations"
	"tailrace/destinations/duckdb"
	"tailrace/internal/conformance"
	"tailrace/internal/stream"
	"tailrace/internal/versions"
	"tailrace/schemaevo"
	"tailrace/typing"
)

const (
	orders   = "shop.public.orders"
	patience = 60 * time.Second
)

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func eventually(t *testing.T, what string, holds func() bool) {
	t.Helper()
	for deadline := time.Now().Add(patience); !holds(); time.Sleep(10 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("gave up waiting until %s", what)
		}
	}
}

func wantError(t *testing.T, err error, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if err == nil || !strings.Contains(err.Error(), part) {
			t.Fatalf("got error %v, want one with %q", err, part)
		}
	}
}

func settings(t testing.TB, pairs ...string) config.Config {
	t.Helper()
	for i := range pairs {
		pairs[i] = "TAILRACE_" + pairs[i]
	}
	cfg, warnings, err := config.Load(pairs)
	if err != nil || len(warnings) > 0 {
		t.Fatal(err, warnings)
	}
	return cfg
}

// warehouse is a real DuckDB whose writes a test can fail or stall.
type warehouse struct {
	destinations.Destination
	t           *testing.T
	mu          sync.Mutex
	beforeWrite func(context.Context, destinations.Batch) error
	beforeMerge func(context.Context) error
	pause       time.Duration
	check       func([]schemaevo.Column, []typing.Value) error
	writes      int
	describes   int
	reads       atomic.Int64

	versionRefreshes atomic.Int64
	// beforeNextDescribe runs once.
	beforeNextDescribe atomic.Pointer[func()]
}

func newWarehouse(t *testing.T) *warehouse {
	dest, err := duckdb.Open(config.DuckDB{Path: filepath.Join(t.TempDir(), "test.duckdb")})
	must(t, err)
	t.Cleanup(func() { must(t, dest.Close()) })
	return &warehouse{Destination: dest, t: t}
}

func (w *warehouse) onWrite(hook func(context.Context, destinations.Batch) error) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.beforeWrite = hook
}

func (w *warehouse) calls() (writes, describes int) {
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.writes, w.describes
}

func (w *warehouse) Rules() schemaevo.Rules {
	rules := w.Destination.Rules()
	rules.Check = w.check
	return rules
}

func (w *warehouse) Describe(ctx context.Context, table string) (schemaevo.Table, error) {
	w.mu.Lock()
	w.describes++
	w.mu.Unlock()
	if hook := w.beforeNextDescribe.Swap(nil); hook != nil {
		(*hook)()
	}
	return w.Destination.Describe(ctx, table)
}

func (w *warehouse) Write(ctx context.Context, batch destinations.Batch) (destinations.Result, error) {
	w.mu.Lock()
	hook := w.beforeWrite
	w.writes++
	w.mu.Unlock()
	if hook != nil {
		if err := hook(ctx, batch); err != nil {
			return destinations.Result{}, err
		}
	}
	result, err := w.Destination.Write(ctx, batch)
	result.Pause = w.pause
	return result, err
}

func (w *warehouse) Read(ctx context.Context, table schemaevo.Table, which destinations.Selection, visit func(destinations.StoredRow) error) error {
	w.reads.Add(1)
	return w.Destination.Read(ctx, table, which, visit)
}

func (w *warehouse) onMerge(hook func(context.Context) error) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.beforeMerge = hook
}

func (w *warehouse) Merge(ctx context.Context, table schemaevo.Table, tick time.Time) (stream.MergeResult, error) {
	w.mu.Lock()
	hook := w.beforeMerge
	w.mu.Unlock()
	if hook != nil {
		if err := hook(ctx); err != nil {
			return stream.MergeResult{}, err
		}
	}
	return w.Destination.(stream.Streamer).Merge(ctx, table, tick)
}

func (w *warehouse) Append(ctx context.Context, batch stream.Batch) (destinations.Result, error) {
	return w.Destination.(stream.Streamer).Append(ctx, batch)
}

func (w *warehouse) RefreshView(ctx context.Context, table schemaevo.Table) error {
	return w.Destination.(stream.Streamer).RefreshView(ctx, table)
}

func (w *warehouse) RefreshVersions(ctx context.Context, history schemaevo.Table, shape versions.Shape) (bool, error) {
	w.versionRefreshes.Add(1)
	return w.Destination.(versions.Keeper).RefreshVersions(ctx, history, shape)
}

// stall holds the table's writes until release is called. stalled is closed when the first arrives.
func (w *warehouse) stall(table string) (stalled chan struct{}, release func()) {
	stalled, released := make(chan struct{}), make(chan struct{})
	arrive := sync.OnceFunc(func() { close(stalled) })
	w.onWrite(func(ctx context.Context, batch destinations.Batch) error {
		if batch.Table.Name != table {
			return nil
		}
		arrive()
		select {
		case <-released:
			return nil
		case <-ctx.Done():
			return ctx.Err()
		}
	})
	return stalled, sync.OnceFunc(func() { close(released) })
}

// query returns rows joined by spaces and cells by commas.
func (w *warehouse) query(statement string) string {
	w.t.Helper()
	var rows conformance.Rows
	must(w.t, w.Query(w.t.Context(), statement, &rows))
	lines := make([]string, len(rows.Cells))
	for i, cells := range rows.Cells {
		lines[i] = strings.Join(cells, ",")
	}
	return strings.Join(lines, " ")
}

func (w *warehouse) expect(statement, want string) {
	w.t.Helper()
	if got := w.query(statement); got != want {
		w.t.Fatalf("%s\ngot  %s\nwant %s", statement, got, want)
	}
}

// change is a bare event for the given id. columns is the rest of its row, as JSON members.
func change(op string, id, lsn int, columns string) *kgo.Record {
	after := fmt.Sprintf(`{"id":%d%s}`, id, strings.TrimSuffix(","+columns, ","))
	if op == "d" {
		after = "null"
	}
	r := tombstone(id)
	r.Value = fmt.Appendf(nil, `{"before":null,"after":%s,"source":{"lsn":%d},"op":%q}`, after, lsn, op)
	return r
}

func tombstone(id int) *kgo.Record {
	return &kgo.Record{Topic: orders, Key: fmt.Appendf(nil, `{"id":%d}`, id)}
}

func inserts(from, to int) (records []*kgo.Record) {
	for id := from; id <= to; id++ {
		records = append(records, change("c", id, id, `"n":1`))
	}
	return records
}

func garbage() *kgo.Record {
	r := tombstone(0)
	r.Value = []byte("\xff not JSON")
	return r
}

func to(topic string, partition int32, records []*kgo.Record) []*kgo.Record {
	for _, r := range records {
		r.Topic, r.Partition = topic, partition
	}
	return records
}

// world is a broker in this process and a warehouse.
type world struct {
	*warehouse
	cluster *kfake.Cluster
	client  *kgo.Client
	admin   *kadm.Client
}

func newWorld(t *testing.T, partitions int32, moreTopics ...string) *world {
	t.Parallel()
	cluster, err := kfake.NewCluster(kfake.NumBrokers(1), kfake.SeedTopics(partitions, append(moreTopics, orders)...), kfake.GroupMinSessionTimeout(time.Second))
	must(t, err)
	t.Cleanup(cluster.Close)
	w := &world{warehouse: newWarehouse(t), cluster: cluster}
	w.client = w.connect(kgo.RecordPartitioner(kgo.ManualPartitioner()), kgo.ProducerBatchMaxBytes(8<<20))
	w.admin = kadm.NewClient(w.client)
	return w
}

func (w *world) connect(options ...kgo.Opt) *kgo.Client {
	client, err := kgo.NewClient(append(options, kgo.SeedBrokers(w.cluster.ListenAddrs()...))...)
	must(w.t, err)
	w.t.Cleanup(client.Close)
	return client
}

func (w *world) produce(records ...*kgo.Record) {
	w.t.Helper()
	must(w.t, w.client.ProduceSync(w.t.Context(), records...).FirstErr())
}

// committed adds up the group's offsets in the topic.
func (w *world) committed(topic string) (sum int64) {
	w.t.Helper()
	offsets, err := w.admin.FetchOffsetsForTopics(w.t.Context(), "tailrace", topic)
	if errors.Is(err, kerr.GroupIDNotFound) {
		return 0
	}
	must(w.t, err)
	offsets.Each(func(o kadm.OffsetResponse) {
		if o.Topic == topic {
			sum += max(o.At, 0)
		}
	})
	return sum
}

func (w *world) expectCommitted(want int64) {
	w.t.Helper()
	if got := w.committed(orders); got != want {
		w.t.Fatalf("the group has committed %d records, want %d", got, want)
	}
}

func (w *world) awaitCommitted(topic string, want int64) {
	w.t.Helper()
	eventually(w.t, fmt.Sprintf("%d records of %s are committed", want, topic), func() bool { return w.committed(topic) == want })
}

func (w *world) deadLetters() (letters []*kgo.Record) {
	w.t.Helper()
	count := int(w.cluster.PartitionInfo("tailrace.dlq", 0).HighWatermark)
	client := w.connect(kgo.ConsumeTopics("tailrace.dlq"))
	for len(letters) < count {
		fetches := client.PollFetches(w.t.Context())
		must(w.t, fetches.Err())
		letters = append(letters, fetches.Records()...)
	}
	return letters
}

// instance is a running Applier.
type instance struct {
	*Applier
	t      *testing.T
	logs   *observer.ObservedLogs
	cancel context.CancelFunc
	ended  chan struct{}
	err    error
}

func (w *world) start(options RunOptions, pairs ...string) *instance {
	defaults := []string{"KAFKA_BROKERS=" + w.cluster.ListenAddrs()[0], "KAFKA_TOPICS=" + orders, "FLUSH_INTERVAL=20ms", "KAFKA_SESSION_TIMEOUT=6s"}
	if options.UntilCaughtUp { // it ends by waiting out the margin
		defaults = append(defaults, "WATERMARK_MARGIN=1ms")
	}
	core, logs := observer.New(zap.InfoLevel)
	ctx, cancel := context.WithCancel(w.t.Context())
	in := &instance{Applier: New(settings(w.t, append(defaults, pairs...)...), w.warehouse, zap.New(core)), t: w.t, logs: logs, cancel: cancel, ended: make(chan struct{})}
	go func() {
		defer close(in.ended)
		in.err = in.Run(ctx, options)
	}()
	w.t.Cleanup(func() { _ = in.stop() })
	return in
}

func (w *world) serve(pairs ...string) *instance { return w.start(RunOptions{}, pairs...) }

func (w *world) catchUp(pairs ...string) error {
	w.t.Helper()
	return w.start(RunOptions{UntilCaughtUp: true}, pairs...).wait()
}

func (in *instance) wait() error {
	in.t.Helper()
	select {
	case <-in.ended:
	case <-time.After(patience):
		in.t.Fatalf("Run did not end; its log: %v", in.logs.All())
	}
	return in.err
}

func (in *instance) stop() error {
	in.cancel()
	return in.wait()
}

func (in *instance) awaitLog(snippet string) {
	in.t.Helper()
	eventually(in.t, "the log says "+snippet, func() bool { return in.logs.FilterMessageSnippet(snippet).Len() > 0 })
}
