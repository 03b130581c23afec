package applier

import (
	"fmt"
	"testing"

	"github.com/twmb/franz-go/pkg/kgo"
)

// Batches of 600 are decoded ahead from the third write on. Meanwhile the rows gain a column, and some are bad.
func TestBacklogIsRightWhenItIsDecodedAhead(t *testing.T) {
	const partitions, rows = 2, 2000
	w := newWorld(t, partitions)
	for partition := range int32(partitions) {
		var inserted, updated []*kgo.Record
		for id := int(partition); id < rows; id += partitions {
			inserted = append(inserted, change("c", id, 1+id, fmt.Sprintf(`"n":0,"body":"of %d"`, id)))
			updated = append(updated, change("u", id, 1+rows+id, fmt.Sprintf(`"n":%d,"body":"__debezium_unavailable_value"`, id)))
		}
		w.produce(to(orders, partition, inserted)...)
		w.produce(to(orders, partition, updated)...)
		var last []*kgo.Record
		for id := int(partition); id < rows; id += partitions {
			switch {
			case id%500 == 499:
				last = append(last, garbage())
			case id%10 == 0:
				last = append(last, change("d", id, 1+2*rows+id, ""), tombstone(id))
			case id >= rows/2:
				last = append(last, change("u", id, 1+2*rows+id, fmt.Sprintf(`"n":%d,"body":"__debezium_unavailable_value","added":true`, id)))
			}
		}
		w.produce(to(orders, partition, last)...)
	}

	must(t, w.catchUp("BATCH_ROWS=600"))

	w.expect("SELECT count(*), count(*) FILTER (n = id AND body = 'of ' || id), count(added) FROM orders", "1800,1800,898")
	if letters := w.deadLetters(); len(letters) != 4 {
		t.Errorf("got %d dead letters, want 4", len(letters))
	}
}
