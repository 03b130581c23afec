// Package conformance is the one suite that every destination must pass.
package conformance

import (
	"sync"
	"testing"

	"tailrace/destinations"
	"tailrace/typing"
)

// Subject is a destination under test, with what the suite needs to write SQL as its users would.
// The suite makes tables under fresh names and drops them, so it can run in a real account.
type Subject struct {
	Destination destinations.Destination
	// Table returns how SQL refers to the table that Tailrace knows by the given name.
	Table func(name string) string
	// Quote quotes a column's name in the warehouse.
	Quote func(name string) string
	// TypeName spells a type for CREATE TABLE.
	TypeName func(typing.Type) string
	// Histories is how many random histories to try, each in every split, in each delete mode.
	Histories int
	// Paced says that the destination waits between changes to a table, so the tests that make several
	// run beside the others.
	Paced bool
	// CountsIncomplete says that the destination fills in Result.Incomplete. Any other must leave it 0.
	CountsIncomplete bool

	// streams makes the suite's tables streamed ones. RunStream sets it.
	streams bool
}

type test struct {
	name string
	run  func(*testing.T, Subject)
}

// Run runs the suite.
func Run(t *testing.T, s Subject) {
	s.run(t, []test{
		{"TruncateRemovesWhatCameBefore", truncateRemovesWhatCameBefore},
		{"TruncateTouchesOnlyItsShard", truncateTouchesOnlyItsShard},
		{"ColumnsAreWidenedOrRepaired", columnsAreWidenedOrRepaired},
		{"ColumnIsBackfilledOnceAndDropped", columnIsBackfilledOnceAndDropped},
	}, []test{
		{"EveryTypeIsExact", everyTypeIsExact},
		{"EveryKeyTypeMatches", everyKeyTypeMatches},
		{"LimitsAreStored", limitsAreStored},
		{"LargeValue", largeValue},
		{"RowsAreRead", rowsAreRead},
		{"HighestOffsetsAreFound", highestOffsetsAreFound},
		{"TopicStartsAreStored", topicStartsAreStored},
		{"OrderingExamples", orderingExamples},
		{"RandomHistories", randomHistories},
		{"WritingAgainChangesNothing", writingAgainChangesNothing},
		{"UnchangedValuesWithNothingStoredAreCounted", unchangedValuesWithNothingStoredAreCounted},
		{"ReplayNeverBeatsALaterOffset", replayNeverBeatsALaterOffset},
		{"RepairIsConditional", repairIsConditional},
		{"TruncateBeforeTheFirstRow", truncateBeforeTheFirstRow},
		{"AppendOnlyTableTakesEachEventOnce", appendOnlyTableTakesEachEventOnce},
		{"DeletesAreForgottenByAge", deletesAreForgottenByAge},
		{"TablesAreWrittenAtOnce", tablesAreWrittenAtOnce},
		{"ColumnsAreAdded", columnsAreAdded},
		{"AnyNameWorks", anyNameWorks},
		{"UsersTableIsAdopted", usersTableIsAdopted},
		{"CopyOfAMirrorIsOlderThanAnyEvent", copyOfAMirrorIsOlderThanAnyEvent},
		{"DroppedTableStartsAfresh", droppedTableStartsAfresh},
		{"RebuildEmptiesTheTableInPlace", rebuildEmptiesTheTableInPlace},
		{"RejectedRowIsClassified", rejectedRowIsClassified},
		{"ChangedTableIsClassified", changedTableIsClassified},
	})
}

// RunWrites runs the part of Run that depends on how rows reach the warehouse. It is for a slow subject's second way of writing.
func RunWrites(t *testing.T, s Subject) {
	s.run(t, nil, []test{
		{"EveryTypeIsExact", everyTypeIsExact},
		{"EveryKeyTypeMatches", everyKeyTypeMatches},
		{"LimitsAreStored", limitsAreStored},
		{"LargeValue", largeValue},
		{"RandomHistories", randomHistories},
		{"WritingAgainChangesNothing", writingAgainChangesNothing},
		{"ReplayNeverBeatsALaterOffset", replayNeverBeatsALaterOffset},
		{"RepairIsConditional", repairIsConditional},
		{"AppendOnlyTableTakesEachEventOnce", appendOnlyTableTakesEachEventOnce},
		{"ColumnsAreAdded", columnsAreAdded},
		{"AnyNameWorks", anyNameWorks},
		{"RejectedRowIsClassified", rejectedRowIsClassified},
		{"ChangedTableIsClassified", changedTableIsClassified},
	})
}

// run runs the tests that alter tables beside the others, if the destination is paced.
func (s Subject) run(t *testing.T, altering, others []test) {
	if s.Histories < 1 {
		t.Fatal("Subject.Histories must be at least 1")
	}
	var concurrent sync.WaitGroup
	defer concurrent.Wait()
	for _, test := range altering {
		concurrent.Go(func() { t.Run(test.name, func(t *testing.T) { test.run(t, s) }) })
		if !s.Paced {
			concurrent.Wait()
		}
	}
	for _, test := range others {
		t.Run(test.name, func(t *testing.T) { test.run(t, s) })
	}
}

func inBothModes(t *testing.T, run func(t *testing.T, softDelete bool)) {
	t.Run("hard", func(t *testing.T) { run(t, false) })
	t.Run("soft", func(t *testing.T) { run(t, true) })
}
