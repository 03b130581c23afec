package verify

import (
	"slices"

	"tailrace/cdc"
)

// truncates works out which truncate was a table's latest while its rows were read.
type truncates struct {
	// storedBeforeRows is the one that the table metadata had before the rows were read, or nil.
	storedBeforeRows *cdc.Truncate
	// committed is the latest that was applied for certain, or nil.
	committed *cdc.Truncate
	// uncertain are those that may have been applied too.
	uncertain []cdc.Truncate
}

func (t *truncates) add(truncate cdc.Truncate, certain bool) {
	latest, err := t.committed.Latest(truncate)
	if certain && err == nil {
		t.committed = latest
		return
	}
	t.uncertain = append(t.uncertain, truncate)
}

// possible returns the committed truncate, followed by the later ones that the table metadata had
// reached once the rows were read. Call it once, after all events have been added.
func (t *truncates) possible(storedAfterRows *cdc.Truncate, partitions partitions) []*cdc.Truncate {
	// The metadata is under test too. It is taken at its word only for a truncate that Kafka cannot show.
	for _, stored := range []*cdc.Truncate{t.storedBeforeRows, storedAfterRows} {
		if stored == nil {
			continue
		}
		mayNotBeInKafka := stored.Stamp.Partition == cdc.NoPartition || partitions.mayHaveLost(stored.Stamp)
		if !mayNotBeInKafka {
			continue
		}
		knownUncertain := slices.ContainsFunc(t.uncertain, func(other cdc.Truncate) bool { return other.Stamp == stored.Stamp })
		t.add(*stored, stored == t.storedBeforeRows && !knownUncertain)
	}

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
