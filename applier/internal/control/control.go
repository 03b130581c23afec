// Package control keeps what operators have asked of the group's tables, and what the partitions' owners
// have made of it. Both lie in the state topic, so every instance knows them, also after a restart.
package control

import (
	"errors"

	"github.com/twmb/franz-go/pkg/kadm"

	"tailrace/applier/internal/events"
	"tailrace/cdc"
)

// ErrRefused marks a request that cannot be carried out as things stand.
var ErrRefused = errors.New("refused")

// Requests is what operators have asked of one table. The zero value asks nothing.
type Requests struct {
	// Table is its name.
	Table string
	// Serial grows with each request.
	Serial int64
	Paused bool
	// Rebuild is the latest one. FinishedRebuild is the number of the latest that has reached its ends.
	Rebuild         Rebuild
	FinishedRebuild int64
}

// IsRebuilding reports whether the topics are still being read again.
func (r Requests) IsRebuilding() bool { return r.Rebuild.Number > r.FinishedRebuild }

// Rebuild asks for a table's topics to be read again. It is a stored format.
type Rebuild struct {
	// Number is above that of every earlier rebuild of the table. A commit with a lower one is void.
	Number int64 `json:"number"`
	// TableID is the id of the mirror that is to be emptied, if there is one.
	TableID string `json:"table_id,omitempty"`
	// Drop has the mirror dropped instead, since the events no longer fit its key or its kind.
	Drop bool `json:"drop,omitempty"`
	// Truncate, unless nil, is the table's latest truncate or prune. It is stored again before anything is written.
	Truncate *cdc.Truncate `json:"truncate,omitempty"`
	// ShardTruncates, by topic, take the place of Truncate if the rebuilt table has a source column.
	ShardTruncates map[string]cdc.Truncate `json:"shard_truncates,omitempty"`
	// Ends are the partitions' ends at the time of the request, by topic.
	Ends map[string]map[int32]int64 `json:"ends"`
}

// IsFinished reports whether the group has read each partition again up to its end.
func (r Rebuild) IsFinished(commits kadm.OffsetResponses) bool {
	for topic, ends := range r.Ends {
		for partition, end := range ends {
			commit, _ := commits.Lookup(topic, partition)
			checkpoint, _ := events.ParseCheckpoint(commit.Metadata) // one that cannot be read has no number
			if checkpoint.Rebuild < r.Number || commit.At < end {
				return false
			}
		}
	}
	return true
}

// Report is what a partition's owner says of the partition's table. It is a stored format.
type Report struct {
	// Serial is that of the latest request which the owner has carried out.
	Serial int64 `json:"serial,omitempty"`
	// Failure has the cause and the remedy, if a permanent error has stopped the table.
	Failure string `json:"failure,omitempty"`
}
