package applier

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"

	"tailrace/internal/kafkaconn"
	"tailrace/internal/snapshots"
)

// settleTime is how long a snapshot's reads may take to reach other partitions once its last read is in Kafka.
const settleTime = 30 * time.Second

// searchWindows are how far back a topic is read for its latest snapshot, before it is read from its start.
var searchWindows = []time.Duration{time.Hour, 48 * time.Hour}

// snapshotPartition is a partition of a topic that is searched for a snapshot.
type snapshotPartition struct {
	// Range covers all records that can be read.
	kafkaconn.Range
	// commit is the group's offset, or the partition's start if the group has none.
	commit int64
}

func (p *pruner) listPartitions(ctx context.Context) (err error) {
	p.partitions, err = p.applier.listSnapshotPartitions(ctx, p.clients, p.topics[0])
	return err
}

func (a *Applier) listSnapshotPartitions(ctx context.Context, clients *kafkaClients, topic string) (partitions []snapshotPartition, err error) {
	admin := kadm.NewClient(clients.admin)
	err = a.kafkaRetrier().Do(ctx, fmt.Sprintf("list the offsets of topic %q", topic), func(ctx context.Context) error {
		commits, err := clients.gate.FetchCommits(ctx)
		if err != nil {
			return err
		}
		starts, err := kafkaconn.AllListed(admin.ListStartOffsets(ctx, topic))
		if err != nil {
			return err
		}
		ends, err := kafkaconn.AllListed(admin.ListCommittedOffsets(ctx, topic))
		if err != nil {
			return err
		}
		partitions = nil
		for number := range int32(len(ends[topic])) {
			var p snapshotPartition
			p.TopicPartition = kafkaconn.TopicPartition{Topic: topic, Partition: number}
			p.From = starts[topic][number].Offset
			p.To = ends[topic][number].Offset
			commit, _ := commits.Lookup(topic, number)
			p.commit = max(commit.At, p.From)
			partitions = append(partitions, p)
		}
		return nil
	})
	return partitions, err
}

// rangesSince returns, by partition, the records from the first with the given Kafka timestamp or a later one.
func (p *pruner) rangesSince(ctx context.Context, millis int64) ([]kafkaconn.Range, error) {
	topic := p.topics[0]
	var offsets kadm.ListedOffsets
	err := p.applier.kafkaRetrier().Do(ctx, fmt.Sprintf("search topic %q by time", topic), func(ctx context.Context) (err error) {
		offsets, err = kafkaconn.AllListed(kadm.NewClient(p.clients.admin).ListOffsetsAfterMilli(ctx, max(millis, 0), topic))
		return err
	})
	if err != nil {
		return nil, err
	}
	var ranges []kafkaconn.Range
	for _, partition := range p.partitions {
		since := partition.Range
		since.From = min(max(since.From, offsets[topic][since.Partition].Offset), since.To)
		ranges = append(ranges, since)
	}
	return ranges, nil
}

// readEvents passes visit what each record of the ranges asks of the mirror, until it returns an error.
func (p *pruner) readEvents(ctx context.Context, ranges []kafkaconn.Range, visit func(Translation) error) error {
	clear(p.translator.checkpoints)
	reader := kafkaconn.RangeReader{
		// Records that retention deletes meanwhile must not be skipped in silence.
		Options:    slices.Concat(p.clients.connection, []kgo.Opt{kgo.ConsumeResetOffset(kgo.NoResetOffset()), kgo.FetchMaxBytes(1 << 20), kgo.MaxConcurrentFetches(2)}),
		Timeout:    time.Minute,
		MaxRecords: 2000,
	}
	var visitErr error
	err := reader.Read(ctx, ranges, func(_ int, records []*kgo.Record) error {
		err := p.translator.Translate(ctx, records, func(event Translation) {
			isForMirror := event.Table == 0
			if isForMirror && visitErr == nil {
				visitErr = visit(event)
			}
		})
		if err != nil {
			return err
		}
		return visitErr
	})
	if err != nil && visitErr == nil {
		return fmt.Errorf("read topic %q: %w", p.topics[0], err)
	}
	return err
}

// latestSnapshot returns the topic's latest snapshot, or refuses if rows cannot be judged by that one.
func (p *pruner) latestSnapshot(ctx context.Context) (*snapshots.Snapshot, error) {
	snapshot, err := p.searchBackwards(ctx)
	switch {
	case err != nil:
		return nil, err
	case snapshot == nil:
		return nil, refusePrune("topic %q holds no initial or blocking snapshot, and an incremental one does not show which rows are gone: take a blocking snapshot", p.topics[0])
	case !snapshot.Complete:
		return nil, refusePrune("%s has no read that is marked as the table's last, so it is still running or was cut short: "+
			"wait for its end or take another; flattened events need the field source.snapshot", snapshot)
	case snapshot.Position.None():
		return nil, refusePrune("the reads of %s have no position, so they cannot be ordered against the rows: rebuild the table", snapshot)
	case snapshot.IsBehindStream():
		return nil, refusePrune("%s has a lower position than events before it, so some of its reads may have been stale: "+
			"if the source was restored, start a new epoch; then take another snapshot", snapshot)
	}
	return snapshot, nil
}

// searchBackwards reads ever more of the topic's end, until that holds the start of a snapshot. It returns nil if the topic has none.
func (p *pruner) searchBackwards(ctx context.Context) (*snapshots.Snapshot, error) {
	for _, window := range searchWindows {
		since := time.Now().Add(-window)
		snapshot, err := p.searchSince(ctx, since.UnixMilli())
		if err != nil {
			return nil, err
		}
		// The events just before a snapshot show whether it is behind the stream.
		if snapshot != nil && snapshot.HasFirstRead && snapshot.Start > since.Add(time.Minute).UnixMilli() {
			return snapshot, nil
		}
	}
	return p.searchSince(ctx, 0)
}

func (p *pruner) searchSince(ctx context.Context, millis int64) (*snapshots.Snapshot, error) {
	ranges, err := p.rangesSince(ctx, millis)
	if err != nil {
		return nil, err
	}
	var finder snapshots.Finder
	err = p.readEvents(ctx, ranges, func(event Translation) error {
		finder.Add(event.InSnapshot)
		return nil
	})
	found := finder.Snapshots()
	if err != nil || len(found) == 0 {
		return nil, err
	}
	return found[0], nil
}

// checkWritten refuses unless every partition has had all of the snapshot's reads, and the group has written them.
func (p *pruner) checkWritten(ctx context.Context, snapshot *snapshots.Snapshot) error {
	afterSnapshot, err := p.rangesSince(ctx, snapshot.End+1)
	if err != nil {
		return err
	}
	isSettled := time.Since(time.UnixMilli(snapshot.End)) >= settleTime
	// Since its start for the topic, the table has missed no record. Before it, only the topic can show that.
	startsAfterSnapshot := p.mirror.TopicStarts[p.topics[0]].Since >= snapshot.Start
	mayLackStart := startsAfterSnapshot || !snapshot.HasFirstRead && snapshot.Reads > 1
	for i, partition := range p.partitions {
		needed := afterSnapshot[i].From
		if _, last, hasReads := snapshot.Offsets(partition.Partition); hasReads {
			needed = max(needed, last+1)
		}
		// Kafka keeps the order within a partition, so no read is on its way to one that has a later record.
		hasAllReads := isSettled || needed < partition.To || snapshot.EndsIn(partition.Partition)
		switch {
		case mayLackStart && partition.From > 0 && !snapshot.ShowsStart(partition.Partition):
			return refusePrune("partition %d may no longer hold all reads of %s: take another snapshot", partition.Partition, snapshot)
		case partition.commit < needed:
			return refusePrune("%s is not wholly written, since the group has yet to commit %d record(s) of partition %d: %w",
				snapshot, needed-partition.commit, partition.Partition, errNotYet)
		case !hasAllReads:
			return refusePrune("%s ended less than %s ago, and some of its reads may still be on their way to partition %d: %w",
				snapshot, settleTime, partition.Partition, errNotYet)
		}
	}
	return nil
}
