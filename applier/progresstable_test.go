package applier

import (
	"context"
	"errors"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"go.uber.org/zap"

	"tailrace/applier/internal/progress"
	"tailrace/config"
	"tailrace/destinations"
	"tailrace/internal/naming"
	"tailrace/internal/watermark"
)

// progressRows gives the times as the seconds of sourceTime.
const progressRows = "SELECT table_schema, table_name, coalesce(epoch(complete_through)::bigint - 1700000000, -1), " +
	"epoch(live_through)::bigint - 1700000000, open_dead_letters FROM _tailrace_progress ORDER BY 1, 2"

func (w *warehouse) hasProgressTable() bool {
	return w.query("SELECT count(*) FROM duckdb_tables() WHERE table_name = '_tailrace_progress'") == "1"
}

func (w *warehouse) awaitProgress(want string) {
	w.t.Helper()
	eventually(w.t, "the progress table has "+want, func() bool { return w.hasProgressTable() && w.query(progressRows) == want })
}

func TestProgressTableFollowsTheWatermark(t *testing.T) {
	w := newWorld(t, 1, orderLines, "shop.public.empty")
	in := w.serve(`KAFKA_TOPICS=`+orders+","+orderLines+",shop.public.empty", shortMargin)
	w.produce(streamedAt(orderLines, 5), streamedAt(orders, 10))
	w.awaitProgress("main,lines,10,10,0 main,orders,10,10,0")

	in.control("pause")
	bad := garbage()
	bad.Topic = orderLines
	w.produce(bad, streamedAt(orderLines, 20))
	w.awaitProgress("main,lines,20,20,1 main,orders,10,10,0")

	w.query("DROP TABLE _tailrace_progress")
	in.control("resume")
	w.awaitProgress("main,lines,20,20,1 main,orders,20,20,0")
	for _, table := range in.Monitor().Status().Tables {
		if naming.IsProgressTable(table.Name) {
			t.Error("the status shows the progress table as a mirror")
		}
	}
}

func TestProgressTableIsCurrentOnceARunHasCaughtUp(t *testing.T) {
	w := newWorld(t, 1)
	w.produce(inserts(1, 1)...)
	must(t, w.catchUp())
	if w.hasProgressTable() {
		t.Fatal("events without a commit time made a progress table")
	}

	w.produce(streamedAt(orders, 10))
	in := w.serve(streaming, neverDue, shortMargin)
	w.awaitProgress("main,orders,-1,10,0")
	must(t, in.stop())
	w.produce(garbage(), streamedAt(orders, 20))
	must(t, w.catchUp(streaming, neverDue))
	w.expect(progressRows, "main,orders,20,20,1")
}

func TestAMovedTableKeepsItsOpenDeadLetters(t *testing.T) {
	w := newWorld(t, 1)
	w.produce(garbage(), streamedAt(orders, 10))
	must(t, w.catchUp())
	for _, suffix := range []string{"", destinations.MetadataSuffix, destinations.DeletesSuffix} {
		w.query("ALTER TABLE orders" + suffix + " RENAME TO new_orders" + suffix)
	}
	const moved = "TABLE_NAME=new_{table}"
	w.produce(streamedAt(orders, 20))
	must(t, w.catchUp(moved))
	w.expect(progressRows, "main,new_orders,20,20,1 main,orders,10,10,1")

	cfg := settings(t, "KAFKA_BROKERS="+w.cluster.ListenAddrs()[0], "KAFKA_TOPICS="+orders, moved)
	lines, err := Wait(t.Context(), cfg, WaitOptions{Through: sourceTime(20)})
	must(t, err)
	if !strings.HasSuffix(lines[0], "open dead letters: 1") {
		t.Errorf("got %q, want it to count the dead letter", lines)
	}
}

func TestAFailingProgressTableStopsNothing(t *testing.T) {
	w := newWorld(t, 1)
	var refusals atomic.Int64
	w.onWrite(func(_ context.Context, batch destinations.Batch) error {
		if naming.IsProgressTable(batch.Table.Name) && refusals.Add(1) <= 2 {
			return errors.New("permission denied")
		}
		return nil
	})
	in := w.serve(shortMargin)
	w.produce(streamedAt(orders, 10))
	w.awaitProgress("main,orders,10,10,0")
	must(t, in.stop())
	if warnings := in.logs.FilterMessageSnippet("progress table cannot be updated").Len(); warnings != 1 {
		t.Errorf("got %d warnings, want 1", warnings)
	}
}

func TestALateWriterCannotMoveProgressBack(t *testing.T) {
	w := newWarehouse(t)
	a := New(settings(t), w, zap.NewNop())
	// Each call is another instance, whose clock is later than those before.
	publish := func(table string, second int, deadLetters int64) {
		row := progress.Row{Table: watermark.Table{CompleteThrough: sourceTime(second), LiveThrough: sourceTime(second)}, OpenDeadLetters: deadLetters}
		read := func(context.Context) (progress.Reading, error) {
			return progress.Reading{At: time.Now(), Rows: map[progress.Key]progress.Row{{Schema: "s", Table: table}: row}}, nil
		}
		a.newPublisher(read, nil).Finish(t.Context())
	}
	publish("a", 20, 2)
	publish("a", 10, 0)
	publish("it's", 5, 0)
	w.expect(progressRows, "s,a,20,20,2 s,it's,5,5,0")
	publish("a", 20, 1)
	w.expect(progressRows, "s,a,20,20,1 s,it's,5,5,0")
}

// DuckDB stands in for Snowflake here, since the model of Snowflake stores no rows.
func TestProgressIsAppendedWhileTheWarehouseSleeps(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		w := newWarehouse(t)
		var second, lastStatement atomic.Int64
		read := func(context.Context) (progress.Reading, error) {
			through := sourceTime(int(second.Load()))
			row := progress.Row{Table: watermark.Table{CompleteThrough: through, LiveThrough: through}, OpenDeadLetters: progress.Uncounted}
			rows := map[progress.Key]progress.Row{{Schema: "s", Table: "a"}: row, {Schema: "s", Table: "b"}: row}
			return progress.Reading{At: time.Now(), Rows: rows, HasStreamedTables: true}, nil
		}
		go progress.NewPublisher(progress.Options{
			Config: &config.Config{Destination: "snowflake"}, Destination: w, Log: zap.NewNop(), Read: read,
			Leads:         func() bool { return true },
			LastStatement: func() time.Time { return time.Unix(lastStatement.Load(), 0) },
		}).Watch(t.Context())
		advance := func(to int64, awake bool) {
			second.Store(to)
			if awake {
				lastStatement.Store(time.Now().Unix())
			}
			time.Sleep(10 * time.Minute)
			synctest.Wait()
		}
		const inTableViewAndChanges = "SELECT (SELECT sum(epoch(live_through)::bigint - 1700000000) FROM _tailrace_progress), " +
			"(SELECT sum(epoch(live_through)::bigint - 1700000000) FROM _tailrace_progress__live WHERE open_dead_letters IS NULL), " +
			"(SELECT count(*) FROM _tailrace_progress__changes)"

		advance(5, false)
		if w.hasProgressTable() {
			t.Fatal("the table was made while the warehouse slept")
		}
		advance(10, true)
		w.expect(inTableViewAndChanges, "20,20,0")
		advance(20, false)
		w.expect(inTableViewAndChanges, "20,40,2")
		// The merge follows the write, whose rows are newer than the changes that wait.
		advance(30, true)
		w.expect(inTableViewAndChanges, "60,60,0")
	})
}

func TestATopicCannotTakeTheProgressTablesName(t *testing.T) {
	topic := "shop.public." + naming.ProgressTable
	w := newWorld(t, 1, topic)
	w.produce(streamedAt(topic, 10))
	wantError(t, w.catchUp("KAFKA_TOPICS="+topic), "kept for Tailrace's progress table", "another name")
	w.expect("SELECT count(*) FROM duckdb_tables()", "0")
}
