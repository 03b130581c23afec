package decode

import (
	"math/rand/v2"
	"reflect"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/twmb/franz-go/pkg/kgo"

	"tailrace/typing"
)

// Records of every form come in random runs, so that the state keeps changing under the copies.
func TestDecodingAheadChangesNoEvent(t *testing.T) {
	steps := slices.Concat(envelopeSteps, flattenedSteps, textKeySteps, mongoSteps, phoenixSteps, cloudEventSteps, appendSteps)
	modes := []Options{{}, {Key: []string{"id"}}, {Key: []string{"id"}, ColumnFor: strings.ToLower}, {Append: true}, {KeepAbsent: true}}
	taken, decoded := 0, 0
	for seed := range uint64(200) {
		random := rand.New(rand.NewPCG(seed, 18))
		options := modes[random.IntN(len(modes))]
		few := make([]step, 3)
		for i := range few {
			few[i] = steps[random.IntN(len(steps))]
		}
		plain, helped := newDecoder(options), newDecoder(options)
		copies := []*Copy{helped.Copy()}
		for range 30 {
			var records []*kgo.Record
			for range 1 + random.IntN(2) {
				records = append(records, slices.Repeat([]*kgo.Record{few[random.IntN(len(few))].record()}, 3)...)
			}
			// Two goroutines share the copy, for the race detector.
			var aheads [2]*Ahead
			var jobs sync.WaitGroup
			older := copies[max(len(copies)-1-random.IntN(2), 0)]
			for i := range aheads {
				jobs.Go(func() { aheads[i] = older.DecodeAhead(records) })
			}
			jobs.Wait()

			for i, record := range records {
				want, wantErr := plain.Decode(t.Context(), record)
				got := helped.Take(aheads[0], i, record)
				if got == nil {
					event, _ := helped.Decode(t.Context(), record)
					got = &event
					decoded++
				} else if taken++; wantErr != nil {
					t.Fatalf("seed %d: got %s, want %v", seed, describe(*got), wantErr)
				}
				if describe(*got) != describe(want) || !reflect.DeepEqual(withoutShapes(*got), withoutShapes(want)) {
					t.Fatalf("seed %d: %s\ngot  %+v\nwant %+v", seed, record.Value, *got, want)
				}
			}
			copies = append(copies, helped.Copy())
		}
	}
	if taken < decoded/10 {
		t.Errorf("only %d events were taken and %d decoded, so this proves little", taken, decoded)
	}
}

func TestEventsFromAheadAreRefusedOnceTheyMayDiffer(t *testing.T) {
	record := step{key: one, value: `{"op":"c","after":{"id":1}}`}.record()
	learned := func() *Decoder {
		d := newDecoder(Options{})
		if _, err := d.Decode(t.Context(), record); err != nil {
			t.Fatal(err)
		}
		return d
	}
	d := learned()
	ahead := d.Copy().DecodeAhead([]*kgo.Record{record})
	if d.Take(ahead, 0, record) == nil {
		t.Fatal("nothing has changed, and the event was not taken")
	}
	if learned().Take(ahead, 0, record) != nil {
		t.Error("another decoder took the event")
	}
	if d.Take(ahead, 0, new(*record)) != nil {
		t.Error("the event was taken for another record")
	}
	d.ExpectColumns([]typing.Field{{Name: "id"}})
	if d.Take(ahead, 0, record) != nil {
		t.Error("the event was taken after the table's columns changed")
	}
}

func TestAvroIsDecodedAheadOnlyWithKnownSchemas(t *testing.T) {
	factory := javaFactory(t)
	plain, helped := factory.NewDecoder(Options{}), factory.NewDecoder(Options{})
	taken := 0
	for i, line := range readLines[javaRecord](t, "avro/records.jsonl") {
		record := line.avro()
		ahead := helped.Copy().DecodeAhead([]*kgo.Record{record})
		want, wantErr := plain.Decode(t.Context(), record)
		got := helped.Take(ahead, 0, record)
		if got == nil {
			_, _ = helped.Decode(t.Context(), record) // it learns the schema
			continue
		}
		taken++
		if i == 0 || wantErr != nil || describe(*got) != describe(want) {
			t.Fatalf("record %d: got %s, want %s, %v", i, describe(*got), describe(want), wantErr)
		}
	}
	if taken == 0 {
		t.Error("no event was decoded ahead")
	}
}

func TestEachFieldOfADecoderIsAccountedFor(t *testing.T) {
	const considered = 21
	if count := reflect.TypeFor[Decoder]().NumField(); count != considered {
		t.Errorf("a Decoder has %d fields: decide whether clone and hasStateOf need the new one, and then correct the count", count)
	}
}
