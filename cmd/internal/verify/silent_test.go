package verify

import (
	"bytes"
	"fmt"
	"slices"
	"testing"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"
)

// skip produces records and commits them unread, as if they had been dropped without a dead letter.
func (w *world) skip(records ...*kgo.Record) {
	w.t.Helper()
	w.produce(records...)
	w.commit(func(*kadm.Offset) {})
}

// commit sets the group's offsets to the topic's ends, as adjusted, and keeps their checkpoints.
func (w *world) commit(adjust func(*kadm.Offset)) {
	w.t.Helper()
	group := w.config().Kafka.Group
	ends, err := w.admin.ListEndOffsets(w.t.Context(), topic)
	w.must(nil, err)
	commits, err := w.admin.FetchOffsets(w.t.Context(), group)
	w.must(nil, err)
	var offsets kadm.Offsets
	ends.Offsets().Each(func(offset kadm.Offset) {
		offset.Metadata = commits[topic][offset.Partition].Metadata
		adjust(&offset)
		offsets.Add(offset)
	})
	w.must(nil, w.admin.CommitAllOffsets(w.t.Context(), group, offsets))
}

// withSource adds members to an event's source block.
func withSource(r *kgo.Record, members string) *kgo.Record {
	r.Value = bytes.Replace(r.Value, []byte(`"source":{`), []byte(`"source":{`+members+","), 1)
	return r
}

func inPartition(partition int32, records ...*kgo.Record) []*kgo.Record {
	for _, r := range records {
		r.Partition = partition
	}
	return records
}

func TestABadEventWithoutADeadLetterFailsUntilItsRowIsReplaced(t *testing.T) {
	w := newWorld(t)
	w.mirror(w.inserts(1, 4)...)
	w.skip(w.event("u", 1, `"n":"1e3","body":"a"`), w.event("u", 2, `"n":"many","body":"b"`),
		w.event("u", 3, `"n":"many",`+toast), w.event("c", 5, `"n":"many","body":"e"`))
	// Row 1 is as if its event had been stored inexactly.
	w.sql(fmt.Sprintf("UPDATE orders SET n = 1000, body = 'a', _cdc_offset = 2, _cdc_position = '00000000-%024x-%016[1]x' WHERE id = 1", 50))
	w.mirror(w.event("u", 2, `"n":2,`+toast), w.event("u", 3, `"n":2,`+toast))
	const why = " (a bad event of this key has no dead letter)"
	w.expect("FAIL orders: 4 row(s), 2 matching, 1 missing, 2 different",
		"different id=1: n, body"+why, "different id=2: body"+why, "missing id=5"+why, "fault 3 row(s) depend on committed events…")
	w.mirror(w.event("u", 1, `"n":2,"body":"a"`), w.event("u", 2, `"n":2,"body":"b"`), w.event("d", 5, ""))
	w.expect("ok orders: 4 row(s), 4 matching")
	w.skip(&kgo.Record{Topic: topic, Value: []byte("not an event")})
	w.expect("FAIL orders: 4 row(s), 4 matching", "fault 1 committed event(s) do not fit the table, have no dead letter and name no key…")
}

func TestEventsSkippedAfterAResetFail(t *testing.T) {
	w := newWorld(t)
	at := func(seconds int, r *kgo.Record) *kgo.Record {
		return withSource(r, fmt.Sprintf(`"ts_ms":%d,"sequence":"[\"%d\",\"%d\"]"`, 1_700_000_000_000+seconds*1000, w.lsn-1, w.lsn))
	}
	w.lsn = 1000
	for _, id := range []int{2, 4, 6} {
		w.produce(at(0, w.event("c", id, `"n":1`)))
	}
	w.mirror()
	w.lsn = 100
	w.skip(at(600, w.event("u", 2, `"n":2`)), at(600, w.event("d", 4, "")), at(600, w.event("u", 6, `"n":2`)))
	w.lsn = 2000
	w.mirror(at(700, w.event("u", 6, `"n":3`)))
	w.expect("FAIL orders: 3 row(s), 1 matching, 1 extra, 1 different", "different id=2: n, …", "extra id=4 (a bad event…", "fault 2 row(s) depend…")
}

func TestAKeyThatMovedToAnotherPartition(t *testing.T) {
	for _, from := range []int32{0, 1} {
		t.Run(fmt.Sprint("from ", from), func(t *testing.T) {
			w := newWorld(t)
			w.mirror(inPartition(from, w.event("c", 1, `"n":1,"body":"old"`), w.event("u", 1, `"n":2,"body":"new"`))...)
			w.mirror(inPartition(1-from, w.event("u", 1, `"n":3,`+toast))...)
			w.expect("ok orders: 1 row(s), 1 matching")
			w.commit(func(offset *kadm.Offset) { offset.At = 1 }) // the old partition's commit is behind
			w.expect("ok orders: 1 row(s), 1 matching")
			w.skip()
			w.sql("UPDATE orders SET body = 'old'")
			w.expect("FAIL orders: 1 row(s), 0 matching, 1 different", "different id=1: body")
		})
	}
}

func TestAnUnchangedValueWithoutAStoredRowNeedsASnapshot(t *testing.T) {
	w := newWorld(t, "DELETE_MODE=soft")
	const note = " row(s) lack a value that Debezium sent only as unchanged…"
	w.mirror(w.event("u", 1, `"n":1,`+toast))
	w.expect("WARN orders: 1 row(s), 0 matching, 1 incomplete; not fully checked", "incomplete id=1…", "note 1"+note)
	w.mirror(w.event("c", 2, `"n":1,"body":null`), w.event("c", 3, `"n":1,"body":"c"`),
		w.event("u", 4, `"n":1,`+toast), w.event("d", 4, ""), w.event("c", 5, `"n":1,`+toast))
	w.expect("WARN orders: 5 row(s), 3 matching, 2 incomplete; not fully checked",
		"incomplete id=1: body", "incomplete id=5: body", "note 2"+note)
	w.mirror(w.event("r", 1, `"n":1,"body":"a"`), w.event("r", 5, `"n":1,"body":"e"`))
	w.expect("ok orders: 5 row(s), 5 matching")
	w.mirror(w.event("u", 2, `"n":2,`+toast)) // its value was sent as NULL
	w.expect("ok orders: 5 row(s), 5 matching")
}

func TestNoValueCrossesAnEarlierTruncate(t *testing.T) {
	w := newWorld(t, "DELETE_MODE=soft")
	for _, r := range []*kgo.Record{w.event("c", 2, `"n":1,"body":"gone"`), w.event("t", 0, ""), w.event("c", 2, `"n":2,`+toast), w.event("t", 0, "")} {
		w.mirror(r)
	}
	w.expect("ok orders: 1 row(s), 1 matching")
	w.sql("UPDATE orders SET body = 'gone'")
	w.expect("FAIL orders: 1 row(s), 0 matching, 1 different", "different id=2: body")
}

func TestAKeyChangeNeverGetsAnEarlierRowsValue(t *testing.T) {
	w := newWorld(t)
	w.mirror(w.event("c", 2, `"n":1,"body":"gone"`), w.event("t", 0, ""))
	w.mirror(slices.Concat(w.inserts(4, 4), w.keyChange(4, 2), w.keyChange(2, 4))...)
	w.expect("ok orders: 1 row(s), 1 matching")
	w.sql("UPDATE orders SET body = 'gone'")
	w.expect("FAIL orders: 1 row(s), 0 matching, 1 different", "different id=4: body")
	w.sql("UPDATE orders SET body = NULL")
	w.expect("WARN orders: 1 row(s), 0 matching, 1 incomplete; not fully checked", "incomplete id=4: body", "note 1 row(s) lack…")
}

func TestAKeyChangeInHistory(t *testing.T) {
	w := newWorld(t, "HISTORY=beside")
	w.mirror(slices.Concat(w.inserts(2, 2), []*kgo.Record{w.event("u", 2, `"n":2,`+toast)}, w.keyChange(2, 4))...)
	w.mirror(w.event("t", 0, ""))
	const mirror = "ok orders: 0 row(s), 0 matching"
	w.expect(mirror, "ok orders__history: 5 row(s), 5 matching")
	for _, wrong := range []string{"body = 'other'", "body = NULL", `body = 'text 2', _cdc_unchanged = '["body"]'`} {
		w.sql("UPDATE orders__history SET " + wrong + " WHERE id = 4")
		w.expect(mirror, "FAIL orders__history: 5 row(s), 4 matching, 1 different", "different _cdc_event_id=…")
	}
	w.sql("UPDATE orders__history SET body = NULL WHERE id = 4")
	w.expect(mirror, "ok orders__history: 5 row(s), 5 matching")
}

func TestKeysOfTwoSourceTables(t *testing.T) {
	w := newWorld(t)
	from := func(table, op string, id int, columns string) *kgo.Record {
		return withSource(w.event(op, id, columns), fmt.Sprintf(`"db":"shop","schema":"public","table":%q`, table))
	}
	w.mirror(from("east", "c", 1, `"n":1`), from("west", "c", 2, `"n":1`))
	w.expect("ok orders: 2 row(s), 2 matching")
	w.mirror(from("east", "d", 1, ""), tombstone(1), from("west", "c", 1, `"n":2`))
	w.expect("WARN orders: 2 row(s), 2 matching; not fully checked", "note 1 key(s) come from several…")
	w.mirror(from("east", "c", 2, `"n":2`), from("east", "d", 2, ""))
	w.expect("FAIL orders: 1 row(s), 1 matching, 1 overlapping", "overlapping id=2", "fault 1 key(s) have a row in two…", "note 1 key(s)…")
}

func TestKeysOfTwoTopics(t *testing.T) {
	const other = "depot.public.orders"
	w := newWorld(t, "KAFKA_TOPICS="+topic+","+other, "SHARED_TABLES=orders")
	w.must(w.admin.CreateTopic(t.Context(), 2, 1, nil, other))
	first := w.inserts(1, 2)
	second := w.inserts(2, 3)
	for _, r := range second {
		r.Topic = other
	}
	w.mirror(slices.Concat(first, second)...)
	w.expect("FAIL orders: 3 row(s), 2 matching, 1 overlapping", "overlapping id=2", "fault 1 key(s) have a row in two…")
}

func TestATombstoneWithoutTheConfiguredKeyFailsOnlyAfterARow(t *testing.T) {
	w := newWorld(t, "KEY_COLUMNS=orders=code", "ON_BAD_EVENT=halt")
	w.mirror(tombstone(7), tombstone(8), w.event("c", 1, `"code":"a"`), w.event("c", 2, `"code":"b"`))
	w.expect("WARN orders: 2 row(s), 2 matching; not fully checked", "note 2 committed tombstone(s)…")
	w.skip(tombstone(1))
	w.expect("FAIL orders: 2 row(s), 2 matching", "fault 1 committed event(s)…", "note 2 committed tombstone(s)…")
}
