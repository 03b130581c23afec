package applier

import (
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"
)

const (
	orderLines  = "shop.public.lines"
	withLines   = "KAFKA_TOPICS=" + orders + "," + orderLines
	shortMargin = "WATERMARK_MARGIN=50ms"
)

// sourceTime is the time that at gives a record.
func sourceTime(second int) time.Time { return time.Unix(1_700_000_000+int64(second), 0) }

// streamedAt is an insert whose id is the second of its commit.
func streamedAt(topic string, second int) *kgo.Record {
	r := at(second, change("c", second, second, `"n":1`))
	r.Topic = topic
	return withConnector(r)
}

// withConnector has the event name its connector, which is its topic's prefix.
func withConnector(r *kgo.Record) *kgo.Record {
	connector, _, _ := strings.Cut(r.Topic, ".")
	return edited([]*kgo.Record{r}, `"source":{`, `"source":{"connector":"postgresql","name":"`+connector+`",`)[0]
}

func (w *world) waitThrough(second int, timeout time.Duration, table string) ([]string, error) {
	cfg := settings(w.t, "KAFKA_BROKERS="+w.cluster.ListenAddrs()[0], `KAFKA_TOPICS_REGEX=shop\..*`)
	return Wait(w.t.Context(), cfg, WaitOptions{Tables: []string{table}, Through: sourceTime(second), Timeout: timeout})
}

func (w *world) awaitComplete(table string, second int) string {
	w.t.Helper()
	lines, err := w.waitThrough(second, patience, table)
	must(w.t, err)
	return strings.Join(lines, "\n")
}

// expectIncomplete gives a wrong watermark several margins in which to show.
func (w *world) expectIncomplete(table string, second int, reason string) {
	w.t.Helper()
	_, err := w.waitThrough(second, 500*time.Millisecond, table)
	wantError(w.t, err, "not complete", reason)
}

func TestWatermarkMovesIdleTablesAndWaitsForWrites(t *testing.T) {
	w := newWorld(t, 2, orderLines)
	in := w.serve(withLines, shortMargin)
	w.produce(streamedAt(orders, 10))
	w.awaitComplete("lines", 10)
	w.expectIncomplete("lines", 11, "the source is quiet")

	stalled, release := w.stall("lines")
	w.produce(on(1, streamedAt(orderLines, 15)), streamedAt(orders, 20))
	<-stalled
	w.awaitComplete("orders", 20)
	w.expectIncomplete("lines", 11, "writes are still to come")
	release()
	w.awaitComplete("lines", 20)
	w.expect("SELECT id FROM lines", "15")

	in.control("pause")
	w.produce(streamedAt(orderLines, 30))
	w.awaitComplete("lines", 30)
	w.expectIncomplete("orders", 21, "it is paused")
	in.control("resume")
	w.produce(garbage(), streamedAt(orders, 40))
	if got := w.awaitComplete("orders", 40); !strings.HasSuffix(got, "open dead letters: 1") {
		t.Errorf("got %q, want it to count the dead letter", got)
	}
}

func TestWatermarkAllowsForARecordThatIsStillOnItsWay(t *testing.T) {
	w := newWorld(t, 1, orderLines)
	w.produce(streamedAt(orders, 20))
	in := w.start(RunOptions{UntilCaughtUp: true}, withLines, "WATERMARK_MARGIN=3s")
	w.awaitCommitted(orders, 1)
	time.Sleep(300 * time.Millisecond) // by now the member has seen the commit
	w.produce(streamedAt(orderLines, 15))
	must(t, in.wait())
	w.awaitComplete("lines", 20)
	w.expect("SELECT id FROM lines", "15")
}

func TestWatermarkStandsStillDuringASnapshot(t *testing.T) {
	w := newWorld(t, 1, orderLines)
	w.serve(withLines, shortMargin)
	w.produce(withConnector(at(10, change("r", 1, 1, `"n":1`))))
	w.awaitCommitted(orders, 1)
	w.expectIncomplete("orders", 1, "has a snapshot")
	w.produce(streamedAt(orderLines, 20))
	w.awaitComplete("orders", 20)

	chunk := withConnector(at(25, change("r", 2, 25, `"n":1`)))
	chunk.Value = []byte(strings.Replace(string(chunk.Value), `"source":{`, `"source":{"snapshot":"incremental",`, 1))
	chunk.Timestamp = sourceTime(31)
	w.produce(chunk)
	w.produce(streamedAt(orderLines, 30))
	w.awaitComplete("lines", 30)
	w.expectIncomplete("orders", 21, "has a snapshot")
	w.produce(streamedAt(orderLines, 40))
	w.awaitComplete("orders", 40)
}

func TestWatermarkIsUnknownDuringARebuild(t *testing.T) {
	w := newWorld(t, 1)
	w.produce(streamedAt(orders, 10))
	in := w.serve(shortMargin)
	w.awaitComplete("orders", 10)
	w.storeRebuildWithoutAnOwner(in)
	w.expectIncomplete("orders", 10, "being rebuilt")
	must(t, w.catchUp())
	_, err := w.waitThrough(10, 0, "orders")
	must(t, err)
}

func TestCompleteThroughWaitsForTheMergeAcrossARestart(t *testing.T) {
	w := newWorld(t, 1)
	w.produce(streamedAt(orders, 10))
	for range 2 {
		in := w.serve(streaming, neverDue, shortMargin)
		eventually(t, "the status shows the live view's time", func() bool { return in.statusOf("orders").LiveThrough.Equal(sourceTime(10)) })
		w.expectIncomplete("orders", 10, "wait for a merge")
		must(t, in.stop())
	}
	w.expect(rowCounts, "1,0,1")

	must(t, w.catchUp(streaming, neverDue))
	_, err := w.waitThrough(10, 0, "orders")
	must(t, err)

	w.serve(streaming, "MERGE_INTERVAL=1s", shortMargin)
	w.produce(streamedAt(orders, 20))
	w.awaitComplete("orders", 20)
	w.expect(rowCounts, "2,2,0")
}

func TestEventThatNamesNoConnectorMovesOnlyItsOwnTopic(t *testing.T) {
	w := newWorld(t, 1, orderLines)
	w.produce(at(10, change("c", 1, 1, `"n":1`)))
	w.produce(to(orderLines, 0, []*kgo.Record{at(50, change("c", 1, 2, `"n":1`))})...)
	must(t, w.catchUp(withLines))
	_, err := w.waitThrough(10, time.Second, "orders")
	must(t, err)
	_, err = w.waitThrough(50, time.Millisecond, "orders")
	wantError(t, err, "not complete")
}

func TestCommitsOfAnotherTableGiveNoWatermark(t *testing.T) {
	w := newWorld(t, 1)
	w.produce(streamedAt(orders, 10))
	must(t, w.catchUp())
	renamed := settings(t, "KAFKA_BROKERS="+w.cluster.ListenAddrs()[0], "KAFKA_TOPICS="+orders, "TABLE_NAME=new_{table}")
	_, err := Wait(t.Context(), renamed, WaitOptions{Through: sourceTime(10), Timeout: time.Millisecond})
	wantError(t, err, "another name")

	in := w.serve("TABLE_NAME=new_{table}", "ON_TABLE_FAILURE=stop-table")
	eventually(t, "the status has the group's progress", func() bool { return in.statusOf("new_orders").Group != nil })
	if status := in.statusOf("new_orders"); !status.LiveThrough.IsZero() || !status.CompleteThrough.IsZero() {
		t.Errorf("a table without rows is said to be complete through %v", status.CompleteThrough)
	}
}
