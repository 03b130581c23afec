package decode

import (
	"encoding/json"
	"fmt"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kgo"

	"tailrace/cdc"
	"tailrace/typing"
)

// checkEvent checks what the applier relies on.
func checkEvent(t *testing.T, e Event, options Options) {
	if e.Ignored || e.Truncate {
		return
	}
	if options.Append != (len(e.Key.Values) == 0) || options.Append && e.Op != cdc.Upsert || e.Op == cdc.Upsert && e.Row.Shape == nil {
		t.Fatalf("%+v gave %+v", options, e)
	}
	if e.NoneUnchanged && slices.ContainsFunc(e.Row.Values, typing.Value.IsUnchanged) {
		t.Fatalf("%+v has an unchanged value", e)
	}
	for _, tuple := range []Tuple{e.Key, e.OldKey, e.Row} {
		if tuple.Values != nil && len(tuple.Values) != len(tuple.Shape.Fields) {
			t.Fatalf("%d values for %v", len(tuple.Values), tuple.Shape.Fields)
		}
		for i := 0; tuple.Values == nil && tuple.Shape != nil && i < len(tuple.Shape.Fields); i++ {
			if tuple.Shape.Fields[i].Type.Kind == typing.Unknown {
				t.Fatalf("column %d has neither a type nor a value", i)
			}
		}
		for _, v := range tuple.Values {
			if v.Kind() == typing.JSON && !json.Valid([]byte(v.Raw())) {
				t.Fatalf("%q is not JSON", v.Raw())
			}
		}
	}
}

// fuzzSteps follows each record with its tombstone, in each mode, for an existing table and a new one.
func fuzzSteps(f *testing.F, seeds []step) {
	for _, s := range seeds {
		f.Add(s.key, s.value, strings.Join(s.headers, "\n"))
	}
	f.Fuzz(func(t *testing.T, key, value, headers string) {
		for _, options := range []Options{{}, {Key: []string{"id"}}, {Append: true}, {KeepAbsent: true}, {KeepAbsent: true, Append: true}} {
			for _, d := range []*Decoder{newDecoder(options), newDocumentDecoder(options)} {
				for _, value := range []string{value, "", value} {
					if e, err := d.Decode(t.Context(), step{key: key, value: value, headers: strings.Split(headers, "\n")}.record()); err == nil {
						checkEvent(t, e, options)
					}
				}
			}
		}
	})
}

func FuzzEnvelope(f *testing.F)   { fuzzSteps(f, envelopeSteps) }
func FuzzFlattened(f *testing.F)  { fuzzSteps(f, flattenedSteps) }
func FuzzTextKey(f *testing.F)    { fuzzSteps(f, textKeySteps) }
func FuzzMongoDB(f *testing.F)    { fuzzSteps(f, append(routedDocumentSteps(), mongoSteps...)) }
func FuzzPhoenix(f *testing.F)    { fuzzSteps(f, phoenixSteps) }
func FuzzCloudEvent(f *testing.F) { fuzzSteps(f, cloudEventSteps) }
func FuzzAppend(f *testing.F)     { fuzzSteps(f, appendSteps) }

func FuzzPartialRows(f *testing.F) {
	const (
		scyllaRow     = `{"id":1,"a":null,"due":{"value":1},"tags":{"value":["x"]}}`
		scyllaColumns = `{"field":"id","type":"int32"},{"field":"due","type":"struct","name":"s.ks.t.due.Cell","fields":[{"field":"value",` + dateType + `}]}`
		plainRow      = `{"id":1,"a":null,"tags":{"mode":"MODIFY","elements":[]}}`
	)
	flaggedRow := `{"id":` + flagged("1") + `,"due":{"value":null,"deletion_ts":1,"set":false},"a":null,"_range_start":null}`
	flaggedKey := flaggedSchema("id", `"type":"int32"`)
	flaggedColumns := flaggedKey + "," + flaggedSchema("due", dateType)
	var seeds []step
	for _, op := range []string{"c", "u", "d"} {
		seeds = append(seeds,
			step{key: one, value: changeFrom("scylla", op, scyllaRow, scyllaRow)},
			step{key: one, value: changeFrom("scylla", op, plainRow, plainRow)},
			step{key: one, value: withImages(scyllaColumns, changeFrom("scylla", op, one, `{"id":1,"due":{"value":1}}`))},
			step{key: one, value: scyllaRow, headers: []string{"__op: " + op, connectorHeader + ": scylla"}},
			step{key: one, value: changeFrom("cassandra", op, "null", flaggedRow)},
			step{key: flaggedOne, value: changeFrom("yugabytedb", op, flaggedRow, flaggedRow)},
			step{key: wrapped(flaggedKey, flaggedOne), value: withImages(flaggedColumns, changeFrom("yugabytedb", op, flaggedOne, flaggedOne))},
			step{key: one, value: changeFrom("spanner", op, plainRow, plainRow, `"value_capture_type":"OLD_AND_NEW_VALUES"`)},
		)
	}
	fuzzSteps(f, seeds)
}

// FuzzAvro also checks that an envelope's plan gives the same as goavro.
func FuzzAvro(f *testing.F) {
	const framing = 5
	records := slices.DeleteFunc(readLines[javaRecord](f, "avro/records.jsonl"), func(r javaRecord) bool { return r.Framing != "confluent" || r.Payload == nil })
	for i, r := range records {
		f.Add(uint(i), r.Payload[framing:])
	}
	factory := javaFactory(f)
	var decoders [][2]*Decoder
	for _, options := range []Options{{}, {Key: []string{"id"}}, {Append: true}} {
		decoders = append(decoders, [2]*Decoder{factory.NewDecoder(options), withoutPlans(factory.NewDecoder(options))})
	}
	f.Fuzz(func(t *testing.T, i uint, encoded []byte) {
		r := records[i%uint(len(records))]
		record := &kgo.Record{Key: r.Key, Value: append(r.Payload[:framing:framing], encoded...)}
		for _, pair := range decoders {
			got, err := pair[0].Decode(t.Context(), record)
			want, wantErr := pair[1].Decode(t.Context(), record)
			if fmt.Sprint(err) != fmt.Sprint(wantErr) || !reflect.DeepEqual(withoutShapes(got), withoutShapes(want)) || describe(got) != describe(want) {
				t.Fatalf("got %+v, %v\nwant %+v, %v", got, err, want, wantErr)
			}
			if err == nil {
				checkEvent(t, got, pair[0].options)
			}
		}
	})
}

// withoutShapes leaves what two decoders can have in common.
func withoutShapes(e Event) Event {
	e.Key.Shape, e.OldKey.Shape, e.Row.Shape = nil, nil, nil
	return e
}
