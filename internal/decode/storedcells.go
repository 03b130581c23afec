package decode

import (
	"slices"

	"tailrace/typing"
)

// An earlier release stored each cell whole, as JSON. Such a table goes on getting whole cells, or a key
// would no longer find its row. It has no mark, so its columns' types must show it.

// ExpectColumns tells the Decoder the table's columns, or none if it does not exist, under the source's names. Call
// RestoreTopicFacts after it, since only the stored facts say how that table's cells were read.
func (d *Decoder) ExpectColumns(columns []typing.Field) {
	if !slices.Equal(d.tableColumns, columns) {
		d.columnChanges++
	}
	d.tableColumns = columns
	d.topic.forgetCells()
}

// cellEvidence is what a column's type shows of whether it holds whole cells.
type cellEvidence uint8

const (
	noEvidence cellEvidence = iota
	suggestsCells
	provesCells
	provesValues
)

func (d *Decoder) evidenceOf(column typing.Field) cellEvidence {
	isKey := d.topic.keyKind(column.Name) != typing.Unknown
	isJSON := column.Type.Kind == typing.JSON
	isMasked := d.options.Hidden != nil && d.options.Hidden(column.Name)
	switch {
	case isJSON && isKey: // rows without cells can have JSON columns too, but not as their key
		return provesCells
	case isJSON:
		return suggestsCells
	case isMasked && isKey: // it is text whatever it was made from, and a wrong guess would lose its row
		return suggestsCells
	case isMasked:
		return noEvidence
	}
	return provesValues
}

// tableHoldsCells reports whether the table stores these columns' cells whole.
func (d *Decoder) tableHoldsCells(wrapped []string) bool {
	if d.topic.everHadCells() {
		return false
	}
	var found [provesValues + 1]bool
	for _, column := range d.tableColumns {
		isWrapped := slices.ContainsFunc(wrapped, func(name string) bool { return d.isSameColumn(name, column.Name) })
		if isWrapped {
			found[d.evidenceOf(column)] = true
		}
	}
	if found[provesCells] {
		return true
	}
	// The connectors' own flattening takes the values out of their cells.
	hasHadValues := found[provesValues] || d.topic.isNoLongerFlattened()
	return found[suggestsCells] && !hasHadValues
}

// tableHoldsCellsOfKey goes by all columns too, since those of the message's key may be hidden.
func (d *Decoder) tableHoldsCellsOfKey(key []string) bool {
	if d.topic.everHadCells() {
		return false
	}
	all := make([]string, len(d.tableColumns))
	for i, column := range d.tableColumns {
		all[i] = column.Name
	}
	return d.tableHoldsCells(key) || d.tableHoldsCells(all)
}
