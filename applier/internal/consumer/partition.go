package consumer

import (
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"tailrace/applier/internal/events"
	"tailrace/internal/kafkaconn"
	"tailrace/internal/watermark"
)

// partitionState says whether an assigned partition takes in records.
type partitionState uint8

const (
	partitionFetching partitionState = iota
	// partitionPaused waits for room in the buffer.
	partitionPaused
	// partitionHeld has dropped its records, to make room at a barrier or because they were too wide. It is paused.
	partitionHeld
	// partitionStopped belongs to a table that is paused, has failed or is restarting. It is paused.
	partitionStopped
	// partitionRewinding was held or stopped, and stays paused until the poll loop has set the client's offset back.
	partitionRewinding
	// partitionLeaving is being given up. It joins no new write.
	partitionLeaving
)

// partitionEvent is something that can change a partitionState.
type partitionEvent uint8

const (
	bufferFull partitionEvent = iota
	bufferHasRoom
	queueDropped
	holdEnded
	rewound
	takenAway
	tableHalted
	tableRestarted
)

// after is the one transition function of a partition.
func (s partitionState) after(event partitionEvent) partitionState {
	switch {
	case s == partitionLeaving || event == takenAway:
		return partitionLeaving
	case event == tableHalted:
		return partitionStopped
	case s == partitionStopped && event == tableRestarted:
		return partitionRewinding
	case s == partitionStopped:
		return s
	case event == queueDropped:
		return partitionHeld
	case s == partitionHeld && event == holdEnded:
		return partitionRewinding
	case s == partitionRewinding && event == rewound:
		return partitionPaused
	case s.awaitsRewind():
		return s
	case event == bufferFull:
		return partitionPaused
	}
	return partitionFetching
}

// awaitsRewind reports whether the client's offset is beyond records that were dropped.
func (s partitionState) awaitsRewind() bool {
	return s == partitionHeld || s == partitionStopped || s == partitionRewinding
}

// commitState compares a partition's written offset with the group's.
type commitState uint8

const (
	committed commitState = iota
	// neverCommitted says that the group has no offset, and that nothing has been written.
	neverCommitted
	commitDue
)

// partition is an assigned partition. Consumer.mu guards it.
type partition struct {
	kafkaconn.TopicPartition
	table *table
	state partitionState
	// queue has the unwritten batches, oldest first. One stays until its write has succeeded.
	queue  []*queuedBatch
	packer packer

	// next is the offset of the first record that has not been written, and checkpoint goes with it.
	next       kgo.EpochOffset
	checkpoint events.Checkpoint
	commit     commitState
	// tracker moves the checkpoint's watermark on. It starts afresh at each of the resumes.
	tracker watermark.Tracker
	resumes int
	// seekTo, unless nil, is where the client must start to fetch, in place of the group's offset.
	seekTo *int64

	// end is the partition's end offset, as last seen. behindSince is when it was first seen to be beyond next.
	end         int64
	behindSince time.Time
	// transaction is nil unless one holds records back.
	transaction *openTransaction
}

// queuedBatch is a batch that waits for its write. Its records are packed.
type queuedBatch struct {
	events.Batch
	opened time.Time
	// lastPoll is the number of the poll that brought the last record.
	lastPoll uint64
	// sealed batches take no more records.
	sealed bool
	// sourceCommitTime is that of the first record, once the table's worker has looked.
	sourceCommitTime time.Time
}

// openBatch returns the batch that takes the next record.
func (p *partition) openBatch(now time.Time) *queuedBatch {
	if len(p.queue) == 0 || p.queue[len(p.queue)-1].sealed {
		p.queue = append(p.queue, &queuedBatch{Batch: events.Batch{TopicPartition: p.TopicPartition}, opened: now})
	}
	return p.queue[len(p.queue)-1]
}

// unstartedBatches returns the queue without the batch that is being written.
func (p *partition) unstartedBatches() []*queuedBatch {
	if len(p.queue) > 0 && p.table.isWriting(p) {
		return p.queue[1:]
	}
	return p.queue
}

// advance is the only place where an offset moves past a record.
func (p *partition) advance(written *events.Batch) {
	last := written.Records[len(written.Records)-1]
	p.next = kgo.EpochOffset{Epoch: last.LeaderEpoch, Offset: last.Offset + 1}
	through := p.checkpoint.Through // it may have moved during the write
	p.checkpoint = written.After
	p.checkpoint.Through = through
	p.checkpoint.RecordTime = max(last.Timestamp.UnixMilli(), 0)
	p.commit = commitDue
	p.behindSince = time.Time{}
	if p.end > p.next.Offset {
		p.behindSince = time.Now()
	}
}
