package consumer

import (
	"cmp"
	"context"
	"maps"
	"regexp"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"tailrace/internal/kafkaconn"
)

// leaveTimeout bounds the wait to leave the group, which a join in progress would draw out for a minute.
const leaveTimeout = 5 * time.Second

// maxPartitionsPerCommit keeps a request below the 1 MB that a broker stores in one batch by default, even if
// each checkpoint has the 4 KB that it may. The broker refuses a larger one with UNKNOWN_SERVER_ERROR.
const maxPartitionsPerCommit = 200

// Client is what a Consumer needs of Kafka between a poll and a commit. The simulation has a model of it.
type Client interface {
	PollRecords(ctx context.Context, limit int) kgo.Fetches
	AllowRebalance()
	PauseFetchPartitions(map[string][]int32) map[string][]int32
	ResumeFetchPartitions(map[string][]int32)
	SetOffsets(map[string]map[int32]kgo.EpochOffset)
	CloseAllowingRebalance()
	Commit(ctx context.Context, commits map[kafkaconn.TopicPartition]Commit) error
}

// Commit is what is committed for one partition.
type Commit struct {
	Offset   kgo.EpochOffset
	Metadata string
}

// Connect returns the function with which New joins the group at the given brokers.
func Connect(connection []kgo.Opt) func(*Consumer) (Client, error) {
	return func(c *Consumer) (Client, error) {
		connected, disconnect := context.WithCancel(context.Background())
		client, err := kgo.NewClient(slices.Concat(connection, c.groupOptions(), []kgo.Opt{kgo.WithContext(connected)})...)
		if err != nil {
			disconnect()
			return nil, err
		}
		return groupClient{Client: client, disconnect: disconnect}, nil
	}
}

func (c *Consumer) groupOptions() []kgo.Opt {
	cfg := c.opts.Config
	sizer := newFetchSizer(c.buffer.bytesPerFetch())
	options := []kgo.Opt{
		kgo.ConsumerGroup(cfg.Kafka.Group),
		kgo.SessionTimeout(cfg.Kafka.SessionTimeout),
		kgo.HeartbeatInterval(min(3*time.Second, cfg.Kafka.SessionTimeout/3)),
		// Automatic commits could not include the checkpoint.
		kgo.DisableAutoCommit(),
		kgo.BlockRebalanceOnPoll(),
		kgo.OnPartitionsAssigned(c.Joined),
		kgo.OnOffsetsFetched(c.Assigned),
		kgo.AdjustFetchOffsetsFn(c.seek),
		kgo.OnPartitionsRevoked(c.Revoked),
		kgo.OnPartitionsLost(c.Lost),
		// By default the client would skip deleted records without a word. NoResetOffset alone
		// starts a new group at the end, whatever its documentation says.
		kgo.ConsumeResetOffset(kgo.NoResetOffset().AtStart()),
		// Without control records, the offset could never reach the end of a transactional topic.
		kgo.FetchIsolationLevel(kgo.ReadCommitted()),
		kgo.KeepControlRecords(),
		// A resumed partition waits for the fetch in progress.
		kgo.FetchMaxWait(250 * time.Millisecond),
		kgo.FetchMaxBytes(sizer.limit()),
		kgo.FetchMaxPartitionBytes(sizer.limit()),
		kgo.WithHooks(sizer),
		kgo.WithPools(&decompressionPool{sizer: sizer}),
		kgo.MaxDecompressBatchBytes(256 << 20),
	}
	if cfg.Kafka.InstanceID != "" {
		options = append(options, kgo.InstanceID(cfg.Kafka.InstanceID))
	}
	if cfg.Kafka.TopicsRegex == nil {
		topics := slices.DeleteFunc(slices.Clone(cfg.Kafka.Topics), func(topic string) bool { return !cfg.Subscribes(topic) })
		return append(options, kgo.ConsumeTopics(topics...))
	}
	excluded := []string{"^" + regexp.QuoteMeta(cfg.DLQTopic) + "$", "^" + regexp.QuoteMeta(cfg.DLQStateTopic()) + "$"}
	if cfg.Kafka.TopicsExclude != nil {
		excluded = append(excluded, cfg.Kafka.TopicsExclude.String())
	}
	return append(options, kgo.ConsumeRegex(), kgo.ConsumeTopics(cfg.Kafka.TopicsRegex.String()), kgo.ConsumeExcludeTopics(excluded...))
}

type groupClient struct {
	*kgo.Client
	disconnect context.CancelFunc
}

func (g groupClient) CloseAllowingRebalance() {
	defer g.disconnect()
	timeout := time.AfterFunc(leaveTimeout, g.disconnect)
	defer timeout.Stop()
	g.Client.CloseAllowingRebalance()
}

// Commit may store only some of the commits, as even one request may. That is safe, since each speaks only of
// its own partition, and a table's watermark is the least of its partitions'.
func (g groupClient) Commit(ctx context.Context, commits map[kafkaconn.TopicPartition]Commit) error {
	var firstErr error
	all := slices.Collect(maps.Keys(commits))
	for partitions := range slices.Chunk(all, maxPartitionsPerCommit) {
		// A partition that is refused must not hold back those of later requests.
		err := g.commitPartitions(ctx, partitions, commits)
		firstErr = cmp.Or(firstErr, err)
	}
	return firstErr
}

func (g groupClient) commitPartitions(ctx context.Context, partitions []kafkaconn.TopicPartition, commits map[kafkaconn.TopicPartition]Commit) (err error) {
	offsets := map[string]map[int32]kgo.EpochOffset{}
	for _, id := range partitions {
		if offsets[id.Topic] == nil {
			offsets[id.Topic] = map[int32]kgo.EpochOffset{}
		}
		offsets[id.Topic][id.Partition] = commits[id].Offset
	}
	ctx = kgo.PreCommitFnContext(ctx, func(request *kmsg.OffsetCommitRequest) error {
		for _, topic := range request.Topics {
			for i := range topic.Partitions {
				id := kafkaconn.TopicPartition{Topic: topic.Topic, Partition: topic.Partitions[i].Partition}
				topic.Partitions[i].Metadata = new(commits[id].Metadata)
			}
		}
		return nil
	})
	g.CommitOffsetsSync(ctx, offsets, func(_ *kgo.Client, _ *kmsg.OffsetCommitRequest, response *kmsg.OffsetCommitResponse, requestErr error) {
		err = requestErr
		if err == nil {
			err = firstPartitionError(response)
		}
	})
	return err
}

func firstPartitionError(response *kmsg.OffsetCommitResponse) error {
	for _, topic := range response.Topics {
		for _, p := range topic.Partitions {
			if err := kerr.ErrorForCode(p.ErrorCode); err != nil {
				return err
			}
		}
	}
	return nil
}
