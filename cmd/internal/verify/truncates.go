package verify

import (
	"cmp"
	"slices"
	"sort"

	"tailrace/cdc"
	"tailrace/internal/snapshots"
)

// maxTruncates bounds the truncates that are kept besides the latest.
const maxTruncates = 100_000

// truncates works out which truncate was a table's latest while its rows were read.
type truncates struct {
	// storedBeforeRows is the one that the table metadata had before the rows were read, or nil.
	storedBeforeRows *cdc.Truncate
	// committed is the latest that was applied for certain, or nil.
	committed *cdc.Truncate
	// certain are all that were applied for certain.
	certain []cdc.Truncate
	// overflowed says that there were more of those than maxTruncates.
	overflowed bool
	// uncertain are those that may have been applied too.
	uncertain []cdc.Truncate
}

func (t *truncates) add(truncate cdc.Truncate, certain bool) {
	latest, err := t.committed.Latest(truncate)
	if !certain || err != nil {
		t.uncertain = append(t.uncertain, truncate)
		return
	}
	t.committed = latest
	if len(t.certain) == maxTruncates {
		t.overflowed = true
		return
	}
	t.certain = append(t.certain, truncate)
}

// sortTruncates orders by position, and then by offset.
func sortTruncates(all []cdc.Truncate) {
	slices.SortFunc(all, func(a, b cdc.Truncate) int {
		return cmp.Or(a.Stamp.Position.Compare(b.Stamp.Position), cmp.Compare(a.Stamp.Offset, b.Stamp.Offset))
	})
}

// anyBetween reports whether one of the sorted truncates lies between two events.
func anyBetween(sorted []cdc.Truncate, earlier, later *entry) bool {
	next := sort.Search(len(sorted), func(i int) bool { return isBefore(&sorted[i], earlier) })
	return next < len(sorted) && !isBefore(&sorted[next], later)
}

// possible returns the committed truncate, followed by the later ones that the table metadata had
// reached once the rows were read. Call it once, after all events have been added.
func (t *truncates) possible(storedAfterRows *cdc.Truncate, partitions partitions) []*cdc.Truncate {
	// The metadata is under test too. It is taken at its word only for a truncate that Kafka cannot show.
	for _, stored := range []*cdc.Truncate{t.storedBeforeRows, storedAfterRows} {
		if stored == nil {
			continue
		}
		mayNotBeInKafka := snapshots.IsPrune(stored) || stored.Stamp.Partition == cdc.NoPartition || partitions.mayHaveLost(stored.Stamp)
		if !mayNotBeInKafka {
			continue
		}
		knownUncertain := slices.ContainsFunc(t.uncertain, func(other cdc.Truncate) bool { return other.Stamp == stored.Stamp })
		t.add(*stored, stored == t.storedBeforeRows && !knownUncertain)
	}

	sortTruncates(t.certain)
	sortTruncates(t.uncertain)

	possible := []*cdc.Truncate{t.committed}
	for _, truncate := range t.uncertain {
		latest, err := t.committed.Latest(truncate)
		afterCommitted := err == nil && latest != t.committed
		latestStored, _ := storedAfterRows.Latest(truncate)
		reachedByTable := storedAfterRows != nil && latestStored == storedAfterRows
		if afterCommitted && reachedByTable {
			possible = append(possible, latest)
		}
	}
	return possible
}
