package applier

import (
	"context"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"tailrace/destinations"
)

func (in *instance) awaitRebuilt() {
	in.t.Helper()
	eventually(in.t, "the rebuild has finished", func() bool { return !in.statusOf("orders").Rebuilding })
}

func wantWarning(t *testing.T, outcome TableOutcome, part string) {
	t.Helper()
	if !slices.ContainsFunc(outcome.Warnings, func(warning string) bool { return strings.Contains(warning, part) }) {
		t.Errorf("the warnings are %q, want one with %q", outcome.Warnings, part)
	}
}

func TestRebuildMendsATableThatTwoInstancesWrite(t *testing.T) {
	for mode, whole := range map[string]string{"merge": "orders", "stream": "orders__live"} {
		t.Run(mode, func(t *testing.T) {
			w := newWorld(t, 2)
			a, b := w.serveTwo("WRITE_MODE="+mode, "HISTORY=beside")
			w.produce(to(orders, 0, append(inserts(1, 3), change("d", 2, 7, "")))...)
			w.produce(to(orders, 1, inserts(4, 5))...)
			w.awaitCommitted(orders, 6)
			if mode == "stream" {
				a.control("merge")
			}
			w.query("UPDATE orders SET n = 99")
			w.query("DELETE FROM orders WHERE id = 4")
			w.query("INSERT INTO orders (id, n) VALUES (77, 1)")
			w.query("CREATE INDEX by_n ON orders (n)")

			if outcome := a.control("rebuild"); len(outcome.Warnings) > 0 {
				t.Errorf("a whole topic drew the warnings %q", outcome.Warnings)
			}
			w.produce(to(orders, 1, inserts(8, 8))...)
			a.awaitRebuilt()
			w.awaitCommitted(orders, 7)
			w.expect("SELECT id, n FROM "+whole+" ORDER BY id", "1,1 3,1 4,1 5,1 8,1")
			w.expect("SELECT index_name FROM duckdb_indexes()", "by_n")

			must(t, a.stop())
			must(t, b.stop())
			writesBefore, _ := w.calls()
			must(t, w.catchUp("WRITE_MODE="+mode, "HISTORY=beside"))
			if writes, _ := w.calls(); writes != writesBefore {
				t.Error("a later start read the topic again")
			}
			w.expect("SELECT count(*) FROM orders__history", "7")
		})
	}
}

func TestRebuildIsFinishedByTheNextOwner(t *testing.T) {
	for _, crash := range []string{"before the table is emptied", "half way"} {
		t.Run(crash, func(t *testing.T) {
			w := newWorld(t, 1)
			w.produce(inserts(1, 6)...)
			in := w.serve("BATCH_ROWS=2", "SHUTDOWN_TIMEOUT=0s")
			w.awaitCommitted(orders, 6)
			w.query("UPDATE orders SET n = 99")

			if crash == "half way" {
				w.onWrite(func(ctx context.Context, batch destinations.Batch) error {
					if batch.Rows[0].Stamp.Offset > 0 {
						<-ctx.Done()
					}
					return ctx.Err()
				})
				in.control("rebuild")
				w.awaitCommitted(orders, 2)
				must(t, in.stop())
				w.onWrite(nil)
			} else {
				w.storeRebuildWithoutAnOwner(in)
			}

			must(t, w.catchUp())
			w.expect("SELECT count(*), max(n) FROM orders", "6,1")
		})
	}
}

func TestStartThatARebuildOvertakesGoesOn(t *testing.T) {
	w := newWorld(t, 1)
	w.produce(inserts(1, 3)...)
	must(t, w.catchUp())

	describing, rebuilt := make(chan struct{}), make(chan struct{})
	w.beforeNextDescribe.Store(new(func() {
		close(describing)
		select {
		case <-rebuilt:
		case <-t.Context().Done():
		}
	}))
	late := w.serve()
	<-describing
	other := w.serve()
	other.awaitLog("consuming")
	w.produce(inserts(4, 4)...)
	w.awaitCommitted(orders, 4)
	other.control("rebuild")
	other.awaitRebuilt()
	must(t, other.stop())
	close(rebuilt)

	late.awaitLog("consuming")
	w.produce(inserts(5, 5)...)
	w.awaitCommitted(orders, 5)
	w.expect("SELECT count(*) FROM orders", "5")
	must(t, late.stop())
}

// storeRebuildWithoutAnOwner stops the instance, and then asks for a rebuild as it would have.
func (w *world) storeRebuildWithoutAnOwner(in *instance) {
	must(w.t, in.stop())
	clients, err := in.openKafka()
	must(w.t, err)
	defer clients.close()
	table, err := in.findTable(w.t.Context(), clients, "orders")
	must(w.t, err)
	facts, err := in.gatherRebuildFacts(w.t.Context(), clients, table)
	must(w.t, err)
	must(w.t, clients.requests.StartRebuild(w.t.Context(), "orders", facts.request(clients.requests.Requests("orders"), time.Now())))
}

func TestRebuildWarnsOfATrimmedTopicAndMendsItsGap(t *testing.T) {
	w := newWorld(t, 1)
	w.produce(inserts(1, 2)...)
	must(t, w.catchUp())
	w.produce(inserts(3, 6)...)
	w.trim(0, 4)
	in := w.serve(stopTable)

	planned, err := in.tryControl("rebuild", true)
	must(t, err)
	wantWarning(t, planned, "may no longer have every row")
	w.expect("SELECT id FROM orders ORDER BY id", "1 2")

	in.control("rebuild")
	in.awaitRebuilt()
	w.expect("SELECT id FROM orders ORDER BY id", "5 6")
	must(t, in.stop())
	must(t, w.checkResume())
}

func TestRebuildDropsATableWhoseKeyChanged(t *testing.T) {
	w := newWorld(t, 2)
	w.produce(change("c", 1, 1, `"n":10`), change("c", 2, 2, `"n":10`))
	w.produce(to(orders, 1, inserts(3, 3))...)
	must(t, w.catchUp())
	a, _ := w.serveTwo("KEY_COLUMNS=orders=n")

	wantWarning(t, a.control("rebuild"), `its key changes from ["id"] to ["n"]`)
	a.awaitRebuilt()
	w.expect("SELECT id, n FROM orders ORDER BY id", "2,10 3,1")
}

func TestRebuildKeepsTheRowsOfAnAppendTable(t *testing.T) {
	w := newWorld(t, 1)
	w.produce(inserts(1, 4)...)
	in := w.serve("APPEND_TOPICS=orders")
	w.awaitCommitted(orders, 4)
	w.trim(0, 1)
	w.query("DELETE FROM orders WHERE id = 3")

	in.control("rebuild")
	in.awaitRebuilt()
	w.expect("SELECT id FROM orders ORDER BY id", "1 2 3 4")
}

func TestRebuildKeepsPrunedRowsGone(t *testing.T) {
	for name, options := range map[string][]string{"emptied": nil, "dropped": {"DELETE_MODE=soft"}} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t, 2)
			s := newSnapshotSource()
			// Only the middle of each partition shows that there are rows to keep out.
			for i := range 2 * sampleRecords {
				leading := to(orders, int32(i%2), []*kgo.Record{tombstone(100 + i)})[0]
				leading.Timestamp = s.now
				w.produce(leading)
			}
			w.produce(s.snapshot(100, 1, 2, 3, 4)...)
			w.produce(s.snapshot(500, 1, 2)...)
			for i := range 2 * sampleRecords {
				w.produce(s.change("u", 1+i%2, 600+i))
			}
			must(t, w.catchUp())
			w.expectPrune(false, "2 row(s)…and 2 kept")

			in := w.serve(append(options, stopTable)...)
			in.control("rebuild")
			in.awaitRebuilt()
			live := map[string]string{"emptied": "TRUE", "dropped": "NOT _cdc_deleted"}[name]
			w.expect("SELECT id FROM orders WHERE "+live+" ORDER BY id", "1 2")
		})
	}
}

func TestRebuildForgetsAPruneThatTheTopicHasOutlived(t *testing.T) {
	w := newWorld(t, 2)
	s := newSnapshotSource()
	w.produce(s.snapshot(100, 1, 2, 3, 4)...)
	w.produce(s.snapshot(500, 1, 2)...)
	must(t, w.catchUp())
	w.expectPrune(false, "2 row(s)…and 2 kept")

	// The source is restored, and the operator empties the topic instead of starting an epoch.
	w.deleteRecords(3, 3)
	w.produce(s.snapshot(50, 7, 8)...)
	in := w.serve(stopTable)
	in.control("rebuild")
	in.awaitRebuilt()
	w.expect("SELECT id FROM orders ORDER BY id", "7 8")
}

func TestRebuildKeepsATruncateThatRetentionHasRemoved(t *testing.T) {
	w := newWorld(t, 2)
	w.produce(to(orders, 1, inserts(1, 3))...)
	w.produce(&kgo.Record{Topic: orders, Value: []byte(`{"source":{"lsn":10},"op":"t"}`)}, change("c", 8, 20, `"n":1`))
	must(t, w.catchUp())
	w.deleteRecords(1, 0)

	in := w.serve("HISTORY=beside", "EXCLUDE_COLUMNS=orders=n", stopTable)
	wantWarning(t, in.control("rebuild"), "keeps the values in clear")
	in.awaitRebuilt()
	w.expect("SELECT id FROM orders", "8")
}
