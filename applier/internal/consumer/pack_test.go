package consumer

import (
	"bytes"
	"fmt"
	"reflect"
	"runtime"
	"slices"
	"strings"
	"testing"
	"weak"

	"github.com/twmb/franz-go/pkg/kgo"

	"tailrace/config"
	"tailrace/internal/decode"
)

const defaultPlaceholder = "__debezium_unavailable_value"

var someKey = []byte(`{"id":1}`)

// typed is an insert with a schema, whose one column has the given schema and value.
func typed(schema, value string) []byte {
	return fmt.Appendf(nil, `{"schema":{"type":"struct","fields":[{"field":"after","type":"struct","fields":[{"field":"c",%s}]}]},`+
		`"payload":{"after":{"c":%s},"op":"c"}}`, schema, value)
}

func FuzzPackedRecordsDecodeAndUnpackTheSame(f *testing.F) {
	first := typed(`"type":"string"`, `"a"`)
	for _, second := range [][]byte{
		first, typed(`"type":"string"`, `"b"`), typed(`"type":"int32"`, `7`), append(slices.Clone(first), '\n'), first[:len(first)-1], nil, {},
		[]byte(`{"schema":{},"payload":`),
		slices.Concat(first[:bytes.Index(first, []byte(`,"payload":`))], []byte(`,"payload":null}`)),
		[]byte(`{"schema":{"name":{"a":1,"payload":2}},"payload":{"op":"d"}}`),
	} {
		f.Add(first, second, []byte("header"))
	}
	f.Fuzz(func(t *testing.T, first, second, header []byte) {
		factory := decode.NewFactory(config.Decoding{Placeholder: defaultPlaceholder, FlattenedPrefix: "__"})
		plain, ofPacked := factory.NewDecoder(decode.Options{}), factory.NewDecoder(decode.Options{})
		var packer packer
		for _, value := range [][]byte{first, first, second, second, first} {
			record := func() *kgo.Record {
				return &kgo.Record{Key: bytes.Clone(someKey), Value: bytes.Clone(value), Headers: []kgo.RecordHeader{{Key: "h", Value: bytes.Clone(header)}}, Offset: 3}
			}
			fetched := record()
			packed := packer.pack(fetched)
			clear(fetched.Key)
			clear(fetched.Value)
			clear(fetched.Headers[0].Value)
			if !reflect.DeepEqual(decode.Unpack(packed), record()) {
				t.Fatalf("%q came back as %+v", value, decode.Unpack(packed))
			}
			want, wantErr := plain.Decode(t.Context(), record())
			got, err := ofPacked.Decode(t.Context(), packed)
			if shown := func(e decode.Event, err error) string {
				return fmt.Sprint(e.Op, e.Position, e.Key.Values, e.Row.Values, err)
			}; shown(got, err) != shown(want, wantErr) {
				t.Fatalf("%q gives %s when packed, and %s when not", value, shown(got, err), shown(want, wantErr))
			}
		}
	})
}

func TestPackingLeavesTheSchemaOut(t *testing.T) {
	var packer packer
	value := typed(`"type":"string"`, `"a"`)
	if packed := packer.pack(&kgo.Record{Value: value}); bytes.Contains(packed.Value, []byte("struct")) {
		t.Errorf("got %s", packed.Value)
	}
}

func TestLargeRecordsAreNotKeptAliveByLaterOnes(t *testing.T) {
	var packer packer
	decoder := decode.NewFactory(config.Decoding{Placeholder: defaultPlaceholder}).NewDecoder(decode.Options{})
	fetched := &kgo.Record{Key: someKey, Value: typed(`"type":"string"`, `"`+strings.Repeat("a", 1<<20)+`"`)}
	var values []weak.Pointer[byte]
	var last *kgo.Record
	for range 12 {
		last = packer.pack(fetched)
		if _, err := decoder.Decode(t.Context(), last); err != nil {
			t.Fatal(err)
		}
		decoder.ReleaseMemory()
		values = append(values, weak.Make(&last.Value[0]))
	}
	runtime.GC()
	for i, value := range values[:len(values)-1] {
		if value.Value() != nil {
			t.Errorf("record %d is still in memory", i)
		}
	}
	runtime.KeepAlive([]any{&packer, decoder, last})
}

func TestSchemasThatAlternateAreKeptOnceEach(t *testing.T) {
	for schemas, want := range map[int]int{2: 2, 100: maxSchemas} {
		var packer packer
		prefixes := map[any]bool{}
		for i := range recordsPerSchema - 1 {
			if packed := packer.pack(&kgo.Record{Value: fmt.Appendf(nil, `{"schema":{"name":"%d"},"payload":1}`, i/2%schemas)}); packed.Context != nil {
				prefixes[packed.Context] = true
			}
		}
		if len(prefixes) != want {
			t.Errorf("%d schemas left %d prefixes", schemas, len(prefixes))
		}
	}
}
