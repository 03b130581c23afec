package verify

import (
	"context"
	"fmt"
	"io"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kgo"
	"go.uber.org/zap"

	"tailrace/applier"
	"tailrace/config"
	"tailrace/destinations"
	"tailrace/destinations/duckdb"
	"tailrace/internal/conformance"
	"tailrace/internal/stream"
	"tailrace/schemaevo"
)

const (
	topic = "shop.public.orders"
	toast = `"body":"__debezium_unavailable_value"`
)

// world is a broker in this process, with two partitions, and a DuckDB file.
type world struct {
	t        testing.TB
	cluster  *kfake.Cluster
	client   *kgo.Client
	admin    *kadm.Client
	dest     destinations.Destination
	settings []string
	options  Options
	lsn      int
	// beforeRead runs once, after a verification has taken the commits.
	beforeRead func()
}

func newWorld(t *testing.T, settings ...string) *world {
	t.Parallel()
	return openWorld(t, settings...)
}

func openWorld(t testing.TB, settings ...string) *world {
	cluster, err := kfake.NewCluster(kfake.NumBrokers(1), kfake.SeedTopics(2, topic))
	w := &world{t: t, cluster: cluster, settings: settings, options: Options{Sample: 10, Progress: io.Discard, sortBytes: 2000}}
	w.must(nil, err)
	t.Cleanup(cluster.Close)
	w.client, err = kgo.NewClient(kgo.SeedBrokers(cluster.ListenAddrs()...), kgo.RecordPartitioner(kgo.ManualPartitioner()), kgo.ProducerLinger(0))
	w.must(nil, err)
	t.Cleanup(w.client.Close)
	w.admin = kadm.NewClient(w.client)
	w.settings = append(w.settings, "DUCKDB_PATH="+filepath.Join(t.TempDir(), "test.duckdb"))
	w.dest, err = duckdb.Open(w.config().DuckDB)
	w.must(nil, err)
	t.Cleanup(func() { w.must(nil, w.dest.Close()) })
	return w
}

func (w *world) must(_ any, err error) {
	w.t.Helper()
	if err != nil {
		w.t.Fatal(err)
	}
}

func (w *world) environ() []string {
	environ := slices.Concat([]string{"KAFKA_BROKERS=" + w.cluster.ListenAddrs()[0], "KAFKA_TOPICS=" + topic, "FLUSH_INTERVAL=20ms", "WATERMARK_MARGIN=1ms"}, w.settings)
	for i := range environ {
		environ[i] = "TAILRACE_" + environ[i]
	}
	return environ
}

func (w *world) config() config.Config {
	cfg, warnings, err := config.Load(w.environ())
	if err != nil || len(warnings) > 0 {
		w.t.Fatal(err, warnings)
	}
	return cfg
}

// event is the source's next change. Even ids go to partition 0.
func (w *world) event(op string, id int, columns string) *kgo.Record {
	w.lsn += 10
	after := fmt.Sprintf(`{"id":%d,%s}`, id, columns)
	if columns == "" {
		after = "null"
	}
	r := tombstone(id)
	if r.Value = fmt.Appendf(nil, `{"after":%s,"source":{"connector":"postgresql","lsn":%d},"op":%q}`, after, w.lsn, op); op == "t" {
		r.Key = nil
	}
	return r
}

func tombstone(id int) *kgo.Record {
	return &kgo.Record{Topic: topic, Partition: int32(id % 2), Key: fmt.Appendf(nil, `{"id":%d}`, id)}
}

func (w *world) keyChange(from, to int) []*kgo.Record {
	deletion := w.event("d", from, "")
	w.lsn -= 10
	creation := w.event("c", to, `"n":0,`+toast)
	deletion.Headers = []kgo.RecordHeader{{Key: "__debezium.newkey", Value: creation.Key}}
	creation.Headers = []kgo.RecordHeader{{Key: "__debezium.oldkey", Value: deletion.Key}}
	return []*kgo.Record{deletion, tombstone(from), creation}
}

func (w *world) inserts(from, to int) (records []*kgo.Record) {
	for id := from; id <= to; id++ {
		records = append(records, w.event("c", id, fmt.Sprintf(`"n":1,"body":"text %d"`, id)))
	}
	return records
}

// produce copies the records, so that they can be sent again.
func (w *world) produce(records ...*kgo.Record) {
	w.t.Helper()
	copies := make([]*kgo.Record, len(records))
	for i, r := range records {
		copies[i] = &kgo.Record{Topic: r.Topic, Partition: r.Partition, Key: r.Key, Value: r.Value, Headers: r.Headers}
	}
	w.must(nil, w.client.ProduceSync(w.t.Context(), copies...).FirstErr())
}

func (w *world) mirror(records ...*kgo.Record) {
	w.t.Helper()
	w.produce(records...)
	w.must(nil, applier.New(w.config(), w.dest, zap.NewNop()).Run(w.t.Context(), applier.RunOptions{UntilCaughtUp: true}))
}

// serve runs the service until the test ends.
func (w *world) serve() *applier.Applier {
	a, ended := applier.New(w.config(), w.dest, zap.NewNop()), make(chan error)
	go func() { ended <- a.Run(w.t.Context(), applier.RunOptions{}) }()
	w.t.Cleanup(func() { w.must(nil, <-ended) })
	w.await("the service consumes", func() bool { return a.DeadLetters() != nil })
	return a
}

func (w *world) await(what string, holds func() bool) {
	w.t.Helper()
	for deadline := time.Now().Add(time.Minute); !holds(); time.Sleep(10 * time.Millisecond) {
		if time.Now().After(deadline) {
			w.t.Fatalf("gave up waiting until %s", what)
		}
	}
}

func (w *world) sql(statements ...string) {
	w.t.Helper()
	for _, statement := range statements {
		w.must(nil, w.dest.Query(w.t.Context(), statement, &conformance.Rows{}))
	}
}

// trim deletes all that the topic holds.
func (w *world) trim() {
	ends, err := w.admin.ListEndOffsets(w.t.Context(), topic)
	w.must(nil, err)
	w.must(w.admin.DeleteRecords(w.t.Context(), ends.Offsets()))
}

// reader is the destination as a verification gets it. Any call that could write panics.
type reader struct {
	destinations.Destination
	stream.Streamer
	w *world
}

func (r reader) String() string         { return r.w.dest.String() }
func (r reader) Rules() schemaevo.Rules { return r.w.dest.Rules() }
func (r reader) Describe(ctx context.Context, name string) (schemaevo.Table, error) {
	return r.w.dest.Describe(ctx, name)
}

func (r reader) Read(ctx context.Context, table schemaevo.Table, which destinations.Selection, visit func(destinations.StoredRow) error) error {
	if hook := r.w.beforeRead; hook != nil {
		r.w.beforeRead = nil
		hook()
	}
	return r.w.dest.Read(ctx, table, which, visit)
}

// verify returns the report with single spaces.
func (w *world) verify() (text string, tables []*Table) {
	w.t.Helper()
	w.must(nil, Run(w.t.Context(), w.config(), reader{w: w}, w.options, func(table *Table) error {
		for line := range strings.Lines(table.String()) {
			text += strings.Join(strings.Fields(line), " ") + "\n"
		}
		tables = append(tables, table)
		return nil
	}))
	return text, tables
}

// expect takes the whole report. A line that ends in "…" gives only its start.
func (w *world) expect(want ...string) {
	w.t.Helper()
	text, _ := w.verify()
	if !slices.EqualFunc(strings.Split(strings.TrimSpace(text), "\n"), want, func(got, want string) bool {
		start, partial := strings.CutSuffix(want, "…")
		return got == want || partial && strings.HasPrefix(got, start)
	}) {
		w.t.Fatalf("got:\n%swant:\n%s", text, strings.Join(want, "\n"))
	}
}
