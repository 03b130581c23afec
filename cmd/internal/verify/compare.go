package verify

import (
	"tailrace/cdc"
	"tailrace/internal/keystate"
)

// matchQuality is how well a stored row matches a version. Higher is better.
type matchQuality uint8

const (
	_ matchQuality = iota // nothing has been compared yet
	// wrongRow is a row that is missing, is extra, or comes from another event than the version does.
	wrongRow
	// wrongValues is a row that comes from the version's event, but has other values.
	wrongValues
	// unverifiable is a row that is right but for values that cannot be known.
	unverifiable
	correct
)

// moment says whether a version needs anything that the group had not committed.
type moment uint8

const (
	atCommit moment = iota
	afterCommit
)

// match is the result of comparing a key's row, or its absence, with one version.
type match struct {
	quality      matchQuality
	when         moment
	expectsRow   bool
	wrongColumns []string
}

// compareVersions compares the row with every version that is valid at this point.
func (k *keyChecker) compareVersions(when moment) {
	for i, x := range k.expectations {
		if i > 0 {
			// The first expectation assumes the last committed truncate. The others assume uncommitted ones.
			when = afterCommit
		}
		for _, v := range x.versions {
			if !v.awaitsReplay {
				k.keepIfBest(v, when)
			}
		}
	}
}

// keepIfBest compares the row with a version. Of equally good matches, the first is kept.
func (k *keyChecker) keepIfBest(v version, when moment) {
	if k.current.best.quality == correct {
		return
	}
	hasRow := k.current.rowCount > 0
	expectsRow := v.state.Presence == keystate.Live || v.deleted() && k.table.SoftDelete
	m := match{when: when, expectsRow: expectsRow}
	switch {
	case hasRow != expectsRow:
		m.quality = wrongRow
	case hasRow:
		m.quality, m.wrongColumns = k.compareRow(v)
	default:
		m.quality = correct
	}
	if m.quality > k.current.best.quality {
		k.current.best = m
	}
}

// compareRow returns the quality of the row's worst column, bookkeeping columns included.
func (k *keyChecker) compareRow(want version) (quality matchQuality, wrongColumns []string) {
	quality = correct
	for column, wanted := range want.cells {
		if !k.columns[column].compared {
			continue
		}
		hopsLeft := maxHops
		cellQuality := k.compareCell(column, wanted, &hopsLeft)
		quality = min(quality, cellQuality)
		if cellQuality == wrongValues {
			wrongColumns = append(wrongColumns, k.table.Columns[column].Name)
		}
	}

	wantDeleted := want.deleted() || want.state.BeforeTruncate
	isDeleted := k.row.op != cdc.Upsert
	if wantDeleted != isDeleted {
		quality = wrongValues
		wrongColumns = append(wrongColumns, "_cdc_deleted")
	}
	if !k.rowPositionFits(want.state.Stamp.Position) {
		quality = wrongValues
		wrongColumns = append(wrongColumns, "_cdc_position")
	}
	if !k.rowIsFrom(want.state.Stamp) {
		quality = wrongRow
		wrongColumns = append(wrongColumns, "_cdc_offset")
	}
	return quality, wrongColumns
}

// rowIsFrom reports whether the event with this stamp wrote the row.
func (k *keyChecker) rowIsFrom(stamp cdc.Stamp) bool {
	return !k.row.has(flagUnwritten) && sameOffset(stamp, k.row.stamp)
}

func (k *keyChecker) rowPositionFits(want cdc.Position) bool {
	got := k.row.stamp
	if got.Position == want {
		return true
	}
	// A loose row keeps the higher position of an earlier event, which Kafka may have lost.
	return got.Loose && k.lacksEvents && want.Compare(got.Position) <= 0
}

func (k *keyChecker) compareCell(column int, want cell, hopsLeft *int) matchQuality {
	got := k.row.cells[column].digest
	empty := got == null || got == k.columns[column].backfill
	switch want.kind {
	case beforeFirstEvent:
		if empty && !k.lacksEvents {
			return correct
		}
		return unverifiable
	case fromOldRow:
		return k.compareWithOldRows(column, k.keyChanges.oldRows[want.digest], empty, hopsLeft)
	}

	if got == want.digest || want.kind == cleared && empty {
		return correct
	}
	if want.kind == likely {
		return unverifiable
	}
	// If the column was dropped and added again since the row was written, its value is rightly gone.
	writtenBeforeDrop := k.row.stamp.Position.Compare(k.columns[column].lastAbsent) < 0
	if empty && writtenBeforeDrop {
		return correct
	}
	return wrongValues
}

// compareWithOldRows compares a value that a key change called unchanged with what the old row may have
// held. That value can itself be from an earlier key change.
func (k *keyChecker) compareWithOldRows(column int, oldRows [][]cell, empty bool, hopsLeft *int) matchQuality {
	*hopsLeft--
	best := wrongValues
	oldRowUnknown := *hopsLeft < 0 || len(oldRows) == 0 || len(oldRows) > maxOldRows
	// The value may be empty because the service had not yet read the old row's partition.
	if empty || oldRowUnknown {
		best = unverifiable
	}
	for _, oldRow := range oldRows {
		if *hopsLeft < 0 {
			break
		}
		best = max(best, k.compareCell(column, oldRow[column], hopsLeft))
	}
	return best
}
