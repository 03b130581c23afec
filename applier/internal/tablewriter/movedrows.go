package tablewriter

import (
	"strings"

	"tailrace/typing"
)

const (
	// maxMovedBytes bounds what is kept for create halves that have not come yet, or went to another instance.
	maxMovedBytes = 1 << 20
	// movedValueOverhead is about what a value takes in memory besides its text.
	movedValueOverhead = 64
)

// movedRows has the rows that the delete half of a key change has removed, by events.KeyID of the old key.
type movedRows struct {
	rows  map[string]oldRow
	bytes int
}

func (m *movedRows) keep(key string, row oldRow) {
	size := len(key)
	for column, v := range row.values {
		size += len(column) + len(v.Raw()) + movedValueOverhead
		row.values[column] = detach(v)
	}
	if m.rows == nil || m.bytes+size > maxMovedBytes {
		*m = movedRows{rows: map[string]oldRow{}}
	}
	m.rows[key] = row
	m.bytes += size
}

// detach copies text that would otherwise keep a whole fetch in memory.
func detach(v typing.Value) typing.Value {
	switch v.Kind() {
	case typing.String:
		return typing.NewString(strings.Clone(v.Raw()))
	case typing.Bytes:
		return typing.NewBytes(strings.Clone(v.Raw()))
	case typing.JSON:
		return typing.NewJSON(strings.Clone(v.Raw()))
	}
	return v
}
