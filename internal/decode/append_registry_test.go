package decode

import (
	"testing"

	"github.com/twmb/franz-go/pkg/kgo"

	"tailrace/internal/decode/registry"
)

func TestAnAppendedKeyWhoseSchemaIsMissingIsNotTakenForText(t *testing.T) {
	t.Parallel() // it waits for a replica
	missingID := kgo.RecordHeader{Key: "apicurio.key.globalId", Value: []byte{0, 0, 0, 0, 0, 0, 9, 9}}
	record := &kgo.Record{Key: []byte("\x02k"), Value: []byte(`{"n":1}`), Headers: []kgo.RecordHeader{missingID}}
	_, err := javaFactory(t).NewDecoder(Options{Append: true}).Decode(t.Context(), record)
	if !registry.IsMissing(err) {
		t.Errorf("got %v", err)
	}
}
