package events

import (
	"encoding/json"
	"fmt"

	"tailrace/internal/remedy"
	"tailrace/internal/watermark"
	"tailrace/schemaevo"
)

const checkpointFormat = 1

// Checkpoint is what a partition's next batch must know of the earlier ones. It is committed as the
// offset's metadata, so it is a stored format.
type Checkpoint struct {
	// Format is 0 if no Tailrace has committed the offset.
	Format int `json:"tailrace"`
	// Destination, Table and TableID say where the events before the offset were written.
	Destination string `json:"destination,omitempty"`
	Table       string `json:"table,omitempty"`
	TableID     string `json:"table_id,omitempty"`
	// HistoryID is the id of the history table beside that table.
	HistoryID string          `json:"history_id,omitempty"`
	Highest   highestPosition `json:"peak,omitzero"`
	// ConsecutiveBad counts the bad events since the last good one.
	ConsecutiveBad int `json:"bad_run,omitempty"`
	recentDeletes
	// KeyFormat is a hash of the format of the latest key that came with a value.
	KeyFormat uint32 `json:"key_format,omitempty"`
	// RecordTime is the Kafka timestamp of the last record before the offset, in Unix milliseconds.
	RecordTime int64 `json:"record_ms,omitempty"`
	// Generation is the topic's schemaevo.TopicStart.Generation in which the offset counts.
	Generation int `json:"generation,omitempty"`
	// Rebuild is the number of the latest rebuild for which the partition went back to its start.
	Rebuild int64 `json:"rebuild,omitempty"`
	// The Reader keeps the watermark's Source, and the consumer its Through.
	watermark.Partition
}

// ParseCheckpoint gives the zero Checkpoint for metadata that some other program committed.
func ParseCheckpoint(metadata string) (Checkpoint, error) {
	var c Checkpoint
	err := json.Unmarshal([]byte(metadata), &c)
	switch {
	case c.Format > checkpointFormat:
		return Checkpoint{}, fmt.Errorf("the group's offsets have format %d, and this Tailrace reads up to %d: upgrade Tailrace", c.Format, checkpointFormat)
	case c.Format == 0:
		return Checkpoint{}, nil
	case err != nil:
		return Checkpoint{}, fmt.Errorf("the metadata of the group's offsets is damaged (%w): run with a new TAILRACE_KAFKA_GROUP", err)
	}
	return c, nil
}

// WrittenThrough returns a time, in Unix milliseconds, before which no unread record was produced. It is 0
// if the checkpoint cannot tell.
func (c Checkpoint) WrittenThrough() int64 {
	if c.RecordTime > 0 {
		return c.RecordTime
	}
	return c.Highest.CommitTime / 1000 // a change is committed at the source before it is produced
}

// Metadata returns the text to commit.
func (c Checkpoint) Metadata() string {
	c.Format = checkpointFormat
	text, _ := json.Marshal(c) // plain strings and numbers cannot fail
	return string(text)
}

// CheckContinuesIn returns an error unless table holds what was written up to the checkpoint.
func (c Checkpoint) CheckContinuesIn(table schemaevo.Table, destination string) error {
	if c.TableID == "" || c.TableID == table.ID {
		return nil
	}
	state := "is another table"
	if !table.Exists {
		state = "does not exist"
	}
	waysBack := "restore the earlier settings"
	if c.Table != table.Name {
		waysBack += ", move the table and its side tables to the new name"
	}
	return fmt.Errorf("the group's offsets were committed for table %q in %s, but table %q in %s %s, and going on would leave it partial: "+
		"%s, or %s", c.Table, c.Destination, table.Name, destination, state, waysBack, remedy.Rebuild)
}
