package verify

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
	"go.uber.org/zap"

	"tailrace/applier"
	"tailrace/destinations"
	"tailrace/internal/conformance"
	"tailrace/internal/stream"
)

const tooHigh = "'00000000-0000000000000000ffffffff-0000000000000000'"

// interrupted is the destination as a repair gets it.
type interrupted struct {
	destinations.Destination
	stream.Streamer
	// beforeWrite runs once, between the comparison and the write.
	beforeWrite func()
}

func (d *interrupted) Write(ctx context.Context, batch destinations.Batch) (destinations.Result, error) {
	if hook := d.beforeWrite; hook != nil {
		d.beforeWrite = nil
		hook()
	}
	return d.Destination.Write(ctx, batch)
}

func (w *world) repairAfter(meanwhile func(), want ...string) {
	w.t.Helper()
	w.options.Repairer = applier.New(w.config(), &interrupted{w.dest, w.dest.(stream.Streamer), meanwhile}, zap.NewNop())
	w.expect(want...)
	w.options.Repairer = nil
}

func (w *world) repair(want ...string) {
	w.t.Helper()
	w.repairAfter(nil, want...)
}

func (w *world) rows(table string) [][]string {
	w.t.Helper()
	var rows conformance.Rows
	w.must(nil, w.dest.Query(w.t.Context(), "SELECT * EXCLUDE (_cdc_written_at) FROM "+table+" ORDER BY ALL", &rows))
	return rows.Cells
}

func (w *world) expectRows(table string, want [][]string) {
	w.t.Helper()
	if diff := cmp.Diff(want, w.rows(table)); diff != "" {
		w.t.Fatalf("%s (-want +got):\n%s", table, diff)
	}
}

// inBothModes pairs each delete mode with a write mode.
func inBothModes(t *testing.T, run func(w *world, softDelete bool)) {
	t.Run("hard", func(t *testing.T) { run(newWorld(t), false) })
	t.Run("soft and streamed", func(t *testing.T) { run(newWorld(t, "DELETE_MODE=soft", "WRITE_MODE=stream"), true) })
}

func TestRepairRestoresWhatRunWrote(t *testing.T) {
	inBothModes(t, func(w *world, softDelete bool) {
		w.mirror(w.life()...)
		right := w.rows("orders")
		w.sql("UPDATE orders SET n = NULL WHERE id = 1",
			"UPDATE orders SET body = 'other' WHERE id IN (2, 10)",
			"DELETE FROM orders WHERE id = 3", "INSERT INTO orders SELECT * REPLACE (3 AS id) FROM orders WHERE id = 5",
			"UPDATE orders SET _cdc_position = "+tooHigh+" WHERE id = 4",
			"DELETE FROM orders WHERE id = 5",
			"UPDATE orders SET _cdc_offset = 1 WHERE id = 6",
			"INSERT INTO orders SELECT * REPLACE (7 AS id, 999 AS _cdc_offset) FROM orders WHERE id = 1")
		if !softDelete {
			w.options.repairsAtOnce = 2 // which takes more rounds than there are attempts
		}
		w.repair(fmt.Sprintf("ok orders: %d row(s), %[1]d matching", len(right)), "repaired 8 row(s)")
		w.expectRows("orders", right)

		w.mirror(w.event("u", 4, `"n":3,`+toast), w.event("c", 7, `"n":3,"body":"seven"`))
		w.repair(fmt.Sprintf("ok orders: %d row(s), %[1]d matching", len(right)+1))
	})
}

func TestRepairLosesToWhatTheGroupWritesMeanwhile(t *testing.T) {
	inBothModes(t, func(w *world, softDelete bool) {
		w.mirror(append(w.inserts(1, 5), w.event("d", 5, ""))...)
		w.sql("UPDATE orders SET n = 9 WHERE id IN (1, 2)", "DELETE FROM orders WHERE id >= 3",
			"INSERT INTO orders SELECT * REPLACE (5 AS id) FROM orders WHERE id = 1")
		var written [][]string
		want := "ok orders: 3 row(s), 3 matching"
		if softDelete {
			want = "ok orders: 5 row(s), 5 matching"
		}
		w.repairAfter(func() {
			w.mirror(w.event("u", 1, `"n":2,"body":"new"`), w.event("u", 2, `"n":2,"body":"new"`), w.event("d", 2, ""),
				w.event("u", 3, `"n":2,"body":"new"`), w.event("u", 4, `"n":2,"body":"new"`), w.event("d", 4, ""), w.event("c", 5, `"n":2,"body":"new"`))
			written = w.rows("orders")
		}, want) // with no line of repaired rows
		w.expectRows("orders", written)
	})
}

func TestRepairBesideWaitingChanges(t *testing.T) {
	w := newWorld(t, "WRITE_MODE=stream", "MERGE_INTERVAL=24h")
	w.mirror(w.inserts(1, 3)...)
	service := w.serve()
	send := func(records ...*kgo.Record) {
		want := service.Stats().Applied + int64(len(records))
		w.produce(records...)
		w.await("the changes are appended", func() bool { return service.Stats().Applied == want })
	}
	w.sql("UPDATE orders SET body = 'wrong' WHERE id <= 2", "DELETE FROM orders WHERE id = 3")
	send(w.event("u", 1, `"n":2,`+toast))
	w.repairAfter(func() { send(w.event("u", 2, `"n":2,"body":"new"`), w.event("d", 3, "")) }, "ok orders: 2 row(s)…", "repaired…")
	if rows := w.rows("orders__live"); !slices.Contains(rows[0], "text 1") || !slices.Contains(rows[1], "new") {
		t.Errorf("the rows are %q", rows)
	}
}

func TestRepairFailsWhileARowLacksAValue(t *testing.T) {
	w := newWorld(t)
	w.mirror(w.inserts(1, 1)[0], w.event("u", 2, `"n":2,`+toast))
	w.repair("FAIL orders: 2 row(s), 1 matching, 1 incomplete", "incomplete id=2: body", "left 1 key(s): "+string(valueUnknown), "note…")
}

func TestRepairBringsNothingBackOverATruncate(t *testing.T) {
	w := newWorld(t)
	w.mirror(w.inserts(1, 3)...)
	w.sql("CREATE TABLE earlier AS FROM orders", "DELETE FROM orders WHERE id = 1")
	w.repairAfter(func() { w.mirror(w.event("t", 0, "")) }, "ok orders: 0 row(s), 0 matching")
	w.sql("INSERT INTO orders FROM earlier WHERE id = 2")
	w.repair("ok orders: 0 row(s), 0 matching", "repaired 1 row(s)")
	w.trim()
	w.sql("INSERT INTO orders FROM earlier WHERE id = 3")
	w.repair("WARN orders: 0 row(s), 0 matching…", "repaired 1 row(s)", "note topic…")
}

func TestRepairBringsNothingBackOverAPrune(t *testing.T) {
	w := newWorld(t)
	w.mirror(append(w.inserts(1, 4), w.snapshot(1, 2)...)...)
	w.sql("CREATE TABLE earlier AS FROM orders", "DELETE FROM orders WHERE id IN (2, 3)")
	w.repairAfter(func() { w.pruneThrough(40) }, "ok orders: 2 row(s), 2 matching", "repaired 1 row(s)")
	w.sql("INSERT INTO orders FROM earlier WHERE id = 4")
	w.repair("ok orders: 2 row(s), 2 matching", "repaired 1 row(s)")
}

func TestRepairMarksARowFromBeforeATruncate(t *testing.T) {
	w := newWorld(t, "DELETE_MODE=soft")
	w.mirror(append(w.inserts(1, 2), w.event("t", 0, ""))...)
	right := w.rows("orders")
	w.sql("UPDATE orders SET _cdc_deleted = false WHERE id = 1", "DELETE FROM orders WHERE id = 2")
	w.repair("ok orders: 2 row(s), 2 matching", "repaired 2 row(s)")
	w.trim()
	w.sql("UPDATE orders SET _cdc_deleted = false")
	w.repair("WARN orders: 2 row(s)…", "repaired 2 row(s)", "note topic…")
	w.expectRows("orders", right)
}

// The group skips the event as stale just before the repair lowers the position, and commits only later.
func TestRepairCatchesAnEventThatTheWrongRowHid(t *testing.T) {
	w := newWorld(t)
	w.mirror(w.inserts(1, 1)...)
	w.sql("UPDATE orders SET _cdc_position = " + tooHigh)
	service := w.serve()
	release := w.holdCommits()
	w.options.Progress = onText{"waiting for the group", release}
	w.repairAfter(func() {
		w.produce(w.event("u", 1, `"n":2,"body":"new"`))
		w.await("the event is skipped", func() bool { return service.Stats().Stale == 1 })
	}, "ok orders: 1 row(s), 1 matching", "repaired 2 row(s)")
	if got := w.rows("orders")[0]; !slices.Contains(got, "new") {
		t.Errorf("the row is %q", got)
	}
}

func TestRepairDoesNotRunAheadOfTheGroup(t *testing.T) {
	w := newWorld(t)
	w.mirror(w.inserts(2, 2)...)
	right := w.rows("orders")
	w.sql("DELETE FROM orders")
	w.produce(slices.Concat([]*kgo.Record{w.event("u", 2, `"n":2,`+toast)}, w.keyChange(2, 4))...)
	w.sql("INSERT INTO orders (id, n, body) VALUES (2, 9, 'other')")
	w.repair("ok orders: 1 row(s), 1 matching", "repaired 1 row(s)")
	w.expectRows("orders", right)
	w.mirror()
	w.expect("ok orders: 1 row(s), 1 matching")
}

func TestRepairLeavesWhatTheTopicDoesNotTell(t *testing.T) {
	w := newWorld(t)
	w.sql("CREATE TABLE orders (id BIGINT, n BIGINT, body VARCHAR)", "INSERT INTO orders VALUES (9, 0, 'mine')")
	w.mirror(w.inserts(1, 4)...)
	w.trim()
	w.mirror(w.event("u", 1, `"n":2,`+toast), w.event("u", 2, `"n":2,"body":"new"`), w.event("u", 2, `"n":"many","body":"bad"`))
	w.sql("UPDATE orders SET n = 7", "INSERT INTO orders SELECT * REPLACE (7 AS id, 999 AS _cdc_offset) FROM orders WHERE id = 1",
		"INSERT INTO orders FROM orders WHERE id = 4")
	damaged := w.rows("orders")
	w.repair("FAIL orders: …", "different id=1: n", "different id=2: n", "duplicate id=4", "extra id=7", "unwritten id=9",
		"left 1 key(s): "+string(rowOfTheUser), "left 1 key(s): "+string(openDeadLetter), "left 1 key(s): "+string(severalRows),
		"left 1 key(s): "+string(valueUnknown), "left 1 key(s): "+string(eventsGone), "fault some rows…", "lacks dead letters: 1 pending…", "note topic…")
	w.expectRows("orders", damaged)
}

func TestRepairWritesMaskedValues(t *testing.T) {
	w := newWorld(t, "MASK_COLUMNS=orders=id,body", "MASK_KEY=0123456789abcdef", "EXCLUDE_COLUMNS=orders=n")
	w.mirror(w.life()...)
	right := w.rows("orders")
	w.sql("UPDATE orders SET body = 'plain' WHERE _cdc_partition = 1", "DELETE FROM orders WHERE _cdc_partition = 0")
	w.repair("ok orders: 6 row(s), 6 matching", "repaired 6 row(s)")
	w.expectRows("orders", right)
}

func TestRepairWritesNothingThatLacksANewMask(t *testing.T) {
	w := newWorld(t)
	w.mirror(w.inserts(1, 1)...)
	w.sql("DELETE FROM orders")
	unmasked := w.settings
	w.settings = slices.Concat(unmasked, []string{"MASK_COLUMNS=orders=body", "MASK_KEY=0123456789abcdef"})
	w.options.Repairer = applier.New(w.config(), w.dest, zap.NewNop())
	w.settings = unmasked
	w.expect("FAIL orders: …", "missing id=1", "fault the repair is not finished…")
	w.expectRows("orders", nil)
}

func TestRepairOnlyAddsToAHistory(t *testing.T) {
	w := newWorld(t, "HISTORY=beside")
	w.mirror(append(w.inserts(1, 3), w.event("u", 2, `"n":2,`+toast), w.event("d", 3, ""), w.event("t", 0, ""))...)
	right := w.rows("orders__history")
	w.sql("DELETE FROM orders__history")
	w.repair("ok orders: …", "ok orders__history: 6 row(s), 6 matching", "repaired 6 row(s)")
	w.expectRows("orders__history", right)
	w.sql("UPDATE orders__history SET n = 7 WHERE id = 1")
	w.repair("ok orders: …", "FAIL orders__history: …", "different…", "left 1 key(s): "+string(appendOnlyRow))
}

func TestRepairDoesNotDoubleAHistoryWhoseIDsHaveChanged(t *testing.T) {
	w := newWorld(t, "HISTORY=beside")
	w.mirror(w.inserts(1, 3)...)
	w.sql("UPDATE orders__history SET _cdc_event_id = _cdc_event_id || 'x' WHERE id = 1")
	before := w.rows("orders__history")
	w.options.Repairer = applier.New(w.config(), w.dest, zap.NewNop())
	if text, _ := w.verify(); !strings.Contains(text, string(mayHaveAnotherID)) {
		t.Errorf("the report does not say why the missing row was left:\n%s", text)
	}
	w.expectRows("orders__history", before)
}

// holdCommits keeps the group's commits from arriving until release is called.
func (w *world) holdCommits() (release func()) {
	held, release := context.WithCancel(w.t.Context())
	w.cluster.ControlKey(int16(kmsg.OffsetCommit), func(kmsg.Request) (kmsg.Response, error, bool) {
		w.cluster.KeepControl()
		if held.Err() == nil {
			w.cluster.SleepControl(func() { <-held.Done() })
		}
		return nil, nil, false
	})
	return release
}

// onText calls do whenever the text is written to it.
type onText struct {
	text string
	do   func()
}

func (o onText) Write(line []byte) (int, error) {
	if strings.Contains(string(line), o.text) {
		o.do()
	}
	return len(line), nil
}
