package decode

import (
	"bytes"
	"slices"
	"strings"

	"tailrace/cdc"
	"tailrace/internal/decode/scan"
)

// cellStyle is the way in which a column is wrapped.
type cellStyle uint8

const (
	noCell cellStyle = iota
	// flaggedCell has the members value and set. YugabyteDB and Cassandra wrap every column so.
	flaggedCell
	// valueOnlyCell has only the member value. ScyllaDB wraps the columns outside the key so.
	valueOnlyCell
	// nullCell is a null without a schema, which fits any style.
	nullCell
)

const (
	cellValue = "value"
	cellFlag  = "set"
	// cellDeletion is the time at which one of Cassandra's values was deleted, or will expire.
	cellDeletion = "deletion_ts"
)

// styleOfMembers returns the style of a struct that has members of these names.
func styleOfMembers(names []string, flagIsBoolean bool) cellStyle {
	isOther := func(name string) bool { return name != cellValue && name != cellFlag && name != cellDeletion }
	switch {
	case !slices.Contains(names, cellValue) || slices.ContainsFunc(names, isOther):
		return noCell
	case len(names) == 1:
		return valueOnlyCell
	case flagIsBoolean:
		return flaggedCell
	}
	return noCell
}

func (s connectSchema) cellStyle() cellStyle {
	names := make([]string, len(s.Fields))
	flagIsBoolean := false
	for i, field := range s.Fields {
		names[i] = field.Field
		if field.Field == cellFlag && field.Type == "boolean" {
			flagIsBoolean = true
		}
	}
	return styleOfMembers(names, flagIsBoolean)
}

// isScyllaCell goes by the name that ScyllaDB's connector gives the struct, so it also serves for a flattened row.
func (s connectSchema) isScyllaCell() bool {
	return strings.HasSuffix(s.Name, "."+s.Field+".Cell") && s.cellStyle() == valueOnlyCell
}

func (s connectSchema) mayBeCell() bool { return s.cellStyle() == flaggedCell || s.isScyllaCell() }

func styleOfValue(raw []byte) cellStyle {
	if isNull(raw) {
		return nullCell
	}
	cell, err := readMembers(raw)
	if err != nil {
		return noCell
	}
	names := make([]string, len(cell))
	for i, m := range cell {
		names[i] = m.name
	}
	flag := string(cell.get(cellFlag))
	return styleOfMembers(names, flag == "true" || flag == "false")
}

// columnStyles has the names of a row's columns, by their style.
type columnStyles [nullCell + 1][]string

// stylesOfColumns groups the source's columns by style. It reads the schema, or the row if the schema is nil.
func (d *Decoder) stylesOfColumns(schema *Shape, row members) (styles columnStyles) {
	add := func(name string, style cellStyle) {
		if !d.isMetadata(name) && !cdc.IsRouterColumn(name) && !isRangeBound(name) {
			styles[style] = append(styles[style], name)
		}
	}
	if schema != nil {
		for _, column := range schema.schemas {
			add(column.Field, column.cellStyle())
		}
		return styles
	}
	for _, m := range row {
		add(m.name, styleOfValue(m.raw))
	}
	return styles
}

// fitting returns the columns that have the style, or are null.
func (s *columnStyles) fitting(style cellStyle) []string { return slices.Concat(s[style], s[nullCell]) }

// allFlagged reports whether every column that is not null is a flaggedCell. One such struct among
// plain columns is the user's own.
func (s *columnStyles) allFlagged() bool {
	return len(s[flaggedCell]) > 0 && len(s[noCell])+len(s[valueOnlyCell]) == 0
}

// mayBeginWithCell reports whether the object's first member that is not null may be a flaggedCell.
func mayBeginWithCell(object []byte) bool {
	for {
		_, rest, found := bytes.Cut(object, []byte(":"))
		object = scan.Trim(rest)
		if !found || !bytes.HasPrefix(object, []byte("null")) {
			return isObject(object) && bytes.Contains(object, []byte(`"set"`))
		}
	}
}
