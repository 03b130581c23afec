package applier

import (
	"fmt"
	"testing"

	"github.com/twmb/franz-go/pkg/kgo"
)

func documentEvent(id, members string) *kgo.Record {
	return message(fmt.Sprintf(`{"id":%q}`, id), `{"source":{"connector":"mongodb"},`+members+`}`)
}

// document is an insert. The id and the fields are extended JSON.
func document(id, fields string) *kgo.Record {
	return documentEvent(id, fmt.Sprintf(`"op":"c","after":%q`, `{"_id": `+id+`, `+fields+`}`))
}

func documentUpdate(id, fields string) *kgo.Record {
	return documentEvent(id, fmt.Sprintf(`"op":"u","after":null,"updateDescription":{"updatedFields":%q}`, "{"+fields+"}"))
}

func documentDelete(id string) *kgo.Record { return documentEvent(id, `"op":"d","after":null`) }

func TestIDsOfAllTypesShareACollection(t *testing.T) {
	for setting, table := range map[string]string{
		"WRITE_MODE=merge": "orders", "WRITE_MODE=stream": "orders__live", "HISTORY=only": "orders__history", "APPEND_TOPICS=orders": "orders",
	} {
		t.Run(setting, func(t *testing.T) {
			f := newFeeder(t, setting)
			for n, id := range []string{`7`, `"7"`, `{"$date": 0}`, `"1970-01-01T00:00:00Z"`, `{"$oid": "65f000000000000000000001"}`} {
				f.apply(document(id, fmt.Sprintf(`"n": %d`, n)))
				f.restart()
			}
			f.expectBad()
			f.expect("SELECT _id FROM "+table+" ORDER BY n", `7 "7" {"$date":"1970-01-01T00:00:00Z"} 1970-01-01T00:00:00Z 65f000000000000000000001`)
		})
	}
}

func TestStringsOfDocumentsStayText(t *testing.T) {
	const instant, day = `"2025-06-01T10:00:00.000Z"`, `"2025-06-01"`
	for name, records := range map[string][]*kgo.Record{
		"document":   {document(instant, `"day": `+day)},
		"update":     {documentUpdate(instant, `"day": `+day)},
		"flattened":  {message(`{"id":`+instant+`}`, `{"_id":`+instant+`,"day":`+day+`}`)},
		"scalar key": {message(instant, `{"_id":`+instant+`,"day":`+day+`}`)},
	} {
		t.Run(name, func(t *testing.T) {
			f := newFeeder(t)
			f.apply(records...)
			f.expect(columnTypes, "_id,VARCHAR day,VARCHAR")
			f.expect("SELECT _id, day FROM orders", "2025-06-01T10:00:00.000Z,2025-06-01")
		})
	}
}

func TestStringIsNotReadAsItsColumnsType(t *testing.T) {
	f := newFeeder(t)
	f.apply(document("1", `"at": {"$date": 0}, "b": {"$binary": "AQ==", "$type": "00"}`))
	f.restart()
	f.apply(document("2", `"at": "2025-06-01T12:00:00+02:00"`), document("3", `"b": "word"`))
	f.expectBad("1 bad-value", "2 bad-value")
}

func TestDocumentValuesBeyondTheirColumnFollowThePolicy(t *testing.T) {
	f := newFeeder(t, "OUT_OF_RANGE=null")
	f.apply(document("1", `"at": {"$date": 9223372036854775807}, "price": {"$numberDecimal": "NaN"}, "ratio": NaN`))
	f.apply(
		document("2", `"at": {"$date": -9223372036854775808}, "price": {"$numberDecimal": "-Infinity"}, "ratio": -Infinity`),
		document("3", `"at": {"$date": 1000}, "price": {"$numberDecimal": "2"}, "ratio": 0.5`),
	)
	f.expectBad()
	f.expect(`SELECT "at", price::INT, ratio FROM orders ORDER BY _id`, "<null>,<null>,NaN <null>,<null>,-Infinity 1970-01-01T00:00:01Z,2,0.5")

	f.restart("OUT_OF_RANGE=dead-letter")
	f.apply(document("4", `"at": {"$date": 9223372036854775807}`))
	f.expectBad("3 bad-value")
}

func TestFlattenedTopicMayBeginWithARemoval(t *testing.T) {
	const deletedSchema = `{"schema":{"type":"struct","fields":[{"field":"__deleted","type":"boolean"}]},"payload":{"__deleted":true}}`
	for name, c := range map[string]struct{ value, table string }{
		"delete":                      {value: `{"__deleted":true,"__op":"d"}`},
		"delete with a schema":        {value: deletedSchema},
		"tombstone":                   {},
		"tombstone in a user's table": {table: "CREATE TABLE orders (_id VARCHAR, n BIGINT)"},
	} {
		t.Run(name, func(t *testing.T) {
			f := newFeeder(t)
			if c.table != "" {
				f.query(c.table)
			}
			f.apply(message(`{"id":1}`, c.value))
			f.restart()
			f.apply(message(`{"id":7}`, `{"_id":7,"n":1}`), message(`{"id":"7"}`, `{"_id":"7","n":2}`))
			f.restart()
			f.apply(message(`{"id":"7"}`, ""))
			f.expectBad()
			f.expect(columnTypes, "_id,VARCHAR n,BIGINT")
			f.expect("SELECT _id, n FROM orders", "7,1")
		})
	}
}

func TestChosenTypeOfIDIsKept(t *testing.T) {
	const id = `{"$binary": "AQID", "$type": "00"}`
	for name, prepare := range map[string]func(*feeder){
		"option": func(f *feeder) { f.restart(tableFile(t, "types: {_id: bytes}")) },
		"table":  func(f *feeder) { f.query("CREATE TABLE orders (_id BLOB)") },
	} {
		t.Run(name, func(t *testing.T) {
			f := newFeeder(t)
			prepare(f)
			f.apply(document(id, `"n": 1`))
			f.restart()
			f.apply(document(id, `"n": 2`))
			f.expectBad()
			f.expect("SELECT hex(_id), n FROM orders", "010203,2")
		})
	}
}

// guessedRow makes the table that the first release made of a document: its types are guessed from plain JSON.
func guessedRow(keyColumn, id, columns string) *kgo.Record {
	key := fmt.Sprintf("%q:%s", keyColumn, id)
	return message("{"+key+"}", `{"op":"c","after":{`+key+`,`+columns+`}}`)
}

func TestTablesOfTheFirstReleaseTakeTheirDocuments(t *testing.T) {
	for name, c := range map[string]struct{ stored, id, want string }{
		"integer": {`7`, `7`, "BIGINT"},
		"instant": {`"2025-06-01T10:00:00.000Z"`, `"2025-06-01T10:00:00.000Z"`, "TIMESTAMP WITH TIME ZONE"},
		"nested":  {`"{\"u\":\"65f000000000000000000001\"}"`, `{"u": {"$oid": "65f000000000000000000001"}}`, "VARCHAR"},
	} {
		t.Run(name, func(t *testing.T) {
			f := newFeeder(t)
			f.apply(guessedRow("_id", c.stored, `"seen":"2025-01-01T00:00:00.000Z"`))
			for range 2 {
				f.restart()
				f.apply(document(c.id, `"seen": "2025-02-02T00:00:00.000Z", "day": "2025-06-01"`))
			}
			f.expectBad()
			f.expect(columnTypes, "_id,"+c.want+" day,VARCHAR seen,TIMESTAMP WITH TIME ZONE")
			f.expect("SELECT seen FROM orders", "2025-02-02T00:00:00Z")
			f.apply(documentDelete(c.id))
			f.expect("SELECT count(*) FROM orders", "0")
		})
	}
}

func TestTableWithTheKeyIDTakesFlattenedDocuments(t *testing.T) {
	f := newFeeder(t)
	f.apply(guessedRow("id", `"a"`, `"n":0`))
	f.restart()
	f.apply(message(`{"id":"a"}`, `{"_id":"a","n":1,"__deleted":false}`), message(`{"id":"b"}`, `{"_id":"b","n":2}`))
	f.expect("SELECT id, n FROM orders ORDER BY id", "a,1 b,2")
	f.apply(message(`{"id":"a"}`, `{"__deleted":true}`))
	f.expectBad()
	f.expect("SELECT id, _id FROM orders", "b,b")
}

func TestMirrorThatIsMadeAgainReadsIDsAsItsHistoryDoes(t *testing.T) {
	f := newFeeder(t, "HISTORY=only")
	f.apply(guessedRow("_id", `7`, `"n":1`))
	f.restart("HISTORY=beside")
	f.apply(document("7", `"n": 2`))
	f.expect(columnTypes, "_id,BIGINT n,BIGINT")
}

func TestRebuiltTableKeepsTheTextOfItsIDs(t *testing.T) {
	w := newWorld(t, 1)
	in := w.serve()
	w.produce(to(orders, 0, []*kgo.Record{document(`{"$date": 0}`, `"n": 1`)})...)
	w.awaitCommitted(orders, 1)
	in.control("rebuild")
	w.produce(to(orders, 0, []*kgo.Record{document(`"1970-01-01T00:00:00Z"`, `"n": 2`)})...)
	in.awaitRebuilt()
	w.awaitCommitted(orders, 2)
	w.expect("SELECT n FROM orders ORDER BY n", "1 2")
}

const routerColumn = "__dbz__physicalTableIdentifier"

// routed is a record of a topic that several shards feed.
func routed(shard, id, value string) *kgo.Record {
	return message(fmt.Sprintf(`{"id":%s,%q:%q}`, id, routerColumn, shard), value)
}

func TestFlattenedDocumentsOfShardsStayText(t *testing.T) {
	const short, long = `"2025-06-01T10:00:00Z"`, `"2025-06-01T10:00:00.000Z"`
	insert := func(shard, id string) *kgo.Record { return routed(shard, id, `{"_id":`+id+`,"day":"2025-06-01"}`) }
	f := newFeeder(t)
	f.apply(insert("a", short), insert("a", long), insert("b", short), insert("b", long))
	f.restart()
	f.apply(routed("b", short, ""), routed("b", long, `{"__deleted":true}`))
	f.expectBad()
	f.expect("SELECT _id, typeof(day) FROM orders ORDER BY _id", "2025-06-01T10:00:00.000Z,VARCHAR 2025-06-01T10:00:00Z,VARCHAR")
}

func TestRoutedTableWithTheKeyIDTakesFlattenedDocuments(t *testing.T) {
	stored := func() *kgo.Record { return routed("a", "7", `{"op":"c","after":{"_id":7,"n":1}}`) }
	update := func() *kgo.Record { return routed("a", "7", `{"_id":7,"n":2,"day":"2025-06-01","__op":"u"}`) }

	t.Run("mirror", func(t *testing.T) {
		f := newFeeder(t)
		f.apply(stored())
		f.restart()
		f.apply(update())
		f.expect("SELECT id, n, typeof(day) FROM orders", "7,2,VARCHAR")
		f.apply(routed("a", "7", `{"__deleted":true}`))
		f.expectBad()
		f.expect("SELECT count(*) FROM orders", "0")
	})
	t.Run("append table", func(t *testing.T) {
		f := newFeeder(t, "APPEND_TOPICS=orders")
		f.apply(stored())
		f.restart()
		f.apply(update())
		f.expectBad()
		f.expect("SELECT id, n FROM orders ORDER BY n", "7,1 7,2")
	})
}

func TestDocumentKeepsItsOwnFieldID(t *testing.T) {
	named := func(r *kgo.Record) *kgo.Record {
		r.Headers = []kgo.RecordHeader{{Key: "__debezium.context.connectorName", Value: []byte("mongodb")}}
		return r
	}
	for name, first := range map[string]*kgo.Record{
		"a copy of _id":                     message(`{"id":"x"}`, `{"_id":"x","id":"x","__deleted":false}`),
		"a copy, and the connector's name":  named(message(`{"id":"x"}`, `{"_id":"x","id":"x"}`)),
		"an update without its document":    message(`{"id":"x"}`, `{"__op":"u","__deleted":false}`),
		"a delete and the connector's name": named(message(`{"id":"x"}`, `{"id":"x","__deleted":"true"}`)),
	} {
		t.Run(name, func(t *testing.T) {
			f := newFeeder(t)
			f.apply(first)
			f.restart()
			f.apply(message(`{"id":"y"}`, `{"_id":"y","id":"SKU-9","__deleted":false}`), message(`{"id":"z"}`, `{"_id":"z","__deleted":false}`))
			f.expectBad()
			f.expect("SELECT _id, id FROM orders WHERE _id <> 'x' ORDER BY _id", "y,SKU-9 z,<null>")
		})
	}
}

func TestKeyNeverOverwritesADocumentsFieldID(t *testing.T) {
	for name, key := range map[string]string{
		"the first document had a copy of _id": `{"id":"%s"}`,
		"StringConverter":                      `Struct{id=%s}`,
		"the router's field has another name":  `{"id":"%s","shard":"a"}`,
	} {
		t.Run(name, func(t *testing.T) {
			f := newFeeder(t)
			f.apply(message(fmt.Sprintf(key, "x"), `{"_id":"x","id":"x","__op":"c"}`))
			f.restart()
			f.apply(message(fmt.Sprintf(key, "y"), `{"_id":"y","id":"SKU-9","__op":"c"}`))
			f.expectBad("1 unsupported-operation")
			f.expect("SELECT _id, id FROM orders", "x,x")
		})
	}
}

func TestIDsStayTextBesideARoutersFieldOfAnyName(t *testing.T) {
	f := newFeeder(t)
	for _, id := range []string{`"2025-01-01T00:00:00Z"`, `"2025-01-01T00:00:00.000Z"`} {
		f.apply(message(`{"id":`+id+`,"shard":"a"}`, `{"_id":`+id+`,"__op":"c"}`))
	}
	f.expect("SELECT count(*) FROM orders", "2")
}

func TestDecimal128LandsInAnyBatch(t *testing.T) {
	const third = "0.3333333333333333333333333333333333"
	f := newFeeder(t)
	f.apply(document("1", `"n": {"$numberDecimal": "1.5"}`))
	f.apply(document("2", `"n": {"$numberDecimal": "`+third+`"}`))
	f.expectBad()
	f.expect("SELECT rtrim(n::VARCHAR, '0') FROM orders ORDER BY _id", "1.5 "+third)
}
