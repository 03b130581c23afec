package kafkaconn

import (
	"context"
	"errors"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kgo"
)

// newRangeReader reads a topic of three partitions that end at offset 5. Partition 2 starts at offset 3.
func newRangeReader(t *testing.T) RangeReader {
	cluster, err := kfake.NewCluster(kfake.NumBrokers(1), kfake.SeedTopics(3, "events"))
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(cluster.Close)
	brokers := kgo.SeedBrokers(cluster.ListenAddrs()...)
	client, err := kgo.NewClient(brokers, kgo.RecordPartitioner(kgo.ManualPartitioner()))
	if err != nil {
		t.Fatal(err)
	}
	defer client.Close()
	for i := range int32(15) {
		if err := client.ProduceSync(t.Context(), &kgo.Record{Topic: "events", Partition: i % 3}).FirstErr(); err != nil {
			t.Fatal(err)
		}
	}
	var starts kadm.Offsets
	starts.AddOffset("events", 2, 3, -1)
	if _, err := kadm.NewClient(client).DeleteRecords(t.Context(), starts); err != nil {
		t.Fatal(err)
	}
	return RangeReader{Options: []kgo.Opt{brokers, kgo.ConsumeResetOffset(kgo.NoResetOffset())}, Timeout: time.Minute, MaxRecords: 1}
}

func eventsRange(partition int32, from, to int64) Range {
	return Range{TopicPartition: TopicPartition{Topic: "events", Partition: partition}, From: from, To: to}
}

// readOffsets returns the offsets that were visited, by the index of their range. Visits of the first range return firstResult.
func readOffsets(t *testing.T, reader RangeReader, firstResult error, ranges ...Range) (map[int][]int64, error) {
	offsets := map[int][]int64{}
	err := reader.Read(t.Context(), ranges, func(index int, records []*kgo.Record) error {
		for _, record := range records {
			offsets[index] = append(offsets[index], record.Offset)
		}
		if index == 0 {
			return firstResult
		}
		return nil
	})
	return offsets, err
}

func TestRangesAreReadWithinTheirBounds(t *testing.T) {
	reader := newRangeReader(t)
	for _, maxRecords := range []int{0, 1} {
		reader.MaxRecords = maxRecords
		got, err := readOffsets(t, reader, nil, eventsRange(1, 1, 3), eventsRange(2, 5, 5), eventsRange(0, 3, 5))
		if diff := cmp.Diff(map[int][]int64{0: {1, 2}, 2: {3, 4}}, got); diff != "" || err != nil {
			t.Errorf("MaxRecords %d: %v\n%s", maxRecords, err, diff)
		}
	}
}

func TestAVisitorEndsItsRangeOrTheRead(t *testing.T) {
	reader := newRangeReader(t)
	got, err := readOffsets(t, reader, ErrSkipRest, eventsRange(0, 0, 5), eventsRange(1, 2, 5))
	if diff := cmp.Diff(map[int][]int64{0: {0}, 1: {2, 3, 4}}, got); diff != "" || err != nil {
		t.Errorf("%v\n%s", err, diff)
	}
	failure := errors.New("failure")
	got, err = readOffsets(t, reader, failure, eventsRange(0, 0, 5))
	if !errors.Is(err, failure) || len(got[0]) != 1 {
		t.Errorf("got %v, %v", got, err)
	}
}

func TestAPartitionsErrorEndsTheReadUnlessOnErrorTakesIt(t *testing.T) {
	reader := newRangeReader(t)
	ranges := []Range{eventsRange(0, 3, 5), eventsRange(2, 0, 5)}
	if _, err := readOffsets(t, reader, nil, ranges...); !errors.Is(err, kerr.OffsetOutOfRange) {
		t.Errorf("without OnError, got %v", err)
	}

	failures := map[int]error{}
	reader.OnError = func(index int, err error) { failures[index] = err }
	got, err := readOffsets(t, reader, nil, ranges...)
	if err != nil || len(got[0]) != 2 || len(failures) != 1 || !errors.Is(failures[1], kerr.OffsetOutOfRange) {
		t.Errorf("with OnError, got %v, %v and failures %v", got, err, failures)
	}
}

func TestRecordsThatNeverComeAreAnError(t *testing.T) {
	reader := newRangeReader(t)
	reader.Timeout = 200 * time.Millisecond
	var reported error
	reader.OnError = func(_ int, err error) { reported = err }
	_, err := readOffsets(t, reader, nil, eventsRange(0, 5, 6))
	if !errors.Is(err, context.DeadlineExceeded) || !errors.Is(reported, context.DeadlineExceeded) {
		t.Errorf("got %v, and OnError got %v", err, reported)
	}
}

func TestARangeEndsAtAGapLeftByCompaction(t *testing.T) {
	before, last := recordsBefore([]*kgo.Record{{Offset: 1}, {Offset: 7}}, 5)
	if len(before) != 1 || !last {
		t.Errorf("got %d record(s), last: %t", len(before), last)
	}
}
