//go:build unix

package applier

import (
	"bytes"
	"encoding/base64"
	"encoding/binary"
	"encoding/json"
	"fmt"
	"math"
	"net/http"
	"net/http/httptest"
	"strconv"
	"testing"

	"tailrace/applier/internal/events"
)

// benchSchema is a Kafka Connect schema of structs and scalars.
type benchSchema struct {
	Type, Name, Field string
	Optional          bool
	Parameters        map[string]string
	Fields            []benchSchema
}

// convertToAvro rewrites the records as an Avro converter would, and returns its registry's URL.
func convertToAvro(b *testing.B, batch *events.Batch) string {
	registry := http.NewServeMux()
	var schemas [2]benchSchema
	for i, text := range [][]byte{batch.Records[0].Key, batch.Records[0].Value} {
		must(b, json.Unmarshal(text, &struct{ Schema *benchSchema }{&schemas[i]}))
		schema, err := json.Marshal(schemas[i].avro())
		must(b, err)
		registry.HandleFunc(fmt.Sprint("/schemas/ids/", i+1), func(w http.ResponseWriter, _ *http.Request) {
			_ = json.NewEncoder(w).Encode(map[string]string{"schema": string(schema)})
		})
	}
	for _, record := range withoutSchemas(batch).Records {
		for i, part := range []*[]byte{&record.Key, &record.Value} {
			var payload any
			dec := json.NewDecoder(bytes.NewReader(*part))
			dec.UseNumber()
			must(b, dec.Decode(&payload))
			*part = schemas[i].appendAvro(b, []byte{0, 0, 0, 0, byte(i + 1)}, payload)
		}
	}
	server := httptest.NewServer(registry)
	b.Cleanup(server.Close)
	return server.URL
}

func (s benchSchema) avro() any {
	schema := map[string]any{"type": s.Type, "connect.name": s.Name, "connect.parameters": s.Parameters}
	switch s.Type {
	case "int16", "int32":
		schema["type"], schema["connect.type"] = "int", s.Type
	case "int64":
		schema["type"] = "long"
	case "struct":
		var fields []any
		for _, field := range s.Fields {
			fields = append(fields, map[string]any{"name": field.Field, "type": field.avro()})
		}
		schema["type"], schema["name"], schema["fields"] = "record", s.Name+s.Field, fields
	}
	if s.Optional {
		return []any{"null", schema}
	}
	return schema
}

func (s benchSchema) appendAvro(b *testing.B, to []byte, value any) []byte {
	if value == nil {
		return append(to, 0)
	} else if s.Optional {
		to = binary.AppendVarint(to, 1)
	}
	switch value := value.(type) {
	case map[string]any:
		for _, field := range s.Fields {
			to = field.appendAvro(b, to, value[field.Field])
		}
	case bool:
		to = append(to, map[bool]byte{true: 1}[value])
	case string:
		raw, err := []byte(value), error(nil)
		if s.Type == "bytes" {
			raw, err = base64.StdEncoding.DecodeString(value)
		}
		must(b, err)
		to = append(binary.AppendVarint(to, int64(len(raw))), raw...)
	case json.Number:
		f, err := value.Float64()
		switch s.Type {
		case "float":
			to = binary.LittleEndian.AppendUint32(to, math.Float32bits(float32(f)))
		case "double":
			to = binary.LittleEndian.AppendUint64(to, math.Float64bits(f))
		default:
			var n int64
			n, err = strconv.ParseInt(value.String(), 10, 64)
			to = binary.AppendVarint(to, n)
		}
		must(b, err)
	}
	return to
}
