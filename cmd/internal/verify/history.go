package verify

import (
	"encoding/json"
	"slices"

	"tailrace/applier"
	"tailrace/schemaevo"
)

// noColumn stands for a column that a table lacks.
const noColumn = -1

// linkToMirror lets a history table check the values of key changes against the mirror's old rows.
// The mirror must get each batch of events first, and must be checked first.
func (c *collector) linkToMirror(mirror *collector) {
	c.keyChanges = mirror.keyChanges
	for i, column := range c.table.Columns {
		// Digests of different kinds cannot be compared.
		c.columns[i].mirrorColumn = slices.IndexFunc(mirror.table.Columns, func(other schemaevo.Column) bool {
			return other.Source == column.Source && other.Type.Kind == column.Type.Kind
		})
	}
}

// markAppendOnlyCell marks a value of an append-only table that depends on whether a key change was filled in.
func (c *collector) markAppendOnlyCell(column int, value *cell, event applier.Translation) {
	if c.table.Columns[column].Source == schemaevo.EventUnchanged {
		switch {
		case event.Partial || event.Carries && c.lacksColumnFor(event):
			value.kind = likely
		case event.Carries:
			value.kind = unfilledList
		}
		return
	}
	if !event.Carries || !value.placeholder {
		return
	}
	value.kind = likely
	index, known := c.keyChanges.inBatch[event.Stamp.Offset]
	if known && c.columns[column].mirrorColumn != noColumn {
		value.kind = fromOldRow
		value.digest = index
	}
}

// compareUnfilledList checks that a history row lists just those of its event's placeholders that it has no value for.
func (k *keyChecker) compareUnfilledList(listColumn int, want []cell) matchQuality {
	var sources []string
	for column, wanted := range want {
		if wanted.placeholder && k.row.cells[column].digest == null {
			sources = append(sources, k.table.Columns[column].Source)
		}
	}
	wantDigest := uint64(null)
	if len(sources) > 0 {
		slices.Sort(sources)
		list, _ := json.Marshal(sources) // strings cannot fail
		wantDigest = k.digester.text(string(list))
	}
	if k.row.cells[listColumn].digest == wantDigest {
		return correct
	}
	return wrongValues
}
