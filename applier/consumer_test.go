package applier

import (
	"context"
	"fmt"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"tailrace/destinations"
)

func TestNewGroupStartsAtTheEarliestOffset(t *testing.T) {
	w := newWorld(t, 2)
	w.produce(inserts(1, 3)...)
	w.produce(to(orders, 1, inserts(4, 5))...)
	must(t, w.catchUp("FLUSH_INTERVAL=1h"))
	w.expect("SELECT id, _cdc_partition, _cdc_offset FROM orders ORDER BY id", "1,0,0 2,0,1 3,0,2 4,1,0 5,1,1")
	w.expectCommitted(5)
}

func TestBatchesSealByRowsAndByBytes(t *testing.T) {
	for _, limit := range []string{"BATCH_ROWS=4", "BATCH_BYTES=7000"} {
		t.Run(limit, func(t *testing.T) {
			w := newWorld(t, 1)
			w.produce(inserts(1, 9)...)
			in := w.serve("FLUSH_INTERVAL=1h", limit)
			w.awaitCommitted(orders, 8)
			w.expect("SELECT count(*), count(DISTINCT _cdc_written_at) FROM orders", "8,2")
			// The open batch is written on the way out.
			must(t, in.stop())
			w.expect("SELECT count(*) FROM orders", "9")
			w.expectCommitted(9)
		})
	}
}

func TestNextBatchFillsDuringAWriteAndPartitionsShareOne(t *testing.T) {
	w := newWorld(t, 2)
	stalled, release := w.stall("orders")
	var fetched atomic.Int64
	w.cluster.Fault(kfake.Fault{Keys: []kmsg.Key{kmsg.Fetch}, Observe: true, Count: -1, When: func(r kmsg.Request) bool {
		var sum int64
		for _, topic := range r.(*kmsg.FetchRequest).Topics {
			for _, p := range topic.Partitions {
				sum += p.FetchOffset
			}
		}
		fetched.Store(max(sum, fetched.Load()))
		return false
	}})
	w.produce(inserts(1, 1)...)
	w.serve()
	<-stalled
	w.produce(append(inserts(2, 50), withoutBarrier(to(orders, 1, inserts(51, 100)))...)...)
	eventually(t, "the rest is fetched", func() bool { return fetched.Load() >= 50 })
	time.Sleep(time.Second)
	w.expectCommitted(0)
	_, describedBefore := w.calls()
	release()
	w.awaitCommitted(orders, 100)
	if writes, describes := w.calls(); writes != 2 || describes != describedBefore {
		t.Errorf("%d writes and %d more describes, want 2 and 0", writes, describes-describedBefore)
	}
}

func TestStalledTableStaysInTheBudgetAndOthersFlow(t *testing.T) {
	const customers, budget, records = "shop.public.customers", 1 << 20, 4000
	w := newWorld(t, 1, customers)
	stalled, release := w.stall("orders")
	uncompressed := w.connect(kgo.RecordPartitioner(kgo.ManualPartitioner()), kgo.ProducerBatchCompression(kgo.NoCompression()), kgo.ProducerBatchMaxBytes(32<<10))
	var backlog []*kgo.Record
	for id := range records {
		backlog = append(backlog, change("c", id, id+1, `"pad":"`+strings.Repeat("x", 2000)+`"`))
	}
	must(t, uncompressed.ProduceSync(t.Context(), backlog...).FirstErr())
	var furthest atomic.Int64
	ordersID := w.cluster.TopicInfo(orders).TopicID
	w.cluster.Fault(kfake.Fault{Keys: []kmsg.Key{kmsg.Fetch}, Observe: true, Count: -1, When: func(r kmsg.Request) bool {
		for _, topic := range r.(*kmsg.FetchRequest).Topics {
			if topic.TopicID == ordersID {
				furthest.Store(max(furthest.Load(), topic.Partitions[0].FetchOffset))
			}
		}
		return false
	}})
	w.serve("KAFKA_TOPICS="+orders+","+customers, fmt.Sprint("BUFFER_BYTES=", budget))
	<-stalled
	for round := range 5 {
		w.produce(to(customers, 0, inserts(round*10+1, round*10+10))...)
		w.awaitCommitted(customers, int64(round*10+10))
		time.Sleep(200 * time.Millisecond)
	}
	if held := furthest.Load() * int64(len(backlog[0].Value)); held < budget/4 || held > budget {
		t.Errorf("%d bytes were fetched for the stalled table, with a budget of %d", held, budget)
	}
	release()
	w.awaitCommitted(orders, records)
	w.expect("SELECT count(*) FROM orders", fmt.Sprint(records))
}

func TestDestinationCanStretchTheInterval(t *testing.T) {
	w := newWorld(t, 1)
	w.pause = time.Hour
	w.produce(inserts(1, 2)...)
	in := w.serve("BATCH_ROWS=1")
	w.awaitCommitted(orders, 1)
	time.Sleep(500 * time.Millisecond)
	w.expectCommitted(1)
	must(t, in.stop())
	w.expectCommitted(2)
}

func TestShutdownGivesUpOnAStalledWrite(t *testing.T) {
	w := newWorld(t, 1)
	stalled, _ := w.stall("orders")
	w.produce(inserts(1, 3)...)
	in := w.serve("SHUTDOWN_TIMEOUT=100ms")
	<-stalled
	must(t, in.stop())
	in.awaitLog("events unwritten")
	w.expectCommitted(0)
}

func TestInterruptedCatchUpIsNotSuccess(t *testing.T) {
	w := newWorld(t, 1)
	stalled, _ := w.stall("orders")
	w.produce(inserts(1, 3)...)
	in := w.start(RunOptions{UntilCaughtUp: true}, "SHUTDOWN_TIMEOUT=0s")
	<-stalled
	wantError(t, in.stop(), "before the group had caught up")
}

func TestRevokeFinishesAndCommitsTheWriteInFlight(t *testing.T) {
	w := newWorld(t, 2)
	first := w.serve("FLUSH_INTERVAL=1s")
	first.awaitLog("partitions assigned")
	stalled, release := w.stall("orders")
	w.produce(append(inserts(1, 10), withoutBarrier(to(orders, 1, inserts(11, 20)))...)...)
	<-stalled
	second := w.serve()
	// Longer than a heartbeat, so the first member has heard of the rebalance.
	time.Sleep(3 * time.Second)
	if first.logs.FilterMessage("partitions revoked").Len() > 0 {
		t.Fatal("a partition was given up while its write was in progress")
	}
	release()
	first.awaitLog("partitions revoked")
	w.expectCommitted(20)

	w.produce(append(inserts(21, 25), to(orders, 1, inserts(26, 30))...)...)
	w.awaitCommitted(orders, 30)
	w.expect("SELECT count(*), count(DISTINCT id) FROM orders", "30,30")
	if a, b := first.Stats(), second.Stats(); a != (Stats{Applied: 25}) || b != (Stats{Applied: 5}) {
		t.Errorf("the members did %+v and %+v, want 25 and 5 applied and nothing twice", a, b)
	}
}

func TestLostPartitionsCancelTheWriteAndCommitNothing(t *testing.T) {
	w := newWorld(t, 1)
	var attempts atomic.Int32
	stalled, retried, proceed := make(chan struct{}), make(chan struct{}), make(chan struct{})
	w.onWrite(func(ctx context.Context, _ destinations.Batch) error {
		switch attempts.Add(1) {
		case 1:
			close(stalled)
			<-ctx.Done()
			return ctx.Err()
		case 2:
			close(retried)
			<-proceed
		}
		return nil
	})
	w.produce(inserts(1, 5)...)
	in := w.serve()
	<-stalled
	w.cluster.Fault(kfake.Fault{Keys: []kmsg.Key{kmsg.Heartbeat}, Err: kerr.UnknownMemberID})
	in.awaitLog("partitions lost")
	<-retried
	w.expectCommitted(0)
	close(proceed)
	w.awaitCommitted(orders, 5)
	w.expect("SELECT count(*) FROM orders", "5")
}

func TestRegexFindsNewTopicsButNeverTheDeadLetters(t *testing.T) {
	w := newWorld(t, 1, "other."+orders+".copy")
	w.produce(change("c", 1, 1, ""), garbage())
	w.produce(to("other."+orders+".copy", 0, inserts(1, 1))...)
	in := w.serve("KAFKA_TOPICS=", `KAFKA_TOPICS_REGEX=shop\.public\.\w+|.*dlq`)
	w.awaitCommitted(orders, 2)
	must(t, w.cluster.CreateTopic("shop.public.later", 1, nil))
	w.produce(to("shop.public.later", 0, inserts(1, 2))...)
	w.awaitCommitted("shop.public.later", 2)
	must(t, in.stop())
	w.expect("SELECT table_name FROM duckdb_tables() WHERE NOT contains(table_name, '__') ORDER BY 1", "later orders")
	if stats := in.Stats(); stats.Bad != 1 {
		t.Errorf("%d bad events, want 1", stats.Bad)
	}
}

func TestAbortedTransactionsAreSkippedAndPassed(t *testing.T) {
	w := newWorld(t, 1)
	producer := w.connect(kgo.TransactionalID("source"))
	for i, outcome := range []kgo.TransactionEndTry{kgo.TryCommit, kgo.TryAbort} {
		must(t, producer.BeginTransaction())
		must(t, producer.ProduceSync(t.Context(), inserts(i+1, i+1)...).FirstErr())
		must(t, producer.EndTransaction(t.Context(), outcome))
	}
	must(t, w.catchUp())
	w.expect("SELECT id FROM orders", "1")
	w.expectCommitted(4)
}

func TestTombstoneOfAStaleDeleteIsIgnoredAcrossARestart(t *testing.T) {
	w := newWorld(t, 1)
	w.produce(change("c", 1, 30, `"n":1`), change("c", 2, 31, `"n":1`), change("d", 1, 20, ""))
	must(t, w.catchUp())
	w.produce(tombstone(1), tombstone(2))
	must(t, w.catchUp())
	w.expect("SELECT id FROM orders", "1")
}

func TestShutdownDoesNotWaitForAJoinThatHangs(t *testing.T) {
	w := newWorld(t, 1)
	joining, over := make(chan struct{}), make(chan struct{})
	defer close(over)
	w.cluster.ControlKey(int16(kmsg.JoinGroup), func(kmsg.Request) (kmsg.Response, error, bool) {
		close(joining)
		w.cluster.DropControl()
		w.cluster.SleepControl(func() { <-over })
		return nil, nil, false
	})
	in := w.serve()
	<-joining
	started := time.Now()
	if must(t, in.stop()); time.Since(started) > 30*time.Second {
		t.Errorf("stopping took %s", time.Since(started))
	}
}
