package verify

import (
	"fmt"
	"slices"

	"github.com/twmb/franz-go/pkg/kgo"

	"tailrace/cdc"
	"tailrace/internal/kafkaconn"
)

const noCommit = -1

// partition is what verify knows of one Kafka partition.
type partition struct {
	kafkaconn.TopicPartition
	// start and end bound the offsets to read. end is exclusive.
	start, end int64
	// commit is the group's offset from before the rows were read, or noCommit.
	commit int64
	// mayBeCompacted is true unless the topic is known not to be compacted.
	mayBeCompacted bool
	// transaction, if set, is open and keeps end short of the partition's last record.
	transaction *kafkaconn.OpenTransaction

	// next is the offset after the latest record read.
	next int64
	// hasGaps says that an offset was found to be empty.
	hasGaps bool
}

// noteRead looks for gaps in the next records of the partition.
func (p *partition) noteRead(records []*kgo.Record) {
	for _, record := range records {
		if record.Offset > p.next {
			p.hasGaps = true
		}
		p.next = record.Offset + 1
	}
}

// noteEnd looks for a gap after the partition's last record.
func (p *partition) noteEnd() {
	if p.next < p.end {
		p.hasGaps = true
	}
}

// compacted reports whether compaction may have removed records, as far as the partition has been read.
func (p *partition) compacted() bool { return p.mayBeCompacted && p.hasGaps }

// lostRecords reports whether retention or compaction has removed records.
func (p *partition) lostRecords() bool { return p.start > 0 || p.compacted() }

// partitions are those of all the topics of one table, in order of topic.
type partitions []*partition

// mayHaveLost reports whether the event with this stamp may be gone from Kafka. A stamp does not name
// its topic, so any of the table's topics counts.
func (all partitions) mayHaveLost(stamp cdc.Stamp) bool {
	return slices.ContainsFunc(all, func(p *partition) bool {
		expired := stamp.Offset < p.start
		compactedAway := p.compacted() && stamp.Offset < p.end
		return p.Partition == stamp.Partition && (expired || compactedAway)
	})
}

// expired reports whether the record lies before the start of its partition.
func (all partitions) expired(record recordID) bool {
	return slices.ContainsFunc(all, func(p *partition) bool {
		return p.TopicPartition == record.TopicPartition && record.offset < p.start
	})
}

// notes says what the partitions keep verify from knowing, in a line for each topic and cause.
func (all partitions) notes() []string {
	uncommitted := func(p *partition) bool { return p.commit < 0 && p.end > p.start }
	startDeleted := func(p *partition) bool { return p.start > 0 }
	return slices.Concat(
		all.transactionNotes(),
		all.notesWhere(uncommitted, "the group has no commit, so none of the events is required"),
		all.notesWhere(startDeleted, "the oldest records were deleted, so rows and values from them cannot be verified, and a missing row would go unnoticed"),
		all.notesWhere((*partition).compacted, "the topic is compacted, so rows and values from the events that it lost cannot be verified, and a missing row would go unnoticed"),
	)
}

func (all partitions) notesWhere(applies func(*partition) bool, text string) []string {
	var notes []string
	var numbers []int32
	for i, p := range all {
		if applies(p) {
			numbers = append(numbers, p.Partition)
		}
		lastOfTopic := i+1 == len(all) || all[i+1].Topic != p.Topic
		if lastOfTopic && len(numbers) > 0 {
			notes = append(notes, fmt.Sprintf("topic %s, partition(s) %v: %s", p.Topic, numbers, text))
			numbers = nil
		}
	}
	return notes
}
