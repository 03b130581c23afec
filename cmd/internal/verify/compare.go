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
	// lacksValues is a live row that is right but for NULLs where its event had placeholders.
	lacksValues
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
	quality    matchQuality
	when       moment
	expectsRow bool
	// columns are those that are wrong, or else those that lack their values.
	columns []string
	// dropped says that the version owes something to an event that is bad and has no dead letter.
	dropped bool
}

// compareVersions compares the row with every version that is valid at this point.
func (k *keyChecker) compareVersions(when moment) {
	k.noteRightVersions(when)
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
	expectsRow := v.live() || k.table.SoftDelete && v.state.Presence != keystate.Unseen
	m := match{when: when, expectsRow: expectsRow}
	switch {
	case hasRow != expectsRow:
		m.quality = wrongRow
	case hasRow:
		m.quality, m.columns = k.compareRow(v)
	default:
		m.quality = correct
	}
	if m.quality > k.current.best.quality {
		m.dropped = m.quality <= wrongValues && v.hasDroppedValues()
		k.current.best = m
	}
}

// compareRow returns the quality of the row's worst column, bookkeeping columns included.
func (k *keyChecker) compareRow(want version) (quality matchQuality, wrongColumns []string) {
	quality = correct
	if want.flags&flagLacksColumn != 0 && want.live() && !k.table.Log {
		quality = lacksValues
	}
	var lackingColumns []string
	for column := range want.cells {
		if !k.columns[column].compared {
			continue
		}
		cellQuality := k.compareColumn(column, want)
		quality = min(quality, cellQuality)
		switch cellQuality {
		case wrongValues:
			wrongColumns = append(wrongColumns, k.table.Columns[column].Name)
		case lacksValues:
			lackingColumns = append(lackingColumns, k.table.Columns[column].Name)
		}
	}

	wantDeleted := !want.live()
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
	if quality == lacksValues {
		return quality, lackingColumns
	}
	return quality, wrongColumns
}

// compareColumn is compareCell, with the rules for a value that was not there to be filled in.
func (k *keyChecker) compareColumn(column int, want version) matchQuality {
	wanted := want.cells[column]
	if wanted.kind == unfilledList {
		return k.compareUnfilledList(column, want.cells)
	}
	isNull := k.row.cells[column].digest == null
	if k.table.Log && wanted.placeholder && isNull {
		return correct // the row's list of unchanged values says so, and is compared too
	}

	hopsLeft := maxHops
	quality := k.compareCell(column, wanted, &hopsLeft)
	if quality == wrongValues || !want.live() || k.writtenBeforeDrop(column) {
		return quality
	}
	// Some connectors send a placeholder for an unchanged NULL too.
	sentAsNull := wanted.kind == exact && !k.lacksEvents
	if wanted.placeholder && isNull && !sentAsNull {
		return lacksValues
	}
	neverSent := wanted.kind == beforeFirstEvent || wanted.kind == cleared
	if neverSent {
		return unverifiable
	}
	return quality
}

// writtenBeforeDrop reports whether the column may have been dropped and added again since the row was
// written. Its value is then rightly gone.
func (k *keyChecker) writtenBeforeDrop(column int) bool {
	return k.row.stamp.Position.Compare(k.columns[column].lastAbsent) < 0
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
	case dropped:
		return wrongValues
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
	if empty && k.writtenBeforeDrop(column) {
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
		best = max(best, k.compareCell(column, oldRow[k.columns[column].mirrorColumn], hopsLeft))
	}
	return best
}
