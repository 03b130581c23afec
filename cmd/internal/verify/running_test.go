package verify

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"tailrace/dlq"
	"tailrace/internal/conformance"
)

func TestRowsThatMoveOnWhileTheTableIsRead(t *testing.T) {
	w := newWorld(t)
	w.mirror(w.inserts(1, 6)...)
	w.beforeRead = func() {
		w.mirror(append(w.keyChange(4, 8), w.event("u", 1, `"n":2,`+toast), w.event("d", 2, ""))...)
		w.produce(w.event("u", 1, `"n":3,`+toast), w.event("d", 3, "")) // not applied
	}
	w.expect("ok orders: 5 row(s), 3 matching, 4 moved on")
	w.beforeRead = func() { w.mirror(w.event("t", 0, ""), w.event("c", 5, `"n":1,"added":1`)) }
	w.expect("ok orders: 1 row(s), 0 matching, 5 moved on")
}

func TestLaterEventsExcuseOnlyWhatTheyExplain(t *testing.T) {
	w := newWorld(t)
	early := w.event("d", 3, "")
	w.mirror(w.inserts(1, 5)...)
	w.produce(w.event("u", 1, `"n":2,`+toast), w.event("u", 2, `"n":2,`+toast), early, w.event("u", 4, `"n":2,`+toast), w.event("t", 0, ""))
	w.expect("ok orders: 5 row(s), 5 matching")
	w.sql("DELETE FROM orders WHERE id IN (1, 3, 5)", "UPDATE orders SET n = 2 WHERE id = 2", "UPDATE orders SET _cdc_offset = 50 WHERE id = 4")
	w.expect("FAIL orders: 2 row(s), 0 matching, 3 missing, 2 different",
		"different id=2: n", "different id=4: _cdc_offset", "missing id=1", "missing id=3", "missing id=5")
}

func TestAPartitionWithoutACommitIsSaid(t *testing.T) {
	w := newWorld(t)
	w.produce(w.inserts(1, 1)...)
	w.expect("WARN orders: 0 row(s), 0 matching; not fully checked", "note topic shop.public.orders, partition(s) [1]: the group has no commit…")
}

// churn returns a random change to one of a few keys, which the source could have made.
func (w *world) churn(random *rand.Rand, live map[int]bool) []*kgo.Record {
	id, other, n := random.IntN(12), random.IntN(12), random.IntN(1000)
	switch choice := random.IntN(100); {
	case choice == 0:
		clear(live)
		return []*kgo.Record{w.event("t", 0, "")}
	case !live[id]:
		live[id] = true
		return []*kgo.Record{w.event("c", id, fmt.Sprintf(`"n":%d,"body":"first %[1]d"`, n))}
	case choice < 15:
		live[id] = false
		return []*kgo.Record{w.event("d", id, ""), tombstone(id)}
	case choice < 30 && !live[other]:
		live[id], live[other] = false, true
		return w.keyChange(id, other)
	case choice < 70:
		return []*kgo.Record{w.event("u", id, fmt.Sprintf(`"n":%d,%s`, n, toast))}
	}
	return []*kgo.Record{w.event("u", id, fmt.Sprintf(`"n":%d,"body":"then %[1]d"`, n))}
}

func TestNoFalseAlarmBesideAWriter(t *testing.T) {
	for _, mode := range []string{"hard", "soft"} {
		t.Run(mode, func(t *testing.T) {
			w := newWorld(t, "DELETE_MODE="+mode, "HISTORY=beside")
			seed := conformance.Seed(t)
			random, live := rand.New(rand.NewPCG(seed, 0)), map[int]bool{}
			w.mirror(w.event("c", 20, `"n":1,`+toast), w.event("c", 21, `"n":1,"body":"b"`))
			a := w.serve()
			var sent []*kgo.Record
			burst := func() {
				from := len(sent)
				if random.IntN(5) == 0 { // the connector restarts
					from = max(from-random.IntN(20), 0)
				}
				for range 20 {
					sent = append(sent, w.churn(random, live)...)
				}
				w.produce(sent[from:]...)
			}
			var moved int64
			for range 5 {
				burst()
				w.beforeRead = func() {
					before := a.Stats().Total()
					burst()
					w.await("the service writes", func() bool { return a.Stats().Total() > before })
					burst()
					time.Sleep(time.Duration(random.IntN(60)) * time.Millisecond)
				}
				text, tables := w.verify()
				if moved += tables[0].MovedOn; !tables[0].OK || !tables[1].OK {
					t.Fatalf("TEST_SEED=%d:\n%s", seed, text)
				}
			}
			if moved == 0 {
				t.Errorf("TEST_SEED=%d: no row moved on, so nothing was tested", seed)
			}
		})
	}
}

func TestHistoryRowFromBeforeItsUnchangedColumnExisted(t *testing.T) {
	w := newWorld(t, "HISTORY=only")
	w.mirror(w.event("u", 2, `"n":1,`+toast))
	w.mirror(w.inserts(1, 1)...)
	w.expect("ok orders__history: 2 row(s), 2 matching")
}

func TestDeadLetters(t *testing.T) {
	w := newWorld(t)
	w.mirror(w.inserts(1, 5)...)
	w.mirror(
		w.event("u", 1, `"n":"bad","body":"a"`), // partition 1, offset 3
		w.event("u", 3, `"n":"bad","body":"lost"`), w.event("u", 3, `"n":3,`+toast),
		w.event("u", 2, `"n":"bad","body":"b"`), // partition 0, offset 2
		w.event("u", 4, `"n":"bad","body":"c"`), w.event("u", 4, `"n":4,"body":"d"`),
		w.event("c", 6, `"n":"bad","body":"e"`))
	w.expect("WARN orders: 5 row(s), 5 matching; not fully checked", "lacks dead letters: 5 pending, 0 discarded, 0 in need of a snapshot")
	w.sql("ALTER TABLE orders ALTER n TYPE VARCHAR", "CREATE TABLE earlier AS FROM orders")
	store := w.serve().DeadLetters()
	w.must(store.Discard(t.Context(), dlq.Filter{IDs: []string{topic + ":1:3"}}, false))
	replay := func(ids ...string) {
		for i := range ids {
			ids[i] = topic + ids[i]
		}
		w.must(store.Replay(t.Context(), dlq.Filter{IDs: ids}, false))
		w.await("the replay ends", func() bool {
			entries, _, err := store.List(t.Context(), dlq.Filter{State: dlq.Replaying}, "", 1)
			return err == nil && len(entries) == 0
		})
	}
	w.beforeRead = func() { replay(":0:2", ":0:3") }
	for range 2 { // the replay lands during the first
		w.expect("WARN orders: 5 row(s), 5 matching; not fully checked", "lacks dead letters: 2 pending, 1 discarded, 0 in need of a snapshot")
	}
	replay(":1:4")
	w.sql("DELETE FROM orders WHERE id = 2", "INSERT INTO orders FROM earlier WHERE id = 2")
	const lacks = "lacks dead letters: 1 pending, 1 discarded, 1 in need of a snapshot"
	w.expect("FAIL orders: 5 row(s), 3 matching, 2 different",
		"different id=2: n, body, _cdc_position, _cdc_offset", "different id=3: body (a dead letter of this key needs a snapshot)", lacks)
	w.trim()
	w.expect("FAIL orders: 5 row(s), 0 matching, 5 unverifiable", "fault 1 dead letter(s) say that a row lacks values…", lacks, "note topic…")
}

func TestEventsWithoutPositionsAndSnapshots(t *testing.T) {
	w := newWorld(t)
	open := w.event("u", 1, `"n":2,`+toast) // its transaction was open during the snapshot
	bare := tombstone(2)
	bare.Value = []byte(`{"op":"u","after":{"id":2,"n":3,"body":"b"}}`)
	w.mirror(slices.Concat([]*kgo.Record{w.event("r", 1, `"n":1,"body":"a"`), open}, w.inserts(2, 3), []*kgo.Record{bare, tombstone(3)})...)
	w.expect("ok orders: 2 row(s), 2 matching")
}

func TestATombstoneFromBeforeTheTableIsNotMissed(t *testing.T) {
	w := newWorld(t, "DELETE_MODE=soft", "HISTORY=beside")
	w.mirror(append([]*kgo.Record{tombstone(2)}, w.inserts(4, 4)...)...)
	w.expect("ok orders: 1 row(s), 1 matching", "ok orders__history: 1 row(s), 1 matching")
}
