package applier

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"

	"tailrace/applier/internal/tablewriter"
	"tailrace/destinations"
	"tailrace/dlq"
)

const unchanged = `"__debezium_unavailable_value"`

func (in *instance) letters() *dlq.Store {
	in.t.Helper()
	eventually(in.t, "the instance is consuming", func() bool { return in.DeadLetters() != nil })
	return in.DeadLetters()
}

func (in *instance) finish(job dlq.Job) dlq.Outcomes {
	in.t.Helper()
	eventually(in.t, "the replay is done", func() bool {
		if !job.Done {
			var err error
			job, err = in.letters().Job(in.t.Context(), job.ID)
			must(in.t, err)
		}
		return job.Done
	})
	return job.Outcomes
}

func (in *instance) request(filter dlq.Filter) dlq.Job {
	in.t.Helper()
	job, err := in.letters().Replay(in.t.Context(), filter, false)
	must(in.t, err)
	return job
}

func (in *instance) expectReplay(want dlq.Outcomes) {
	in.t.Helper()
	if got := in.finish(in.request(dlq.Filter{})); got != want {
		in.t.Fatalf("the replay gave %+v, want %+v; open: %+v", got, want, in.open())
	}
}

func (in *instance) open() []dlq.Entry {
	in.t.Helper()
	entries, _, err := in.letters().List(in.t.Context(), dlq.Filter{}, "", 1000)
	must(in.t, err)
	return entries
}

// expectOpen takes entries as "offset state", and returns their errors.
func (in *instance) expectOpen(want ...string) error {
	in.t.Helper()
	var got []string
	var causes []error
	for _, e := range in.open() {
		got, causes = append(got, fmt.Sprint(e.Offset, " ", e.State)), append(causes, errors.New(e.Error))
	}
	if fmt.Sprint(got) != fmt.Sprint(want) {
		in.t.Fatalf("the open entries are %q, want %q: %v", got, want, causes)
	}
	return errors.Join(causes...)
}

// incident mirrors the records into a table whose column n refuses text, and then fixes that column.
func (w *world) incident(records ...*kgo.Record) *instance {
	w.t.Helper()
	w.query("CREATE TABLE orders (id BIGINT, n BIGINT)")
	w.produce(records...)
	in := w.serve()
	w.awaitCommitted(orders, int64(len(records)))
	w.query("ALTER TABLE orders ALTER n TYPE VARCHAR")
	return in
}

func TestReplayLandsRowsAndLeavesNewerOnesAlone(t *testing.T) {
	w := newWorld(t, 1)
	in := w.incident(
		change("c", 1, 10, `"n":"lands"`),
		change("c", 2, 20, `"n":"older"`), change("u", 2, 21, `"n":2`),
		change("c", 3, 30, `"n":"deleted"`), change("d", 3, 31, ""), tombstone(3),
		// Its position is higher, but a later offset of its partition has won.
		change("c", 4, 49, `"n":"passed"`), change("u", 4, 41, `"n":4`),
		change("c", 5, 50, `"n":"first"`), change("u", 5, 51, `"n":"second"`),
	)
	in.expectReplay(dlq.Outcomes{Applied: 3, Stale: 3})
	w.expect("SELECT id, n, _cdc_offset FROM orders ORDER BY id", "1,lands,0 2,2,2 4,4,7 5,second,9")
	must(t, in.expectOpen())
	if job := in.request(dlq.Filter{}); job.Matched != 0 {
		t.Errorf("a second replay matched %d", job.Matched)
	}
	if end := w.cluster.PartitionInfo(orders, 0).HighWatermark; end != 10 {
		t.Errorf("the source topic ends at %d after the replay", end)
	}
}

func TestAlteredColumnIsNoticedBeforeAnEventIsDeadLettered(t *testing.T) {
	w := newWorld(t, 1)
	in := w.incident(change("c", 1, 1, `"n":1`))
	w.produce(change("c", 2, 2, `"n":"text"`))
	w.awaitCommitted(orders, 2)
	must(t, in.expectOpen())
	w.expect("SELECT n FROM orders ORDER BY id", "1 text")
}

func TestFailingAgainStaysOneEntryWithItsNewError(t *testing.T) {
	w := newWorld(t, 1)
	in := w.incident(change("c", 1, 1, `"n":"text"`), garbage())
	w.query("ALTER TABLE orders ALTER n TYPE DATE")
	for range 2 {
		in.expectReplay(dlq.Outcomes{Failed: 2})
		wantError(t, in.expectOpen("0 pending", "1 pending"), "date")
	}
	must(t, in.stop())
	wantError(t, w.serve().expectOpen("0 pending", "1 pending"), "date")
	if letters := w.deadLetters(); len(letters) != 2 {
		t.Errorf("the topic has %d letters", len(letters))
	}
}

func TestEventThatWasDeadLetteredTwiceIsOneEntry(t *testing.T) {
	w := newWorld(t, 1)
	w.produce(change("c", 1, 1, `"n":1`), change("c", 2, 2, `"n":"text"`))
	w.query("CREATE TABLE orders (id BIGINT, n BIGINT)")
	rewind := func() {
		t.Helper()
		var start kadm.Offsets
		start.AddOffset(orders, 0, 0, -1)
		must(t, w.admin.CommitAllOffsets(t.Context(), "tailrace", start))
	}
	must(t, w.catchUp())
	rewind()
	in := w.serve()
	w.awaitCommitted(orders, 2)
	_ = in.expectOpen("1 pending")
	if discarded, err := in.letters().Discard(t.Context(), dlq.Filter{}, false); err != nil || discarded != 1 || len(w.deadLetters()) != 2 {
		t.Fatal(discarded, err)
	}
	must(t, in.expectOpen())
	must(t, in.stop())

	// The discard was of that failure. Failing anew, as in a rebuild, must show.
	rewind()
	in = w.serve()
	w.awaitCommitted(orders, 2)
	_ = in.expectOpen("1 pending")
}

func TestStaleReplayWithTheOnlyCopyOfAValueNeedsASnapshot(t *testing.T) {
	w := newWorld(t, 1)
	var records []*kgo.Record
	for id, history := range [][]string{
		0: {`1,"old"`, `"bad","lost"`, `2,` + unchanged},
		1: {`1,"old"`, `"bad","lost"`, `2,` + unchanged, `"bad",` + unchanged},
		2: {`1,"old"`, `"bad","outdone"`, `2,` + unchanged, `3,"new"`},
		3: {`1,"old"`, `"bad","kept"`, `"bad",` + unchanged},
		4: {`1,"same"`, `"bad","same"`, `2,` + unchanged},
		5: {`1,"old"`, `"bad","outdone"`, `2,` + unchanged, `"bad","new"`},
	} {
		for _, row := range history {
			records = append(records, change("u", id, len(records)+1, `"n":`+strings.Replace(row, ",", `,"doc":`, 1)))
		}
	}
	in := w.incident(records...)
	in.expectReplay(dlq.Outcomes{Applied: 4, Stale: 5, NeedSnapshot: 2})
	w.expect("SELECT doc FROM orders ORDER BY id", "old old new kept same new")
	wantError(t, in.expectOpen("1 needs-snapshot", "4 needs-snapshot"), `["doc"] unchanged`, "snapshot")
	in.expectReplay(dlq.Outcomes{})
	if table := in.Monitor().Status().Tables[0]; table.NeedSnapshot != 2 || table.Pending != 0 {
		t.Errorf("got %+v", table)
	}

	// Once a snapshot has fixed the row, replaying the entry by its id closes it.
	w.produce(change("r", 0, 100, `"n":"2","doc":"lost"`))
	w.awaitCommitted(orders, int64(len(records)+1))
	in.finish(in.request(dlq.Filter{IDs: []string{orders + ":0:1"}}))
	_ = in.expectOpen("4 needs-snapshot")
}

func TestChangeThatIsSentAgainDoesNotClearAStaleReplay(t *testing.T) {
	w := newWorld(t, 1)
	later := func() *kgo.Record { return change("u", 1, 3, `"n":2,"doc":`+unchanged) }
	// The second copy of the bad change is no dead letter, as when it is too stale to be refused.
	in := w.incident(change("c", 1, 1, `"n":1,"doc":"old"`), change("u", 1, 2, `"n":"bad","doc":"lost"`), later(),
		change("u", 1, 2, `"n":1,"doc":"lost"`), later())
	in.expectReplay(dlq.Outcomes{Stale: 1, NeedSnapshot: 1})
	w.expect("SELECT doc FROM orders", "old")
}

func TestStaleReplayIsNotClearedOnceTheTopicIsTrimmed(t *testing.T) {
	w := newWorld(t, 1)
	records := []*kgo.Record{change("c", 1, 1, `"n":"bad","doc":"lost"`), change("u", 1, 2, `"n":2,"doc":`+unchanged)}
	for _, r := range records {
		r.Value = []byte(strings.Replace(string(r.Value), `"lsn"`, `"connector":"postgresql","lsn"`, 1))
	}
	in := w.incident(records...)
	var end kadm.Offsets
	end.AddOffset(orders, 0, 2, -1)
	_, err := w.admin.DeleteRecords(t.Context(), end)
	must(t, err)
	in.expectReplay(dlq.Outcomes{Stale: 1, NeedSnapshot: 1})
	wantError(t, in.expectOpen("0 needs-snapshot"), "no longer shows")
}

func TestReplayIsRefusedOnceDeletesMayBeForgotten(t *testing.T) {
	w := newWorld(t, 1)
	old, recent := change("c", 1, 1, `"n":"old"`), change("c", 2, 2, `"n":"recent"`)
	old.Timestamp, recent.Timestamp = time.Now().Add(-tablewriter.DeleteRetention-time.Hour), time.Now().Add(-tablewriter.DeleteRetention+time.Hour)
	in := w.incident(old, recent)
	in.expectReplay(dlq.Outcomes{Applied: 1, Failed: 1})
	wantError(t, in.expectOpen("0 pending"), "30 days")
	w.expect("SELECT n FROM orders", "recent")
}

func TestPointerIsReplayedFromTheSourceTopic(t *testing.T) {
	w := newWorld(t, 1)
	_, err := w.admin.CreateTopic(t.Context(), 1, 1, map[string]*string{"max.message.bytes": new("1000")}, "tailrace.dlq")
	must(t, err)
	var noise strings.Builder
	for i := range 2000 {
		fmt.Fprintf(&noise, "%x", i*2654435761)
	}
	in := w.incident(change("c", 1, 1, `"n":"x`+noise.String()+`"`))
	if letter := w.deadLetters()[0]; len(letter.Value) > 0 {
		t.Fatal("the letter is no pointer")
	}
	in.expectReplay(dlq.Outcomes{Applied: 1})
	w.expect("SELECT length(n) FROM orders", fmt.Sprint(noise.Len()+1))
}

func TestAnyInstanceAnswersAndTheOwnerWrites(t *testing.T) {
	w := newWorld(t, 2)
	first := w.incident(change("c", 1, 1, `"n":"a"`), to(orders, 1, []*kgo.Record{change("c", 2, 2, `"n":"b"`)})[0])
	second := w.serve()
	for _, in := range []*instance{first, second} {
		eventually(t, "each has a partition", func() bool {
			tables := in.Monitor().Status().Tables
			return len(tables) == 1 && len(tables[0].Partitions) == 1
		})
	}
	if got := first.finish(second.request(dlq.Filter{})); got != (dlq.Outcomes{Applied: 2}) {
		t.Fatalf("got %+v", got)
	}
	w.expect("SELECT n FROM orders ORDER BY id", "a b")
	for _, in := range []*instance{first, second} {
		eventually(t, "each has replayed its own", func() bool { return in.Monitor().Status().Tables[0].Replays.Applied == 1 })
	}
}

func TestReplayThatWasCutOffIsFinishedByTheNextOwner(t *testing.T) {
	w := newWorld(t, 1)
	must(t, w.incident(change("c", 1, 1, `"n":"a"`)).stop())
	in := w.serve("SHUTDOWN_TIMEOUT=10ms")
	stalled, release := w.stall("orders")
	job := in.request(dlq.Filter{})
	<-stalled
	_ = in.expectOpen("0 replaying")
	must(t, in.stop())
	release()
	if got := w.serve().finish(job); got != (dlq.Outcomes{Applied: 1}) {
		t.Fatalf("got %+v", got)
	}
	w.expect("SELECT n FROM orders", "a")
}

func TestReplayThatTheWarehouseRefusesDoesNotStopTheStream(t *testing.T) {
	w := newWorld(t, 1)
	in := w.incident(change("c", 1, 1, `"n":"a"`))
	w.onWrite(func(_ context.Context, batch destinations.Batch) error {
		if batch.Replay {
			return errors.New("permission denied")
		}
		return nil
	})
	in.expectReplay(dlq.Outcomes{Failed: 1})
	wantError(t, in.expectOpen("0 pending"), "permission denied")
	w.produce(change("c", 2, 2, `"n":"b"`))
	w.awaitCommitted(orders, 2)
}

func TestReplayOfATopicThatIsNoLongerMirroredFails(t *testing.T) {
	const other = "shop.public.other"
	w := newWorld(t, 1, other)
	must(t, w.incident(garbage()).stop())
	in := w.serve("KAFKA_TOPICS=" + other)
	in.expectReplay(dlq.Outcomes{Failed: 1})
	wantError(t, in.expectOpen("0 pending"), "not among those that are mirrored")
}

func (w *world) rebuild(columns string) {
	w.t.Helper()
	w.query("DROP TABLE orders; CREATE TABLE orders (id BIGINT, " + columns + ")")
	_, err := w.admin.DeleteOffsets(w.t.Context(), "tailrace", kadm.TopicsSet{orders: {0: {}}})
	must(w.t, err)
}

func TestReplayIsRefusedAfterARebuild(t *testing.T) {
	w := newWorld(t, 1)
	must(t, w.incident(change("c", 1, 10, `"n":"bad"`), change("d", 1, 11, "")).stop())
	w.rebuild("n VARCHAR")
	must(t, w.cluster.DeleteRecords(orders, 0, 2))
	w.produce(change("r", 2, 100, `"n":2`))
	in := w.serve()
	w.awaitCommitted(orders, 3)
	in.expectReplay(dlq.Outcomes{Failed: 1})
	wantError(t, in.expectOpen("0 pending"), "rebuilt")
	w.expect("SELECT id FROM orders", "2")
}

func TestReplayDoesNotOvertakeTheStream(t *testing.T) {
	w := newWorld(t, 1)
	must(t, w.incident(change("c", 1, 1, `"n":1,"doc":"old"`), change("u", 1, 2, `"n":2,"doc":"new"`), change("u", 1, 3, `"n":"bad","doc":`+unchanged)).stop())
	w.rebuild("n VARCHAR")
	w.pause = time.Hour
	in := w.serve("BATCH_ROWS=1")
	w.awaitCommitted(orders, 1)
	in.expectReplay(dlq.Outcomes{Failed: 1})
	wantError(t, in.expectOpen("2 pending"), "has not come to this event")
	must(t, in.stop())
	w.expect("SELECT n, doc FROM orders", "bad,new")
}

func TestValueThatAKeyChangeLeftBehindNeedsASnapshot(t *testing.T) {
	w := newWorld(t, 2)
	large := strings.Repeat("x", 1900) // enough for PostgreSQL to store it out of line
	var records []*kgo.Record
	for id, c := range []struct {
		doc, sent string
		partition int32
	}{{"new", unchanged, 0}, {"new", `"new"`, 0}, {large, unchanged, 1}, {"small", `"small"`, 1}} {
		moving := keyChange(id, 100+id, 10*id+3, c.partition)
		moving[2].Value = []byte(strings.Replace(string(moving[2].Value), unchanged, c.sent, 1))
		records = append(append(records, change("c", id, 10*id+1, `"n":1,"doc":"old"`), change("u", id, 10*id+2, `"n":"bad","doc":"`+c.doc+`"`)), moving...)
	}
	in := w.incident(records...)
	in.expectReplay(dlq.Outcomes{Stale: 4, NeedSnapshot: 2})
	wantError(t, in.expectOpen("1 needs-snapshot", "11 needs-snapshot"), `["doc"] unchanged`, "another partition")
}

func TestEventThatLandedDespiteItsLetterStillShowsALostValue(t *testing.T) {
	w := newWorld(t, 1)
	w.query("CREATE TABLE orders (id BIGINT, n BIGINT, m BIGINT)")
	w.produce(change("c", 1, 1, `"n":1,"doc":"old"`), change("u", 1, 2, `"n":"bad","doc":"new"`), change("u", 1, 3, `"n":3,"m":"bad","doc":`+unchanged))
	must(t, w.catchUp())
	w.query("ALTER TABLE orders ALTER m TYPE VARCHAR")
	var back kadm.Offsets
	back.AddOffset(orders, 0, 2, -1)
	must(t, w.admin.CommitAllOffsets(t.Context(), "tailrace", back))
	in := w.serve()
	w.awaitCommitted(orders, 3)
	w.query("ALTER TABLE orders ALTER n TYPE VARCHAR")
	in.expectReplay(dlq.Outcomes{Stale: 2, NeedSnapshot: 1})
}

func TestEachResetNeedsAnEpochOfItsOwn(t *testing.T) {
	w := newWorld(t, 1)
	w.produce(at(0, change("c", 1, 1000, `"n":1`)), at(100, change("u", 1, 500, `"n":2`)), at(200, change("c", 2, 2000, `"n":1`)))
	first := "EPOCHS=" + orders + ":0:0=1"
	in := w.serve(first)
	w.awaitCommitted(orders, 3)
	in.expectReplay(dlq.Outcomes{Failed: 1})
	must(t, in.stop())
	w.serve(first + "," + orders + ":0:1=2").expectReplay(dlq.Outcomes{Applied: 1})
}
