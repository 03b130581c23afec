package conformance

import (
	"testing"

	"github.com/google/go-cmp/cmp"

	"tailrace/cdc"
	"tailrace/internal/rowoffsets"
	"tailrace/schemaevo"
)

func highestOffsetsAreFound(t *testing.T, s Subject) {
	inBothModes(t, func(t *testing.T, softDelete bool) {
		m := newMirror(t, s, softDelete).evolve(1, idAndText...)
		from := func(partition int32, offset int64, change cdc.Change) cdc.Change {
			change.Stamp.Partition = partition
			change.Stamp.Offset = offset
			return change
		}
		m.write(
			from(0, 1<<60+1, m.note(1, 1, "a")), from(0, 4, m.deletion(2, 2)), from(0, 3, m.note(3, 3, "c")),
			from(7, 0, m.note(4, 4, "d")), from(7, 1, m.deletion(5, 5)),
			from(cdc.NoPartition, 9, m.note(6, 6, "of a file")),
		)
		aggregator, ok := s.Destination.(rowoffsets.Aggregator)
		if !ok {
			t.Fatal("the destination cannot find its highest offsets with a query")
		}
		got, err := aggregator.HighestOffsets(t.Context(), m.table)
		if err != nil {
			t.Fatal(err)
		}
		want := rowoffsets.ByPartition{0: {Offset: 1<<60 + 1}, 7: {Offset: 1, IsDelete: true}}
		if diff := cmp.Diff(want, got); diff != "" {
			t.Errorf("the highest offsets (-want +got):\n%s", diff)
		}
	})
}

func topicStartsAreStored(t *testing.T, s Subject) {
	m := newMirror(t, s, false).evolve(1, idAndText...)
	store := func(topicID string) map[string]schemaevo.TopicStart {
		plan := schemaevo.Plan{From: m.table, To: m.table}
		plan.To.TopicStarts = map[string]schemaevo.TopicStart{"a.b": {TopicID: topicID, Offsets: map[int32]int64{2: 1<<60 + 1}}}
		if err := s.Destination.Evolve(t.Context(), plan); err != nil {
			t.Fatal(err)
		}
		return plan.To.TopicStarts
	}
	want := store("first")
	store("planned before the first was stored")
	m.table = m.describe()
	if diff := cmp.Diff(want, m.table.TopicStarts); diff != "" {
		t.Errorf("the stored starts (-want +got):\n%s", diff)
	}
	if applied := m.write(m.note(1, 1, "a")); applied != 1 {
		t.Errorf("the next write applied %d rows", applied)
	}
}
