package kafkaconn

import (
	"context"
	"encoding/base64"
	"errors"
	"fmt"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
)

// TopicPartition identifies a partition.
type TopicPartition struct {
	Topic     string
	Partition int32
}

// PartitionOf returns the partition that a record came from.
func PartitionOf(record *kgo.Record) TopicPartition {
	return TopicPartition{Topic: record.Topic, Partition: record.Partition}
}

// TopicID returns the topic's id as Kafka's tools print it, or "" if the brokers are too old to have ids.
func TopicID(topic kadm.TopicDetail) string {
	if topic.ID == (kadm.TopicID{}) {
		return ""
	}
	return base64.RawURLEncoding.EncodeToString(topic.ID[:])
}

// DescribeRecord says where a record is, for messages.
func DescribeRecord(record *kgo.Record) string {
	return fmt.Sprintf("offset %d of partition %d of topic %q", record.Offset, record.Partition, record.Topic)
}

// FetchCommits returns a group's committed offsets. A group that does not exist has none.
func FetchCommits(ctx context.Context, admin *kadm.Client, group string) (kadm.OffsetResponses, error) {
	commits, err := admin.FetchOffsets(ctx, group)
	if err == nil {
		err = commits.Error()
	}
	if errors.Is(err, kerr.GroupIDNotFound) {
		return nil, nil
	}
	return commits, err
}

// AllListed wraps a call that lists offsets, and makes an error of any partition an error of the call.
func AllListed(offsets kadm.ListedOffsets, err error) (kadm.ListedOffsets, error) {
	if err == nil {
		err = offsets.Error()
	}
	return offsets, err
}
