package tablewriter

import (
	"fmt"
	"slices"

	"tailrace/applier/internal/events"
	"tailrace/cdc"
	"tailrace/dlq"
	"tailrace/internal/decode"
	"tailrace/schemaevo"
)

// checkKeys marks the events whose key has other columns than the table's. It returns the table's
// key, which for a new table is that of its first event.
func checkKeys(decoded []events.Event, table schemaevo.Table) (key []string) {
	key = table.Key
	var accepted *decode.Shape
	for i := range decoded {
		e := &decoded[i]
		if !e.IsPending() || e.Truncate || e.Key.Shape == accepted {
			continue
		}
		if key == nil && !table.Exists && e.Op == cdc.Tombstone {
			e.Ignored = true // there is no row to remove, and a tombstone may not know the key's names
			continue
		}
		names := events.ColumnNames(e.Key.Shape)
		if key == nil {
			key = names
		}
		sameColumns := slices.Equal(slices.Sorted(slices.Values(names)), slices.Sorted(slices.Values(key)))
		if sameColumns {
			accepted = e.Key.Shape
			continue
		}
		e.MarkBad(dlq.KeyMismatch, fmt.Errorf("the event's key is %q and the table's is %q; "+
			"if a key column was renamed, set the table's option rename; if the source's key has changed, empty the topic, take a snapshot and run `tailrace table rebuild`", names, key))
	}
	return key
}

func truncates(decoded []events.Event) (found []cdc.Truncate) {
	for i := range decoded {
		e := &decoded[i]
		if isPendingTruncate(e) {
			found = append(found, cdc.Truncate{Stamp: e.Stamp(), CommitTime: e.CommitTime})
		}
	}
	return found
}

func provenance(decoded []events.Event) (p schemaevo.Provenance) {
	for i := range decoded {
		e := &decoded[i]
		if e.IsPending() {
			p.Note(e.SourceTable, e.KeyFormat, uint8(e.TopicFacts))
		}
	}
	return p
}
