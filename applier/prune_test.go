package applier

import (
	"errors"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"
	"go.uber.org/zap"

	"tailrace/applier/internal/control"
	"tailrace/applier/internal/tablewriter"
	"tailrace/dlq"
	"tailrace/internal/naming"
)

// snapshotSource makes the records of a PostgreSQL connector, for two partitions. Even ids go to partition 0.
type snapshotSource struct {
	now time.Time
}

// newSnapshotSource starts so long ago that its snapshots have settled.
func newSnapshotSource() *snapshotSource {
	return &snapshotSource{now: time.Now().Add(-30 * time.Minute)}
}

func (s *snapshotSource) event(op string, id int, source string) *kgo.Record {
	r := tombstone(id)
	r.Partition = int32(id % 2)
	r.Timestamp = s.now
	r.Value = fmt.Appendf(nil, `{"after":{"id":%d,"n":1},"op":%q,"source":{"ts_ms":%d,%s}}`, id, op, s.now.UnixMilli(), source)
	return r
}

func (s *snapshotSource) change(op string, id, lsn int) *kgo.Record {
	s.now = s.now.Add(time.Second)
	return s.event(op, id, fmt.Sprintf(`"lsn":%d`, lsn))
}

func (s *snapshotSource) snapshot(lsn int, ids ...int) []*kgo.Record {
	return s.snapshotAt(fmt.Sprintf(`"lsn":%d`, lsn), ids...)
}

func (s *snapshotSource) snapshotAt(position string, ids ...int) (reads []*kgo.Record) {
	s.now = s.now.Add(time.Minute)
	for i, id := range ids {
		marker := "true"
		if i == len(ids)-1 {
			marker = "last_in_data_collection"
		} else if i == 0 {
			marker = "first"
		}
		reads = append(reads, s.event("r", id, fmt.Sprintf(`"snapshot":%q,%s`, marker, position)))
	}
	return reads
}

func edited(records []*kgo.Record, old, replacement string) []*kgo.Record {
	for _, r := range records {
		r.Value = []byte(strings.ReplaceAll(string(r.Value), old, replacement))
	}
	return records
}

// outsider is an instance that owns no partition.
func (w *world) outsider(pairs ...string) (*Applier, *kafkaClients) {
	cfg := settings(w.t, append([]string{"KAFKA_BROKERS=" + w.cluster.ListenAddrs()[0], "KAFKA_TOPICS=" + orders}, pairs...)...)
	a := New(cfg, w.warehouse, zap.NewNop())
	clients, err := a.openKafka()
	must(w.t, err)
	w.t.Cleanup(clients.close)
	return a, clients
}

func (w *world) prune(dryRun bool, pairs ...string) (string, error) {
	a, clients := w.outsider(pairs...)
	return a.pruneTable(w.t.Context(), clients, naming.GroupByTable(*a.env.Config, []string{orders})[0], dryRun)
}

func (w *world) expectPrune(dryRun bool, want string, pairs ...string) {
	w.t.Helper()
	message, err := w.prune(dryRun, pairs...)
	must(w.t, err)
	count, outcome, _ := strings.Cut(want, "…")
	if !strings.HasPrefix(message, count) || !strings.HasSuffix(message, outcome) {
		w.t.Fatalf("got %q, want %q", message, want)
	}
}

func TestPruneRemovesWhatTheSnapshotLacksForGood(t *testing.T) {
	for _, c := range []struct{ deletes, mode, live, outcome string }{
		{"hard", "merge", "orders", "removed"},
		{"soft", "merge", "orders WHERE NOT _cdc_deleted", "marked as deleted"},
		{"hard", "stream", "orders__live", "removed"},
	} {
		t.Run(c.deletes+" "+c.mode, func(t *testing.T) {
			w := newWorld(t, 2)
			s := newSnapshotSource()
			options := []string{"DELETE_MODE=" + c.deletes, "WRITE_MODE=" + c.mode, "HISTORY=beside"}
			in := w.serve(options...)
			w.produce(s.snapshot(100, 1, 2, 3, 4)...)
			w.produce(s.change("c", 5, 110), s.change("c", 6, 120))
			// The first attempt is cut short, and row 9 is deleted before the second.
			w.produce(s.snapshot(400, 9, 1, 2)[:2]...)
			w.produce(s.snapshot(500, 1, 2, 6)...)
			// This transaction was open during the snapshot.
			w.produce(s.change("c", 7, 490), s.change("c", 8, 510))
			w.awaitCommitted(orders, 13)
			ids := "SELECT id FROM " + c.live + " ORDER BY id"

			in.awaitLog("rows that its latest snapshot did not contain")
			if got := in.Monitor().Status().Tables[0].RowsToPrune; got != 4 {
				t.Errorf("the status has %d rows to prune, want 4", got)
			}
			w.expectPrune(true, "4 row(s) that the snapshot of…(3 row(s)) did not contain would be "+c.outcome+", and 5 kept", options...)
			w.expect(ids, "1 2 3 4 5 6 7 8 9")
			w.expectPrune(false, "4 row(s)…were "+c.outcome+", and 5 kept", options...)
			w.expect(ids, "1 2 6 7 8")
			w.expectPrune(false, "0 row(s)…and 5 kept", options...)

			// The owner learns of the prune, and a pruned key can come back.
			w.produce(s.change("c", 3, 520))
			w.awaitCommitted(orders, 14)
			must(t, in.stop())
			must(t, w.catchUp(append(options, "KAFKA_GROUP=again")...))
			w.expect(ids, "1 2 3 6 7 8")
			w.expect("SELECT _cdc_position FROM orders__history WHERE _cdc_op = 'p'", "00000000-000000000000000000000190-ffffffffffffffff")
			if got := in.Monitor().Status().Tables[0].RowsToPrune; got != 0 {
				t.Errorf("the status still has %d rows to prune", got)
			}
		})
	}
}

func TestPruneTakesEachKindOfSnapshot(t *testing.T) {
	mysql := func(pos int) string { return fmt.Sprintf(`"connector":"mysql","file":"bin.000002","pos":%d`, pos) }
	for name, c := range map[string]struct {
		records  func(s *snapshotSource) [][]*kgo.Record
		settings []string
		want     string
	}{
		"blocking": {want: "1 2", records: func(s *snapshotSource) [][]*kgo.Record {
			return [][]*kgo.Record{{s.change("c", 1, 10), s.change("c", 3, 20)}, s.snapshotAt(`"lsn":90,"sequence":"[\"30\",\"90\"]"`, 1, 2)}
		}},
		"MySQL": {want: "1 2", records: func(s *snapshotSource) [][]*kgo.Record {
			return [][]*kgo.Record{s.snapshotAt(mysql(4), 1, 2, 3), s.snapshotAt(mysql(900), 1, 2)}
		}},
		"one row, and a partition without reads": {want: "2", records: func(s *snapshotSource) [][]*kgo.Record {
			return [][]*kgo.Record{s.snapshot(100, 1, 2, 3), s.snapshot(200, 2)}
		}},
		"an open transaction in a partition without reads": {want: "2 4 5", records: func(s *snapshotSource) [][]*kgo.Record {
			return [][]*kgo.Record{s.snapshot(100, 1, 2, 3), s.snapshot(200, 2, 4), {s.change("c", 5, 190)}}
		}},
		"a new epoch": {want: "1 2", settings: []string{"EPOCHS=" + orders + ":0:1=1," + orders + ":1:2=1"}, records: func(s *snapshotSource) [][]*kgo.Record {
			return [][]*kgo.Record{s.snapshot(900, 1, 2, 3), s.snapshot(50, 1, 2)}
		}},
		"long ago": {want: "1 2", records: func(s *snapshotSource) [][]*kgo.Record {
			s.now = s.now.Add(-72 * time.Hour)
			return [][]*kgo.Record{s.snapshot(100, 1, 2, 3), s.snapshot(200, 1, 2)}
		}},
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t, 2)
			for _, records := range c.records(newSnapshotSource()) {
				w.produce(records...)
			}
			must(t, w.catchUp(c.settings...))
			_, err := w.prune(false, c.settings...)
			must(t, err)
			w.expect("SELECT id FROM orders ORDER BY id", c.want)
		})
	}
}

func TestPruneTakesAdoptedRows(t *testing.T) {
	w := newWorld(t, 2)
	w.query("CREATE TABLE orders AS SELECT * FROM (VALUES (1), (7)) t(id)")
	w.produce(newSnapshotSource().snapshot(100, 1, 2)...)
	must(t, w.catchUp())
	w.expectPrune(false, "1 row(s)…and 2 kept")
	w.expect("SELECT id FROM orders ORDER BY id", "1 2")
}

func TestPruneRefusesWhatItCannotTellForSure(t *testing.T) {
	written := func(w *world, records ...*kgo.Record) {
		w.produce(records...)
		must(w.t, w.catchUp())
	}
	badRead := func(w *world, s *snapshotSource) {
		reads := s.snapshot(200, 1, 2, 3)
		edited(reads[1:2], `"n":1`, `"n":"many"`)
		written(w, reads...)
	}
	// Each case follows a snapshot of rows 1 to 4 at position 100.
	for name, c := range map[string]struct {
		then     func(w *world, s *snapshotSource)
		settings []string
		want     string
	}{
		"still running": {want: "still running or was cut short", then: func(w *world, s *snapshotSource) {
			written(w, s.snapshot(200, 1, 2, 3)[:2]...)
		}},
		"reads at several positions": {want: "still running or was cut short", then: func(w *world, s *snapshotSource) {
			reads := s.snapshot(200, 1, 2, 3)
			edited(reads[2:], `"lsn":200`, `"lsn":201`)
			written(w, reads...)
		}},
		"not written": {want: "not wholly written", then: func(w *world, s *snapshotSource) {
			w.produce(s.snapshot(200, 1, 2, 3)...)
		}},
		"reads on their way": {want: "on their way to partition 0", then: func(w *world, s *snapshotSource) {
			s.now = time.Now().Add(-time.Minute)
			written(w, s.snapshot(200, 1, 3)...)
		}},
		"an open dead letter": {want: "open dead letters", then: badRead},
		"a discarded dead letter": {want: "has a row that would be removed", then: func(w *world, s *snapshotSource) {
			badRead(w, s)
			_, clients := w.outsider()
			_, err := clients.store.Discard(w.t.Context(), dlq.Filter{Topic: orders}, false)
			must(w.t, err)
		}},
		"an unreadable read": {want: "cannot be read", then: func(w *world, s *snapshotSource) {
			reads := s.snapshot(200, 1, 2, 3)
			reads[1].Value = []byte("\xff")
			written(w, reads...)
		}},
		"a later change that is not written": {want: "has a row that would be removed", then: func(w *world, s *snapshotSource) {
			written(w, s.snapshot(200, 1, 2, 3)...)
			w.produce(s.change("c", 4, 210))
		}},
		"stale reads": {want: "may have been stale", then: func(w *world, s *snapshotSource) {
			written(w, append([]*kgo.Record{s.change("u", 2, 300)}, s.snapshot(200, 1, 2, 3)...)...)
		}},
		"the same position twice": {want: "not below its own", then: func(w *world, s *snapshotSource) {
			written(w, s.snapshot(100, 1, 2, 3)...)
		}},
		"a transaction that was open for long": {want: "among those of the rows to remove", then: func(w *world, s *snapshotSource) {
			written(w, append(s.snapshot(200, 1, 2, 3), s.change("c", 5, 90))...)
		}},
		"no position": {want: "have no position", then: func(w *world, s *snapshotSource) {
			written(w, s.snapshotAt(`"connector":"other"`, 1, 2, 3)...)
		}},
		"only an incremental snapshot": {want: "no initial or blocking snapshot", then: func(w *world, s *snapshotSource) {
			written(w)
			w.deleteRecords(2, 2)
			written(w, s.event("r", 1, `"snapshot":"incremental","sequence":"[\"200\",\"200\"]"`))
		}},
		"the start is gone": {want: "may no longer hold all reads", then: func(w *world, s *snapshotSource) {
			written(w, s.snapshot(200, 1, 2, 3)...)
			w.deleteRecords(2, 3)
		}},
		"several source tables": {want: "several topics or source tables", then: func(w *world, s *snapshotSource) {
			written(w, append(s.snapshotAt(`"lsn":200,"table":"a"`, 1, 2), s.snapshotAt(`"lsn":300,"table":"b"`, 3, 4)...)...)
		}},
		"no mirror":       {want: "append-only", settings: []string{"HISTORY=only"}, then: func(w *world, _ *snapshotSource) { written(w) }},
		"several servers": {want: "several servers", settings: []string{"ON_POSITION_RESET=ignore"}, then: func(w *world, _ *snapshotSource) { written(w) }},
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t, 2)
			s := newSnapshotSource()
			written(w, s.snapshot(100, 1, 2, 3, 4)...)
			c.then(w, s)
			_, err := w.prune(false, c.settings...)
			wantError(t, err, c.want)
			if !errors.Is(err, control.ErrRefused) {
				t.Errorf("%v is no refusal", err)
			}
			w.expect("SELECT id FROM orders WHERE id <= 4 ORDER BY id", "1 2 3 4")
		})
	}
}

// deleteRecords takes each partition's new start.
func (w *world) deleteRecords(starts ...int64) {
	var offsets kadm.Offsets
	for partition, start := range starts {
		offsets.AddOffset(orders, int32(partition), start, -1)
	}
	_, err := w.admin.DeleteRecords(w.t.Context(), offsets)
	must(w.t, err)
}

func TestFirstSnapshotCostsNoQuery(t *testing.T) {
	w := newWorld(t, 2)
	s := newSnapshotSource()
	w.produce(s.snapshot(100, 1, 2, 3)...)
	must(t, w.catchUp())
	a, clients := w.outsider()
	watcher := a.newSnapshotWatcher(clients)
	queries := func(lsn uint64) int64 {
		_, describes := w.calls()
		before := int64(describes) + w.reads.Load()
		end := tablewriter.SnapshotEnd{Topic: orders}
		end.Position.A = lsn
		watcher.add(end)
		if watcher.lookAtAll(t.Context()) {
			t.Fatal("the snapshot still waits")
		}
		_, describes = w.calls()
		return int64(describes) + w.reads.Load() - before
	}
	if got := queries(100); got != 0 {
		t.Errorf("the first snapshot cost %d queries", got)
	}
	w.produce(s.snapshot(200, 1, 2)...)
	must(t, w.catchUp())
	if got := queries(200); got != 2 {
		t.Errorf("the second snapshot cost %d queries, want one description and one read", got)
	}
}

func TestPruneClaimsNoRowThatItCannotRemove(t *testing.T) {
	w := newWorld(t, 2)
	s := newSnapshotSource()
	w.produce(append(s.snapshot(100, 1, 2, 3), s.snapshot(500, 1, 2)...)...)
	must(t, w.catchUp())
	w.expectPrune(false, "1 row(s)…and 2 kept")
	w.query("INSERT INTO orders (id) VALUES (77)")
	_, err := w.prune(false)
	wantError(t, err, "1 row(s)", "written by hand")
}

func TestPruneTellsOfDeadLettersThatCanBringARowBack(t *testing.T) {
	w := newWorld(t, 2)
	s := newSnapshotSource()
	w.produce(s.snapshot(100, 1, 2, 3)...)
	must(t, w.catchUp())
	w.produce(edited([]*kgo.Record{s.change("u", 3, 300)}, `"n":1`, `"n":"many"`)...)
	w.produce(s.snapshot(500, 1, 2)...)
	must(t, w.catchUp())
	w.expectPrune(false, "1 row(s)…discard them, or prune again afterwards")
}
