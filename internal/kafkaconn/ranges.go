package kafkaconn

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"
)

// Range is the offsets of one partition from From up to To, which is exclusive. To must not be beyond
// the partition's last stable offset, or the reader would wait for records that may never come.
type Range struct {
	TopicPartition
	From, To int64
}

// ErrSkipRest is what a visitor returns to end its range early. It is no failure, and the other ranges go on.
var ErrSkipRest = errors.New("skip the rest of the range")

// RangeReader reads fixed ranges of offsets. It joins no group and commits nothing.
type RangeReader struct {
	// Options reach the brokers. They may also size the fetches, and say what happens when an offset is gone.
	Options []kgo.Opt
	// Timeout is the longest wait for the next records.
	Timeout time.Duration
	// MaxRecords, unless 0, is the most records that one visit gets.
	MaxRecords int
	// OnError, if set, is told of each range that cannot be read to its end, and one partition's
	// error does not stop the others. Without it, the first error ends the read.
	OnError func(index int, err error)
}

// ReadCommittedOptions make a client read what committed transactions wrote, up to a known offset.
func ReadCommittedOptions() []kgo.Opt {
	return []kgo.Opt{
		kgo.FetchIsolationLevel(kgo.ReadCommitted()),
		// A transactional partition ends in a control record. Without it, the end would never be seen.
		kgo.KeepControlRecords(),
		kgo.MaxDecompressBatchBytes(256 << 20),
	}
}

// Read passes visit the records of each range in order, control records included, with the range's
// index. A partition may have only one range. An error of visit ends the read, and is returned as it is.
func (r RangeReader) Read(ctx context.Context, ranges []Range, visit func(index int, records []*kgo.Record) error) error {
	read := &rangeRead{reader: r, ranges: ranges, visit: visit, unfinished: map[TopicPartition]int{}}
	for index, wanted := range ranges {
		if wanted.From < wanted.To {
			read.unfinished[wanted.TopicPartition] = index
		}
	}
	if len(read.unfinished) == 0 {
		return nil
	}

	err := read.run(ctx)
	if err != nil && r.OnError != nil {
		for _, index := range read.unfinished {
			r.OnError(index, err)
		}
	}
	return err
}

// rangeRead is one call of Read.
type rangeRead struct {
	reader RangeReader
	ranges []Range
	visit  func(index int, records []*kgo.Record) error
	// unfinished has the index of each range that is still being read.
	unfinished map[TopicPartition]int
}

func (r *rangeRead) run(ctx context.Context) error {
	client, err := r.connect()
	if err != nil {
		return err
	}
	defer client.Close()

	for len(r.unfinished) > 0 {
		fetches, err := r.poll(ctx, client)
		if err != nil {
			return err
		}
		fetches.EachPartition(func(fetched kgo.FetchTopicPartition) {
			if err == nil {
				err = r.deliver(client, fetched)
			}
		})
		if err != nil {
			return err
		}
	}
	return nil
}

func (r *rangeRead) connect() (*kgo.Client, error) {
	starts := map[string]map[int32]kgo.Offset{}
	for id, index := range r.unfinished {
		if starts[id.Topic] == nil {
			starts[id.Topic] = map[int32]kgo.Offset{}
		}
		starts[id.Topic][id.Partition] = kgo.NewOffset().At(r.ranges[index].From)
	}
	own := []kgo.Opt{kgo.ConsumePartitions(starts), kgo.FetchMaxWait(100 * time.Millisecond)}
	return kgo.NewClient(slices.Concat(ReadCommittedOptions(), own, r.reader.Options)...)
}

func (r *rangeRead) poll(ctx context.Context, client *kgo.Client) (kgo.Fetches, error) {
	ctx, cancel := context.WithTimeout(ctx, r.reader.Timeout)
	defer cancel()
	fetches := client.PollRecords(ctx, r.reader.MaxRecords)
	if err := ctx.Err(); err != nil {
		return nil, fmt.Errorf("no records came: %w", err)
	}
	if r.reader.OnError == nil {
		return fetches, fetches.Err()
	}
	return fetches, nil
}

// deliver visits the fetched records that are in their range, and stops fetching a range that is finished.
func (r *rangeRead) deliver(client *kgo.Client, fetched kgo.FetchTopicPartition) error {
	id := TopicPartition{Topic: fetched.Topic, Partition: fetched.Partition}
	index, wanted := r.unfinished[id]
	if !wanted {
		return nil
	}

	records, finished := recordsBefore(fetched.Records, r.ranges[index].To)
	if len(records) > 0 {
		err := r.visit(index, records)
		if errors.Is(err, ErrSkipRest) {
			finished = true
		} else if err != nil {
			return err
		}
	}
	// Without OnError, poll has returned this error already.
	if fetched.Err != nil {
		r.reader.OnError(index, fetched.Err)
		finished = true
	}
	if finished {
		delete(r.unfinished, id)
		client.PauseFetchPartitions(map[string][]int32{id.Topic: {id.Partition}})
	}
	return nil
}

// recordsBefore returns the records that lie before end, and whether they are the last that do.
func recordsBefore(records []*kgo.Record, end int64) (before []*kgo.Record, last bool) {
	for i, record := range records {
		if record.Offset >= end {
			return records[:i], true
		}
		if record.Offset == end-1 {
			return records[:i+1], true
		}
	}
	return records, false
}
