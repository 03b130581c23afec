package applier

import (
	"encoding/base64"
	"encoding/binary"
	"encoding/json"
	"fmt"
	"math/big"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kgo"
)

const (
	plainInt64      = `"type":"int64"`
	variableDecimal = `"type":"struct","name":"io.debezium.data.VariableScaleDecimal"`
	microTime       = `"type":"int64","name":"io.debezium.time.MicroTime"`
	nanoTimestamp   = `"type":"int64","name":"io.debezium.time.NanoTimestamp"`
	oneIn30000      = "0.000033333333333333333333"
	nineteenDigits  = "1234567890123456789"
)

func int64From(sourceType string) string {
	return plainInt64 + `,"parameters":{"__debezium.source.column.type":"` + sourceType + `"}`
}

// scaled writes a positive number as a VariableScaleDecimal.
func scaled(number string) string {
	whole, fraction, _ := strings.Cut(number, ".")
	unscaled, _ := new(big.Int).SetString(whole+fraction, 10)
	value := unscaled.FillBytes(make([]byte, unscaled.BitLen()/8+1))
	return fmt.Sprintf(`{"scale":%d,"value":%q}`, len(fraction), base64.StdEncoding.EncodeToString(value))
}

// pairTable makes the events of a table with the key id and the column n. An empty schema is left out.
type pairTable struct{ keySchema, idSchema, nSchema string }

func (p pairTable) tombstone(id string) *kgo.Record {
	key := `{"id":` + id + `}`
	if p.keySchema != "" {
		key = `{"schema":{"type":"struct","fields":[{"field":"id",` + p.keySchema + `}]},"payload":` + key + `}`
	}
	return message(key, "")
}

func (p pairTable) change(op string, lsn int, id, n string) *kgo.Record {
	image := "after"
	if op == "d" {
		image = "before"
	}
	value := fmt.Sprintf(`{%q:{"id":%s,"n":%s},"source":{"lsn":%d},"op":%q}`, image, id, n, lsn, op)
	if p.idSchema != "" {
		value = fmt.Sprintf(`{"schema":{"type":"struct","fields":[{"field":%q,"type":"struct","fields":[{"field":"id",%s},{"field":"n",%s}]}]},"payload":%s}`,
			image, p.idSchema, p.nSchema, value)
	}
	record := p.tombstone(id)
	record.Value = []byte(value)
	return record
}

// As Debezium does, this names the source's type in rows and not in keys.
var unsigned = pairTable{plainInt64, int64From("BIGINT UNSIGNED"), int64From("BIGINT UNSIGNED")}

func TestOnlyUnsignedSourceTypesAreUnwrapped(t *testing.T) {
	f := newFeeder(t)
	var columns, values []string
	for i, name := range []string{"BIGINT UNSIGNED ZEROFILL", "int8 unsigned", "SERIAL", "UINT64", "BIGINT", "INT8", "BIGSERIAL"} {
		columns = append(columns, fmt.Sprintf(`"field":"c%d",%s`, i, int64From(name)))
		values = append(values, fmt.Sprintf(`"c%d":-1`, i))
	}
	f.apply(described(change("c", 1, 1, strings.Join(values, ",")), columns...))
	f.expect("SELECT c0, c1, c2, c3, c4, c5, c6 FROM orders", strings.Repeat("18446744073709551615,", 4)+"-1,-1,-1")
}

func TestUnsignedKeyFindsItsRow(t *testing.T) {
	bareKeys := unsigned
	bareKeys.keySchema = ""
	for name, c := range map[string]struct {
		pairTable
		options, table string
	}{
		"key with a schema": {unsigned, "history: beside", "orders"},
		"key without one":   {bareKeys, "history: beside", "orders"},
		"chosen key":        {unsigned, "history: beside, key: [id], types: {id: text, n: text}", "orders"},
		"stream mode":       {unsigned, "history: beside, write_mode: stream", "orders__live"},
	} {
		t.Run(name, func(t *testing.T) {
			f := newFeeder(t, tableFile(t, c.options))
			f.apply(c.tombstone("9"), c.change("c", 1, "5", "5"))
			f.apply(c.change("c", 2, "-1", "1"), c.change("c", 3, "-2", "2"), c.change("c", 4, "-3", "3"))
			f.restart()
			f.apply(c.tombstone("-2"))
			f.apply(c.change("d", 5, "-3", "3"), c.tombstone("-3"), c.change("u", 6, "-1", "-9223372036854775808"))
			f.expectBad()
			f.expect("SELECT id, n FROM "+c.table+" ORDER BY id::HUGEINT", "5,5 18446744073709551615,9223372036854775808")
			f.expect("SELECT count(*) FROM orders__history WHERE id::HUGEINT < 0", "0")
			f.expectWarning("as negative numbers", 0)
		})
	}
}

// Without the source's type, a table is made as the first release made it.
func TestTableWithSignedColumnsTakesUnsignedEvents(t *testing.T) {
	for _, options := range []string{"history: beside", `history: beside, types: {id: "decimal(20,0)"}`} {
		t.Run(options, func(t *testing.T) {
			f := newFeeder(t, tableFile(t, options))
			signed := pairTable{plainInt64, plainInt64, plainInt64}
			f.apply(signed.change("c", 1, "-1", "-1"), signed.change("c", 2, "-2", "2"))
			f.restart()
			f.apply(unsigned.change("c", 1, "-1", "-1"), unsigned.change("u", 3, "-1", "-3"), unsigned.tombstone("-2"))
			f.expectBad()
			f.expect("SELECT id, n FROM orders", "-1,18446744073709551613")
			f.expect("SELECT count(*) FROM orders__history", "4") // the repeated create is not stored again
			f.expectWarning("as negative numbers", 1)
		})
	}
}

func TestAvroNamesUnsignedTypesAndStrings(t *testing.T) {
	const row = `{"type":"record","name":"Row","fields":[{"name":"id","type":{"type":"long","connect.parameters":{"__debezium.source.column.type":"BIGINT UNSIGNED"}}},` +
		`{"name":"n","type":["null","string"]}]}`
	schemas := map[string]string{
		"/schemas/ids/1": `{"type":"record","name":"Key","fields":[{"name":"id","type":"long"}]}`,
		"/schemas/ids/2": `{"type":"record","name":"Envelope","fields":[{"name":"after","type":` + row + `},{"name":"op","type":"string"}]}`,
	}
	registry := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		_ = json.NewEncoder(w).Encode(map[string]string{"schema": schemas[r.URL.Path]})
	}))
	t.Cleanup(registry.Close)
	f := newFeeder(t, "SCHEMA_REGISTRY_URL="+registry.URL)
	key := binary.AppendVarint([]byte{0, 0, 0, 0, 1}, -1)
	value := append(binary.AppendVarint([]byte{0, 0, 0, 0, 2}, -1), "\x02\x142024-01-02\x02c"...)
	f.apply(&kgo.Record{Topic: orders, Key: key, Value: value})
	f.expect("SELECT id, n, typeof(n) FROM orders", "18446744073709551615,2024-01-02,VARCHAR")
	f.restart()
	f.apply(&kgo.Record{Topic: orders, Key: key})
	f.expect("SELECT count(*) FROM orders", "0")
}

func TestBareDecimalsAreNumbers(t *testing.T) {
	var bare pairTable
	for name, c := range map[string]struct{ create, options string }{
		"new table":      {},
		"existing table": {create: "CREATE TABLE orders (id DECIMAL(6,2), n DECIMAL(6,3))"},
		"chosen types":   {options: `types: {id: "decimal(6,2)", n: text}`},
	} {
		t.Run(name, func(t *testing.T) {
			f := newFeeder(t, tableFile(t, c.options))
			if c.create != "" {
				f.query(c.create)
			}
			f.apply(bare.change("c", 1, scaled("1.5"), scaled("1")), bare.change("c", 2, scaled("2"), "null"))
			f.restart()
			f.apply(bare.tombstone(scaled("2")), bare.change("u", 3, scaled("1.50"), `{"value":"/w==","scale":3}`))
			f.expectBad()
			f.expect("SELECT id::DOUBLE, n::DOUBLE FROM orders", "1.5,-0.001")
		})
	}
}

func TestBareDecimalsInArraysAndFlattenedRows(t *testing.T) {
	f := newFeeder(t)
	f.apply(message(`{"id":1}`, `{"id":1,"__op":"c","n":`+scaled("2.5")+`,"list":[`+scaled("1.10")+`,null],"mixed":[`+scaled("1")+`,2]}`))
	f.expect("SELECT n::DOUBLE, list, mixed FROM orders", `2.5,[1.10,null],[{"scale":0,"value":"AQ=="},2]`)
}

func TestDebeziumsHeaderVouchesForBareDecimals(t *testing.T) {
	f := newFeeder(t)
	row := message(`{"id":1}`, `{"id":1,"n":`+scaled("2.5")+`}`)
	row.Headers = []kgo.RecordHeader{{Key: "__debezium.context.connectorName", Value: []byte("postgresql")}}
	f.apply(row)
	f.expect("SELECT n::DOUBLE FROM orders", "2.5")
}

func TestJSONColumnsGoOnWithBareDecimalsAsObjects(t *testing.T) {
	var bare pairTable
	f := newFeeder(t)
	f.query("CREATE TABLE orders (id JSON, n JSON)")
	f.query(fmt.Sprintf("INSERT INTO orders VALUES ('%s', '1'), ('%s', '2')", scaled("1"), scaled("2")))
	f.apply(bare.change("u", 1, scaled("1"), scaled("7.5")), bare.tombstone(scaled("2")))
	f.expectBad()
	f.expect("SELECT id, n FROM orders", scaled("1")+","+scaled("7.5"))
}

func TestUsersObjectsAreNotDecimals(t *testing.T) {
	const lookalike = `{"scale":5,"value":"high"}`
	const ownStruct = `"field":"n","type":"struct","fields":[{"field":"scale","type":"int32"},{"field":"value","type":"string"}]`
	for name, c := range map[string]struct {
		options string
		records []*kgo.Record
	}{
		"with a schema":                     {"", []*kgo.Record{described(change("c", 1, 1, `"n":`+lookalike), ownStruct)}},
		"application's event":               {"append: true", []*kgo.Record{message(`{"id":1}`, `{"n":`+lookalike+`}`)}},
		"flattened document":                {"", []*kgo.Record{message(`{"id":"1"}`, `{"_id":"1","n":`+lookalike+`}`)}},
		"among other objects":               {"", []*kgo.Record{change("c", 1, 1, `"n":`+lookalike), change("c", 2, 2, `"n":{"scale":5,"value":"low"}`)}},
		"in a row with no sign of Debezium": {"", []*kgo.Record{message(`{"id":1}`, `{"id":1,"n":`+lookalike+`}`)}},
		"a third member":                    {"", []*kgo.Record{change("c", 1, 1, `"n":{"scale":5,"value":"high","by":1}`)}},
		"needless bytes":                    {"", []*kgo.Record{change("c", 1, 1, `"n":{"scale":5,"value":"AAAA"}`)}},
		"a number":                          {"", []*kgo.Record{change("c", 1, 1, `"n":{"scale":5,"value":1234}`)}},
	} {
		t.Run(name, func(t *testing.T) {
			f := newFeeder(t, tableFile(t, c.options))
			f.apply(c.records...)
			f.expectBad()
			f.expect("SELECT DISTINCT typeof(n), n->>'scale' FROM orders", "JSON,5")
		})
	}
}

func TestNumericWithoutAPrecisionLandsInAnyBatch(t *testing.T) {
	for name, p := range map[string]pairTable{"with schemas": {variableDecimal, variableDecimal, variableDecimal}, "without": {}} {
		for _, late := range []string{oneIn30000, nineteenDigits} {
			for cut := range 2 {
				t.Run(fmt.Sprint(name, " ", late, " ", cut), func(t *testing.T) {
					f := newFeeder(t, tableFile(t, "history: beside"))
					records := []*kgo.Record{p.change("c", 1, scaled("1"), scaled("12.5")), p.change("c", 2, scaled(nineteenDigits), scaled(late))}
					f.apply(records[:cut]...)
					f.apply(records[cut:]...)
					f.expectBad()
					for _, table := range []string{"orders", "orders__history"} {
						f.expect("SELECT id::HUGEINT, rtrim(rtrim(n::VARCHAR, '0'), '.') FROM "+table+" ORDER BY id", "1,12.5 "+nineteenDigits+","+late)
					}
				})
			}
		}
	}
}

func TestPointIsMovedInStreamMode(t *testing.T) {
	f := newFeeder(t, tableFile(t, "write_mode: stream"))
	f.apply(change("c", 1, 1, `"n":`+scaled("0.5")))
	f.apply(change("c", 2, 2, `"n":`+scaled(oneIn30000)))
	f.expectBad()
	f.expect("SELECT n::VARCHAR FROM orders__live ORDER BY id", "0.500000000000000000000000 "+oneIn30000)
}

func TestPointIsNotMovedPastAStoredDigit(t *testing.T) {
	for stored, late := range map[string]string{"0.33333333333333333333": nineteenDigits, "123456789012345.00000000000000000000": oneIn30000} {
		t.Run(stored, func(t *testing.T) {
			f := newFeeder(t)
			f.apply(change("c", 1, 1, `"other":1,"n":`+scaled(stored)))
			f.apply(change("c", 2, 2, `"n":`+scaled(late)))
			f.apply(change("c", 3, 3, `"other":1.5`)) // other columns still widen
			f.expectBad("1 bad-value")
			wantError(t, f.causes[0], "VARCHAR")
			f.expect("SELECT n::VARCHAR FROM orders WHERE id = 1", stored)
		})
	}
}

func TestClampKeepsTheUsualTypes(t *testing.T) {
	f := newFeeder(t, tableFile(t, "out_of_range: clamp"))
	f.apply(described(change("c", 1, 1, `"n":`+scaled(oneIn30000)+`,"t":-1`), `"field":"n",`+variableDecimal, `"field":"t",`+microTime))
	f.expect(columnTypes, "id,BIGINT n,DECIMAL(38,20) t,TIME")
}

func TestTimesBeyondADayMakeANewColumnText(t *testing.T) {
	f := newFeeder(t)
	times := func(id int, values string) *kgo.Record {
		return described(change("c", id, id, values), `"field":"spent",`+microTime, `"field":"opens",`+microTime)
	}
	f.apply(times(1, `"spent":1500000,"opens":0`), times(2, `"spent":3020399000000`), times(3, `"spent":-3723000000`))
	f.expect("SELECT spent FROM orders ORDER BY id", "00:00:01.5 838:59:59 -01:02:03")
	f.apply(times(4, `"opens":90000000000`))
	f.expectBad("3 bad-value")
	wantError(t, f.causes[0], `"opens" TYPE VARCHAR`)
}

func TestAdviceFitsTheValue(t *testing.T) {
	for _, options := range []string{"history: off", "history: only"} {
		t.Run(options, func(t *testing.T) {
			f := newFeeder(t, tableFile(t, options))
			p := pairTable{nanoTimestamp, nanoTimestamp, nanoTimestamp}
			f.apply(p.change("c", 1, "1000", "1100"), p.change("c", 2, "1100", "1000"))
			f.expectBad("0 bad-value", "1 bad-value")
			wantError(t, f.causes[0], "set TAILRACE_OUT_OF_RANGE to clamp, which cuts it to microseconds")
			if advice := f.causes[1].Error(); strings.Contains(advice, "clamp") || strings.Contains(advice, "null") {
				t.Errorf("the error about a key says: %s", advice)
			}
		})
	}
}

func TestStringWithASchemaIsNeverGuessedToBeADate(t *testing.T) {
	const text = `"type":"string"`
	const day = `"2024-01-02"`
	withKey := func(key string, r *kgo.Record) *kgo.Record {
		r.Key = []byte(key)
		return r
	}
	typed := pairTable{text, text, text}
	flattened := `{"schema":{"type":"struct","fields":[{"field":"id",` + text + `},{"field":"n",` + text + `}]},"payload":{"id":` + day + `,"n":` + day + `}}`
	for name, c := range map[string]struct {
		options string
		records []*kgo.Record
	}{
		"envelope":             {"", []*kgo.Record{typed.change("c", 1, day, day)}},
		"bare tombstone first": {"", []*kgo.Record{pairTable{}.tombstone(day), withKey(`{"id":`+day+`}`, typed.change("c", 1, day, day))}},
		"key of text":          {"", []*kgo.Record{withKey("Struct{id=2024-01-02}", typed.change("c", 1, day, day))}},
		"flattened":            {"", []*kgo.Record{message("2024-01-02", flattened)}},
		"appended delete":      {"append: true", []*kgo.Record{typed.change("d", 1, day, day), typed.change("c", 2, day, day)}},
		"history":              {"history: only", []*kgo.Record{typed.change("c", 1, day, day)}},
	} {
		t.Run(name, func(t *testing.T) {
			f := newFeeder(t, tableFile(t, c.options))
			f.apply(c.records...)
			f.expectBad()
			f.expect("SELECT DISTINCT data_type FROM duckdb_columns() WHERE column_name IN ('id', 'n') AND table_name LIKE 'orders%'", "VARCHAR")
		})
	}
}

func TestHistoryKeepsOneSpellingOfAKey(t *testing.T) {
	signed := pairTable{plainInt64, plainInt64, plainInt64}
	for _, c := range []struct{ before, after string }{
		{"history: beside", "history: beside"},
		{"history: only", "history: only"},
		{"history: off", "history: beside"},
		{"history: beside, types: {id: integer}", "history: beside, types: {id: integer}"},
	} {
		t.Run(c.before+" to "+c.after, func(t *testing.T) {
			f := newFeeder(t, tableFile(t, c.before))
			f.apply(signed.change("c", 1, "-1", "1"))
			f.restart(tableFile(t, c.after))
			f.apply(unsigned.change("u", 2, "-1", "2"), unsigned.change("d", 3, "-1", "2"))
			f.expectBad()
			f.expect("SELECT DISTINCT id FROM orders__history", "-1")
		})
	}
}

func TestPointOfAKeyIsMoved(t *testing.T) {
	const third = "0.33333333333333333333"
	p := pairTable{variableDecimal, variableDecimal, plainInt64}
	for options, table := range map[string]string{"history: beside": "orders", "out_of_range: clamp": "orders", "write_mode: stream": "orders__live"} {
		t.Run(options, func(t *testing.T) {
			f := newFeeder(t, tableFile(t, options))
			f.apply(p.change("c", 1, scaled("1"), "1"))
			f.apply(p.change("c", 2, scaled(third), "2"), p.change("c", 3, scaled(oneIn30000), "3"))
			f.apply(p.change("d", 5, scaled(oneIn30000), "3"), p.change("u", 6, scaled("1"), "6"))
			f.restart()
			f.apply(p.change("u", 4, scaled(oneIn30000), "4")) // older than the remembered delete
			f.expectBad()
			f.expect("SELECT rtrim(id::VARCHAR, '0'), n FROM "+table+" ORDER BY id", third+",2 1.,6")
		})
	}
}

func TestPointIsNotMovedPastARememberedDelete(t *testing.T) {
	p := pairTable{variableDecimal, variableDecimal, plainInt64}
	f := newFeeder(t)
	f.apply(p.change("c", 1, scaled("1"), "1"), p.change("d", 2, scaled(oneIn30000), "2"))
	f.apply(p.change("c", 3, scaled(nineteenDigits), "3"))
	f.expectBad("2 bad-value")
	f.expect("SELECT id::VARCHAR FROM orders__deletes", oneIn30000)
}

func TestMirrorKeepsItsScaleIfItsHistoryMust(t *testing.T) {
	const third = "0.33333333333333333333"
	f := newFeeder(t, tableFile(t, "history: beside"))
	f.apply(change("c", 1, 1, `"n":`+scaled(third)), change("u", 1, 2, `"n":`+scaled("2")))
	f.apply(change("c", 2, 3, `"n":`+scaled(nineteenDigits)))
	f.apply(change("c", 3, 4, `"n":`+scaled(third)))
	f.expect("SELECT id FROM orders ORDER BY id", "1 3")
	f.expect("SELECT id FROM orders__history ORDER BY id", "1 1 3")
}

func TestFirstBatchThatNoScaleHolds(t *testing.T) {
	const third = "0.33333333333333333333"
	batch := func(p pairTable) (records []*kgo.Record) {
		for i, n := range []string{third, nineteenDigits, nineteenDigits} {
			records = append(records, p.change("c", i+1, fmt.Sprint(i), scaled(n)))
		}
		return records
	}
	t.Run("with schemas", func(t *testing.T) {
		f := newFeeder(t)
		f.apply(batch(pairTable{plainInt64, plainInt64, variableDecimal})...)
		f.expect("SELECT n::VARCHAR FROM orders", third)
	})
	t.Run("without", func(t *testing.T) {
		f := newFeeder(t)
		f.apply(batch(pairTable{})...)
		f.expectBad()
		f.expect("SELECT n FROM orders ORDER BY id", third+" "+nineteenDigits+" "+nineteenDigits)
	})
}

func TestKeyChangeIsFollowedWhileItsKeysNeedAnotherScale(t *testing.T) {
	const third = "0.33333333333333333333"
	var bare pairTable
	withHeader := func(r *kgo.Record, name, id string) *kgo.Record {
		r.Headers = []kgo.RecordHeader{{Key: name, Value: []byte(`{"id":` + scaled(id) + `}`)}}
		return r
	}
	f := newFeeder(t)
	f.apply(bare.change("c", 1, scaled("1"), `"one"`))
	f.apply(bare.change("c", 2, scaled(third), `"large"`),
		withHeader(bare.change("d", 3, scaled(third), "null"), "__debezium.newkey", oneIn30000),
		withHeader(bare.change("c", 3, scaled(oneIn30000), `"__debezium_unavailable_value"`), "__debezium.oldkey", third))
	f.expectBad()
	f.expect("SELECT n FROM orders ORDER BY id", "large one")
}

func TestAppendedDeleteHasItsUnsignedKey(t *testing.T) {
	flattened := func(op string) *kgo.Record {
		record := unsigned.tombstone("-3")
		record.Value = []byte(`{"schema":{"type":"struct","fields":[{"field":"id",` + unsigned.idSchema + `},{"field":"n",` + plainInt64 +
			`},{"field":"__op","type":"string"}]},"payload":{"id":-3,"n":0,"__op":"` + op + `"}}`)
		return record
	}
	f := newFeeder(t, "APPEND_TOPICS=orders")
	f.apply(flattened("d"))
	f.apply(flattened("c"))
	f.expect("SELECT id FROM orders", "18446744073709551613 18446744073709551613")
}
