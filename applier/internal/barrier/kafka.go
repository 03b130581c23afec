package barrier

import (
	"context"
	"fmt"
	"hash/maphash"
	"slices"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"tailrace/internal/kafkaconn"
)

// These timestamps ask Kafka for a partition's end and start.
const (
	listEnd   = -1
	listStart = -2
)

// windowFetchBytes keeps small what reading a window holds beside the buffer.
const windowFetchBytes = 256 << 10

// Kafka is the way to the brokers, outside the group.
type Kafka struct {
	Admin *kgo.Client
	// Connection has the options for a client that reads records.
	Connection []kgo.Opt
	// FetchCommits makes one attempt to read how far the group has written.
	FetchCommits func(context.Context) (kadm.OffsetResponses, error)
	Retrier      kafkaconn.Retrier
}

// Count is a topic's number of partitions, or the reason why the broker did not tell it.
type Count struct {
	Partitions int32
	Err        error
}

// CountPartitions makes one attempt, and takes nothing from the client's cache.
func (k Kafka) CountPartitions(ctx context.Context, topics []string) (map[string]Count, error) {
	request := kmsg.NewPtrMetadataRequest()
	for _, topic := range topics {
		request.Topics = append(request.Topics, kmsg.MetadataRequestTopic{Topic: new(topic)})
	}
	response, err := request.RequestWith(ctx, k.Admin)
	if err != nil {
		return nil, err
	}
	counts := map[string]Count{}
	for _, topic := range topics {
		counts[topic] = Count{Err: kerr.UnknownTopicOrPartition}
	}
	for _, topic := range response.Topics {
		if topic.Topic != nil {
			counts[*topic.Topic] = Count{Partitions: int32(len(topic.Partitions)), Err: kerr.ErrorForCode(topic.ErrorCode)}
		}
	}
	return counts, nil
}

// firstTimes returns the timestamp of the first record of those partitions that have one.
func (k Kafka) firstTimes(ctx context.Context, topic string, partitions []int32) (map[int32]int64, error) {
	listed, err := k.list(ctx, topic, partitions, func(int32) int64 { return 0 })
	times := map[int32]int64{}
	for _, first := range listed {
		if first.Offset >= 0 {
			times[first.Partition] = first.Timestamp
		}
	}
	return times, err
}

// offsetsAt returns each partition's first offset after the cut, or else its end.
func (k Kafka) offsetsAt(ctx context.Context, topic string, count int32, c cut) (Offsets, error) {
	// The ends come first. Listed second, they could include records from after the cut.
	offsets, err := k.listAll(ctx, topic, count, func(int32) int64 { return listEnd })
	if err != nil {
		return nil, err
	}
	byTime, err := k.listAll(ctx, topic, count, c.firstMilliAfter)
	for partition, offset := range byTime {
		if offset >= 0 {
			offsets[partition] = offset
		}
	}
	return offsets, err
}

// written returns the group's commits. What lies before a partition's start cannot be waited for, and counts as written.
func (k Kafka) written(ctx context.Context, topic string, count int32) (Offsets, error) {
	written, err := k.listAll(ctx, topic, count, func(int32) int64 { return listStart })
	if err != nil {
		return nil, err
	}
	var commits kadm.OffsetResponses
	err = k.Retrier.Do(ctx, "read the group's offsets", func(ctx context.Context) (err error) {
		commits, err = k.FetchCommits(ctx)
		return err
	})
	for partition := range count {
		written[partition] = max(written[partition], commits[topic][partition].At)
	}
	return written, err
}

func (k Kafka) listAll(ctx context.Context, topic string, count int32, timestamp func(partition int32) int64) (Offsets, error) {
	var partitions []int32
	for partition := range count {
		partitions = append(partitions, partition)
	}
	listed, err := k.list(ctx, topic, partitions, timestamp)
	if err != nil {
		return nil, err
	}
	offsets := make(Offsets, count)
	for _, p := range listed {
		offsets[p.Partition] = p.Offset
	}
	return offsets, nil
}

// list is not kadm's, which takes the partitions from a cache and one timestamp for all. It sees open
// transactions too, since their records may yet be committed.
func (k Kafka) list(ctx context.Context, topic string, partitions []int32, timestamp func(partition int32) int64) (listed []kmsg.ListOffsetsResponseTopicPartition, err error) {
	wanted := kmsg.ListOffsetsRequestTopic{Topic: topic}
	for _, partition := range partitions {
		p := kmsg.NewListOffsetsRequestTopicPartition()
		p.Partition = partition
		p.Timestamp = timestamp(partition)
		wanted.Partitions = append(wanted.Partitions, p)
	}
	err = k.Retrier.Do(ctx, fmt.Sprintf("list the offsets of topic %q", topic), func(ctx context.Context) error {
		request := kmsg.NewPtrListOffsetsRequest()
		request.Topics = append(request.Topics, wanted)
		response, err := request.RequestWith(ctx, k.Admin)
		if err != nil {
			return err
		}
		listed = nil
		for _, answer := range response.Topics {
			listed = append(listed, answer.Partitions...)
		}
		for _, p := range listed {
			if err := kerr.ErrorForCode(p.ErrorCode); err != nil {
				return fmt.Errorf("partition %d: %w", p.Partition, err)
			}
		}
		return nil
	})
	return listed, err
}

// readKeys returns the keyed records between two sets of offsets, each partition's in order.
func (k Kafka) readKeys(ctx context.Context, topic string, from, to Offsets) (keyedRecords []keyedRecord, err error) {
	reader := kafkaconn.RangeReader{
		Timeout: kafkaconn.AttemptTimeout,
		Options: slices.Concat(k.Connection, []kgo.Opt{
			// An open transaction must not hold up the read. An aborted record costs a needless barrier at worst.
			kgo.FetchIsolationLevel(kgo.ReadUncommitted()),
			kgo.FetchMaxBytes(windowFetchBytes),
			kgo.FetchMaxPartitionBytes(windowFetchBytes),
		}),
	}
	seed := maphash.MakeSeed()
	// An attempt goes on from where the last one ended, so a large window need not fit into one.
	next := slices.Clone(from)
	err = k.Retrier.Do(ctx, fmt.Sprintf("read the keys of topic %q", topic), func(ctx context.Context) error {
		starts, err := k.listAll(ctx, topic, int32(len(to)), func(int32) int64 { return listStart })
		if err != nil {
			return err
		}
		var ranges []kafkaconn.Range
		for partition, end := range to {
			id := kafkaconn.TopicPartition{Topic: topic, Partition: int32(partition)}
			ranges = append(ranges, kafkaconn.Range{TopicPartition: id, From: max(next[partition], starts[partition]), To: end})
		}
		return reader.Read(ctx, ranges, func(_ int, records []*kgo.Record) error {
			for _, r := range records {
				next[r.Partition] = r.Offset + 1
				if r.Key != nil && !r.Attrs.IsControl() {
					keyedRecords = append(keyedRecords, keyedRecord{keyHash: maphash.Bytes(seed, r.Key), partition: r.Partition, milli: r.Timestamp.UnixMilli()})
				}
			}
			return nil
		})
	})
	return keyedRecords, err
}
