package tablewriter

import (
	"cmp"
	"slices"

	"tailrace/applier/internal/events"
	"tailrace/cdc"
	"tailrace/internal/kafkaconn"
)

// An event with all of its values gives the same row whenever it is written, since the highest position
// wins. An unchanged value is taken from the row as it is at that moment. So where events have such
// values, they must be written in the source's order, also across partitions and around truncates.

func dependsOnOrder(e *events.Event) bool {
	return e.IsPending() && (e.HasUnchangedValues() || e.BeginsKeyChange())
}

func isPendingTruncate(e *events.Event) bool { return e.Truncate && e.IsPending() }

// inSourceOrder merges the batches' events by position, if their order matters. The events of one
// partition keep their order.
func inSourceOrder(decoded []events.Event, batches int) []events.Event {
	if batches < 2 || !events.Any(decoded, dependsOnOrder) {
		return decoded
	}
	type sortKey struct {
		// highest is the partition's highest position so far. It never falls, as the position of a repeated event does.
		highest cdc.Position
		// createHalves counts those at that position. It puts a key change's create after its delete.
		createHalves int
		index        int
	}
	keys := make([]sortKey, len(decoded))
	var key sortKey
	for i := range decoded {
		e := &decoded[i]
		startsBatch := i == 0 || kafkaconn.PartitionOf(e.Record) != kafkaconn.PartitionOf(decoded[i-1].Record)
		if startsBatch {
			key = sortKey{}
		}
		if e.IsPending() && e.Position.Compare(key.highest) > 0 {
			key = sortKey{highest: e.Position}
		}
		if e.NeedsOldRow() {
			key.createHalves++
		}
		key.index = i
		keys[i] = key
	}
	slices.SortFunc(keys, func(a, b sortKey) int {
		return cmp.Or(a.highest.Compare(b.highest), cmp.Compare(a.createHalves, b.createHalves), cmp.Compare(a.index, b.index))
	})
	merged := make([]events.Event, len(decoded))
	for i, key := range keys {
		merged[i] = decoded[key.index]
	}
	return merged
}

// splitAtTruncates starts a new part at each truncate, if the events' order matters. A part's truncates
// are carried out before its rows are written, so otherwise one write serves for any number of them.
func splitAtTruncates(decoded []events.Event) (parts [][]events.Event) {
	if !events.Any(decoded, isPendingTruncate) || !events.Any(decoded, dependsOnOrder) {
		return [][]events.Event{decoded}
	}
	start := 0
	for i := 1; i < len(decoded); i++ {
		if isPendingTruncate(&decoded[i]) {
			parts = append(parts, decoded[start:i])
			start = i
		}
	}
	return append(parts, decoded[start:])
}
