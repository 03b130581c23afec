package verify

import (
	"slices"

	"tailrace/cdc"
)

const (
	// movesBytes bounds the memory for key changes. The values of further ones are unverifiable.
	movesBytes = 16 << 20
	// maxHops bounds the search for a value through a key that changed again and again.
	maxHops = 256
	// maxSources bounds the old rows of one key change, which has several only if events lack positions.
	maxSources = 4
)

// departure is the delete half of a key change.
type departure struct {
	key      keyHash
	position cdc.Position
}

// moves has the key changes whose create half calls values unchanged.
type moves struct {
	index map[departure]int
	// sources has, for each, what the old row may have held.
	sources [][][]cell
}

// add returns the cell that stands for the old row's value.
func (m *moves) add(from departure, columns int) cell {
	at, known := m.index[from]
	if !known {
		if at = len(m.sources); at*(16*columns+150) > movesBytes {
			return cell{kind: doubtful}
		}
		if m.index == nil {
			m.index = map[departure]int{}
		}
		m.index[from], m.sources = at, append(m.sources, nil)
	}
	return cell{carried, uint64(at)}
}

// note takes the versions that a key has after a delete.
func (m *moves) note(e *entry, versions []version) {
	at, wanted := m.index[departure{e.key, e.stamp.Position}]
	if !wanted || e.op == cdc.Upsert {
		return
	}
	for _, v := range versions {
		known := slices.ContainsFunc(m.sources[at], func(cells []cell) bool { return slices.Equal(cells, v.cells) })
		if v.deleted && !known && len(m.sources[at]) <= maxSources {
			m.sources[at] = append(m.sources[at], v.cells)
		}
	}
}
