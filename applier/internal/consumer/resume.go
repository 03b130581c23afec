package consumer

import (
	"context"

	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"tailrace/applier/internal/events"
	"tailrace/applier/internal/preflight"
	"tailrace/internal/kafkaconn"
	"tailrace/internal/watermark"
)

type resumptions map[kafkaconn.TopicPartition]preflight.Resumption

// admit asks the gate where assigned partitions go on. It stops the consumer if they must not.
func (c *Consumer) admit(ctx context.Context, topics []kmsg.OffsetFetchResponseGroupTopic) (preflight.Admitted, error) {
	if c.opts.Gate == nil {
		return preflight.Admitted{}, nil
	}
	var assigned []kafkaconn.TopicPartition
	for _, topic := range topics {
		for _, commit := range topic.Partitions {
			assigned = append(assigned, kafkaconn.TopicPartition{Topic: topic.Topic, Partition: commit.Partition})
		}
	}
	c.refreshRequests(ctx) // the last owner may have confirmed a pause a moment ago
	admitted, err := c.opts.Gate.Resume(ctx, assigned)
	if err != nil && ctx.Err() != nil {
		return admitted, ctx.Err() // the next rebalance has begun, and asks again
	}
	c.failUnlessDone(ctx, err)
	return admitted, err
}

func newPartition(id kafkaconn.TopicPartition, commit kmsg.OffsetFetchResponseGroupTopicPartition, all resumptions) (p *partition, err error) {
	p = &partition{TopicPartition: id, next: kgo.EpochOffset{Epoch: -1, Offset: max(commit.Offset, 0)}}
	resumption, found := all[id]
	if !found {
		if commit.Metadata != nil {
			p.checkpoint, err = events.ParseCheckpoint(*commit.Metadata)
		}
		return p, err
	}
	p.resume(resumption)
	p.seekTo = &resumption.Offset
	return p, nil
}

// resume sets where the partition goes on. Its queue must be empty.
func (p *partition) resume(r preflight.Resumption) {
	p.next = kgo.EpochOffset{Epoch: -1, Offset: r.Offset}
	p.checkpoint = r.Checkpoint
	p.tracker = watermark.Tracker{}
	p.resumes++
	switch {
	case r.ReplacesCommit:
		p.commit = commitDue
	case r.LacksCommit:
		p.commit = neverCommitted
	default:
		p.commit = committed
	}
}

// seek has the client fetch from the very offsets that the gate allowed. Left to find a partition's start
// by itself, it would skip what has been deleted since. The client calls seek after Assigned.
func (c *Consumer) seek(_ context.Context, offsets map[string]map[int32]kgo.Offset) (map[string]map[int32]kgo.Offset, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	for topic, partitions := range offsets {
		for number := range partitions {
			p := c.partitions[kafkaconn.TopicPartition{Topic: topic, Partition: number}]
			if p != nil && p.seekTo != nil {
				partitions[number] = kgo.NewOffset().At(*p.seekTo).WithEpoch(-1)
			}
		}
	}
	return offsets, nil
}
