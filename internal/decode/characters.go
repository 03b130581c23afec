package decode

import (
	"fmt"
	"unicode/utf8"

	"github.com/twmb/franz-go/pkg/kgo"

	"tailrace/internal/decode/scan"
)

// checkHeaders refuses broken text in the headers that identify a row. Their readers take what is not
// JSON for plain text, or for no header at all. An id may be binary.
func checkHeaders(record *kgo.Record) error {
	for _, h := range record.Headers {
		isOldKey := h.Key == "__debezium.oldkey"
		if !isOldKey && h.Key != "id" {
			continue
		}
		err := scan.CheckCharacters(h.Value)
		if isOldKey && isObject(h.Value) && !utf8.Valid(h.Value) {
			err = errNotUTF8
		}
		if err != nil {
			return fmt.Errorf("header %q: %w", h.Key, err)
		}
	}
	return nil
}
