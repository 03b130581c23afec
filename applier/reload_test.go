package applier

import (
	"os"
	"path/filepath"
	"testing"

	"tailrace/internal/metrics"
)

// reloading is an instance whose table file a test rewrites.
type reloading struct {
	*instance
	path  string
	pairs []string
}

func ordersFile(optionsOfOrders string) []byte {
	return []byte("tables:\n  orders: {" + optionsOfOrders + "}\n")
}

func (w *world) serveWithTableFile(pairs ...string) reloading {
	path := filepath.Join(w.t.TempDir(), "tables.yaml")
	must(w.t, os.WriteFile(path, ordersFile("tier: 1"), 0o600))
	pairs = append(pairs, "TABLES_FILE="+path, "MASK_KEY=0123456789abcdef", "KAFKA_TOPICS="+orders, "FLUSH_INTERVAL=20ms")
	return reloading{instance: w.serve(pairs...), path: path, pairs: pairs}
}

func (r reloading) reload(options string) error {
	must(r.t, os.WriteFile(r.path, ordersFile(options), 0o600))
	return r.Reload(r.t.Context(), settings(r.t, append([]string{}, r.pairs...)...))
}

func TestReloadedOptionsApplyToTheNextEvents(t *testing.T) {
	w := newWorld(t, 1)
	in := w.serveWithTableFile()
	w.produce(change("c", 1, 1, `"email":"a@example.com"`))
	w.awaitCommitted(orders, 1)

	must(t, in.reload("exclude: [email], tier: 3, write_mode: stream"))
	w.produce(change("c", 2, 2, `"email":"b@example.com"`))
	w.awaitCommitted(orders, 2)
	w.expect("SELECT id, email IS NULL FROM orders__live ORDER BY id", "1,false 2,true")
	if tier := in.statusOf("orders").Tier; tier != 3 {
		t.Errorf("the tier is %d", tier)
	}
}

func TestReloadThatWouldStopATableChangesNothing(t *testing.T) {
	w := newWorld(t, 1)
	in := w.serveWithTableFile()
	w.produce(change("c", 1, 1, `"email":"a"`))
	w.awaitCommitted(orders, 1)

	for options, cause := range map[string]string{
		"delete_mode: soft": "built with hard deletes",
		"key: [email]":      "key option",
		"mask: [emial]":     `the nearest is "email"`,
		"mask: [id]":        "not masked as it was",
		"exclude: [id]":     "key column",
		"name: other":       "takes a restart",
	} {
		wantError(t, in.reload(options), cause)
	}
	w.produce(change("c", 2, 2, `"email":"b"`))
	w.awaitCommitted(orders, 2)
	w.expect("SELECT id, email FROM orders ORDER BY id", "1,a 2,b")
}

func TestPausedTableTakesOptionsThatNeedARebuild(t *testing.T) {
	w := newWorld(t, 1)
	in := w.serveWithTableFile()
	w.produce(append(inserts(1, 2), change("d", 2, 3, ""))...)
	w.awaitCommitted(orders, 3)

	in.control("pause")
	must(t, in.reload("delete_mode: soft"))
	in.control("rebuild")
	in.awaitRebuilt()
	w.expect("SELECT id, _cdc_deleted FROM orders ORDER BY id", "1,false 2,true")
}

func TestReloadMendsAFailedTable(t *testing.T) {
	w := newWorld(t, 1)
	keyless := inserts(1, 3)
	for _, r := range keyless {
		r.Key = nil
	}
	w.produce(keyless...)
	in := w.serveWithTableFile(stopTable, "DLQ_MAX_CONSECUTIVE=1")
	in.awaitState("orders", metrics.Failed)

	must(t, in.reload("key: [id]"))
	w.awaitCommitted(orders, 3)
	w.expect("SELECT count(*) FROM orders", "3")
}

func TestReloadDuringTheStartWaitsForIt(t *testing.T) {
	w := newWorld(t, 1)
	in := w.serveWithTableFile()
	must(t, in.reload("exclude: [email]"))
	in.awaitLog("the table options were read again")

	w.produce(change("c", 1, 1, `"email":"a@example.com"`))
	w.awaitCommitted(orders, 1)
	w.expect("SELECT count(*) FROM information_schema.columns WHERE table_name = 'orders' AND column_name = 'email'", "0")
}

func TestReloadKeepsAbsentColumnsFromThenOn(t *testing.T) {
	w := newWorld(t, 1)
	in := w.serveWithTableFile()
	w.produce(change("c", 1, 1, `"a":1,"b":1`), change("c", 2, 2, `"a":1,"b":1`), change("u", 1, 3, `"b":2`))
	w.awaitCommitted(orders, 3)

	must(t, in.reload("absent_columns: keep"))
	w.produce(change("u", 2, 4, `"b":2`))
	w.awaitCommitted(orders, 4)
	w.expect("SELECT id, a IS NULL, b FROM orders ORDER BY id", "1,true,2 2,false,2")
}
