package applier

import (
	"fmt"
	"testing"

	"github.com/twmb/franz-go/pkg/kgo"

	"tailrace/applier/internal/events"
	"tailrace/dlq"
	"tailrace/internal/kafkaconn"
)

// sourced is an event of row 1 with the given members in its source block.
func sourced(op string, second int, members string) *kgo.Record {
	return message(`{"id":1}`, fmt.Sprintf(`{"op":%q,"after":{"id":1,"second":%d},"source":{%s,"ts_ms":%d}}`,
		op, second, members, 1_700_000_000_000+second*1000))
}

// postgresSource takes 0 for no previous commit.
func postgresSource(snapshot string, previousCommit, lsn int) string {
	previous := "null"
	if previousCommit != 0 {
		previous = fmt.Sprintf(`\"%d\"`, previousCommit)
	}
	members := fmt.Sprintf(`"connector":"postgresql","snapshot":%q,"sequence":"[%s,\"%d\"]"`, snapshot, previous, lsn)
	if snapshot == "incremental" {
		return members
	}
	return fmt.Sprintf(`%s,"lsn":%d`, members, lsn)
}

func TestResetShowsAfterEveryKindOfSnapshot(t *testing.T) {
	for name, source := range map[string]func(snapshot string, position int) string{
		"postgres": func(snapshot string, position int) string { return postgresSource(snapshot, position, position) },
		"mysql": func(snapshot string, position int) string {
			return fmt.Sprintf(`"connector":"mysql","snapshot":%q,"file":"bin.000001","pos":%d`, snapshot, position)
		},
		"sqlserver": func(snapshot string, position int) string {
			return fmt.Sprintf(`"connector":"sqlserver","snapshot":%q,"commit_lsn":"00000001:%08x:0001"`, snapshot, position)
		},
		"oracle": func(snapshot string, position int) string {
			return fmt.Sprintf(`"connector":"oracle","version":"3.2.0","snapshot":%q,"commit_scn":"%d"`, snapshot, position)
		},
	} {
		for _, snapshot := range []string{"true", "incremental"} {
			if name == "oracle" && snapshot == "incremental" {
				continue // such a read has no position
			}
			t.Run(name+" "+snapshot, func(t *testing.T) {
				f := newFeeder(t)
				f.apply(sourced("r", 0, source(snapshot, 900)))
				f.resume()
				f.apply(sourced("r", 60, source(snapshot, 100)), sourced("u", 61, source("false", 110)))
				f.expectBad("1 position-reset", "2 position-reset")
				wantError(t, f.causes[1], "TAILRACE_EPOCHS=shop@2023-11-14T22:13:20Z/2023-11-14T22:14:20Z/")
			})
		}
	}
}

func TestOnlyOneTransactionCanBeBehindAnInitialSnapshot(t *testing.T) {
	f := newFeeder(t)
	f.apply(sourced("r", 0, postgresSource("true", 0, 900)), sourced("u", 60, postgresSource("false", 0, 100)))
	f.resume()
	f.apply(sourced("u", 60, postgresSource("false", 100, 110))) // the connector restarted in the transaction
	f.expectBad()
	f.apply(sourced("u", 70, postgresSource("false", 120, 130)))
	f.expectBad("3 position-reset")
}

func TestReadsOfTheSameSourceShowNoReset(t *testing.T) {
	change := func(second, previousCommit, lsn int) *kgo.Record {
		return sourced("u", second, postgresSource("false", previousCommit, lsn))
	}
	read := func(second, previousCommit, lsn int) *kgo.Record {
		return sourced("r", second, postgresSource("incremental", previousCommit, lsn))
	}
	for name, records := range map[string][]*kgo.Record{
		"open transaction":           {read(0, 900, 900), change(60, 900, 870)},
		"read within a transaction":  {change(0, 900, 950), read(60, 900, 950)},
		"read that is made again":    {read(0, 900, 900), change(10, 900, 950), read(60, 900, 900)},
		"read among repeated events": {change(0, 800, 850), change(10, 900, 950), change(0, 800, 850), read(60, 860, 860)},
	} {
		t.Run(name, func(t *testing.T) {
			f := newFeeder(t)
			for _, record := range records {
				f.apply(record)
				f.resume()
			}
			f.expectBad()
		})
	}
}

func TestResetShowsAfterACommitThatLacksTheReads(t *testing.T) {
	for name, metadata := range map[string]string{
		"another tool's": "",
		"no position":    `{"tailrace":1}`,
		"lower position": `{"tailrace":1,"peak":{"position":"00000000-000000000000000000000010-0000000000000010","commit_time":1}}`,
	} {
		t.Run(name, func(t *testing.T) {
			f := newFeeder(t)
			f.apply(sourced("r", 0, postgresSource("incremental", 900, 900)))
			f.restart()
			checkpoint, err := events.ParseCheckpoint(metadata)
			must(t, err)
			f.feed.checkpoints[kafkaconn.TopicPartition{Topic: orders}] = checkpoint
			f.apply(sourced("u", 60, postgresSource("false", 100, 110)))
			f.expectBad("1 position-reset")
		})
	}
}

func TestEpochAfterAnIncrementalSnapshotLosesNoUpdate(t *testing.T) {
	w := newWorld(t, 1)
	w.produce(sourced("r", 0, postgresSource("incremental", 900, 900)))
	must(t, w.catchUp())
	w.produce(sourced("u", 60, postgresSource("false", 0, 110)))
	must(t, w.catchUp("DLQ_MAX_CONSECUTIVE=0"))
	in := w.serve("EPOCHS=" + orders + ":0:1=1")
	in.expectReplay(dlq.Outcomes{Applied: 1})
	w.expect("SELECT second FROM orders", "60")
}
