package applier

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kgo"
)

func TestTextIsNeitherRewrittenNorReplaced(t *testing.T) {
	for _, policy := range []string{"dead-letter", "clamp", "null"} {
		t.Run(policy, func(t *testing.T) {
			f := newFeeder(t, tableFile(t, `out_of_range: "`+policy+`"`))
			f.apply(change("c", 1, 1, `"n":1`))
			const text = `"field":"n","type":"string"`
			f.apply(
				described(change("c", 2, 2, `"n":"1e3"`), text),
				described(change("c", 3, 3, `"n":"12.0"`), text),
				described(change("c", 4, 4, `"n":"1.5"`), text),
				change("c", 5, 5, `"n":"1.10"`),
				change("c", 6, 6, `"n":"99999999999999999999"`),
				described(change("c", 7, 7, `"n":"12"`), text),
			)
			f.expectBad("1 bad-value", "2 bad-value", "3 bad-value", "4 bad-value", "5 bad-value")
			wantError(t, f.causes[0], "would not read back", "VARCHAR")
			f.expect("SELECT n::VARCHAR FROM orders ORDER BY id", "1 12")
		})
	}
}

func TestDecimalsThatComeAsTextFillAChosenColumn(t *testing.T) {
	f := newFeeder(t, tableFile(t, `out_of_range: clamp, types: {n: "decimal(6,2)"}`))
	for i, n := range []string{"1.10", "1E+3", "0E-8", "NAN", "POSITIVE_INFINITY", "1e3"} {
		f.apply(described(change("c", i, i+1, `"n":"`+n+`"`), `"field":"n","type":"string"`))
	}
	f.expectBad("5 bad-value")
	f.expect("SELECT n FROM orders ORDER BY id", "1.10 1000.00 0.00 <null> 9999.99")
}

func keyedBy(id string, lsn int) *kgo.Record {
	record := change("c", 0, lsn, `"n":1`)
	record.Key = []byte(`{"id":` + id + `}`)
	record.Value = []byte(strings.Replace(string(record.Value), `"id":0`, `"id":`+id, 1))
	return record
}

func TestKeysThatSpellOneValueStayApart(t *testing.T) {
	f := newFeeder(t)
	f.apply(keyedBy(`"2024-01-02T05:00:00+05:00"`, 1))
	f.apply(keyedBy(`"2024-01-02T00:00:00Z"`, 2))
	f.expect("SELECT id FROM orders ORDER BY id", "2024-01-02T00:00:00Z 2024-01-02T05:00:00+05:00")
}

func TestTextKeyDoesNotPassForAnInteger(t *testing.T) {
	f := newFeeder(t)
	f.apply(keyedBy("1000", 1))
	f.apply(keyedBy(`"1e3"`, 2), &kgo.Record{Topic: orders, Key: []byte(`{"id":"1000.0"}`)}, &kgo.Record{Topic: orders, Key: []byte("1e3")})
	f.expectBad("1 bad-value", "2 bad-value", "3 bad-value")
	f.expect("SELECT id FROM orders", "1000")
}

// The column begins as an integer, and a fraction may widen it at any point.
func TestTextAmongNumbersIsStoredAlikeWhereverBatchesAreCut(t *testing.T) {
	stored := map[string]string{`7`: "7", `2.5`: "2.5", `"12"`: "12", `"1.5"`: "1.5"}
	values := []string{`7`, `2.5`, `"12"`, `"1.5"`, `"1.10"`, `"12.0"`, `"1e3"`, `"-0"`, `"true"`}
	for seed := range uint64(8) {
		random := rand.New(rand.NewPCG(seed, 0))
		records := []*kgo.Record{change("c", 0, 1, `"n":1`)}
		want := []string{"0,1"}
		for id := 1; id < 10; id++ {
			value := values[random.IntN(len(values))]
			records = append(records, change("c", id, id+1, `"n":`+value))
			if text, fits := stored[value]; fits {
				want = append(want, fmt.Sprint(id, ",", text))
			}
		}
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			f := newFeeder(t)
			for batch := range slices.Chunk(records, 1+random.IntN(len(records))) {
				f.apply(batch...)
			}
			f.expect("SELECT id, n FROM orders ORDER BY id", strings.Join(want, " "))
		})
	}
}
