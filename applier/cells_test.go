package applier

import (
	"fmt"
	"testing"

	"github.com/twmb/franz-go/pkg/kgo"
)

// listInCell is an insert from ScyllaDB into a table whose only column outside the key is a list.
func listInCell(id int) *kgo.Record {
	const envelope = `{"op":"c","source":{"connector":"scylla"},"after":{"id":%d,"tags":{"value":[%[1]d]}}}`
	return message(fmt.Sprintf(`{"id":%d}`, id), fmt.Sprintf(envelope, id))
}

func TestJSONColumnIsNotTakenForStoredCells(t *testing.T) {
	for name, c := range map[string]struct {
		setting, table string
		first          *kgo.Record
	}{
		"mirror":          {"WRITE_MODE=merge", "orders", listInCell(1)},
		"append table":    {"APPEND_TOPICS=orders", "orders", listInCell(1)},
		"history":         {"HISTORY=only", "orders__history", listInCell(1)},
		"flattened first": {"WRITE_MODE=merge", "orders", message(`{"id":1}`, `{"id":1,"tags":[1],"__op":"c"}`)},
	} {
		t.Run(name, func(t *testing.T) {
			f := newFeeder(t, c.setting)
			f.apply(c.first)
			f.apply(listInCell(2))
			f.restart()
			f.apply(listInCell(3))
			f.expectBad()
			f.expect("SELECT tags::VARCHAR FROM "+c.table+" ORDER BY id", "[1] [2] [3]")
		})
	}
}
