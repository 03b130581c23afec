package conformance

import (
	"errors"
	"slices"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"tailrace/cdc"
	"tailrace/destinations"
	"tailrace/internal/stream"
)

// RunStream runs the suite for stream mode. The tests that it shares with Run read the live view.
func RunStream(t *testing.T, s Subject) {
	if _, ok := s.Destination.(stream.Streamer); !ok {
		t.Fatal("the destination has no stream mode")
	}
	s.streams = true
	s.run(t, []test{
		{"ViewAppliesTheTruncate", viewAppliesTheTruncate},
		{"TruncateTouchesOnlyItsShard", truncateTouchesOnlyItsShard},
		{"RandomHistoriesAroundATruncate", randomHistoriesAroundATruncate},
		{"ViewFollowsWideningsAndRepairs", viewFollowsWideningsAndRepairs},
		{"InstanceThatMissedANewColumn", instanceThatMissedANewColumn},
		{"ViewFollowsADroppedColumn", viewFollowsADroppedColumn},
		{"RebuildEmptiesTheTableInPlace", rebuildEmptiesTheTableInPlace},
		{"ModeIsSwitchedAndSwitchedBack", modeIsSwitchedAndSwitchedBack},
	}, []test{
		{"ViewEqualsTheModel", viewEqualsTheModel},
		{"KeysChangePartition", keysChangePartition},
		{"EveryTypeIsExact", everyTypeIsExact},
		{"EveryKeyTypeMatches", everyKeyTypeMatches},
		{"LimitsAreStored", limitsAreStored},
		{"LargeValue", largeValue},
		{"RowsAreRead", rowsAreRead},
		{"HighestOffsetsAreFound", waitingChangesCountAsOffsets},
		{"OrderingExamples", orderingExamples},
		{"ReplayNeverBeatsALaterOffset", replayNeverBeatsALaterOffset},
		{"AppendOnlyViewHasEachEventOnce", appendOnlyViewHasEachEventOnce},
		{"AnyNameWorks", anyNameWorks},
		{"UsersTableIsAdopted", usersTableIsAdopted},
		{"ScheduledMergeWaitsForItsTick", scheduledMergeWaitsForItsTick},
		{"RefusedMergeKeepsTheChanges", refusedMergeKeepsTheChanges},
		{"RebuiltTableIgnoresOldChanges", rebuiltTableIgnoresOldChanges},
		{"NamesOfTheUserAreLeftAlone", namesOfTheUserAreLeftAlone},
	})
}

// RunLiveView runs the part of RunStream that is about the rows of the live view. It is for a subject
// that has a second engine answer the view's queries.
func RunLiveView(t *testing.T, s Subject) {
	s.streams = true
	s.run(t, []test{
		{"ViewAppliesTheTruncate", viewAppliesTheTruncate},
		{"TruncateTouchesOnlyItsShard", truncateTouchesOnlyItsShard},
		{"InstanceThatMissedANewColumn", instanceThatMissedANewColumn},
	}, []test{
		{"ViewEqualsTheModel", viewEqualsTheModel},
		{"KeysChangePartition", keysChangePartition},
		{"EveryTypeIsExact", everyTypeIsExact},
		{"EveryKeyTypeMatches", everyKeyTypeMatches},
		{"LimitsAreStored", limitsAreStored},
		{"OrderingExamples", orderingExamples},
		{"AppendOnlyViewHasEachEventOnce", appendOnlyViewHasEachEventOnce},
		{"AnyNameWorks", anyNameWorks},
	})
}

func (m *mirror) streamer() stream.Streamer { return m.Destination.(stream.Streamer) }

// tryAppend does not screen the changes, so they are as from an instance that has missed a truncate.
func (m *mirror) tryAppend(topic string, changes ...cdc.Change) (applied int64, err error) {
	batch := stream.Batch{Table: m.table}
	for _, c := range changes {
		batch.Changes = append(batch.Changes, stream.Change{Topic: topic, Change: c})
	}
	result, err := m.streamer().Append(m.t.Context(), batch)
	return result.Applied, err
}

// tryAppendOrWrite merges first and writes directly where the applier would.
func (m *mirror) tryAppendOrWrite(changes []cdc.Change) (applied int64, err error) {
	if len(changes) == 0 {
		return 0, nil
	}
	if !m.replay {
		applied, err = m.tryAppend("shop.public.t", changes...)
		if !errors.Is(err, destinations.ErrRejected) {
			return applied, err
		}
	}
	m.merge()
	return m.tryWriteDirectly(changes)
}

func (m *mirror) merge() stream.MergeResult {
	m.t.Helper()
	result, err := m.streamer().Merge(m.t.Context(), m.table, time.Time{})
	if err != nil {
		m.t.Fatal(err)
	}
	return result
}

func (m *mirror) refreshView() {
	m.t.Helper()
	if err := m.streamer().RefreshView(m.t.Context(), m.table); err != nil {
		m.t.Fatal(err)
	}
}

func (m *mirror) waiting() int { return len(m.read(destinations.ChangesSuffix, "kafka_offset")) }

// readWhole reads the table with all that was written to it. In stream mode it reads the live view,
// and then checks that a merge leaves just those rows in the view and in the mirror.
func (m *mirror) readWhole(columns ...string) [][]string {
	m.t.Helper()
	if !m.streams {
		return m.read("", columns...)
	}
	sorted := func(suffix string, columns []string) [][]string {
		return slices.SortedFunc(slices.Values(m.read(suffix, columns...)), slices.Compare)
	}
	withBookkeeping := slices.Concat(columns, stampColumns, row("_cdc_commit_ts", "_cdc_written_at"))
	live := sorted(destinations.LiveSuffix, withBookkeeping)
	m.merge()
	for _, suffix := range []string{"", destinations.LiveSuffix} {
		if diff := cmp.Diff(live, sorted(suffix, withBookkeeping)); diff != "" {
			m.t.Fatalf("the view before a merge, and %q after it (-before +after):\n%s", m.name+suffix, diff)
		}
	}
	for i := range live {
		live[i] = live[i][:len(columns)]
	}
	return live
}
