package snowflake

import (
	"math"
	"strings"
	"testing"
	"time"

	"tailrace/cdc"
	"tailrace/config"
	"tailrace/schemaevo"
	"tailrace/typing"
)

func TestNewDecimalColumns(t *testing.T) {
	for from, want := range map[[2]int]string{
		{0, 0}: "NUMBER(38,18)", {2, -3}: "NUMBER(5,0)", {3, 5}: "NUMBER(5,5)", {19, 0}: "NUMBER(20,0)",
		{38, 0}: "NUMBER(38,0)", {38, 38}: "VARCHAR", {50, 5}: "VARCHAR",
	} {
		stored := store(typing.Type{Kind: typing.Decimal, Precision: from[0], Scale: from[1]})
		if got := nativeType(stored); got != want || parseType(got) != stored {
			t.Errorf("decimal%v is stored as %s and read back as %s, want %s", from, got, parseType(got), want)
		}
	}
}

func TestTypesThatWouldRoundAreNotWritten(t *testing.T) {
	for native, want := range map[string]typing.Kind{
		"TIMESTAMP_NTZ(3)": typing.Unknown, "TIME(0)": typing.Unknown, "OBJECT": typing.Unknown, "ARRAY(NUMBER(38,0))": typing.Unknown,
		"GEOGRAPHY": typing.Unknown, "TIMESTAMP_LTZ(6)": typing.Instant, "VARCHAR(5) COLLATE 'en-ci'": typing.String,
	} {
		if got := parseType(native).Kind; got != want {
			t.Errorf("%s is taken for %s, want %s", native, got, want)
		}
	}
}

func TestDeletesMustHoldEveryKey(t *testing.T) {
	column := func(native string) schemaevo.Column { return schemaevo.Column{Type: parseType(native), Native: native} }
	for kept, want := range map[string]bool{
		"VARCHAR(10)": true, "VARCHAR(20) COLLATE ''": true, "VARCHAR(9)": false, "VARCHAR(10) COLLATE 'en-ci'": false, "BINARY(10)": false,
	} {
		if got := canHoldKey(column(kept), column("VARCHAR(10)")); got != want {
			t.Errorf("%s holds VARCHAR(10): %t, want %t", kept, got, want)
		}
	}
}

func TestValuesAreChecked(t *testing.T) {
	json := typing.NewJSON
	for i, c := range []struct {
		native string
		value  typing.Value
		want   string
	}{
		{"VARCHAR(3)", typing.NewString("世界🎉"), ""},
		{"VARCHAR(3)", typing.NewString("private"), "too long"},
		{"VARCHAR(30)", typing.NewString("private\xff"), "UTF-8"},
		{"BINARY(3)", typing.NewBytes("世界"), "too long"},
		{"VARCHAR(134217728)", typing.NewString(strings.Repeat("x", maxRowBytes/6+1)), ""},
		{"VARCHAR(134217728)", typing.NewString(strings.Repeat("\x01", maxRowBytes/6+1)), "once encoded"},
		{"TIME(9)", typing.NewTime(microsPerDay - 1), ""},
		{"TIME(9)", typing.NewTime(microsPerDay), "24:00"},
		{"VARIANT", json(`{"a":{"a":[1e21,-0.5,12345678901234567890.123456789012345678]},"A":null}`), ""},
		{"VARIANT", json(`{"private":123456789012345678901234567890123456789}`), "round"},
		{"VARIANT", json(`1.2345678901234567890123e5`), "round"},
		{"VARIANT", json(`1e999`), "round"},
		{"VARIANT", json(`{"private"`), "malformed"},
		{"VARIANT", json(`"` + strings.Repeat("x", maxJSONBytes) + `"`), "limit"},
	} {
		err := checkRow([]schemaevo.Column{{Name: "C", Native: c.native}}, []typing.Value{c.value})
		if (err == nil) != (c.want == "") || err != nil && (!strings.Contains(err.Error(), c.want) || strings.Contains(err.Error(), "private")) {
			t.Errorf("case %d: got %v, want %q and no value", i, err, c.want)
		}
	}
}

func TestInfinityHasSnowflakesSpelling(t *testing.T) {
	m := testMerge(described(t, false), cdc.Upsert)
	m.rows[0].Values[4] = typing.NewFloat(math.Inf(-1))
	if got := string((&encoder{Staging: m.Staging}).appendRow(nil, &m.rows[0])); !strings.Contains(got, `,"-inf",`) {
		t.Errorf("got %s", got)
	}
}

func TestNames(t *testing.T) {
	for source, want := range map[string]string{
		"id": "ID", "orderId": "ORDERID", "select": "SELECT", "Order Total": "Order Total", "größe": "größe",
		"current_date": "CURRENT_DATE_", "": "_", strings.Repeat("é", 300): strings.Repeat("é", 246),
	} {
		if got := spell(source); got != want {
			t.Errorf("%q is spelled %q, want %q", source, got, want)
		}
	}
	if got := newNamespace(resolve("db"), resolve(`"My ""Shop"""`), config.Routing{}).tables("orders").deletes; got != `"DB"."My ""Shop"""."ORDERS__DELETES"` {
		t.Errorf("the table of deletes is %s", got)
	}
	if checkTableName(strings.Repeat("t", 245)) != nil || checkTableName(strings.Repeat("t", 246)) == nil {
		t.Error("a table's name must leave room for its metadata table's suffix, and no more")
	}
}

func TestResultsHaveTheFormsOfDuckDB(t *testing.T) {
	moment := time.Date(2024, 1, 2, 3, 4, 5, 123456789, time.FixedZone("", 7200))
	for _, c := range []struct {
		cell   any
		family string
		scale  int64
		want   string
	}{
		{"-9223372036854775809", "FIXED", 0, `-9223372036854775809`},
		{"1.50", "FIXED", 2, `"1.50"`},
		{"0.1", "REAL", 0, `0.1`},
		{"-inf", "REAL", 0, `"-Infinity"`},
		{"1", "BOOLEAN", 0, `true`},
		{"{\n  \"a\": 9007199254740993\n}", "VARIANT", 0, `{"a":9007199254740993}`},
		{"[\n  undefined\n]", "ARRAY", 0, `"[\n  undefined\n]"`},
		{[]byte{0, 255}, "BINARY", 0, `"AP8="`},
		{moment, "TIMESTAMP_TZ", 0, `"2024-01-02T01:04:05.123456789Z"`},
		{nil, "TEXT", 0, `null`},
	} {
		if got := string(resultValue(c.cell, c.family, c.scale).AppendJSON(nil)); got != c.want {
			t.Errorf("%s %v prints as %s, want %s", c.family, c.cell, got, c.want)
		}
	}
}
