package events

import (
	"crypto/sha256"
	"encoding/binary"
	"fmt"

	"tailrace/config"
	"tailrace/typing"
)

// AssignIDs gives each event the id that is its key in an append-only table. Ids are stored, so they
// must never change. Those that Tailrace makes up rise, which lets a warehouse skip the older rows.
func AssignIDs(events []Event, options config.Table) {
	// An event's own id is often the value of its column "id" too.
	idColumn := options.ColumnFor("id")
	hidesOwnID := options.Masks(idColumn) || !options.Keeps(idColumn)
	var buffer []byte
	for i := range events {
		e := &events[i]
		if !e.IsPending() {
			continue
		}
		hasOwnID := options.Append && e.ID != ""
		switch {
		case hasOwnID && hidesOwnID:
			e.ID = shardPrefix(e) + typing.Mask(typing.NewString(e.ID), []byte(options.MaskKey.Reveal())).Text()
		case hasOwnID:
			e.ID = shardPrefix(e) + e.ID
		case options.Append || e.Position.None():
			e.ID = recordID(e)
		default:
			buffer = appendChange(buffer[:0], e)
			sum := sha256.Sum256(buffer)
			e.ID = fmt.Sprintf("%s-%x", e.Position, sum[:16])
		}
	}
}

// shardPrefix keeps equal ids of different shards apart. The ids that Tailrace makes up depend on the topic anyway.
func shardPrefix(e *Event) string {
	if !e.hasSourceColumn {
		return ""
	}
	return e.Record.Topic + ":"
}

// recordID includes the time, which tells the record from one at that offset of an earlier topic of the same name.
func recordID(e *Event) string {
	record := e.Record
	return fmt.Sprintf("%s:%d:%019d:%d", record.Topic, record.Partition, record.Offset, max(record.Timestamp.UnixMilli(), 0))
}

// appendChange appends bytes that are the same when the connector sends the change again.
func appendChange(b []byte, e *Event) []byte {
	b = append(b, e.Record.Topic...)
	b = append(b, 0, e.DebeziumOp)
	b = binary.BigEndian.AppendUint64(b, e.Serial[0])
	b = binary.BigEndian.AppendUint64(b, e.Serial[1])
	b = appendValues(b, e.KeyAtSource())
	return appendValues(b, e.Row.Values)
}
