package applier

import (
	"fmt"
	"testing"

	"github.com/twmb/franz-go/pkg/kgo"

	"tailrace/applier/internal/events"
)

// typedRow has a schema on its value alone.
func typedRow(schema, id string) *kgo.Record {
	return message(`{"id":`+id+`}`, `{"schema":{"type":"struct","fields":[{"field":"id",`+schema+`}]},"payload":{"id":`+id+`}}`)
}

func TestTombstoneWithoutASchemaFindsItsRowAfterARestart(t *testing.T) {
	for name, c := range map[string]struct{ options, schema, id string }{
		"masked date":       {"mask: [id]", `"type":"int32","name":"io.debezium.time.Date"`, "19000"},
		"timestamp":         {"", `"type":"int64","name":"io.debezium.time.MicroTimestamp"`, "1700000000000000"},
		"timestamp as text": {"types: {id: text}", `"type":"int64","name":"io.debezium.time.MicroTimestamp"`, "1700000000000000"},
		"decimal of digits": {"", `"type":"bytes","name":"org.apache.kafka.connect.data.Decimal","parameters":{"scale":"0"}`, `"1234"`},
		"bits":              {"", `"type":"bytes","name":"io.debezium.data.Bits","parameters":{"length":"8"}`, `"BQ=="`},
		"bytes":             {"", `"type":"bytes"`, `"AQI="`},
	} {
		t.Run(name, func(t *testing.T) {
			f := newFeeder(t, "MASK_KEY=sixteen bytes or more", tableFile(t, c.options))
			f.apply(typedRow(c.schema, c.id))
			f.expect("SELECT count(*) FROM orders", "1")
			f.restart()
			f.apply(message(`{"id":`+c.id+`}`, ""))
			f.expectBad()
			f.expect("SELECT count(*) FROM orders", "0")
		})
	}
}

// inEveryCut gives the records to a new table in two batches, cut at every place, with and without a restart.
func inEveryCut(t *testing.T, options string, records func() []*kgo.Record, check func(*feeder)) {
	for cut := range len(records()) {
		for _, restart := range []bool{false, true} {
			t.Run(fmt.Sprintf("cut %d restart %t", cut, restart), func(t *testing.T) {
				f := newFeeder(t, tableFile(t, options))
				all := records()
				f.apply(all[:cut]...)
				if restart {
					f.resume()
				}
				f.apply(all[cut:]...)
				check(f)
			})
		}
	}
}

// resume is a restart that keeps what a commit holds.
func (f *feeder) resume() {
	committed := f.feed.checkpoints
	f.restart()
	for partition, checkpoint := range committed {
		parsed, err := events.ParseCheckpoint(checkpoint.Metadata())
		must(f.t, err)
		f.feed.checkpoints[partition] = parsed
	}
}

func TestTombstoneIsReadInThePartitionsLatestKeyFormat(t *testing.T) {
	const millis = `"type":"int64","name":"io.debezium.time.Timestamp"`
	const micros = `"type":"int64","name":"io.debezium.time.MicroTimestamp"`
	const nanos = `"type":"int64","name":"io.debezium.time.NanoTimestamp"`
	inEveryCut(t, "", func() []*kgo.Record {
		return []*kgo.Record{
			typedRow(millis, "1000"), typedRow(micros, "2000000"), message(`{"id":1000000}`, ""),
			typedRow(nanos, "3000000000"), message(`{"id":2000000000}`, ""),
			typedRow(millis, "4000"), message(`{"id":3000}`, ""),
		}
	}, func(f *feeder) {
		f.expectBad()
		f.expect("SELECT second(id) FROM orders", "4")
	})
}

func TestTombstoneThatIsFirstWithoutASchemaDoesNotMissItsRow(t *testing.T) {
	// "BNI=" is 1234. So is "1234" without the schema, but with it, that is -2658824, or "1234" in base64.
	inEveryCut(t, "", func() []*kgo.Record {
		return []*kgo.Record{
			typedRow(wholeDecimal+"}", `"BNI="`), typedRow(wholeDecimal+"}", `"1234"`), message(`{"id":"1234"}`, ""),
		}
	}, func(f *feeder) {
		f.expectBad("2 no-key")
		f.expect("SELECT count(*) FROM orders", "2")
	})
}

func TestTombstoneThatIsFirstWithoutAKeySchemaFindsItsRow(t *testing.T) {
	inEveryCut(t, "types: {id: text}", func() []*kgo.Record {
		row := typedRow(wholeDecimal+"}", `"BNI="`)
		row.Key = row.Value
		return []*kgo.Record{row, message(`{"id":"BNI="}`, "")}
	}, func(f *feeder) {
		f.expectBad()
		f.expect("SELECT count(*) FROM orders", "0")
	})
}

func TestTombstoneWithoutTheConfiguredKeyIsPairedOrBad(t *testing.T) {
	inEveryCut(t, "key: [code]", func() []*kgo.Record {
		return []*kgo.Record{
			change("c", 1, 1, `"code":"a"`), change("c", 2, 2, `"code":"b"`), change("c", 3, 3, `"code":"c"`),
			message(`{"id":1}`, `{"op":"d","before":{"id":1,"code":"a"},"source":{"lsn":4}}`), tombstone(1),
			change("d", 2, 5, ""), tombstone(2), // the delete lacks the key too
			tombstone(3),
		}
	}, func(f *feeder) {
		f.expectBad("5 no-key", "7 no-key")
		f.expect("SELECT code FROM orders ORDER BY code", "b c")
	})
}

func TestTombstonesWithoutTheConfiguredKeyAreIgnoredAtAPartitionsStart(t *testing.T) {
	for _, options := range []string{"key: [code]", "key: [code], history: only"} {
		inEveryCut(t, options, func() []*kgo.Record {
			return []*kgo.Record{
				tombstone(8), tombstone(9), change("c", 1, 1, `"code":"a"`),
				on(1, tombstone(7)), on(1, change("c", 2, 2, `"code":"b"`)),
				tombstone(1),
			}
		}, func(f *feeder) { f.expectBad("5 no-key") })
	}
}

func TestTombstoneWithoutTheConfiguredKeyGoesByTheTableIfTheCommitIsLost(t *testing.T) {
	f := newFeeder(t, tableFile(t, "key: [code]"))
	for range 2 {
		f.next = 0
		f.apply(tombstone(9), change("c", 1, 1, `"code":"a"`))
		f.restart()
	}
	f.expectBad()
	f.apply(tombstone(1))
	f.expectBad("2 no-key")
}

func TestTombstoneWithoutTheConfiguredKeyMayBeForAnAdoptedRow(t *testing.T) {
	f := newFeeder(t, tableFile(t, "key: [code]"))
	f.query("CREATE TABLE orders AS SELECT 9 AS id, 'z' AS code")
	f.apply(tombstone(9), change("c", 1, 1, `"code":"a"`))
	f.apply(on(1, tombstone(9)))
	f.expectBad("0 no-key", "2 no-key")
}

func TestHistoryAloneReadsATombstoneByTheLatestKey(t *testing.T) {
	inEveryCut(t, "history: only", func() []*kgo.Record {
		return []*kgo.Record{message(`{"old":"a"}`, `{"old":"a"}`), message(`{"id":1}`, `{"id":1}`), message("1", "")}
	}, func(f *feeder) {
		f.expectBad()
		f.expect("SELECT count(*) FROM orders__history WHERE id = 1", "2")
	})
}

func TestHistoryAloneReadsATombstoneTheSameAfterARestart(t *testing.T) {
	for name, c := range map[string]struct {
		options, key, row, column, want string
		bad                             []string
	}{
		"key of one value":   {"", "1", `{"id":1}`, "id", "1 1", nil},
		"listed key":         {"", "Struct{a=1,b=2}", `{"a":1,"b":2}`, "a + b", "3 3", nil},
		"flattened document": {"", `{"id":"a"}`, `{"_id":"a"}`, "_id", "a a", nil},
		"foreign key":        {", key: [id]", "7", `{"id":1,"__op":"c"}`, "id", "1", []string{"1 no-key"}},
	} {
		t.Run(name, func(t *testing.T) {
			f := newFeeder(t, tableFile(t, "history: only"+c.options))
			f.apply(message(c.key, c.row))
			f.restart()
			f.apply(message(c.key, ""))
			f.expectBad(c.bad...)
			f.expect("SELECT "+c.column+" FROM orders__history", c.want)
		})
	}
}

const wholeDecimal = `"type":"bytes","name":"org.apache.kafka.connect.data.Decimal","parameters":{"scale":"0"`

func TestKeysThatReadTheSameHaveOneForm(t *testing.T) {
	f := newFeeder(t)
	f.apply(typedRow(wholeDecimal+`,"connect.decimal.precision":"10"}`, `"AQ=="`),
		typedRow(wholeDecimal+`,"connect.decimal.precision":"12","__debezium.source.column.type":"NUMERIC"}`, `"Ag=="`))
	f.restart()
	f.apply(message(`{"id":"AQ=="}`, ""))
	f.expectBad()
	f.expect("SELECT id FROM orders", "2")
}

func TestValueWithoutASchemaEndsTheUseOfAnEarlierOne(t *testing.T) {
	for form, value := range map[string]string{"envelope": `{"op":"c","after":{"id":"1234"}}`, "marked": `{"id":"1234","__op":"c"}`, "plain": `{"id":"1234"}`} {
		for name, between := range map[string]func(*feeder){"running": func(*feeder) {}, "restarted": func(f *feeder) { f.restart() }} {
			t.Run(form+" "+name, func(t *testing.T) {
				f := newFeeder(t)
				f.apply(typedRow(wholeDecimal+"}", `"AQ=="`))
				between(f)
				f.apply(message(`{"id":"1234"}`, value))
				f.expectBad()
				f.expect("SELECT id FROM orders ORDER BY id", "1 1234")
			})
		}
	}
}

func TestAppendedValueWithoutASchemaEndsTheUseOfAnEarlierOne(t *testing.T) {
	const source = `"source":{"connector":"postgresql","lsn":1}`
	f := newFeeder(t, "APPEND_TOPICS="+orders)
	f.apply(message(`{"id":"AQ=="}`, `{"schema":{"type":"struct","fields":[{"field":"after","type":"struct","fields":[{"field":"id",`+wholeDecimal+`}}]}]},`+
		`"payload":{"op":"c","after":{"id":"AQ=="},`+source+`}}`))
	f.apply(message(`{"id":"1234"}`, `{"op":"c","after":{"id":"1234"},`+source+`}`))
	f.expectBad()
	f.expect("SELECT id FROM orders ORDER BY id", "1 1234")
}

func TestTombstoneOfTextPairsWithItsDeleteAfterARestart(t *testing.T) {
	for name, options := range map[string]string{"history alone": "history: only", "key stored as text": "history: beside, types: {id: text}"} {
		for _, key := range []string{"1", "Struct{id=1}"} {
			t.Run(name+" "+key, func(t *testing.T) {
				f := newFeeder(t, tableFile(t, options))
				event := func(op string, lsn int) *kgo.Record { return message(key, string(change(op, 1, lsn, "").Value)) }
				f.apply(event("c", 1), event("d", 2))
				committed := f.feed.checkpoints
				f.restart()
				f.feed.checkpoints = committed
				f.apply(message(key, ""))
				f.expectBad()
				f.expect("SELECT count(*) FROM orders__history", "2")
			})
		}
	}
}
