package check

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"
)

type partitionID struct {
	topic     string
	partition int32
}

// span is up to count records from the offset from, and before until.
type span struct{ from, until, count int64 }

// spans divides a partition's share between the records that the group would read next and the
// newest, which have the latest columns. The two do not overlap.
func spans(start, next, end, share int64) (upcoming, newest span) {
	half := share / 2
	newest = span{max(start, end-(share-half)), end, share - half}
	return span{next, newest.from, half}, newest
}

// sample is some records of a topic, in the order of their partitions.
type sample struct {
	records    []*kgo.Record
	partitions int
	// behind counts the offsets that the group has yet to read.
	behind int64
	err    error
}

func (k *kafka) samples(ctx context.Context, topics []string, size int) map[string]*sample {
	listing, cancel := context.WithTimeout(ctx, stepTimeout)
	defer cancel()
	starts, startsErr := k.admin.ListStartOffsets(listing, topics...)
	ends, endsErr := k.admin.ListCommittedOffsets(listing, topics...)
	samples := map[string]*sample{}
	upcoming, newest := map[partitionID]span{}, map[partitionID]span{}
	for _, topic := range topics {
		s := &sample{partitions: len(ends[topic])}
		if samples[topic] = s; len(starts[topic]) == 0 || s.partitions == 0 {
			s.err = errors.Join(startsErr, endsErr)
		}
		for _, start := range starts[topic] {
			end, listed := ends.Lookup(topic, start.Partition)
			if err := firstError(start, end, listed); err != nil {
				s.err = fmt.Errorf("partition %d: %w", start.Partition, err)
				continue
			}
			next := start.Offset
			if commit, committed := k.commits.Lookup(topic, start.Partition); committed {
				next = min(max(next, commit.At), end.Offset)
			}
			s.behind += end.Offset - next
			id := partitionID{topic, start.Partition}
			upcoming[id], newest[id] = spans(start.Offset, next, end.Offset, int64((size+s.partitions-1)/s.partitions))
		}
	}
	k.read(ctx, upcoming, samples)
	k.read(ctx, newest, samples)
	return samples
}

func firstError(start, end kadm.ListedOffset, endListed bool) error {
	switch {
	case start.Err != nil:
		return start.Err
	case !endListed:
		return errors.New("its end is not known")
	}
	return end.Err
}

// read is no member of the group, and commits nothing.
func (k *kafka) read(ctx context.Context, wanted map[partitionID]span, into map[string]*sample) {
	offsets := map[string]map[int32]kgo.Offset{}
	for id, s := range wanted {
		if s.count == 0 || s.from >= s.until {
			delete(wanted, id)
			continue
		}
		if offsets[id.topic] == nil {
			offsets[id.topic] = map[int32]kgo.Offset{}
		}
		offsets[id.topic][id.partition] = kgo.NewOffset().At(s.from)
	}
	if len(wanted) == 0 {
		return
	}
	client, err := kgo.NewClient(slices.Concat(k.connection, []kgo.Opt{
		kgo.ConsumePartitions(offsets),
		// Without control records, a transactional topic would never be read to its end.
		kgo.FetchIsolationLevel(kgo.ReadCommitted()), kgo.KeepControlRecords(),
		kgo.FetchMaxWait(100 * time.Millisecond), kgo.FetchMaxBytes(8 << 20), kgo.MaxDecompressBatchBytes(256 << 20),
	})...)
	if err == nil {
		defer client.Close()
		err = poll(ctx, client, wanted, into)
	}
	for id := range wanted {
		into[id.topic].err = fmt.Errorf("partition %d: %w", id.partition, err)
	}
}

// poll takes partitions out of wanted as it is done with them.
func poll(ctx context.Context, client *kgo.Client, wanted map[partitionID]span, into map[string]*sample) error {
	for len(wanted) > 0 {
		waiting, cancel := context.WithTimeout(ctx, stepTimeout)
		fetches := client.PollFetches(waiting)
		err := waiting.Err()
		if cancel(); err != nil {
			return fmt.Errorf("no records came: %w", err)
		}
		fetches.EachPartition(func(fetched kgo.FetchTopicPartition) {
			id := partitionID{fetched.Topic, fetched.Partition}
			s, open := wanted[id]
			if !open {
				return
			}
			for _, record := range fetched.Records {
				if s.count > 0 && record.Offset < s.until {
					into[id.topic].records, s.count = append(into[id.topic].records, record), s.count-1
				}
				s.from = record.Offset + 1
			}
			if fetched.Err != nil {
				into[id.topic].err = fmt.Errorf("partition %d: %w", id.partition, fetched.Err)
			}
			if wanted[id] = s; s.count == 0 || s.from >= s.until || fetched.Err != nil {
				delete(wanted, id)
				client.PauseFetchPartitions(map[string][]int32{id.topic: {id.partition}})
			}
		})
	}
	return nil
}
