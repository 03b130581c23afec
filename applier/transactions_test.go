package applier

import (
	"slices"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"tailrace/internal/metrics"
)

// holdBack writes one readable record, one in a transaction, and eight behind that.
func (w *world) holdBack() (commit func()) {
	w.produce(inserts(1, 1)...)
	producer := w.connect(kgo.TransactionalID("source"), kgo.RecordPartitioner(kgo.ManualPartitioner()))
	must(w.t, producer.BeginTransaction())
	must(w.t, producer.ProduceSync(w.t.Context(), inserts(2, 2)...).FirstErr())
	w.produce(inserts(3, 10)...)
	return func() { must(w.t, producer.EndTransaction(w.t.Context(), kgo.TryCommit)) }
}

func TestRecordsBehindAnOpenTransactionCountInLag(t *testing.T) {
	w := newWorld(t, 1)
	commit := w.holdBack()
	in := w.serve()
	in.awaitTable("the held records show", func(t metrics.Table) bool { return behind(t) == 9 && t.LagSeconds > 1 })
	commit()
	in.awaitTable("it has caught up", func(t metrics.Table) bool { return behind(t) == 0 && t.LagSeconds == 0 })
	w.expect("SELECT count(*) FROM orders", "10")
}

func TestCatchingUpWarnsOfATransactionThatStaysOpen(t *testing.T) {
	w := newWorld(t, 1)
	w.holdBack()
	in := w.start(RunOptions{UntilCaughtUp: true})
	must(t, in.wait())
	w.expect("SELECT count(*) FROM orders", "1")
	if in.logs.FilterMessageSnippet("only as far as an open Kafka transaction").Len() != 1 {
		t.Errorf("the log is %v", in.logs.All())
	}
}

func TestCatchingUpWaitsForAShortTransaction(t *testing.T) {
	w := newWorld(t, 1)
	commit := w.holdBack()
	// The first listing of stable offsets has been answered by the time the second arrives.
	listings := make(chan struct{}, 2)
	w.cluster.ControlKey(kmsg.ListOffsets.Int16(), func(request kmsg.Request) (kmsg.Response, error, bool) {
		if request.(*kmsg.ListOffsetsRequest).IsolationLevel == 1 && len(listings) < cap(listings) {
			listings <- struct{}{}
		}
		return nil, nil, false
	})
	in := w.start(RunOptions{UntilCaughtUp: true})
	eventually(t, "it has seen the transaction", func() bool { return len(listings) == cap(listings) })
	commit()
	must(t, in.wait())
	w.expect("SELECT count(*) FROM orders", "10")
	if in.logs.FilterMessageSnippet("transaction").Len() > 0 {
		t.Errorf("the log is %v", in.logs.All())
	}
}

func TestCatchingUpStopsAtABarrierBehindAnOpenTransaction(t *testing.T) {
	w := newWorld(t, 3)
	early := withoutBarrier(to(orders, 1, inserts(11, 11)))
	w.produce(early...)
	commit := w.holdBack()
	late := slices.Concat(to(orders, 2, inserts(12, 12)), to(orders, 1, inserts(13, 13)))
	for i, record := range late {
		record.Timestamp = time.Now().Add(time.Duration(i+1) * time.Second)
	}
	w.produce(late...)
	must(t, w.catchUp())
	w.expect(orderIDs, "1 11")
	commit()
	must(t, w.catchUp())
	w.expect("SELECT count(*) FROM orders", "13")
}
