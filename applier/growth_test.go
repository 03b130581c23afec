package applier

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"tailrace/cdc"
	"tailrace/destinations"
)

// growingTopic produces rows with a large value, and updates that leave it unchanged. Its clock makes
// the records' timestamps.
type growingTopic struct {
	*world
	partitions int
	place      func(record *kgo.Record, id, partitions int) int
	clock      time.Time
	lsn        int
	produced   int64
	// big and small are the source's rows, by id.
	big, small map[int]int
}

func byMurmur2(record *kgo.Record, _, partitions int) int {
	return kgo.StickyKeyPartitioner(nil).ForTopic(orders).Partition(record, partitions)
}

func byRemainder(_ *kgo.Record, id, partitions int) int { return id % partitions }

func newGrowingTopic(t *testing.T, partitions int) *growingTopic {
	return &growingTopic{
		world: newWorld(t, int32(partitions)), partitions: partitions, place: byRemainder,
		clock: time.Now().Add(-time.Hour), big: map[int]int{}, small: map[int]int{},
	}
}

// withoutBarrier dates a partition's first records before all others, so that it does not look added.
func withoutBarrier(records []*kgo.Record) []*kgo.Record {
	for _, r := range records {
		r.Timestamp = time.Now().Add(-time.Minute)
	}
	return records
}

func ids(count int) (all []int) {
	for id := range count {
		all = append(all, id)
	}
	return all
}

func (g *growingTopic) grow() {
	g.partitions++
	grown, err := g.admin.UpdatePartitions(g.t.Context(), g.partitions, orders)
	must(g.t, err)
	must(g.t, grown.Error())
	g.client = g.connect(kgo.RecordPartitioner(kgo.ManualPartitioner()))
	g.clock = g.clock.Add(time.Millisecond)
}

func (g *growingTopic) event(id int, big string) *kgo.Record {
	g.lsn++
	g.produced++
	g.small[id] = g.lsn
	if g.lsn%10 == 0 {
		g.clock = g.clock.Add(time.Millisecond)
	}
	record := change("u", id, g.lsn, fmt.Sprintf(`"small":%d,"big":%q`, g.lsn, big))
	record.Partition = int32(g.place(record, id, g.partitions))
	record.Timestamp = g.clock
	return record
}

func (g *growingTopic) setBig(ids ...int) {
	var records []*kgo.Record
	for _, id := range ids {
		g.big[id] = g.lsn
		records = append(records, g.event(id, fmt.Sprint("big", g.lsn)))
	}
	g.produce(records...)
}

func (g *growingTopic) leaveBig(ids ...int) {
	var records []*kgo.Record
	for _, id := range ids {
		records = append(records, g.event(id, "__debezium_unavailable_value"))
	}
	g.produce(records...)
}

func (g *growingTopic) expectMirror() {
	g.t.Helper()
	g.awaitCommitted(orders, g.produced)
	rows := strings.Fields(g.query("SELECT id, small, big FROM orders"))
	var wrong []string
	for id, big := range g.big {
		if want := fmt.Sprintf("%d,%d,big%d", id, g.small[id], big); !slices.Contains(rows, want) {
			wrong = append(wrong, want)
		}
	}
	if len(wrong) > 0 || len(rows) != len(g.big) {
		g.t.Fatalf("the mirror has %d rows of %d, and lacks %d, such as %v", len(rows), len(g.big), len(wrong), wrong[:min(len(wrong), 3)])
	}
}

// stallPartition holds every write that has a row of the partition, until release is called.
func (g *growingTopic) stallPartition(partition int32) (release func()) {
	released, release := context.WithCancel(g.t.Context())
	g.onWrite(func(ctx context.Context, batch destinations.Batch) error {
		for _, row := range batch.Rows {
			if row.Stamp.Partition != partition {
				continue
			}
			select {
			case <-released.Done():
			case <-ctx.Done():
				return ctx.Err()
			}
		}
		return nil
	})
	return release
}

func (g *growingTopic) committedIn(partition int32) int64 {
	offsets, err := g.admin.FetchOffsets(g.t.Context(), "tailrace")
	must(g.t, err)
	return max(offsets[orders][partition].At, 0)
}

// servePair returns two instances once each has a partition.
func (g *growingTopic) servePair(pairs ...string) []*instance {
	instances := []*instance{g.serve(pairs...), g.serve(pairs...)}
	eventually(g.t, "both instances have partitions", func() bool {
		groups, err := g.admin.DescribeGroups(g.t.Context(), "tailrace")
		owners := 0
		for _, member := range groups["tailrace"].Members {
			if assigned, ok := member.Assigned.AsConsumer(); ok && len(assigned.Topics) > 0 {
				owners++
			}
		}
		return err == nil && owners == 2
	})
	return instances
}

func TestUnchangedValuesSurviveAddedPartitions(t *testing.T) {
	t.Parallel()
	partitioners := map[string]func(*kgo.Record, int, int) int{"murmur2": byMurmur2, "manual": byRemainder}
	for name, place := range partitioners {
		for _, c := range []struct {
			name         string
			from, to     int
			mirroredOnce bool
			buffer       string
		}{
			{"1 to 2 while down", 1, 2, true, "67108864"},
			{"2 to 3 on a rebuild", 2, 3, false, "67108864"},
			{"1 to 4 with a full buffer", 1, 4, false, "1048576"},
		} {
			t.Run(name+" "+c.name, func(t *testing.T) {
				g := newGrowingTopic(t, c.from)
				g.place = place
				keys := ids(1200)
				if c.mirroredOnce {
					g.setBig(keys...)
					must(t, g.catchUp())
				}
				for g.partitions < c.to {
					g.setBig(keys[(g.partitions-c.from)*300:]...)
					g.grow()
					slices.Reverse(keys)
					g.leaveBig(keys...)
				}
				must(t, g.catchUp("BATCH_ROWS=200", "BUFFER_BYTES="+c.buffer))
				g.expectMirror()
			})
		}
	}
}

// With the remainder, key 4 moves from partition 0 to 1, and key 2 from 0 to the new partition.
func TestKeyMovesBetweenOldPartitionsBeforeTheNewOneHasARecord(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		recordsBetween int
		thenToNew      []int
	}{
		"both records are in the window":   {0, []int{2}},
		"the first precedes the window":    {1100, []int{2}},
		"the new partition is still empty": {0, nil},
	} {
		t.Run(name, func(t *testing.T) {
			g := newGrowingTopic(t, 2)
			g.setBig(1) // or the moved key would be partition 1's first record, and so a barrier itself
			g.setBig(slices.Repeat([]int{0}, 300)...)
			g.setBig(2, 4)
			g.setBig(slices.Repeat([]int{0}, c.recordsBetween)...)
			g.grow()
			g.leaveBig(4)
			g.leaveBig(slices.Repeat([]int{0}, 20)...)
			g.leaveBig(c.thenToNew...)
			must(t, g.catchUp("BATCH_ROWS=100"))
			g.expectMirror()
		})
	}
}

func TestKeyMovesToANewPartitionWithinAMillisecond(t *testing.T) {
	g := newGrowingTopic(t, 1)
	g.setBig(ids(302)...)
	lastRecordAt := g.clock
	g.grow()
	g.clock = lastRecordAt
	g.leaveBig(301)
	must(t, g.catchUp("BATCH_ROWS=100"))
	g.expectMirror()
}

func TestInstancesWaitForEachOtherAfterPartitionsAreAdded(t *testing.T) {
	g := newGrowingTopic(t, 2)
	instances := g.servePair("BATCH_ROWS=100", "BUFFER_BYTES=1048576")
	g.setBig(ids(10)...)
	g.awaitCommitted(orders, g.produced)

	// The owner of partition 1 keeps up, and gets moved keys before the group has heard of partition 2.
	release := g.stallPartition(0)
	keys := ids(1800)
	g.setBig(keys...)
	eventually(t, "partition 1 is written", func() bool { return g.committedIn(1) == 905 })
	g.grow()
	g.leaveBig(keys[2:]...)

	const warning = "wait for a partition that is behind"
	var waiter *instance
	eventually(t, "an instance says what it waits for", func() bool {
		for _, in := range instances {
			if in.logs.FilterMessageSnippet(warning).Len() > 0 {
				waiter = in
			}
		}
		return waiter != nil
	})
	if fields := waiter.logs.FilterMessageSnippet(warning).All()[0].ContextMap(); fields["partition"] != int32(0) {
		t.Errorf("the warning has %v, want partition 0", fields)
	}
	if status := waiter.Monitor().Status(); status.Tables[0].LagSeconds < 10 || status.BufferBytes > 1<<20 {
		t.Errorf("while waiting, the lag is %v s and the buffer has %d bytes", status.Tables[0].LagSeconds, status.BufferBytes)
	}

	must(t, waiter.stop())
	if got := g.committedIn(1); got != 905 {
		t.Fatalf("a shutdown took partition 1 to offset %d, past the barrier at 905", got)
	}
	g.serve("BATCH_ROWS=100", "BUFFER_BYTES=1048576")
	release()
	g.expectMirror()
}

func TestBarrierIsReachedOverAbortedAndTrimmedRecords(t *testing.T) {
	g := newGrowingTopic(t, 2)
	g.setBig(slices.Repeat([]int{1}, 5)...)
	var starts kadm.Offsets
	starts.Add(kadm.Offset{Topic: orders, Partition: 1, At: 5})
	trimmed, err := g.admin.DeleteRecords(t.Context(), starts)
	must(t, err)
	must(t, trimmed.Error())
	delete(g.big, 1)
	g.setBig(slices.Repeat([]int{0}, 300)...)
	g.setBig(2)

	// The aborted record is the last before the barrier, and its marker has the broker's time, which is later.
	producer := g.connect(kgo.TransactionalID("source"), kgo.RecordPartitioner(kgo.ManualPartitioner()))
	must(t, producer.BeginTransaction())
	must(t, producer.ProduceSync(t.Context(), g.event(6, "aborted")).FirstErr())
	must(t, producer.EndTransaction(t.Context(), kgo.TryAbort))
	g.produced++
	g.grow()
	g.leaveBig(2)
	must(t, g.catchUp("BATCH_ROWS=100"))
	g.expectMirror()
}

func TestNewGroupNeedsFewWritesForManyPartitions(t *testing.T) {
	const partitions = 40
	g := newGrowingTopic(t, partitions)
	for _, id := range ids(2 * partitions) {
		g.clock = g.clock.Add(time.Millisecond)
		g.setBig(id)
	}
	must(t, g.catchUp())
	g.expectMirror()
	if writes, _ := g.calls(); writes > partitions/4 {
		t.Errorf("%d partitions took %d writes", partitions, writes)
	}
}

func TestCommitFromADeletedTopicPassesNoBarrier(t *testing.T) {
	g := newGrowingTopic(t, 1)
	g.setBig(ids(400)...)
	must(t, g.catchUp())
	commits, err := g.admin.FetchOffsets(t.Context(), "tailrace")
	must(t, err)

	g.recreate(nil)
	g.admin = kadm.NewClient(g.client)
	g.produced = 0
	g.setBig(ids(300)...)
	g.grow()
	g.leaveBig(299)
	// An instance that is stopping may commit once more.
	must(t, g.admin.CommitAllOffsets(t.Context(), "tailrace", commits.Offsets()))
	accept := g.expectGap("deleted and recreated")

	// The old commit stays in place until the new partition is written.
	written, markWritten := context.WithCancel(t.Context())
	g.onWrite(func(_ context.Context, batch destinations.Batch) error {
		if slices.ContainsFunc(batch.Rows, func(row cdc.Row) bool { return row.Stamp.Partition == 1 }) {
			markWritten()
		}
		return nil
	})
	g.cluster.ControlKey(int16(kmsg.OffsetCommit), func(kmsg.Request) (kmsg.Response, error, bool) {
		g.cluster.SleepControl(func() { <-written.Done() })
		return nil, nil, false
	})
	must(t, g.catchUp(accept, "BATCH_ROWS=100"))
	g.expectMirror()
}
