// Package watermark decides through which of the source's commit times a table is complete. It does no I/O.
//
// A connector sends changes in the order of their commits. So once an event with commit time T has been read
// from any of its topics, each earlier change is in Kafka, or will be within a margin. A partition that is
// written up to the end that it had after that margin is complete through T. Each partition's commit holds
// its own time, and a table's is the least of them.
package watermark

import (
	"math"
	"time"
)

// Table is how far one table is complete. A zero time is unknown.
type Table struct {
	// Every change that the source committed before CompleteThrough is in the table, or is a dead letter.
	// LiveThrough says the same of the live view.
	CompleteThrough, LiveThrough time.Time
}

// Partition is the watermark's part of a commit's metadata, so it is a stored format.
type Partition struct {
	Source  Source  `json:"source,omitzero"`
	Through Through `json:"through,omitzero"`
}

// Trails reports whether the head could move the partition's watermark on.
func (p Partition) Trails(head Head) bool { return head.Time > p.Through.Live && p.Source.admits(head) }

// Through is how far one partition is complete. The times are Unix microseconds, or 0 if unknown.
type Through struct {
	Live     int64 `json:"live,omitempty"`
	Complete int64 `json:"complete,omitempty"`
	// Unmerged says that changes before the offset may still wait for a merge.
	Unmerged bool `json:"unmerged,omitempty"`
}

// ByTopic has the watermarks in the group's commits, by topic and partition. A partition has the zero Partition
// if its commit is missing, void, damaged or another program's.
type ByTopic map[string][]Partition

// Of takes the group's commits, and the number of partitions of each of the table's topics. Count them after
// fetching the commits, so that none is missed. A topic without partitions makes the result unknown.
func Of(commits ByTopic, partitions map[string]int32) Table {
	if len(partitions) == 0 {
		return Table{}
	}
	least := Through{Live: math.MaxInt64, Complete: math.MaxInt64}
	for topic, count := range partitions {
		if count <= 0 || int(count) > len(commits[topic]) {
			return Table{}
		}
		for _, p := range commits[topic][:count] {
			least.Live = min(least.Live, p.Through.Live)
			least.Complete = min(least.Complete, p.Through.Complete)
		}
	}
	return Table{CompleteThrough: timeOf(least.Complete), LiveThrough: timeOf(least.Live)}
}

func timeOf(micros int64) time.Time {
	if micros <= 0 {
		return time.Time{}
	}
	return time.UnixMicro(micros).UTC()
}
