package applier

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"tailrace/dlq"
)

// at gives a record the second in which the source committed it.
func at(second int, r *kgo.Record) *kgo.Record {
	r.Value = []byte(strings.Replace(string(r.Value), `"source":{`, fmt.Sprintf(`"source":{"connector":"postgresql","ts_ms":%d,`, 1_700_000_000_000+second*1000), 1))
	return r
}

func on(partition int32, r *kgo.Record) *kgo.Record {
	r.Partition = partition
	return r
}

func truncate(lsn int) *kgo.Record {
	return &kgo.Record{Topic: orders, Value: fmt.Appendf(nil, `{"before":null,"after":null,"source":{"lsn":%d},"op":"t"}`, lsn)}
}

func TestTruncateRemovesJustTheRowsBeforeItInAnyOrderOfPartitions(t *testing.T) {
	for _, mode := range []string{"hard", "soft"} {
		for _, order := range [][]int{{0, 1, 2}, {1, 0, 2}, {2, 1, 0}} {
			t.Run(fmt.Sprint(mode, order), func(t *testing.T) {
				f := newFeeder(t, "DELETE_MODE="+mode)
				partitions := [][]*kgo.Record{
					{change("c", 1, 10, ""), truncate(50), change("c", 2, 60, "")},
					{on(1, change("c", 3, 20, "")), on(1, change("c", 4, 70, ""))},
					{on(2, change("c", 5, 30, "")), on(2, change("c", 6, 40, "")), on(2, change("c", 5, 80, ""))},
				}
				for _, p := range slices.Concat(order, order) { // the connector sends it all twice
					f.apply(partitions[p]...)
				}
				live := map[string]string{"hard": "true", "soft": "NOT _cdc_deleted"}[mode]
				f.expect("SELECT id FROM orders WHERE "+live+" ORDER BY id", "2 4 5")
				f.expectBad()
			})
		}
	}
}

func TestTruncateCanBeSwitchedOff(t *testing.T) {
	f := newFeeder(t, "TRUNCATE=ignore")
	f.apply(change("c", 1, 1, ""), truncate(2), change("c", 2, 3, ""))
	f.expect("SELECT id FROM orders ORDER BY id", "1 2")
	if got := f.applier.Stats(); got != (Stats{Applied: 2, Ignored: 1}) {
		t.Errorf("got %+v", got)
	}
}

func TestReplayCannotBringBackATruncatedRow(t *testing.T) {
	w := newWorld(t, 2)
	in := w.incident(on(1, change("c", 1, 1, `"n":"text"`)))
	w.produce(truncate(2), change("c", 2, 3, `"n":2`))
	w.awaitCommitted(orders, 3)
	in.expectReplay(dlq.Outcomes{Stale: 1})
	w.expect("SELECT id FROM orders", "2")
}

func TestResetIsToldFromARepeat(t *testing.T) {
	f := newFeeder(t)
	f.apply(at(0, change("c", 1, 500, `"n":1`)), at(100, change("u", 1, 600, `"n":2`)), at(40, change("c", 2, 700, `"n":1`)))
	f.apply(
		at(100, change("u", 1, 600, `"n":2`)), // sent again
		at(105, change("u", 1, 20, `"n":3`)),  // within the margin
		at(106, change("u", 1, 30, `"n":4`)),
		at(107, change("r", 1, 40, `"n":5`)), // a snapshot of the restored source
		at(108, truncate(50)),
		at(109, change("r", 2, 700, `"n":6`)), // and one of the same source
	)
	f.expectBad("5 position-reset", "6 position-reset", "7 position-reset")
	wantError(t, f.causes[2], "TAILRACE_EPOCHS", "=shop@2023-11-14T22:15:00Z/2023-11-14T22:15:06Z/16d=1 ")
	f.expect("SELECT n FROM orders ORDER BY id", "2 1")
}

func TestResetShowsOnAPartitionThatIsOnlyBehindATruncate(t *testing.T) {
	f := newFeeder(t)
	f.apply(at(0, change("c", 1, 400, "")), at(0, truncate(500)))
	f.apply(on(1, at(600, change("c", 2, 20, ""))))
	f.expectBad("2 position-reset")
}

func TestResetsCanBeIgnored(t *testing.T) {
	f := newFeeder(t, "ON_POSITION_RESET=ignore")
	f.apply(at(0, change("c", 1, 500, "")), at(100, change("c", 2, 20, "")))
	f.expectBad()
	f.expect("SELECT count(*) FROM orders", "2")
}

func TestResetHaltsAcrossRestartsAndAnEpochGoesOnWithoutLoss(t *testing.T) {
	w := newWorld(t, 1)
	w.produce(at(0, change("c", 1, 500, `"n":1`)), at(0, change("c", 2, 600, `"n":1`)), at(0, change("c", 3, 700, `"n":1`)))
	must(t, w.catchUp())
	w.produce(at(60, change("u", 1, 10, `"n":2`)), at(60, change("u", 2, 20, `"n":2`)))
	in := w.serve("DLQ_MAX_CONSECUTIVE=2")
	w.awaitCommitted(orders, 5)
	in.expectReplay(dlq.Outcomes{Failed: 2})
	must(t, in.stop())
	w.produce(at(61, change("u", 2, 30, `"n":3`)), at(61, change("d", 3, 40, "")))
	wantError(t, w.catchUp("DLQ_MAX_CONSECUTIVE=2"), "position-reset", "TAILRACE_EPOCHS=shop@2023-11-14T22:13:20Z/2023-11-14T22:14:20Z/163=1 ")

	in = w.serve("EPOCHS=" + orders + ":0:3=1")
	w.awaitCommitted(orders, 7)
	in.expectReplay(dlq.Outcomes{Applied: 1, Stale: 1})
	w.expect("SELECT id, n FROM orders ORDER BY id", "1,2 2,3")
	must(t, in.stop())

	w.produce(at(70, change("u", 1, 50, `"n":4`)))
	wantError(t, w.catchUp("ON_BAD_EVENT=halt"), "epoch 1 in TAILRACE_EPOCHS")
}

// keyChange is Debezium's three records, of which the create goes to the given partition.
func keyChange(from, to, lsn int, partition int32) []*kgo.Record {
	deletion, creation := at(0, change("d", from, lsn, "")), on(partition, at(0, change("c", to, lsn, `"doc":`+unchanged)))
	deletion.Headers = []kgo.RecordHeader{{Key: "__debezium.newkey", Value: creation.Key}}
	creation.Headers = []kgo.RecordHeader{{Key: "__debezium.oldkey", Value: deletion.Key}}
	return []*kgo.Record{deletion, tombstone(from), creation}
}

func TestKeyChangeKeepsItsToastValueWhereverBatchesAreCut(t *testing.T) {
	for _, mode := range []string{"hard", "soft"} {
		for cut := range 9 {
			t.Run(fmt.Sprint(mode, cut), func(t *testing.T) {
				f := newFeeder(t, "DELETE_MODE="+mode)
				records := slices.Concat([]*kgo.Record{change("c", 1, 10, `"doc":"old"`), change("u", 1, 20, `"doc":"big"`), change("u", 1, 25, `"doc":`+unchanged)},
					keyChange(1, 2, 30, 0), keyChange(2, 3, 40, 1))
				f.apply(records[:cut]...)
				f.apply(records[cut:]...)
				f.expect("SELECT doc FROM orders WHERE id = 3", "big")
				f.expectWarning("TOAST", 0)
			})
		}
	}
}

func TestKeyChangeTakesNothingFromARowThatMayStillChange(t *testing.T) {
	f := newFeeder(t)
	f.apply(change("c", 1, 10, `"doc":"outdated"`))
	f.apply(keyChange(1, 2, 30, 1)[2]) // the old key's partition is behind
	f.expect("SELECT doc FROM orders WHERE id = 2", "<null>")
	f.expectWarning("TOAST", 1)
	if got := f.applier.Monitor().Counts().Tables[0].MissingToast; got != 1 {
		t.Errorf("counted %d", got)
	}
}

func TestAppendLandsEachRecordOnceAndEachIDOnce(t *testing.T) {
	w := newWorld(t, 2)
	outbox := func(partition int32, id string, n int) *kgo.Record {
		r := &kgo.Record{Topic: orders, Partition: partition, Key: []byte("order-1"), Value: fmt.Appendf(nil, `{"n":%d}`, n), Timestamp: time.Now()}
		if id != "" {
			r.Headers = []kgo.RecordHeader{{Key: "id", Value: []byte(id)}}
		}
		return r
	}
	keyless := func(op string) *kgo.Record {
		return &kgo.Record{Topic: orders, Value: fmt.Appendf(nil, `{"before":{"n":4},"after":{"n":4},"source":{"lsn":7},"op":%q}`, op)}
	}
	w.produce(outbox(0, "a", 1), outbox(1, "b", 2), outbox(1, "a", 1), outbox(0, "", 3), outbox(0, "", 3), keyless("c"), keyless("c"), keyless("d"))
	for _, group := range []string{"first", "second"} {
		must(t, w.catchUp("APPEND_TOPICS=orders", "KAFKA_GROUP="+group))
		w.expect("SELECT n, _cdc_op FROM orders ORDER BY ALL", "1,<null> 2,<null> 3,<null> 3,<null> 4,c 4,c 4,d")
	}
	wantError(t, w.catchUp("KAFKA_GROUP=third"), "append-only table")
}

func TestHistoryKeepsEveryChangeOnce(t *testing.T) {
	const history = "SELECT id, _cdc_op, n, doc, _cdc_unchanged FROM orders__history ORDER BY _cdc_position"
	const want = `1,c,1,big,<null> 1,u,2,<null>,["doc"] 1,d,<null>,<null>,<null> <null>,t,<null>,<null>,<null> 2,c,3,<null>,<null>`
	changes := func() []*kgo.Record {
		return []*kgo.Record{
			change("c", 1, 1, `"n":1,"doc":"big"`), change("u", 1, 2, `"n":2,"doc":`+unchanged), change("d", 1, 3, ""), tombstone(1),
			truncate(4), change("c", 2, 5, `"n":3`),
		}
	}
	w := newWorld(t, 1)
	w.produce(slices.Concat(changes(), changes())...)
	must(t, w.catchUp("HISTORY=beside", "BATCH_ROWS=4"))
	w.expect("SELECT id FROM orders", "2")
	w.expect(history, want)

	w.query("DROP TABLE orders__history")
	wantError(t, w.catchUp("HISTORY=beside"), "orders__history", "does not exist")
	w.query("DROP TABLE orders")
	must(t, w.catchUp("HISTORY=only", "KAFKA_GROUP=history"))
	w.expect(history, want)
	w.expect("SELECT count(*) FROM duckdb_tables() WHERE table_name = 'orders'", "0")
}

func TestHistoryListsUnchangedValuesWhateverColumnsItHasYet(t *testing.T) {
	f := newFeeder(t, "HISTORY=only")
	both := `"Z":` + unchanged + `,"_cdc_a":` + unchanged
	f.apply(change("u", 1, 1, both)) // without a schema, neither has a type yet
	f.apply(change("c", 2, 2, `"_cdc_a":"big"`))
	f.apply(change("u", 1, 3, both))
	f.apply(change("c", 3, 4, `"Z":"big","z":"small"`))
	f.apply(change("u", 1, 5, both))
	f.expect("SELECT _cdc_unchanged, count(*) FROM orders__history WHERE id = 1 GROUP BY 1", `["Z","_cdc_a"],3`)
}

func TestHistoryDoesNotListAKeyAsUnchanged(t *testing.T) {
	f := newFeeder(t, "HISTORY=only")
	f.apply(message(`{"id":"long"}`, `{"op":"u","after":{"id":`+unchanged+`},"source":{"lsn":1}}`))
	f.expect("SELECT id, _cdc_unchanged FROM orders__history", "long,<null>")
}

func TestBadEventReachesHistoryOnlyByReplay(t *testing.T) {
	w := newWorld(t, 1)
	w.query("CREATE TABLE orders (id BIGINT, n BIGINT)")
	w.query("CREATE TABLE orders__history (n VARCHAR)")
	w.produce(change("c", 1, 1, `"n":"text"`), change("u", 1, 2, `"n":2`))
	in := w.serve("HISTORY=beside")
	w.awaitCommitted(orders, 2)
	w.expect("SELECT n FROM orders__history", "2")
	w.query("ALTER TABLE orders ALTER n TYPE VARCHAR")
	in.expectReplay(dlq.Outcomes{Stale: 1})
	w.expect("SELECT n FROM orders__history ORDER BY _cdc_position", "text 2")
}

func TestAvroWithoutARegistryStopsANewTableButNotOneThatFlows(t *testing.T) {
	framed := func() *kgo.Record { return &kgo.Record{Topic: orders, Value: []byte{0, 0, 0, 0, 1, 2}} }
	w := newWorld(t, 1)
	w.produce(framed())
	wantError(t, w.catchUp(), "TAILRACE_SCHEMA_REGISTRY_URL")
	w.expectCommitted(0)
	w.produce(inserts(1, 1)...)
	must(t, w.catchUp())
	w.produce(framed())
	must(t, w.catchUp())
	if letters := w.deadLetters(); len(letters) != 2 {
		t.Errorf("%d dead letters", len(letters))
	}
}

func TestLoneTombstoneMakesNoTable(t *testing.T) {
	f := newFeeder(t)
	f.apply(tombstone(1))
	f.expect("SELECT count(*) FROM duckdb_tables()", "0")
	f.expectBad()
}

func TestDeadLetterOfAPackedRecordHasItsSchema(t *testing.T) {
	w := newWorld(t, 1)
	const column = `"field":"n","type":"int32"`
	bad := described(change("c", 2, 2, `"n":"text"`), column)
	w.produce(described(change("c", 1, 1, `"n":1`), column), bad)
	must(t, w.catchUp())
	if letter := w.deadLetters()[0]; string(letter.Value) != string(bad.Value) {
		t.Errorf("got %s", letter.Value)
	}
}

func TestDebeziumsOwnTopicsClaimNoTable(t *testing.T) {
	own := []string{"__debezium-heartbeat.orders", "orders"}
	w := newWorld(t, 1, own...)
	for _, topic := range own {
		w.produce(&kgo.Record{Topic: topic, Key: []byte(`{"serverName":"orders"}`), Value: []byte(`{"ts_ms":1}`)})
	}
	w.produce(inserts(1, 1)...)
	all := "KAFKA_TOPICS=" + strings.Join(append(own, orders), ",")
	must(t, w.catchUp(all))
	w.expect("SELECT id FROM orders", "1")
	w.produce(to("orders", 0, inserts(2, 2))...)
	wantError(t, w.catchUp(all), "meet in table")
}
