// Package rowoffsets finds the highest Kafka offsets that a table's rows came from. They show how far
// a partition was applied once the group's offsets are gone.
package rowoffsets

import (
	"context"

	"tailrace/destinations"
	"tailrace/schemaevo"
)

// Highest is the last event of a partition that left a trace in a table.
type Highest struct {
	Offset   int64
	IsDelete bool
}

// ByPartition has an entry for each partition that left a trace.
type ByPartition map[int32]Highest

// Note takes in one event. It ignores one that did not come through Kafka.
func (b ByPartition) Note(partition int32, event Highest) {
	if partition < 0 {
		return
	}
	known, found := b[partition]
	if !found || event.Offset > known.Offset {
		b[partition] = event
	}
}

// Aggregator is a Destination that finds the offsets with one query.
type Aggregator interface {
	// HighestOffsets covers the rows and the remembered deletes of a table that has an ID. It may run
	// beside any other call.
	HighestOffsets(ctx context.Context, table schemaevo.Table) (ByPartition, error)
}

// Read returns the highest offsets of a table that has an ID. From a destination that is no Aggregator
// it reads every row, and cannot see remembered deletes, so the offsets may be too low.
func Read(ctx context.Context, dest destinations.Destination, table schemaevo.Table) (ByPartition, error) {
	if aggregator, ok := dest.(Aggregator); ok {
		return aggregator.HighestOffsets(ctx, table)
	}
	highest := ByPartition{}
	err := dest.Read(ctx, table, destinations.Selection{}, func(row destinations.StoredRow) error {
		writtenByEvent := !row.WrittenAt.IsZero()
		if writtenByEvent {
			highest.Note(row.Stamp.Partition, Highest{Offset: row.Stamp.Offset, IsDelete: row.Deleted})
		}
		return nil
	})
	return highest, err
}
