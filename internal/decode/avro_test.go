package decode

import (
	"bytes"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"tailrace/config"
)

func readLines[T any](t testing.TB, file string) (lines []T) {
	contents, err := os.ReadFile("testdata/" + file)
	if err != nil {
		t.Fatal(err)
	}
	for text := range bytes.Lines(contents) {
		var line T
		if err := json.Unmarshal(text, &line); err != nil {
			t.Fatal(err)
		}
		lines = append(lines, line)
	}
	return lines
}

type javaRecord struct {
	Capture, Framing string
	Line             int
	Key, Payload     []byte
	Headers          []kgo.RecordHeader
}

func (r javaRecord) avro() *kgo.Record {
	return &kgo.Record{Key: r.Key, Value: r.Payload, Headers: r.Headers}
}

func (r javaRecord) json(t testing.TB) *kgo.Record {
	line := readLines[struct{ Key, Payload string }](t, r.Capture)[r.Line]
	// The generator adjusts the same two names, which Avro forbids.
	adjusted := regexp.MustCompile(`"say .*?[^\\]"`).ReplaceAllString(strings.ReplaceAll(line.Payload, "Order Total", "Order_Total"), `"say"`)
	return step{key: line.Key, value: adjusted}.record()
}

// javaFactory has a mock of Apicurio's API with the schemas that its converter registered, and then
// any more. A schema's version is its id.
func javaFactory(t testing.TB, more ...string) *Factory {
	type schema struct {
		Content    string
		References json.RawMessage
	}
	schemas := readLines[schema](t, "avro/schemas.jsonl")
	routes := http.NewServeMux()
	serve := func(w http.ResponseWriter, r *http.Request) {
		var found schema
		switch id, _ := strconv.Atoi(r.PathValue("id")); {
		case id >= 1 && id <= len(schemas):
			found = schemas[id-1]
		case id >= 1000 && id < 1000+len(more):
			found = schema{more[id-1000], []byte("[]")}
		default:
			http.Error(w, `{"error_code":404,"name":"ArtifactNotFoundException"}`, http.StatusNotFound)
			return
		}
		if strings.HasSuffix(r.URL.Path, "/references") {
			found.Content = string(found.References)
		}
		_, _ = w.Write([]byte(found.Content))
	}
	for _, path := range []string{"/ids/globalIds/{id}", "/groups/{group}/artifacts/{artifact}/versions/{id}"} {
		routes.HandleFunc("/apis/registry/v2"+path, serve)
		routes.HandleFunc("/apis/registry/v2"+path+"/references", serve)
	}
	server := httptest.NewServer(routes)
	t.Cleanup(server.Close)
	return NewFactory(config.Decoding{Placeholder: defaultPlaceholder, FlattenedPrefix: "__",
		Registry: config.Registry{URLs: []string{server.URL + "/apis/registry/v2"}, IDs: "global"}})
}

func TestAvroFromJavaGivesWhatItsJSONDoes(t *testing.T) {
	factory, framings := javaFactory(t), map[string]int{}
	for _, r := range readLines[javaRecord](t, "avro/records.jsonl") {
		framings[r.Framing]++
		want, wantErr := factory.NewDecoder(Options{}).Decode(t.Context(), r.json(t))
		got, err := factory.NewDecoder(Options{}).Decode(t.Context(), r.avro())
		name := fmt.Sprintf("line %d of %s, %s", r.Line+1, r.Capture, r.Framing)
		if err = errors.Join(err, wantErr); err != nil {
			t.Errorf("%s: %v", name, err)
			continue
		}
		// The converter wrote the columns' defaults in place of these NULLs.
		if r.Capture == "postgres/defaults.jsonl" && r.Line == 1 {
			copy(want.Row.Values[1:], want.Row.Shape.defaults[1:])
		}
		if describe(got) != describe(want) || got.CommitTime != want.CommitTime || got.Loose != want.Loose || got.SourceTable != want.SourceTable {
			t.Errorf("%s\ngot  %s\nwant %s", name, describe(got), describe(want))
		}
		if want.Row.Values == nil {
			continue
		}
		if !slices.Equal(got.Row.Shape.Fields, want.Row.Shape.Fields) || !slices.Equal(got.Row.Shape.defaults, want.Row.Shape.defaults) {
			t.Errorf("%s\ngot  %v, defaults %v\nwant %v, defaults %v", name, got.Row.Shape.Fields, got.Row.Shape.defaults, want.Row.Shape.Fields, want.Row.Shape.defaults)
		}
	}
	if len(framings) != 3 {
		t.Errorf("the fixtures have the framings %v", framings)
	}
}

func TestAvroThatNoConverterWrote(t *testing.T) {
	const framing = "\x00\x00\x00\x03\xe8"
	factory := javaFactory(t,
		`{"type":"record","name":"Paid","fields":[{"name":"sum","type":{"type":"bytes","logicalType":"decimal","precision":4,"scale":2}},`+
			`{"name":"at","type":{"type":"long","logicalType":"timestamp-micros"}}]}`,
		`{"type":"record","name":"Images","fields":[{"name":"after","type":{"type":"record","name":"Row","fields":[{"name":"id","type":"int"}]}}]}`,
		`"string"`)
	play(t, factory.NewDecoder(Options{Append: true}), []step{
		{"\x00\x00\x00\x03\xea\x02k", framing + "\x02\x7b\x02", "upsert [] sum=decimal:1.23 at=timestamp:1970-01-01T00:00:00.000001 message_key=text:k", nil},
		{"", framing + "\x02\x7b", "!do not fit", nil},
		{"", framing + "\x02\x7b\x02\x02", "!left over", nil},
		{"", "\x00\x00\x00\x03\xea\x02\xff", "!UTF-8", nil},
	})
	data := `"` + base64.StdEncoding.EncodeToString([]byte("\x00\x00\x00\x03\xe9\x02")) + `","datacontenttype":"application/avro"`
	play(t, factory.NewDecoder(Options{}), []step{{one, cloudEvent("c", data), "upsert [id=integer:1] id=integer:1 at 0:950/950", nil}})
}

// Each record is one that an envelope's plan must read as the general path does, or leave to it.
func TestAvroEnvelopePlan(t *testing.T) {
	const framing, key = "\x00\x00\x00\x03\xe8", `{"id":1}`
	factory := javaFactory(t, `{"type":"record","name":"Envelope","fields":[`+
		`{"name":"after","type":["null",{"type":"record","name":"Row","fields":[{"name":"id","type":"int"},{"name":"real","type":"float"},`+
		`{"name":"day","type":{"type":"int","logicalType":"date"}},{"name":"note","type":["string","null"]}]}]},`+
		`{"name":"source","type":{"type":"record","name":"Source","fields":[{"name":"db","type":"string"},{"name":"lsn","type":"long"}]}},`+
		`{"name":"op","type":"string"},{"name":"ts_ms","type":"long"}]}`)
	record := func(day, note, db, op string) string {
		return framing + "\x02\x02\xcd\xcc\xcc\x3d" + day + "\x00\x02" + note + "\x02" + db + "\x0e\x02" + op + "\x10"
	}
	const row = `id=integer:1 real=float:0.1 day=date:1970-01-02 note=text:"`
	d := factory.NewDecoder(Options{})
	play(t, d, []step{{key, record("\x02", `"`, "d", "c"), "upsert [id=integer:1] " + row + " at 0:7/7", nil}})
	if len(d.scalars) != 3 {
		t.Errorf("the plan lifted %v", d.scalars)
	}
	play(t, d, []step{
		{key, record("\x80\x80\x80\x80\x10", "n", "d", "c"), `!"day": the value is not a 32-bit integer`, nil},
		{key, record("\x02", "\xff", "d", "c"), "!UTF-8", nil},
		{key, record("\x02", "n", "\xff", "c"), "!UTF-8", nil},
		{key, record("\x02", "n", "d", "c") + "\x00", "!left over", nil},
		{key, strings.TrimSuffix(record("\x02", "n", "d", "c"), "\x10"), "!do not fit", nil},
	})
	play(t, factory.NewDecoder(Options{Append: true}), []step{{"", record("\x02", "n", "d", "x"),
		`upsert [] after=json:{"id":1,"real":0.1,"day":"1970-01-02","note":"n"} source=json:{"db":"d","lsn":7} op=text:x ts_ms=integer:8`, nil}})
}

func TestAvroWithoutARegistryIsNotTheRecordsFault(t *testing.T) {
	for _, s := range []step{{key: one, value: "\x00\x00\x00\x00\x01\x02"}, {key: "\x00\x00\x00\x00\x01\x02", value: adaEvent}} {
		_, err := newDecoder(Options{}).Decode(t.Context(), s.record())
		if !errors.Is(err, ErrSetup) || !strings.Contains(err.Error(), "TAILRACE_SCHEMA_REGISTRY_URL") {
			t.Errorf("%q: got %v", s, err)
		}
	}
}

// withoutPlans leaves all Avro to goavro.
func withoutPlans(d *Decoder) *Decoder {
	d.keySchemas.planAvro = nil
	d.valueSchemas.planAvro = nil
	return d
}

func firstAvroRecord(t testing.TB, table string) javaRecord {
	records := readLines[javaRecord](t, "avro/records.jsonl")
	return records[slices.IndexFunc(records, func(r javaRecord) bool { return r.Capture == "postgres/"+table+".jsonl" && r.Framing == "confluent" })]
}

func TestAvroEnvelopeAllocatesNoMoreThanJSON(t *testing.T) {
	r := firstAvroRecord(t, "key_change")
	factory := javaFactory(t)
	allocations := func(record *kgo.Record) float64 {
		d := factory.NewDecoder(Options{})
		return testing.AllocsPerRun(100, func() {
			if _, err := d.Decode(t.Context(), record); err != nil {
				t.Fatal(err)
			}
		})
	}
	if got, want := allocations(r.avro()), allocations(r.json(t)); got > want {
		t.Errorf("Avro takes %v allocations, and JSON %v", got, want)
	}
}

// BenchmarkAvroFastPath decodes one captured insert with plans and with goavro. The two take short
// turns, so that a busy machine slows both alike.
func BenchmarkAvroFastPath(b *testing.B) {
	const eventsPerTurn = 200
	factory := javaFactory(b)
	for _, table := range []string{"key_change", "all_types"} {
		record := firstAvroRecord(b, table).avro()
		b.Run(table, func(b *testing.B) {
			turn := func(d *Decoder) time.Duration {
				start := time.Now()
				for range eventsPerTurn {
					if _, err := d.Decode(b.Context(), record); err != nil {
						b.Fatal(err)
					}
				}
				return time.Since(start)
			}
			fast := factory.NewDecoder(Options{})
			general := withoutPlans(factory.NewDecoder(Options{}))
			var ratios []float64
			for b.Loop() {
				ratios = append(ratios, turn(general).Seconds()/turn(fast).Seconds())
			}
			slices.Sort(ratios)
			b.ReportMetric(ratios[len(ratios)/2], "times-as-fast")
		})
	}
}

// BenchmarkForms decodes one captured insert in each encoding.
func BenchmarkForms(b *testing.B) {
	factory := javaFactory(b)
	for _, table := range []string{"key_change", "all_types"} {
		r := firstAvroRecord(b, table)
		bare := javaRecord{Capture: "postgres/" + table + ".noschema.jsonl", Line: r.Line}
		for i, record := range []*kgo.Record{r.json(b), bare.json(b), r.avro()} {
			b.Run(table+"/"+[]string{"json", "schemaless", "avro"}[i], func(b *testing.B) {
				d, columns := factory.NewDecoder(Options{}), 0
				for b.Loop() {
					event, err := d.Decode(b.Context(), record)
					if columns = len(event.Row.Values); err != nil || columns == 0 {
						b.Fatal(err)
					}
				}
				b.ReportMetric(float64(b.N)/b.Elapsed().Seconds(), "events/s")
				b.ReportMetric(float64(columns), "columns")
			})
		}
	}
}

// BenchmarkFlattenedAvro decodes a flattened row of twelve columns, of which all but the key take NULL.
func BenchmarkFlattenedAvro(b *testing.B) {
	fields := `{"name":"id","type":"long"}`
	value := "\x00\x00\x00\x03\xe8\x02"
	for i := range 11 {
		kind := "long"
		encoded := "\x02\x80\x89\x7a"
		if i%2 == 0 {
			kind = "string"
			encoded = "\x02\x18twelve bytes"
		}
		fields += fmt.Sprintf(`,{"name":"c%d","type":["null",%q]}`, i, kind)
		value += encoded
	}
	factory := javaFactory(b, `{"type":"record","name":"Row","fields":[`+fields+`]}`)
	record := &kgo.Record{Key: []byte(`{"id":1}`), Value: []byte(value)}
	d := factory.NewDecoder(Options{})
	for b.Loop() {
		if event, err := d.Decode(b.Context(), record); err != nil || len(event.Row.Values) != 12 {
			b.Fatal(err)
		}
	}
}
