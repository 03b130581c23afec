package applier

import (
	"errors"
	"fmt"
	"slices"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/twmb/franz-go/pkg/kgo"
	"go.uber.org/zap"
	"go.uber.org/zap/zaptest/observer"

	"tailrace/dlq"
	"tailrace/schemaevo"
	"tailrace/typing"
)

// feeder applies records without a broker, numbering them as one partition.
type feeder struct {
	*warehouse
	applier *Applier
	feed    *Feed
	log     *zap.Logger
	logs    *observer.ObservedLogs
	pairs   []string
	next    int64
	bad     []string
	causes  []error
}

func newFeeder(t *testing.T, pairs ...string) *feeder {
	t.Parallel()
	return newSerialFeeder(t, pairs...)
}

// newSerialFeeder is for a test that needs several.
func newSerialFeeder(t *testing.T, pairs ...string) *feeder {
	core, logs := observer.New(zap.WarnLevel)
	f := &feeder{warehouse: newWarehouse(t), log: zap.New(core), logs: logs}
	f.restart(pairs...)
	return f
}

// restart leaves nothing but the warehouse and the settings, to which it adds any more.
func (f *feeder) restart(more ...string) {
	f.pairs = append(f.pairs, more...)
	f.applier = New(settings(f.t, slices.Clone(f.pairs)...), f.warehouse, f.log)
	f.feed = f.applier.NewFeed(FeedOptions{OnBad: func(l dlq.Letter) {
		f.bad = append(f.bad, fmt.Sprintf("%d %s", l.Original.Offset, l.Reason))
		f.causes = append(f.causes, l.Cause)
	}})
}

func (f *feeder) try(batch ...*kgo.Record) error {
	for _, record := range batch {
		record.Offset, f.next = f.next, f.next+1
		if err := f.feed.Add(f.t.Context(), record); err != nil {
			return err
		}
	}
	return f.feed.Flush(f.t.Context())
}

func (f *feeder) apply(batch ...*kgo.Record) {
	f.t.Helper()
	must(f.t, f.try(batch...))
}

func (f *feeder) expectBad(want ...string) {
	f.t.Helper()
	if diff := cmp.Diff(want, f.bad); diff != "" {
		f.t.Fatalf("bad events (-want +got):\n%s", diff)
	}
}

func (f *feeder) expectWarning(snippet string, want int) {
	f.t.Helper()
	if got := f.logs.FilterMessageSnippet(snippet).Len(); got != want {
		f.t.Fatalf("%d warnings say %q, want %d: %v", got, snippet, want, f.logs.All())
	}
}

const columnTypes = "SELECT column_name, data_type FROM duckdb_columns() WHERE table_name = 'orders' AND NOT starts_with(column_name, '_cdc_') ORDER BY 1"

func TestTypesAreInferredFromValuesThatAreNotNull(t *testing.T) {
	f := newFeeder(t)
	f.apply(
		change("c", 1, 1, `"big":9007199254740993,"weight":1,"late":null,"never":null,"code":"007","huge":18446744073709551616`),
		change("c", 2, 2, `"weight":2.5,"late":true,"never":null,"doc":{"n":9007199254740993},"fine":0.12345678901234567891`),
	)
	f.expect(columnTypes, "big,BIGINT code,VARCHAR doc,JSON fine,DECIMAL(38,20) huge,DECIMAL(38,0) id,BIGINT late,BOOLEAN weight,DOUBLE")
	f.expectBad()
	f.apply(change("c", 2, 3, `"weight":2.5,"never":"now","doc":{"n":9007199254740993}`))
	f.expect("SELECT big, weight, code, huge, never, doc FROM orders ORDER BY id",
		`9007199254740993,1,007,18446744073709551616,<null>,<null> <null>,2.5,<null>,<null>,now,{"n":9007199254740993}`)
}

func TestExistingColumnsRuleAndOneBadValueCostsOneEvent(t *testing.T) {
	f := newFeeder(t)
	f.query("CREATE TABLE orders (id INTEGER PRIMARY KEY, n SMALLINT, total DECIMAL(6,2), placed TIMESTAMPTZ, label VARCHAR, " +
		"mine VARCHAR DEFAULT 'by default', twice INTEGER GENERATED ALWAYS AS (n * 2))")
	f.apply(
		change("c", 1, 1, `"n":"12","total":"19.90","placed":"2024-01-02T03:04:05.000006+01:00","label":7`),
		change("u", 1, 2, `"n":40000`),
		change("c", 2, 3, `"total":1.005`),
		change("c", 3, 4, `"n":3`),
	)
	f.expectBad("1 bad-value", "2 bad-value") // the generated column keeps DuckDB from widening
	f.expect("SELECT id, n, total, placed, label, mine, twice FROM orders ORDER BY id",
		"1,12,19.90,2024-01-02T02:04:05.000006Z,7,by default,24 3,3,<null>,<null>,<null>,by default,6")
	f.apply(change("u", 3, 5, `"n":4`), change("d", 1, 6, ""))
	f.expect("SELECT id, twice FROM orders", "3,8")
}

func TestRejectedEventsAreFoundAndTheirKeysKeepTheEarlierValue(t *testing.T) {
	f := newFeeder(t)
	f.query("CREATE TABLE orders (id BIGINT, n BIGINT CHECK (n > 0), mood ENUM ('ok', 'it''s bad'))")
	f.apply(append(inserts(1, 20), change("u", 7, 30, `"n":-1`), change("u", 8, 31, `"n":2,"mood":"it's bad"`), change("u", 9, 32, `"mood":"odd"`))...)
	f.expectBad("20 rejected", "22 rejected")
	f.expect("SELECT count(*), sum(n), max(mood) FROM orders", "20,21,it's bad")
}

func TestEventsThatCanNeverApply(t *testing.T) {
	f := newFeeder(t)
	keyless, otherKey, nullKey := change("c", 2, 2, ""), change("c", 3, 3, `"stray":1`), change("c", 4, 4, "")
	keyless.Key, otherKey.Key, nullKey.Key = nil, []byte(`{"id":3,"stray":1}`), []byte(`{"id":null}`)
	f.apply(change("c", 1, 1, ""), keyless, otherKey, nullKey, change("x", 5, 5, ""), garbage())
	f.expectBad("1 no-key", "2 key-mismatch", "3 no-key", "4 unsupported-operation", "5 undecodable")
	f.expect(columnTypes, "id,BIGINT")
	f.expect("SELECT id FROM orders", "1")
}

func TestColumnThatLeavesTheSourceStaysAndTurnsNull(t *testing.T) {
	f := newFeeder(t)
	f.apply(change("c", 1, 1, `"old":"a"`), change("c", 2, 2, `"old":"b"`))
	f.apply(change("u", 1, 3, `"new":"c"`))
	f.expect("SELECT id, old, new FROM orders ORDER BY id", "1,<null>,c 2,b,<null>")
}

func TestColumnThatDiffersOnlyByCaseMovesTheOtherAside(t *testing.T) {
	f := newFeeder(t)
	f.apply(change("c", 1, 1, `"Name":"upper"`))
	f.apply(change("c", 2, 2, `"Name":"UPPER","name":"lower"`))
	f.expect(`SELECT id, "Name_dcd1d522", name FROM orders ORDER BY id`, "1,upper,<null> 2,UPPER,lower")
}

func TestDeleteBeforeAnyRowStillGuards(t *testing.T) {
	f := newFeeder(t)
	f.apply(change("d", 1, 9, ""), tombstone(1))
	f.apply(change("c", 1, 5, `"n":1`), change("c", 2, 6, `"n":1`))
	f.expect("SELECT id FROM orders", "2")
	if got := f.applier.Stats(); got != (Stats{Applied: 2, Stale: 1, Ignored: 1}) {
		t.Errorf("the counts are %+v", got)
	}
}

func TestOldDeletesAreForgotten(t *testing.T) {
	f := newFeeder(t)
	f.apply(change("d", 1, 1, ""), change("d", 2, 2, ""))
	f.query("UPDATE orders__deletes SET _cdc_written_at = now() - INTERVAL (27 + 2 * id) DAYS")
	f.restart()
	f.apply(change("c", 3, 3, ""))
	f.expect("SELECT id FROM orders__deletes", "1")
}

func TestUsersTablesThatCannotBeMirrorsAreRefused(t *testing.T) {
	for definition, want := range map[string]string{
		"TABLE orders (id BIGINT, placed TIMESTAMP_S)":             "TIMESTAMP_S",
		"TABLE orders (id VARCHAR COLLATE NOCASE)":                 "collation",
		"TABLE orders (id BIGINT, placed VARCHAR AS (id || 'th'))": "must be plain",
		"VIEW orders AS SELECT 1 AS id":                            "must be a table",
		"TABLE orders (id BIGINT, _cdc_offset VARCHAR)":            "rename or drop",
		"TABLE orders__deletes (mine BIGINT)":                      "in the way",
	} {
		t.Run(definition, func(t *testing.T) {
			f := newFeeder(t)
			f.query("CREATE " + definition)
			wantError(t, f.try(change("c", 1, 1, `"placed":"2024-01-02T03:04:05.5"`)), "orders", want)
		})
	}
}

func TestValuesThatCannotBeKnownDrawAWarning(t *testing.T) {
	const unchanged = `"body":"__debezium_unavailable_value"`
	f := newFeeder(t)
	f.apply(change("c", 1, 1, `"body":"large"`), change("u", 1, 2, unchanged))
	f.apply(change("u", 1, 3, unchanged))
	f.expectWarning("TOAST", 0)
	f.apply(change("d", 2, 4, ""), change("c", 2, 5, unchanged)) // a key change
	f.apply(change("u", 3, 6, unchanged))                        // its insert was trimmed away
	f.expectWarning("TOAST", 2)
	f.expect("SELECT id, body FROM orders ORDER BY id", "1,large 2,<null> 3,<null>")

	f.query("ALTER TABLE orders DROP COLUMN body")
	f.apply(change("c", 4, 7, `"body":"large"`))
	f.expectWarning("dropped from the mirror", 1)
}

func TestKeyWithASchemaTypesABareRow(t *testing.T) {
	f := newFeeder(t)
	record := change("c", 1, 1, `"created":1704164645123456`)
	record.Key = []byte(`{"schema":{"type":"struct","fields":[{"field":"created","type":"int64","name":"io.debezium.time.MicroTimestamp"}]},` +
		`"payload":{"created":1704164645123456}}`)
	f.apply(record)
	f.expect("SELECT created FROM orders", "2024-01-02T03:04:05.123456")
}

func TestRowBeyondTheWarehousesLimitsIsNeverSent(t *testing.T) {
	f := newFeeder(t)
	f.check = func(_ []schemaevo.Column, values []typing.Value) error {
		if len(values[1].Raw()) > 5 {
			return errors.New("too long")
		}
		return nil
	}
	f.apply(change("c", 1, 1, `"s":"short"`), change("u", 1, 2, `"s":"rather long"`))
	f.expectBad("1 over-limit")
	f.expect("SELECT s FROM orders", "short")
}

func TestSideTableNamesAreRefused(t *testing.T) {
	wantError(t, newFeeder(t).try(to("shop.public.orders__Deletes", 0, inserts(1, 1))...), "side tables")
}
