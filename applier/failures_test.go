package applier

import (
	"bytes"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"tailrace/destinations"
)

func headerOf(r *kgo.Record, name string) string {
	for _, h := range slices.Backward(r.Headers) {
		if h.Key == "tailrace."+name {
			return string(h.Value)
		}
	}
	return ""
}

func (w *world) expectLetters(want ...string) {
	w.t.Helper()
	var got []string
	for _, letter := range w.deadLetters() {
		got = append(got, headerOf(letter, "offset")+" "+headerOf(letter, "reason"))
	}
	if diff := cmp.Diff(want, got); diff != "" {
		w.t.Fatalf("dead letters (-want +got):\n%s", diff)
	}
}

func TestFailedWriteCommitsNothing(t *testing.T) {
	for name, failure := range map[string]error{
		"unclassified": errors.New("permission denied"),
		"transient":    fmt.Errorf("%w: permission denied", destinations.ErrTransient),
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t, 1)
			w.produce(inserts(1, 2)...)
			must(t, w.catchUp())
			w.produce(append(inserts(3, 5), garbage())...)
			w.onWrite(func(context.Context, destinations.Batch) error { return failure })
			wantError(t, w.serve("RETRY_BUDGET=500ms").wait(), "permission denied", `table "orders"`)
			w.expectCommitted(2)
			w.expectLetters()

			w.onWrite(nil)
			must(t, w.catchUp())
			w.expect("SELECT count(*) FROM orders", "5")
			w.expectLetters("5 undecodable")
		})
	}
}

func TestFailedDeadLetterCommitsNothing(t *testing.T) {
	for _, failure := range []*kerr.Error{kerr.TopicAuthorizationFailed, kerr.NotEnoughReplicas} {
		t.Run(failure.Message, func(t *testing.T) {
			w := newWorld(t, 1)
			w.produce(change("c", 1, 1, ""), garbage(), change("c", 2, 2, ""))
			fault := w.cluster.Fault(kfake.Fault{Keys: []kmsg.Key{kmsg.Produce}, Err: failure, Count: -1})
			wantError(t, w.serve("RETRY_BUDGET=1s").wait(), "tailrace.dlq")
			w.expectCommitted(0)
			w.expectLetters()

			fault.Remove()
			must(t, w.catchUp())
			w.expectCommitted(3)
			w.expectLetters("1 undecodable")
		})
	}
}

func TestTransientErrorsAreRetried(t *testing.T) {
	w := newWorld(t, 1)
	var attempts atomic.Int32
	w.onWrite(func(ctx context.Context, batch destinations.Batch) error {
		if attempts.Add(1) > 3 {
			return nil
		}
		_, err := w.Destination.Write(ctx, batch) // it lands, and the reply is lost
		return errors.Join(err, destinations.ErrTransient)
	})
	w.cluster.Fault(kfake.Fault{Keys: []kmsg.Key{kmsg.OffsetCommit}, Err: kerr.RebalanceInProgress, Count: 2})
	w.produce(inserts(1, 3)...)
	must(t, w.catchUp())
	w.expect("SELECT id FROM orders ORDER BY id", "1 2 3")
	w.expectLetters()
}

func TestRefusedCommitStopsTheProcess(t *testing.T) {
	w := newWorld(t, 1)
	w.cluster.Fault(kfake.Fault{Keys: []kmsg.Key{kmsg.OffsetCommit}, Err: kerr.GroupAuthorizationFailed, Count: -1})
	w.produce(inserts(1, 1)...)
	wantError(t, w.serve().wait(), "commit", "GROUP_AUTHORIZATION_FAILED")
}

func TestBrokerAwayPastTheBudgetStopsTheProcess(t *testing.T) {
	w := newWorld(t, 1)
	in := w.serve("RETRY_BUDGET=1s")
	in.awaitLog("partitions assigned")
	w.cluster.Close()
	wantError(t, in.wait(), "TAILRACE_RETRY_BUDGET", "TAILRACE_KAFKA_BROKERS")
}

func TestDeadLetterRecord(t *testing.T) {
	w := newWorld(t, 2)
	bad := change("u", 1, 2, `"n":"a private value"`)
	bad.Headers = []kgo.RecordHeader{{Key: "trace", Value: []byte{0, 255}}, {Key: "tailrace.reason", Value: []byte("the source's own")}}
	w.produce(to(orders, 1, []*kgo.Record{change("c", 1, 1, `"n":7`), bad, change("c", 2, 3, `"n":8`)})...)
	in := w.start(RunOptions{UntilCaughtUp: true})
	must(t, in.wait())
	w.expect("SELECT id, n FROM orders ORDER BY id", "1,7 2,8")

	letters := w.deadLetters()
	if len(letters) != 1 || !bytes.Equal(letters[0].Key, bad.Key) || !bytes.Equal(letters[0].Value, bad.Value) {
		t.Fatalf("the dead letters are %v", letters)
	}
	want := slices.Clone(bad.Headers)
	for pair := range slices.Chunk([]string{
		"format", "1", "topic", orders, "partition", "1", "offset", "1", "timestamp", fmt.Sprint(bad.Timestamp.UnixMilli()),
		"group", "tailrace", "table", "orders", "table_id", w.query("SELECT record ->> 'id' FROM orders__tailrace"), "epoch", "0", "reason", "bad-value", "error",
		`column "n": the text value does not fit integer: it is not a plainly written number; alter the column to a type that holds it. ` +
			`To repair the table, stop Tailrace and run: ALTER TABLE main."orders" ALTER COLUMN "n" TYPE VARCHAR`,
	}, 2) {
		want = append(want, kgo.RecordHeader{Key: "tailrace." + pair[0], Value: []byte(pair[1])})
	}
	if diff := cmp.Diff(want, letters[0].Headers); diff != "" {
		t.Errorf("headers (-want +got):\n%s", diff)
	}
	if retention := w.cluster.TopicInfo("tailrace.dlq").Configs["retention.ms"]; retention == nil || *retention != "-1" {
		t.Errorf("the topic's retention.ms is %v, want -1", retention)
	}
	if logged := fmt.Sprint(in.logs.All()); !strings.Contains(logged, "dead-lettered") || strings.Contains(logged, "private") {
		t.Errorf("the log must tell of the letter, without its values: %s", logged)
	}
}

func TestDeadLetterTooLargeToCopyBecomesAPointer(t *testing.T) {
	w := newWorld(t, 1)
	must(t, w.cluster.CreateTopic("tailrace.dlq", 1, map[string]string{"max.message.bytes": "2000", "retention.ms": "1000"}))
	large := garbage()
	large.Value = make([]byte, 10_000)
	_, _ = rand.Read(large.Value)
	w.produce(garbage(), large, garbage())
	in := w.start(RunOptions{UntilCaughtUp: true})
	must(t, in.wait())
	in.awaitLog("will discard dead letters")
	got := map[string]string{}
	for _, letter := range w.deadLetters() {
		got[headerOf(letter, "offset")] += fmt.Sprintf("%d bytes, pointer=%s", len(letter.Value), headerOf(letter, "pointer"))
	}
	if diff := cmp.Diff(map[string]string{"0": "10 bytes, pointer=", "1": "0 bytes, pointer=true", "2": "10 bytes, pointer="}, got); diff != "" {
		t.Errorf("(-want +got):\n%s", diff)
	}
}

func TestCompactedDeadLetterTopicIsRefused(t *testing.T) {
	w := newWorld(t, 1)
	must(t, w.cluster.CreateTopic("tailrace.dlq", 1, map[string]string{"cleanup.policy": "compact"}))
	wantError(t, w.catchUp(), "compacted", "cleanup.policy")
}

func TestLongRunOfBadEventsHalts(t *testing.T) {
	w := newWorld(t, 1)
	const limit = "DLQ_MAX_CONSECUTIVE=3"
	w.produce(garbage(), garbage(), garbage(), change("c", 1, 1, ""), garbage(), tombstone(9), garbage())
	must(t, w.catchUp(limit))
	// The run goes on across the restart.
	w.produce(garbage(), garbage(), change("c", 2, 2, ""))
	wantError(t, w.catchUp(limit), "TAILRACE_DLQ_MAX_CONSECUTIVE", "undecodable", "offset 8")
	w.expectCommitted(7)
	w.expectLetters("0 undecodable", "1 undecodable", "2 undecodable", "4 undecodable", "6 undecodable")
	must(t, w.catchUp("DLQ_MAX_CONSECUTIVE=0"))
	w.expect("SELECT id FROM orders ORDER BY id", "1 2")
}

func TestHaltStopsAtTheBadEvent(t *testing.T) {
	w := newWorld(t, 1)
	w.produce(slices.Concat(inserts(1, 2), []*kgo.Record{garbage()}, inserts(3, 4))...)
	wantError(t, w.catchUp("ON_BAD_EVENT=halt"), "TAILRACE_ON_BAD_EVENT", "offset 2")
	w.expect("SELECT id FROM orders ORDER BY id", "1 2")
	w.expectCommitted(2)
	if w.cluster.TopicInfo("tailrace.dlq") != nil {
		t.Error("a dead-letter topic was created")
	}
}

func TestOffsetOutOfRangeStops(t *testing.T) {
	t.Run("at the start", func(t *testing.T) {
		w := newWorld(t, 1)
		w.produce(inserts(1, 2)...)
		must(t, w.catchUp())
		w.produce(inserts(3, 6)...)
		must(t, w.cluster.DeleteRecords(orders, 0, 4))
		wantError(t, w.catchUp(), "out of range", "tailrace table rebuild")
		w.expectCommitted(2)
	})
	t.Run("in a partition that was idle", func(t *testing.T) {
		w := newWorld(t, 2)
		w.produce(inserts(1, 2)...)
		must(t, w.catchUp())
		w.produce(to(orders, 1, inserts(3, 6))...)
		must(t, w.cluster.DeleteRecords(orders, 1, 2))
		wantError(t, w.catchUp(), "partition 1", "out of range")
	})
	t.Run("while running", func(t *testing.T) {
		w := newWorld(t, 1)
		w.produce(inserts(1, 2)...)
		in := w.serve()
		w.awaitCommitted(orders, 2)
		away := w.cluster.Fault(kfake.Fault{Keys: []kmsg.Key{kmsg.Fetch}, Err: kerr.NotLeaderForPartition, Count: -1})
		eventually(t, "fetches fail", func() bool { return away.Hits() > 0 })
		w.produce(inserts(3, 6)...)
		must(t, w.cluster.DeleteRecords(orders, 0, 4))
		away.Remove()
		wantError(t, in.wait(), "out of range")
		w.expect("SELECT count(*) FROM orders", "2")
		w.expectCommitted(2)
		must(t, w.catchUp(acceptanceIn(t, in.err)))
		w.expect(orderIDs, "1 2 5 6")
	})
}

func TestTrimmedTopicWarnsANewGroup(t *testing.T) {
	w := newWorld(t, 1)
	w.produce(inserts(1, 3)...)
	must(t, w.cluster.DeleteRecords(orders, 0, 2))
	in := w.start(RunOptions{UntilCaughtUp: true})
	must(t, in.wait())
	in.awaitLog("snapshot")
	w.expect("SELECT id FROM orders", "3")
}

func TestMirrorIsNeverSilentlyPartial(t *testing.T) {
	for name, mishap := range map[string]func(*world) (setting string){
		"another destination": func(w *world) string { w.warehouse = newWarehouse(w.t); return "LOG_LEVEL=" },
		"another table":       func(*world) string { return "TABLE_NAME=new_{table}" },
		"table dropped":       func(w *world) string { w.query("DROP TABLE orders"); return "LOG_LEVEL=" },
		"table made anew": func(w *world) string {
			w.query("DROP TABLE orders; CREATE TABLE orders (id BIGINT)")
			return "LOG_LEVEL="
		},
		"deletes dropped":     func(w *world) string { w.query("DROP TABLE orders__deletes"); return "LOG_LEVEL=" },
		"another delete mode": func(*world) string { return "DELETE_MODE=soft" },
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t, 1)
			w.produce(inserts(1, 2)...)
			must(t, w.catchUp())
			setting := mishap(w)
			wantError(t, w.catchUp(setting), "rebuild")

			// The advice works.
			w.query("DROP TABLE IF EXISTS orders")
			must(t, w.catchUp(strings.Replace(setting, "new_", "", 1), "KAFKA_GROUP=rebuild"))
			w.expect("SELECT id FROM orders ORDER BY id", "1 2")
		})
	}
}

func TestMembersWithDifferentDestinationsStop(t *testing.T) {
	w := newWorld(t, 2)
	elsewhere := *w
	elsewhere.warehouse = newWarehouse(t)
	members := []*instance{w.serve(), elsewhere.serve()}
	_, err := w.cluster.WaitGroupInfo(t.Context(), "tailrace", func(group *kfake.GroupInfo) bool {
		return group != nil && len(group.Members) == 2 && group.Members[0].NumAssigned() == 1 && group.Members[1].NumAssigned() == 1
	})
	must(t, err)
	w.produce(append(inserts(1, 2), to(orders, 1, inserts(3, 4))...)...)
	select {
	case <-members[0].ended:
		wantError(t, members[0].err, "two tables", "TAILRACE_KAFKA_GROUP")
	case <-members[1].ended:
		wantError(t, members[1].err, "two tables", "TAILRACE_KAFKA_GROUP")
	case <-time.After(patience):
		t.Fatal("both go on, each with half of the table")
	}
}

func TestTableDroppedWhileRunningStops(t *testing.T) {
	w := newWorld(t, 1)
	w.produce(inserts(1, 2)...)
	in := w.serve()
	w.awaitCommitted(orders, 2)
	w.query("DROP TABLE orders")
	w.produce(inserts(3, 3)...)
	wantError(t, in.wait(), "does not exist", "rebuild")
	w.expectCommitted(2)
}

func TestTwoTopicsMeetOnlyOnPurpose(t *testing.T) {
	const other = "shop.archive.Orders"
	w := newWorld(t, 1, other)
	w.produce(append(inserts(1, 1), to(other, 0, inserts(2, 2))...)...)
	both := "KAFKA_TOPICS=" + orders + "," + other
	wantError(t, w.catchUp(both), orders, other, "TAILRACE_SHARED_TABLES")
	must(t, w.catchUp())
	wantError(t, w.catchUp("KAFKA_TOPICS="+other, "KAFKA_GROUP=second"), orders, other)
	must(t, w.catchUp(both, "SHARED_TABLES=orders"))
	w.expect("SELECT id FROM orders ORDER BY id", "1 2")
}

func TestCatchingUpWithNoTopicFails(t *testing.T) {
	wantError(t, newWorld(t, 1).catchUp("KAFKA_TOPICS=shop.public.ordres"), "none of the chosen topics")
}
