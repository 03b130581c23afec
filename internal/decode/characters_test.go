package decode

import (
	"errors"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kgo"

	"tailrace/config"
	"tailrace/internal/decode/avro"
	"tailrace/internal/decode/scan"
)

func TestHalfACharacterIsABadEvent(t *testing.T) {
	const row = `{"op":"c","source":{"connector":"postgresql"},"after":{"id":"a"}}`
	const mongo = `{"op":"u","source":{"connector":"mongodb"},`
	const key = `{"id":"a"}`
	const mongoKey = `{"id":"1"}`
	// Each @ becomes the escapes under test, and each # those escapes inside a string of JSON.
	for name, c := range map[string]struct {
		key, value, header string
		onlyAppend         bool
	}{
		"key":            {key: `{"id":"@"}`, value: row},
		"string key":     {key: `"@"`, value: `{"op":"c","after":{"id":"😀"}}`},
		"wrapped key":    {key: `{"schema":null,"payload":{"id":"@"}}`, value: row},
		"value":          {key: key, value: `{"op":"c","after":{"id":"a","v":"@"}}`},
		"column name":    {key: key, value: `{"op":"c","after":{"id":"a","@":1}}`},
		"nested JSON":    {key: key, value: `{"op":"c","after":{"id":"a","v":[{"@":1}]}}`},
		"schema":         {key: key, value: string(typed(`"type":"string","default":"@"`, `"a"`))},
		"flattened row":  {key: key, value: `{"id":"a","v":"@"}`},
		"old key":        {key: key, value: row, header: `{"id":"@"}`},
		"document":       {key: mongoKey, value: mongo + `"after":"{\"_id\":1,\"v\":{\"$symbol\":\"#\"}}"}`},
		"document's key": {key: `{"id":"\"#\""}`, value: mongo + `"after":"{\"_id\":1}"}`},
		"updated field":  {key: mongoKey, value: mongo + `"updateDescription":{"updatedFields":"{\"v\":\"#\"}"}}`},
		"removed field":  {key: mongoKey, value: mongo + `"updateDescription":{"removedFields":["@"]}}`},
		"scalar value":   {value: `"@"`, onlyAppend: true},
		"outbox payload": {value: `"{\"v\":\"#\"}"`, onlyAppend: true},
	} {
		for escapes, want := range map[string]error{`\ud83d\ude00`: nil, `\ud83d`: scan.ErrHalfCharacter, `\ude00\ud83d`: scan.ErrHalfCharacter} {
			fill := strings.NewReplacer("@", escapes, "#", strings.ReplaceAll(escapes, `\`, `\\`)).Replace
			record := &kgo.Record{Key: []byte(fill(c.key)), Value: []byte(fill(c.value))}
			record.Headers = []kgo.RecordHeader{{Key: "__debezium.oldkey", Value: []byte(fill(c.header))}}
			for _, appends := range []bool{c.onlyAppend, true} {
				decoder := NewFactory(config.Decoding{Placeholder: defaultPlaceholder, FlattenedPrefix: "__"}).NewDecoder(Options{Append: appends})
				if _, err := decoder.Decode(t.Context(), record); !errors.Is(err, want) {
					t.Errorf("%s with %s, append %t: got %v, want %v", name, escapes, appends, err, want)
				}
			}
		}
	}
	if _, err := avro.Parse(`{"type":"enum","name":"e","symbols":["\ud83d"]}`, nil); !errors.Is(err, scan.ErrHalfCharacter) {
		t.Errorf("an Avro schema: got %v", err)
	}
}

func TestHalfACharacterInTheOldRowDoesNotRefuseItsCorrection(t *testing.T) {
	const schema = `{"type":"struct","fields":[{"field":"after","type":"struct","fields":[{"field":"id","type":"int32"},{"field":"v","type":"string"}]}]}`
	const old = `{"before":{"id":1,"v":"a\ud83d"},"source":{"connector":"sqlserver"},`
	for _, payload := range []string{old + `"op":"u","after":{"id":1,"v":"a"}}`, old + `"op":"d","after":null}`} {
		for _, value := range []string{payload, `{"schema":` + schema + `,"payload":` + payload + `}`} {
			decoder := NewFactory(config.Decoding{Placeholder: defaultPlaceholder, FlattenedPrefix: "__"}).NewDecoder(Options{})
			if _, err := decoder.Decode(t.Context(), &kgo.Record{Key: []byte(`{"id":1}`), Value: []byte(value)}); err != nil {
				t.Errorf("%s: %v", value, err)
			}
		}
	}
}
