package events

import (
	"bytes"

	"github.com/twmb/franz-go/pkg/kgo"

	"tailrace/config"
	"tailrace/dlq"
	"tailrace/internal/kafkaconn"
)

// A record takes about this many bytes besides its contents, once it is decoded and folded.
const (
	RecordOverhead = 600
	ColumnOverhead = 80
)

// The guess at a record's columns stays within these bounds.
const (
	fewestGuessedColumns = 16
	mostGuessedColumns   = 2000
)

// Batch is a micro-batch: consecutive records of one partition.
type Batch struct {
	kafkaconn.TopicPartition
	Records []*kgo.Record
	// Bytes is the memory that the records take while they are written.
	Bytes int64
	// countedColumns is the sum, over the records, of the columns that Bytes includes.
	countedColumns int64
	// MaxColumns, unless 0, is the most columns that the rows may turn out to have.
	MaxColumns int
	// Before is the partition's checkpoint ahead of the first record. The table's writer sets After.
	Before, After Checkpoint
	// Resets has, by offset, the replayed records that were dead-lettered for a reset.
	Resets map[int64]EarlierReset
	// spans cover the first records, SpanRecords each.
	spans []span
}

// EarlierReset is the epoch in which an event showed a reset, and the error that it got.
type EarlierReset struct {
	Epoch uint32
	Cause error
}

// refuseUnresolvedReset marks a replayed event that has got no higher epoch since. It would be skipped as stale.
func (b *Batch) refuseUnresolvedReset(e *Event) {
	earlier, wasReset := b.Resets[e.Record.Offset]
	if wasReset && e.IsPending() && e.Position.Epoch <= earlier.Epoch {
		e.MarkBad(dlq.PositionReset, earlier.Cause)
	}
}

// Add appends a record and returns the bytes that it counts for. columns is the Reader's Width.
// If columns is 0, Add guesses the number from the record.
func (b *Batch) Add(record *kgo.Record, columns int) (size int64) {
	contents := len(record.Key) + len(record.Value)
	for _, header := range record.Headers {
		contents += len(header.Key) + len(header.Value)
	}
	if columns == 0 {
		jsonMembers := bytes.Count(record.Value, []byte(`":`))
		columns = min(max(jsonMembers, fewestGuessedColumns), mostGuessedColumns)
	}
	size = int64(contents + RecordOverhead + ColumnOverhead*columns)
	b.Records = append(b.Records, record)
	b.Bytes += size
	b.countedColumns += int64(columns)
	return size
}

// ColumnsWithin returns how many columns the rows can have, if they may take extra bytes beyond those counted.
func (b *Batch) ColumnsWithin(extra int64) int {
	return int((b.countedColumns + extra/ColumnOverhead) / int64(len(b.Records)))
}

// IsFull reports whether the batch has reached its limit of rows or bytes.
func (b *Batch) IsFull(cfg *config.Config) bool {
	return len(b.Records) >= cfg.BatchRows || b.Bytes >= cfg.BatchBytes
}
