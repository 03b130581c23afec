package tablewriter

import (
	"tailrace/cdc"
	"tailrace/typing"
)

const (
	// maxMovedBytes bounds what is kept for create halves that have not come yet, or went to another instance.
	maxMovedBytes = 1 << 20
	// movedValueOverhead is about what a value takes in memory besides its text.
	movedValueOverhead = 64
)

// movedRows has the rows that the delete half of a key change has removed.
type movedRows struct {
	rows  map[keyChange]*followedRow
	bytes int
}

// keyChange identifies one by the events.KeyID of its old key, and by the position that both halves have.
type keyChange struct {
	oldKey   string
	position cdc.Position
}

// find returns nil if the row was not kept.
func (m *movedRows) find(oldKey string, position cdc.Position) *followedRow {
	return m.rows[keyChange{oldKey, position}]
}

// keep saves a copy of the row.
func (m *movedRows) keep(oldKey string, position cdc.Position, row *followedRow) {
	// When the delete is read again the stored row is gone, so less is known of it than the first time.
	isRepeat := !position.None() && m.find(oldKey, position) != nil
	if isRepeat {
		return
	}
	kept := &followedRow{state: row.state, lastEvent: row.lastEvent, values: make(map[string]typing.Value, len(row.values))}
	size := len(oldKey)
	for column, v := range row.values {
		size += len(column) + len(v.Raw()) + movedValueOverhead
		kept.values[column] = v.Clone()
	}
	if m.rows == nil || m.bytes+size > maxMovedBytes {
		*m = movedRows{rows: map[keyChange]*followedRow{}}
	}
	m.rows[keyChange{oldKey, position}] = kept
	m.bytes += size
}
