package applier

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
	"github.com/twmb/franz-go/pkg/kversion"
	"go.uber.org/zap"

	"tailrace/destinations"
	"tailrace/internal/rowoffsets"
	"tailrace/schemaevo"
)

const orderIDs = "SELECT id FROM orders ORDER BY id"

func (w *warehouse) HighestOffsets(ctx context.Context, table schemaevo.Table) (rowoffsets.ByPartition, error) {
	return rowoffsets.Read(ctx, w.Destination, table)
}

func (w *world) expireOffsets() {
	w.t.Helper()
	_, err := w.admin.DeleteGroup(w.t.Context(), "tailrace")
	must(w.t, err)
}

func (w *world) setOffset(offset int64) {
	w.t.Helper()
	var offsets kadm.Offsets
	offsets.Add(kadm.Offset{Topic: orders, At: offset, LeaderEpoch: -1})
	must(w.t, w.admin.CommitAllOffsets(w.t.Context(), "tailrace", offsets))
}

func (w *world) trim(partition int32, start int64) {
	w.t.Helper()
	must(w.t, w.cluster.DeleteRecords(orders, partition, start))
}

// reconnect gives the world a producer that knows the topic as it is now.
func (w *world) reconnect() { w.client = w.connect(kgo.RecordPartitioner(kgo.ManualPartitioner())) }

func (w *world) recreate(configs map[string]string) {
	w.t.Helper()
	must(w.t, w.cluster.DeleteTopic(orders))
	must(w.t, w.cluster.CreateTopic(orders, 1, configs))
	w.reconnect()
}

// forgetStarts leaves the table metadata as the first release wrote it.
func (w *world) forgetStarts() {
	w.t.Helper()
	table, err := w.Describe(w.t.Context(), "orders")
	must(w.t, err)
	plan := schemaevo.Plan{From: table, To: table}
	plan.To.TopicStarts = nil
	must(w.t, w.Evolve(w.t.Context(), plan))
}

func (w *world) checkResume(pairs ...string) error {
	cfg := settings(w.t, append([]string{"KAFKA_TOPICS=" + orders}, pairs...)...)
	return New(cfg, w.warehouse, zap.NewNop()).CheckResume(w.t.Context(), w.connect(), true)
}

// acceptanceIn returns the setting that an error prints.
func acceptanceIn(t *testing.T, err error) string {
	t.Helper()
	wantError(t, err, "TAILRACE_ACCEPT_GAPS=")
	_, value, _ := strings.Cut(err.Error(), "TAILRACE_ACCEPT_GAPS=")
	return "ACCEPT_GAPS=" + value
}

// expectGap wants two starts and a check to fail alike. It returns the setting that accepts the gap.
func (w *world) expectGap(cause string, pairs ...string) string {
	w.t.Helper()
	first := w.catchUp(pairs...)
	wantError(w.t, first, cause)
	wantError(w.t, w.catchUp(pairs...), first.Error())
	wantError(w.t, w.checkResume(pairs...), first.Error())
	return acceptanceIn(w.t, first)
}

func TestGapAfterOffsetsExpire(t *testing.T) {
	for name, lose := range map[string]func(*world){
		"expired":           (*world).expireOffsets,
		"reset to earliest": func(w *world) { w.setOffset(3) },
		"first release":     func(w *world) { w.forgetStarts(); w.expireOffsets() },
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t, 1)
			w.produce(inserts(1, 2)...)
			must(t, w.catchUp())
			w.produce(inserts(3, 5)...)
			w.trim(0, 3)
			lose(w)
			accept := w.expectGap("starts at offset 3")
			w.expect(orderIDs, "1 2")
			must(t, w.catchUp(accept))
			must(t, w.catchUp())
			w.expect(orderIDs, "1 2 4 5")

			w.produce(inserts(6, 7)...)
			w.trim(0, 6)
			w.expectGap("starts at 6", accept)
		})
	}
}

func TestTrimmedTopicWithoutAGapGoesOn(t *testing.T) {
	deletion := []*kgo.Record{change("d", 2, 3, ""), tombstone(2)}
	for name, c := range map[string]struct {
		last    []*kgo.Record
		setting string
	}{
		"a row":         {inserts(3, 3), "DELETE_MODE=hard"},
		"a hard delete": {deletion, "DELETE_MODE=hard"},
		"a soft delete": {deletion, "DELETE_MODE=soft"},
		"a truncate":    {[]*kgo.Record{change("t", 0, 3, "")}, "DELETE_MODE=hard"},
	} {
		t.Run("after "+name, func(t *testing.T) {
			w := newWorld(t, 1)
			w.produce(inserts(1, 2)...)
			for _, record := range c.last {
				w.produce(&kgo.Record{Topic: orders, Key: record.Key, Value: record.Value})
			}
			must(t, w.catchUp(c.setting))
			applied := w.committed(orders)
			w.expireOffsets()
			w.produce(inserts(8, 9)...)
			w.trim(0, applied)
			must(t, w.checkResume(c.setting))
			w.trim(0, applied+1)
			w.expectGap(fmt.Sprintf("offsets before %d", applied), c.setting)
		})
	}
}

// stopWhileReadingAgain leaves the group without its offsets, and then with a commit after the topic's first record.
func (w *world) stopWhileReadingAgain(pairs ...string) {
	w.t.Helper()
	w.expireOffsets()
	var writes atomic.Int32
	w.onWrite(func(context.Context, destinations.Batch) error {
		if writes.Add(1) > 1 {
			return errors.New("crash")
		}
		return nil
	})
	wantError(w.t, w.catchUp(append(pairs, "BATCH_ROWS=1")...), "crash")
	w.onWrite(nil)
}

func TestRecordsTrimmedWhileAGroupReadsThemAgain(t *testing.T) {
	begin := func(t *testing.T) *world {
		w := newWorld(t, 1)
		w.produce(inserts(1, 2)...)
		w.trim(0, 1)
		w.produce(inserts(3, 5)...)
		must(t, w.catchUp("HISTORY=beside"))
		w.produce(inserts(6, 7)...)
		w.trim(0, 2)
		return w
	}
	t.Run("the table has them", func(t *testing.T) {
		w := begin(t)
		w.stopWhileReadingAgain()
		w.trim(0, 5)
		must(t, w.checkResume())
		w.trim(0, 6)
		w.expectGap("starts at 6")
	})
	t.Run("only the history table has them", func(t *testing.T) {
		w := begin(t)
		w.query("DROP TABLE orders")
		w.stopWhileReadingAgain("HISTORY=beside")
		w.trim(0, 5)
		w.expectGap("starts at", "HISTORY=beside")
	})
}

func TestNewTableOnATrimmedTopicSurvivesACrashBeforeItsFirstCommit(t *testing.T) {
	w := newWorld(t, 1)
	w.produce(inserts(1, 3)...)
	w.trim(0, 2)
	w.onWrite(func(context.Context, destinations.Batch) error { return errors.New("crash") })
	wantError(t, w.catchUp(), "crash")
	w.onWrite(nil)
	must(t, w.catchUp())
	w.expect(orderIDs, "3")
}

func TestAcceptedGapIsStored(t *testing.T) {
	w := newWorld(t, 1)
	w.produce(inserts(1, 2)...)
	must(t, w.catchUp())
	w.produce(inserts(3, 4)...)
	w.trim(0, 3)
	outdated := w.expectGap("out of range")
	w.trim(0, 4)
	must(t, w.catchUp(w.expectGap("out of range", outdated)))
	w.expectCommitted(4)
	w.expireOffsets()
	w.produce(inserts(5, 5)...)
	must(t, w.catchUp())
	w.expect(orderIDs, "1 2 5")
}

func TestSharedTableCannotVouchForATrimmedTopic(t *testing.T) {
	const other = "shop.archive.orders"
	w := newWorld(t, 1, other)
	shared := []string{"KAFKA_TOPICS=" + orders + "," + other, "SHARED_TABLES=orders"}
	w.produce(append(inserts(1, 1), to(other, 0, inserts(11, 19))...)...)
	must(t, w.catchUp(shared...))
	w.expireOffsets()
	w.produce(inserts(2, 4)...)
	w.trim(0, 3)
	w.expectGap("cannot tell", shared...)
}

func TestRecreatedTopicIsAGap(t *testing.T) {
	for name, c := range map[string]struct {
		before, after func(*world)
		records       int
		cause         string
	}{
		"offsets deleted with it": {func(*world) {}, (*world).expireOffsets, 5, "deleted and recreated"},
		"old commit within it":    {func(*world) {}, func(*world) {}, 5, "deleted and recreated"},
		"old commit beyond it":    {func(*world) {}, func(*world) {}, 1, "deleted and recreated"},
		"idle table gains the id": {func(w *world) { w.forgetStarts(); must(w.t, w.catchUp()) }, (*world).expireOffsets, 5, "deleted and recreated"},
		"no id, rows beyond it":   {(*world).forgetStarts, (*world).expireOffsets, 1, "beyond its end"},
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t, 1)
			w.produce(inserts(1, 3)...)
			must(t, w.catchUp())
			c.before(w)
			commits, err := w.admin.FetchOffsets(t.Context(), "tailrace")
			must(t, err)
			old, _ := commits.Lookup(orders, 0)
			w.recreate(nil)
			w.produce(inserts(11, 10+c.records)...)
			// An instance that is stopping may commit once more.
			var late kadm.Offsets
			late.Add(old.Offset)
			must(t, kadm.NewClient(w.client).CommitAllOffsets(t.Context(), "tailrace", late))
			c.after(w)

			accept := w.expectGap(c.cause)
			must(t, w.catchUp(accept))
			w.expect("SELECT count(*) FROM orders", fmt.Sprint(3+c.records))
			in := w.start(RunOptions{UntilCaughtUp: true})
			must(t, in.wait())
			if again := in.Stats().Stale; again != 0 {
				t.Errorf("%d events were read again", again)
			}
			w.recreate(nil)
			w.expectGap("deleted and recreated", accept)
		})
	}
}

func TestEpochOrdersEventsWithoutPositionsInARecreatedTopic(t *testing.T) {
	w := newWorld(t, 1)
	update := func(n int) *kgo.Record {
		return message(`{"id":1}`, fmt.Sprintf(`{"op":"u","after":{"id":1,"n":%d}}`, n))
	}
	w.produce(update(1), update(2))
	must(t, w.catchUp())
	w.recreate(nil)
	w.produce(update(3))
	must(t, w.catchUp(w.expectGap("TAILRACE_EPOCHS"), "EPOCHS="+orders+":0:0=1"))
	w.expect("SELECT n FROM orders", "3")
}

func TestBrokersWithoutTopicIDs(t *testing.T) {
	t.Parallel()
	cluster, err := kfake.NewCluster(kfake.NumBrokers(1), kfake.SeedTopics(1, orders), kfake.MaxVersions(kversion.V2_7_0()))
	must(t, err)
	t.Cleanup(cluster.Close)
	w := &world{warehouse: newWarehouse(t), cluster: cluster}
	w.reconnect()
	w.admin = kadm.NewClient(w.client)
	w.produce(inserts(1, 3)...)
	must(t, w.catchUp())
	w.expireOffsets()
	must(t, w.catchUp())
	w.expireOffsets()
	w.recreate(nil)
	w.produce(inserts(4, 4)...)
	must(t, w.catchUp(w.expectGap("beyond its end")))
	w.expect(orderIDs, "1 2 3 4")
}

func TestNewPartitionTrimmedBeforeItWasRead(t *testing.T) {
	grow := func(w *world) {
		_, err := w.admin.UpdatePartitions(w.t.Context(), 2, orders)
		must(w.t, err)
		w.reconnect()
		w.produce(to(orders, 1, inserts(3, 5))...)
		w.trim(1, 2)
	}
	t.Run("at the start", func(t *testing.T) {
		w := newWorld(t, 1)
		w.produce(inserts(1, 2)...)
		must(t, w.catchUp())
		grow(w)
		must(t, w.catchUp(w.expectGap("partition 1")))
		w.expect(orderIDs, "1 2 5")
	})
	t.Run("while running", func(t *testing.T) {
		w := newWorld(t, 1)
		w.produce(inserts(1, 2)...)
		in := w.serve()
		w.awaitCommitted(orders, 2)
		grow(w)
		accept := acceptanceIn(t, in.wait())
		w.expectCommitted(2)
		must(t, w.catchUp(accept))
		w.expect(orderIDs, "1 2 5")
	})
}

func TestCompactionPastDeleteRetentionIsAGap(t *testing.T) {
	const retention = time.Hour
	long := time.Now().Add(-3 * retention)
	produceAt := func(w *world, at time.Time, records ...*kgo.Record) {
		for _, record := range records {
			record.Timestamp = at
			w.produce(record) // the broker compacts whole batches
		}
	}
	// begin returns a world whose table was made long ago, and has applied records of the given time.
	begin := func(t *testing.T, applied time.Time) *world {
		w := newWorld(t, 1)
		w.recreate(map[string]string{"cleanup.policy": "compact", "delete.retention.ms": fmt.Sprint(retention.Milliseconds())})
		produceAt(w, applied, inserts(1, 2)...)
		in := w.start(RunOptions{UntilCaughtUp: true})
		must(t, in.wait())
		in.awaitLog("REPLICA IDENTITY FULL")
		w.forgetStarts()
		return w
	}
	t.Run("a delete is gone", func(t *testing.T) {
		w := begin(t, long)
		produceAt(w, long, change("c", 3, 3, ""), change("d", 2, 4, ""), tombstone(2))
		produceAt(w, time.Now(), inserts(5, 5)...)
		w.cluster.Compact()
		accept := w.expectGap("delete.retention.ms")
		w.expireOffsets()
		must(t, w.checkResume(accept))
		must(t, w.catchUp(accept))
		must(t, w.catchUp())
		w.expect(orderIDs, "1 2 3 5")
	})
	t.Run("old records without a hole", func(t *testing.T) {
		w := begin(t, long)
		must(t, w.catchUp())
		produceAt(w, long, inserts(3, 5)...)
		w.cluster.Compact()
		must(t, w.catchUp())
	})
	for name, applied := range map[string]time.Time{"a hole after a young record": long, "a hole after a short stop": time.Now()} {
		t.Run(name, func(t *testing.T) {
			w := begin(t, applied)
			if applied.Equal(long) {
				produceAt(w, time.Now(), inserts(3, 3)...)
			}
			produceAt(w, time.Now(), change("d", 2, 4, ""), tombstone(2), change("c", 5, 5, ""))
			w.cluster.Compact()
			must(t, w.catchUp())
			w.expect("SELECT count(*) FROM orders WHERE id = 2", "0")
		})
	}
	t.Run("a group that reads old holes again", func(t *testing.T) {
		w := begin(t, long)
		produceAt(w, long, change("c", 3, 3, ""), change("u", 3, 4, ""), change("d", 3, 5, ""), tombstone(3))
		must(t, w.catchUp())
		produceAt(w, time.Now(), inserts(6, 6)...)
		w.cluster.Compact()
		w.stopWhileReadingAgain()
		must(t, w.checkResume())
		must(t, w.catchUp())
		w.expect(orderIDs, "1 2 6")
	})
	t.Run("a new table that is restarted among old holes", func(t *testing.T) {
		w := begin(t, long)
		produceAt(w, long, change("d", 2, 4, ""), tombstone(2), change("c", 5, 5, ""))
		w.cluster.Compact()
		w.query("DROP TABLE orders")
		w.expireOffsets()
		w.onWrite(func(context.Context, destinations.Batch) error { return errors.New("crash") })
		wantError(t, w.catchUp(), "crash")
		w.onWrite(nil)
		must(t, w.catchUp())
		w.expect(orderIDs, "1 5")
	})
}

func TestUnreadableTopicConfigurationWarns(t *testing.T) {
	w := newWorld(t, 1)
	w.produce(inserts(1, 1)...)
	w.cluster.Fault(kfake.Fault{Keys: []kmsg.Key{kmsg.DescribeConfigs}, Err: kerr.TopicAuthorizationFailed, Count: -1})
	in := w.start(RunOptions{UntilCaughtUp: true}, "ON_BAD_EVENT=halt")
	must(t, in.wait())
	in.awaitLog("grant DescribeConfigs")
}
