package preflight

import (
	"context"
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"tailrace/internal/kafkaconn"
	"tailrace/internal/retry"
)

const (
	// defaultDeleteRetention is Kafka's, for brokers that do not tell theirs.
	defaultDeleteRetention = 24 * time.Hour
	// scanFetchBytes keeps a scan's memory small, however well the records compress.
	scanFetchBytes = 1 << 20
)

// cleanup is what a topic's configuration says of compaction.
type cleanup struct {
	compacted       bool
	deleteRetention time.Duration
	// unknown is why the configuration could not be read, or nil.
	unknown error
}

// describeCleanup returns only transient errors. kadm would give up at the first forbidden topic.
func describeCleanup(ctx context.Context, client *kgo.Client, topics []string) (map[string]cleanup, error) {
	request := kmsg.NewPtrDescribeConfigsRequest()
	for _, name := range topics {
		request.Resources = append(request.Resources, kmsg.DescribeConfigsRequestResource{
			ResourceType: kmsg.ConfigResourceTypeTopic,
			ResourceName: name,
			ConfigNames:  []string{"cleanup.policy", "delete.retention.ms"},
		})
	}
	cleanups := map[string]cleanup{}
	response, err := request.RequestWith(ctx, client)
	if err != nil {
		if ctx.Err() != nil || kafkaconn.IsTransient(err) {
			return nil, err
		}
		for _, name := range topics {
			cleanups[name] = cleanup{unknown: err}
		}
		return cleanups, nil
	}
	for _, resource := range response.Resources {
		err := kerr.ErrorForCode(resource.ErrorCode)
		if kerr.IsRetriable(err) {
			return nil, fmt.Errorf("topic %q: %w", resource.ResourceName, err)
		}
		c := parseCleanup(resource.Configs)
		c.unknown = err
		cleanups[resource.ResourceName] = c
	}
	return cleanups, nil
}

func parseCleanup(settings []kmsg.DescribeConfigsResponseResourceConfig) cleanup {
	c := cleanup{deleteRetention: defaultDeleteRetention}
	for _, setting := range settings {
		if setting.Value == nil {
			continue
		}
		switch setting.Name {
		case "cleanup.policy":
			c.compacted = strings.Contains(*setting.Value, "compact")
		case "delete.retention.ms":
			if ms, err := strconv.ParseInt(*setting.Value, 10, 64); err == nil {
				// "For ever" is often written as the largest number, which no Duration holds.
				c.deleteRetention = time.Duration(min(ms, math.MaxInt64/int64(time.Millisecond))) * time.Millisecond
			}
		}
	}
	return c
}

// holeSearch follows the unread records of one partition. A removed record is no older than the record
// before it, so the search ends at the first one that is too young for a tombstone after it to have expired.
type holeSearch struct {
	partition int32
	// from is the first unread offset, and next the one that the next record should have.
	from, next int64
	// horizon is the time, in Unix milliseconds, after which no tombstone can have expired.
	horizon int64
	// reachedHorizon says that the records up to a young one follow each other without a hole.
	reachedHorizon bool
}

// holeSearches returns a search, and the range that it reads, for each partition that may have lost a tombstone.
func (t *topic) holeSearches(horizon int64) (searches []*holeSearch, ranges []kafkaconn.Range) {
	// A tombstone outlives the records that it deletes by delete.retention.ms. So a table that began
	// within that time has none of those records, or will still see the tombstone.
	if !t.feedsTable() || t.stored().Since > horizon {
		return nil, nil
	}
	for _, p := range t.partitions {
		from := t.coveredTo(p)
		writtenLately := t.commitKind(p) == ownCommit && p.checkpoint.WrittenThrough() > horizon
		if from >= p.end || writtenLately {
			continue
		}
		searches = append(searches, &holeSearch{partition: p.number, from: from, next: from, horizon: horizon})
		// The last record that was read may still be there to tell its time.
		ranges = append(ranges, kafkaconn.Range{
			TopicPartition: kafkaconn.TopicPartition{Topic: t.name, Partition: p.number},
			From:           max(from-1, p.start),
			To:             p.end,
		})
	}
	return searches, ranges
}

func (s *holeSearch) visit(records []*kgo.Record) error {
	for _, record := range records {
		if record.Offset > s.next {
			return kafkaconn.ErrSkipRest
		}
		if record.Timestamp.UnixMilli() > s.horizon {
			s.reachedHorizon = true
			return kafkaconn.ErrSkipRest
		}
		s.next = record.Offset + 1
	}
	return nil
}

// compactionGaps scans the unread part of a compacted topic for offsets that may have held a tombstone.
func (g *Gate) compactionGaps(ctx context.Context, t *topic, deleteRetention time.Duration) (gaps []gap, err error) {
	reader := kafkaconn.RangeReader{
		// Aborted records would look like holes to a reader of committed ones.
		Options: append(slices.Clone(g.admin.Opts()), kgo.FetchIsolationLevel(kgo.ReadUncommitted()), kgo.FetchMaxBytes(scanFetchBytes)),
		Timeout: kafkaconn.AttemptTimeout,
	}
	var searches []*holeSearch
	var ranges []kafkaconn.Range
	what := fmt.Sprintf("look for compacted records in topic %q", t.name)
	err = g.kafka.Retries.Do(ctx, what, func(error) { g.kafka.OnRetry() }, func() error {
		searches, ranges = t.holeSearches(time.Now().Add(-deleteRetention).UnixMilli())
		err := reader.Read(ctx, ranges, func(i int, records []*kgo.Record) error { return searches[i].visit(records) })
		if err != nil && kafkaconn.IsTransient(err) {
			return fmt.Errorf("%w: %w", retry.ErrTransient, err)
		}
		return err
	})
	if err != nil {
		return nil, err
	}
	for i, s := range searches {
		stoppedAtHole := !s.reachedHorizon && s.next < ranges[i].To
		if stoppedAtHole {
			gaps = append(gaps, gap{kind: compactedAway, partition: s.partition, from: s.from})
		}
	}
	return gaps, nil
}
