package applier

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"tailrace/destinations"
	"tailrace/internal/kafkaconn"
	"tailrace/internal/metrics"
	"tailrace/internal/sqlname"
)

const (
	neighbour  = "shop.public.neighbour"
	bothTopics = "KAFKA_TOPICS=" + orders + "," + neighbour
	stopTable  = "ON_TABLE_FAILURE=stop-table"
)

func (w *warehouse) SQLName(table, suffix string) string {
	return w.Destination.(sqlname.Namer).SQLName(table, suffix)
}

// refuseWrites fails each write to orders for good.
func (w *warehouse) refuseWrites() {
	w.onWrite(func(_ context.Context, batch destinations.Batch) error {
		if batch.Table.Name == "orders" {
			return errors.New("permission denied")
		}
		return nil
	})
}

func (in *instance) statusOf(table string) metrics.Table {
	status := in.Monitor().Status()
	return *status.Table(table)
}

func (in *instance) awaitState(table string, want metrics.State) metrics.Table {
	in.t.Helper()
	var status metrics.Table
	eventually(in.t, fmt.Sprintf("%s is %s", table, want), func() bool {
		status = in.statusOf(table)
		return status.State == want
	})
	return status
}

func (in *instance) tryControl(action string, dryRun bool) (TableOutcome, error) {
	in.t.Helper()
	eventually(in.t, "the instance consumes", func() bool { return in.running.Load() != nil })
	return in.Control(in.t.Context(), TableRequest{Table: "orders", Action: action, DryRun: dryRun})
}

func (in *instance) control(action string) TableOutcome {
	in.t.Helper()
	outcome, err := in.tryControl(action, false)
	must(in.t, err)
	return outcome
}

// expectNeighbourFlows sends the other table an event, and waits for its commit.
func (w *world) expectNeighbourFlows() {
	w.t.Helper()
	next := w.cluster.PartitionInfo(neighbour, 0).HighWatermark + 1
	w.produce(to(neighbour, 0, inserts(int(next), int(next)))...)
	w.awaitCommitted(neighbour, next)
}

// serveTwo starts two instances, and waits until each has a partition of orders.
func (w *world) serveTwo(pairs ...string) (a, b *instance) {
	a = w.serve(pairs...)
	b = w.serve(pairs...)
	eventually(w.t, "both own a partition", func() bool {
		return len(a.statusOf("orders").Partitions) == 1 && len(b.statusOf("orders").Partitions) == 1
	})
	return a, b
}

func TestFailedTableStopsAloneUntilItIsResumed(t *testing.T) {
	w := newWorld(t, 1, neighbour)
	in := w.serve(bothTopics, stopTable)
	w.produce(inserts(1, 2)...)
	w.awaitCommitted(orders, 2)

	w.refuseWrites()
	w.produce(inserts(3, 500)...)
	status := in.awaitState("orders", metrics.Failed)
	if !strings.Contains(status.Failure, "permission denied") || !strings.Contains(status.Failure, "tailrace table resume orders") {
		t.Errorf("the failure lacks its cause or its remedy: %s", status.Failure)
	}
	w.expectNeighbourFlows()
	eventually(t, "the buffer is empty", func() bool { return in.Monitor().Status().BufferBytes == 0 })
	w.expectCommitted(2)

	w.onWrite(nil)
	in.control("resume")
	w.awaitCommitted(orders, 500)
	w.expect("SELECT count(*) FROM orders", "500")
	if failure := in.statusOf("orders").Failure; failure != "" {
		t.Errorf("the table still shows as failed: %s", failure)
	}
}

func TestTableThatTheStartRefusesStopsAlone(t *testing.T) {
	w := newWorld(t, 1, neighbour)
	w.produce(inserts(1, 2)...)
	must(t, w.catchUp(bothTopics))
	w.query("DROP TABLE orders")
	w.produce(to(neighbour, 0, inserts(1, 3))...)

	// The table has nothing to read, and yet must not count as caught up.
	wantError(t, w.catchUp(bothTopics, stopTable), `table "orders" has not caught up`, "does not exist")
	w.expect("SELECT count(*) FROM neighbour", "3")

	in := w.serve(bothTopics, stopTable)
	in.awaitState("orders", metrics.Failed)
	_, err := in.tryControl("resume", false)
	if !errors.Is(err, ErrRefused) {
		t.Errorf("resuming a table whose cause remains gave %v", err)
	}
	in.control("rebuild")
	w.produce(inserts(3, 3)...)
	w.awaitCommitted(orders, 3)
	w.expect("SELECT id FROM orders ORDER BY id", "1 2 3")
}

func TestKeylessTableStopsAlone(t *testing.T) {
	w := newWorld(t, 1, neighbour)
	keyless := inserts(1, 5)
	for _, r := range keyless {
		r.Key = nil
	}
	w.produce(keyless...)
	w.produce(to(neighbour, 0, inserts(1, 3))...)
	wantError(t, w.catchUp(bothTopics, stopTable, "DLQ_MAX_CONSECUTIVE=2"), "in a row are bad")
	w.expect("SELECT count(*) FROM neighbour", "3")
	w.expectCommitted(0)
}

func TestGapWhileRunningStopsOneTableAndNamesItsRemedy(t *testing.T) {
	w := newWorld(t, 1, neighbour)
	in := w.serve(bothTopics, stopTable)
	w.produce(inserts(1, 2)...)
	w.awaitCommitted(orders, 2)
	in.control("pause")
	w.produce(inserts(3, 6)...)
	w.trim(0, 4)

	_, err := in.tryControl("resume", false)
	wantError(t, err, "TAILRACE_ACCEPT_GAPS="+orders)
	w.expectNeighbourFlows()
	w.expectCommitted(2)
}

// unreachable is a warehouse that answers no statement at all.
type unreachable struct{ destinations.Destination }

func (unreachable) Query(context.Context, string, destinations.RowWriter) error {
	return errors.New("connection refused")
}

func TestFaultOfTheWholeWarehouseStillStopsTheProcess(t *testing.T) {
	w := newWorld(t, 1)
	w.Destination = unreachable{w.Destination}
	w.refuseWrites()
	w.produce(inserts(1, 1)...)
	wantError(t, w.serve(stopTable).wait(), "permission denied", "not this table's alone", "connection refused")
}

func TestFaultOfKafkaStillStopsTheProcess(t *testing.T) {
	w := newWorld(t, 1)
	w.produce(garbage())
	w.cluster.ControlKey(int16(kmsg.Produce), func(request kmsg.Request) (kmsg.Response, error, bool) {
		w.cluster.KeepControl()
		produce := request.(*kmsg.ProduceRequest)
		response := produce.ResponseKind().(*kmsg.ProduceResponse)
		for _, topic := range produce.Topics {
			refused := kmsg.ProduceResponseTopicPartition{ErrorCode: kerr.TopicAuthorizationFailed.Code}
			response.Topics = append(response.Topics, kmsg.ProduceResponseTopic{
				Topic: topic.Topic, TopicID: topic.TopicID, Partitions: []kmsg.ProduceResponseTopicPartition{refused},
			})
		}
		return response, nil, true
	})
	wantError(t, w.serve(stopTable).wait(), "dead-letter topic")
}

func TestEveryInstanceShowsAFailure(t *testing.T) {
	w := newWorld(t, 2)
	a, b := w.serveTwo(stopTable)
	w.refuseWrites()
	w.produce(inserts(1, 1)...)
	a.awaitState("orders", metrics.Failed)
	b.awaitState("orders", metrics.Failed)

	// Whichever had failed, the one that stays tries for itself.
	w.onWrite(nil)
	must(t, a.stop())
	b.control("resume")
	w.awaitCommitted(orders, 1)
	eventually(t, "the failure is gone", func() bool { return b.statusOf("orders").Failure == "" })
}

func TestFailureEndsWhenItsTopicIsDeleted(t *testing.T) {
	w := newWorld(t, 1, neighbour)
	w.refuseWrites()
	w.produce(inserts(1, 1)...)
	first := w.serve(bothTopics, stopTable)
	first.awaitState("orders", metrics.Failed)
	eventually(t, "the failure is stored", func() bool {
		return first.running.Load().clients.requests.Reports()[kafkaconn.TopicPartition{Topic: orders}].Failure != ""
	})
	must(t, first.stop())
	_, err := kadm.NewClient(w.client).DeleteTopic(t.Context(), orders)
	must(t, err)

	next := w.serve(bothTopics, stopTable)
	w.expectNeighbourFlows()
	eventually(t, "the failure is gone", func() bool { return next.statusOf("orders").Failure == "" })
}

func TestPauseHoldsForTheGroupAndThroughRestarts(t *testing.T) {
	w := newWorld(t, 2, neighbour)
	toBoth := func(from int) []*kgo.Record {
		return append(to(orders, 0, inserts(from, from)), to(orders, 1, inserts(from+1, from+1))...)
	}
	a, b := w.serveTwo()
	w.produce(toBoth(1)...)
	w.awaitCommitted(orders, 2)

	a.control("pause")
	w.produce(toBoth(3)...)
	b.awaitState("orders", metrics.Paused)
	must(t, a.stop())
	must(t, b.stop())
	w.produce(to(neighbour, 0, inserts(1, 3))...)
	wantError(t, w.catchUp(bothTopics), `table "orders" has not caught up, since it is paused`)
	w.expect("SELECT count(*) FROM neighbour", "3")
	w.expectCommitted(2)

	w.serve(bothTopics).control("resume")
	w.awaitCommitted(orders, 4)
	w.expect("SELECT id FROM orders ORDER BY id", "1 2 3 4")
}

func TestMergeOnRequest(t *testing.T) {
	w := newWorld(t, 1)
	in := w.serve("WRITE_MODE=stream", "MERGE_INTERVAL=1000h")
	w.produce(inserts(1, 3)...)
	w.awaitCommitted(orders, 3)
	in.control("merge")
	w.expect("SELECT count(*) FROM orders", "3")
	w.expect("SELECT count(*) FROM orders__changes", "0")
}

func TestRequestsThatMakeNoSense(t *testing.T) {
	w := newWorld(t, 1)
	in := w.serve()
	for _, c := range []struct {
		action string
		dryRun bool
		want   error
	}{{"merge", false, ErrRefused}, {"pause", true, ErrNoAction}, {"erase", false, ErrNoAction}} {
		if _, err := in.tryControl(c.action, c.dryRun); !errors.Is(err, c.want) {
			t.Errorf("%s gave %v, want %v", c.action, err, c.want)
		}
	}
	if _, err := in.Control(t.Context(), TableRequest{Table: "order", Action: "pause"}); !errors.Is(err, ErrNoTable) {
		t.Errorf("a misspelt name gave %v", err)
	}
}
