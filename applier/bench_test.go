//go:build unix

package applier

import (
	"bytes"
	"encoding/base64"
	"encoding/binary"
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"os"
	"runtime"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"
	"go.uber.org/zap"

	"tailrace/applier/internal/events"
	"tailrace/applier/internal/tablewriter"
	"tailrace/config"
)

// benchColumns are 18 of the captured table's, with a format for their values.
var benchColumns = []struct{ name, format string }{
	{"id", "%d"}, {"c_smallint", "%.3s"}, {"c_integer", "%s"}, {"c_bigint", "9000000000%s"}, {"c_numeric", ""},
	{"c_real", "0.%.4s"}, {"c_double", "%s.718281828"}, {"c_boolean", "true%.0s"}, {"c_text", `"Leave it at the \"back\" door of number %s, thank you"`},
	{"c_varchar", `"user%s"`}, {"c_char", `"%.5s"`}, {"c_date", "19%.3s"}, {"c_time", "11045%s"}, {"c_timestamp", "1704164645%s"},
	{"c_timestamptz", `"2024-01-02T01:04:05.%sZ"`}, {"c_uuid", `"a0eebc99-9c0b-4ef8-bb6d-6bb9bd%s"`},
	{"c_jsonb", `"{\"tags\": [\"a\", \"b\"], \"n\": %s}"`}, {"c_enum", `"happy"%.0s`},
}

// benchSchemas returns a real Debezium event's key and value schemas, cut to benchColumns.
func benchSchemas(b *testing.B) (key, value string) {
	capture, err := os.ReadFile("../internal/decode/testdata/postgres/all_types.jsonl")
	must(b, err)
	var line struct{ Key, Payload string }
	must(b, json.NewDecoder(strings.NewReader(string(capture))).Decode(&line))
	var keyMessage struct{ Schema json.RawMessage }
	var valueMessage struct{ Schema map[string]any }
	must(b, json.Unmarshal([]byte(line.Key), &keyMessage))
	must(b, json.Unmarshal([]byte(line.Payload), &valueMessage))
	for _, image := range valueMessage.Schema["fields"].([]any)[:2] {
		var kept []any
		for _, field := range image.(map[string]any)["fields"].([]any) {
			if len(kept) < len(benchColumns) && field.(map[string]any)["field"] == benchColumns[len(kept)].name {
				kept = append(kept, field)
			}
		}
		image.(map[string]any)["fields"] = kept
	}
	text, err := json.Marshal(valueMessage.Schema)
	must(b, err)
	return string(keyMessage.Schema), string(text)
}

// benchBatch has 20% inserts, 75% updates and 5% deletes.
func benchBatch(b *testing.B, count int) *events.Batch {
	keySchema, valueSchema := benchSchemas(b)
	random := rand.New(rand.NewPCG(1, 1))
	result := &events.Batch{}
	for i, ids := 0, 0; i < count; i++ {
		op, id := "u", random.IntN(ids+1)
		if n := random.IntN(100); n < 20 {
			op, id, ids = "c", ids, ids+1
		} else if n < 25 {
			op = "d"
		}
		members := []string{fmt.Sprintf(`"id":%d`, id)}
		for _, c := range benchColumns[1:] {
			value := `"` + base64.StdEncoding.EncodeToString(binary.BigEndian.AppendUint32(nil, random.Uint32N(1<<30))) + `"`
			if c.format != "" {
				value = fmt.Sprintf(c.format, fmt.Sprint(100_000+random.IntN(900_000)))
			}
			members = append(members, fmt.Sprintf("%q:%s", c.name, value))
		}
		before, after := "null", "{"+strings.Join(members, ",")+"}"
		if op == "d" {
			before, after = after, before
		}
		lsn := 22_000_000 + 200*i
		result.Records = append(result.Records, &kgo.Record{
			Offset: int64(i),
			Key:    fmt.Appendf(nil, `{"schema":%s,"payload":{"id":%d}}`, keySchema, id),
			Value: fmt.Appendf(nil, `{"schema":%s,"payload":{"before":%s,"after":%s,"source":{"version":"3.7.1.Final","connector":"postgresql",`+
				`"name":"shop","ts_ms":1798179641435,"snapshot":"false","db":"postgres","sequence":"[\"%d\",\"%d\"]","ts_us":1798179641435767,`+
				`"ts_ns":1798179641435767000,"schema":"public","table":"all_types","txId":729,"lsn":%[5]d,"xmin":null,"origin":null,"origin_lsn":null},`+
				`"transaction":null,"op":%[6]q,"ts_ms":1798179641516,"ts_us":1798179641516305,"ts_ns":1798179641516305785}}`,
				valueSchema, before, after, lsn-100, lsn, op),
		})
	}
	return result
}

// withoutSchemas is the batch as JsonConverter writes it with schemas.enable=false.
func withoutSchemas(batch *events.Batch) *events.Batch {
	for _, record := range batch.Records {
		for _, part := range []*[]byte{&record.Key, &record.Value} {
			_, payload, _ := bytes.Cut(*part, []byte(`,"payload":`))
			*part = bytes.Clone(payload[:len(payload)-1])
		}
	}
	return batch
}

// BenchmarkDecodeAndFold is all that a table's writer does between the poll and the write. Events a
// CPU-second count the garbage collector, and suffer less from a busy machine than events a second.
func BenchmarkDecodeAndFold(b *testing.B) {
	const count = 10_000
	b.Run("json", func(b *testing.B) { decodeAndFold(b, settings(b), benchBatch(b, count)) })
	b.Run("schemaless", func(b *testing.B) { decodeAndFold(b, settings(b), withoutSchemas(benchBatch(b, count))) })
	b.Run("avro", func(b *testing.B) {
		converted := benchBatch(b, count)
		decodeAndFold(b, settings(b, "SCHEMA_REGISTRY_URL="+convertToAvro(b, converted)), converted)
	})
}

func cpuTime(b *testing.B) time.Duration {
	var usage syscall.Rusage
	must(b, syscall.Getrusage(syscall.RUSAGE_SELF, &usage))
	return time.Duration(usage.Utime.Nano() + usage.Stime.Nano())
}

func decodeAndFold(b *testing.B, cfg config.Config, polled *events.Batch) {
	request := tablewriter.Request{Batches: []*events.Batch{polled}}
	count := len(polled.Records)
	dest := &nowhere{}
	a := New(cfg, dest, zap.NewNop())
	writer := a.env.NewWriter(cfg.TableFor(orders), tablewriter.BadEventPolicy{Halt: true})
	var before, after runtime.MemStats
	runtime.GC()
	runtime.ReadMemStats(&before)
	start := cpuTime(b)
	for b.Loop() {
		_, err := writer.Apply(b.Context(), request)
		must(b, err)
	}
	spent := cpuTime(b) - start
	if s := a.Stats(); len(dest.table.Columns) != 18 || s.Applied+s.Folded != int64(b.N*count) {
		b.Fatalf("%d columns and %+v: not every event went through", len(dest.table.Columns), s)
	}
	runtime.ReadMemStats(&after)
	b.ReportMetric(float64(b.N*count)/b.Elapsed().Seconds(), "events/s")
	b.ReportMetric(float64(b.N*count)/spent.Seconds(), "events/cpu-s")
	b.ReportMetric(float64(after.Mallocs-before.Mallocs)/float64(b.N*count), "allocs/event")
	b.ReportMetric(float64(len(polled.Records[0].Value)), "bytes/event")
}
