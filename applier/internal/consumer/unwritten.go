package consumer

import (
	"context"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"tailrace/internal/kafkaconn"
)

const (
	// maxRecordReads bounds the partitions of which one overview fetches a record.
	maxRecordReads    = 32
	recordReadTimeout = 2 * time.Second
)

// findOldestUnwritten finds the Kafka timestamp of each partition's first unwritten record. The time of the
// last written one will not do, since a table may have been idle for days in between. The brokers' time
// index usually tells it, so that no record is fetched. After an error the time stays unknown.
func (c *Consumer) findOldestUnwritten(ctx context.Context, partitions map[kafkaconn.TopicPartition]*groupPartition) {
	var outOfOrder []*groupPartition
	for id, found := range c.searchTimeIndex(ctx, partitions) {
		p := partitions[id]
		if p != nil && !p.takeFirstNewer(found) && len(outOfOrder) < maxRecordReads {
			outOfOrder = append(outOfOrder, p)
		}
	}
	c.readOldestUnwritten(ctx, outOfOrder)
}

// indexedRecord is what a time index holds of a record. Its offset is negative if there is no such record.
type indexedRecord struct {
	offset int64
	time   time.Time
}

// searchTimeIndex finds, for each partition that lacks a time, the first record newer than the last written.
func (c *Consumer) searchTimeIndex(ctx context.Context, partitions map[kafkaconn.TopicPartition]*groupPartition) map[kafkaconn.TopicPartition]indexedRecord {
	searches := map[string][]kmsg.ListOffsetsRequestTopicPartition{}
	for _, p := range partitions {
		if !p.lacksTime() {
			continue
		}
		search := kmsg.NewListOffsetsRequestTopicPartition()
		search.Partition = p.Partition
		search.Timestamp = max(p.newestWritten.UnixMilli()+1, 0)
		searches[p.Topic] = append(searches[p.Topic], search)
	}
	if len(searches) == 0 {
		return nil
	}
	request := kmsg.NewPtrListOffsetsRequest()
	for topic, ofTopic := range searches {
		request.Topics = append(request.Topics, kmsg.ListOffsetsRequestTopic{Topic: topic, Partitions: ofTopic})
	}

	found := map[kafkaconn.TopicPartition]indexedRecord{}
	for _, shard := range c.opts.Admin.RequestSharded(ctx, request) {
		response, answered := shard.Resp.(*kmsg.ListOffsetsResponse)
		if !answered || shard.Err != nil {
			continue
		}
		for _, topic := range response.Topics {
			for _, p := range topic.Partitions {
				if p.ErrorCode == 0 {
					id := kafkaconn.TopicPartition{Topic: topic.Topic, Partition: p.Partition}
					found[id] = indexedRecord{offset: p.Offset, time: time.UnixMilli(p.Timestamp)}
				}
			}
		}
	}
	return found
}

// takeFirstNewer takes the first record that is newer than the last written. It reports false if that
// record is written itself, and so says nothing of the unwritten ones.
func (p *groupPartition) takeFirstNewer(first indexedRecord) (conclusive bool) {
	exists := first.offset >= 0
	switch {
	case exists && first.offset < p.next:
		return false
	case exists && first.offset == p.next:
		p.oldestUnwritten = first.time
	case !p.newestWritten.IsZero():
		p.oldestUnwritten = p.newestWritten // the next record is no newer than that
	case exists:
		p.next = first.offset // the partition starts there
		p.oldestUnwritten = first.time
	default:
		p.next = p.end // retention has left nothing
	}
	return true
}

// readOldestUnwritten fetches the first unwritten record of each partition.
func (c *Consumer) readOldestUnwritten(ctx context.Context, partitions []*groupPartition) {
	ranges := make([]kafkaconn.Range, len(partitions))
	for i, p := range partitions {
		ranges[i] = kafkaconn.Range{TopicPartition: p.TopicPartition, From: p.next, To: p.end}
	}
	// An open transaction would hide the record. A broker sends a whole batch, however low the limit.
	own := []kgo.Opt{kgo.FetchIsolationLevel(kgo.ReadUncommitted()), kgo.FetchMaxPartitionBytes(16 << 10)}
	reader := kafkaconn.RangeReader{
		Options: append(own, c.opts.Admin.Opts()...),
		Timeout: recordReadTimeout,
		OnError: func(int, error) {}, // the next overview tries again
	}
	_ = reader.Read(ctx, ranges, func(index int, records []*kgo.Record) error {
		partitions[index].oldestUnwritten = records[0].Timestamp
		return kafkaconn.ErrSkipRest
	})
}
