package decode

import (
	"fmt"
	"slices"
	"strings"

	"tailrace/cdc"
	"tailrace/typing"
)

// Renamed returns the tuple under the names that Options.ColumnFor gives. Columns that get one name become
// one column. If their values differ, it has the first, and there is an error too.
func (d *Decoder) Renamed(t Tuple) (Tuple, error) {
	if t.Shape == nil || d.options.ColumnFor == nil {
		return t, nil
	}
	if t.Shape.renaming == nil {
		t.Shape.renaming = newRenaming(t.Shape, d.options.ColumnFor)
	}
	r := t.Shape.renaming
	if t.Values == nil || len(r.shape.Fields) == len(t.Values) {
		return Tuple{r.shape, t.Values}, nil
	}
	var err error
	values := d.allocate(len(r.shape.Fields))[:0]
	for i, field := range t.Shape.Fields {
		place := r.places[i]
		if place == len(values) {
			values = append(values, t.Values[i])
		} else if !t.hasValue(field.Name, values[place]) {
			first := t.Shape.Fields[slices.Index(r.places, place)]
			err = errTwoNames(first.Name, field.Name)
		}
	}
	return Tuple{r.shape, values}, err
}

func errTwoNames(first, second string) error {
	return fmt.Errorf("%w: the event has different values in %q and %q, which the option rename makes one column; "+
		"if they are two columns, remove that entry and replay the event", ErrUnsupported, first, second)
}

// renaming is a shape under other names.
type renaming struct {
	shape *Shape
	// places has, for each field of the original, its index in shape.
	places []int
}

func newRenaming(original *Shape, columnFor func(string) string) *renaming {
	shape := &Shape{index: map[string]int{}}
	r := &renaming{shape: shape}
	for i, field := range original.Fields {
		name := columnFor(field.Name)
		if _, taken := shape.index[name]; !taken {
			shape.index[name] = len(shape.Fields)
			shape.Fields = append(shape.Fields, typing.Field{Name: name, Type: field.Type})
			if original.defaults != nil {
				shape.defaults = append(shape.defaults, original.defaults[i])
			}
		}
		r.places = append(r.places, shape.index[name])
	}
	for _, i := range original.unmarked {
		shape.unmarked = append(shape.unmarked, r.places[i])
	}
	return r
}

// isSameColumn reports whether two names are those of one column.
func (d *Decoder) isSameColumn(a, b string) bool {
	if d.options.ColumnFor == nil {
		return a == b
	}
	return d.options.ColumnFor(a) == d.options.ColumnFor(b)
}

// isConfiguredKey reports whether the name is one of those of a column of Options.Key.
func (d *Decoder) isConfiguredKey(name string) bool {
	return slices.ContainsFunc(d.options.Key, func(column string) bool { return d.isSameColumn(column, name) })
}

// nameAmong returns the first of the names that is one of the column's, or else the column's own.
func (d *Decoder) nameAmong(names []string, column string) string {
	i := slices.IndexFunc(names, func(name string) bool { return d.isSameColumn(name, column) })
	if i < 0 {
		return column
	}
	return names[i]
}

// nameInRow returns the name that a column has in the row.
func (d *Decoder) nameInRow(row Tuple, column string) string {
	if d.options.ColumnFor == nil {
		return column
	}
	return d.nameAmong(row.Shape.appendNames(nil), column)
}

// keyKind returns the kind that a column had in the latest key, under any of its names, or Unknown.
func (d *Decoder) keyKind(column string) typing.Kind {
	if d.options.ColumnFor != nil {
		column = d.nameAmong(d.topic.appendKeyNames(nil), column)
	}
	return d.topic.keyKind(column)
}

// nameConfiguredKey sets d.key to the names that the columns of Options.Key have in the change.
func (d *Decoder) nameConfiguredKey(c *change, key messageKey) error {
	if d.options.ColumnFor == nil {
		return nil
	}
	row := c.Row
	if c.Op == cdc.Delete {
		row, _ = d.beforeImage(c) // whatever needs the image reports the error
	}
	// The surest evidence comes first. A tombstone with a scalar key has only what earlier records have shown.
	names := key.columns.Shape.appendNames(nil)
	names = row.Shape.appendNames(names)
	for member := range strings.SplitSeq(key.structText, ",") {
		name, _, _ := strings.Cut(member, "=")
		names = append(names, name)
	}
	names = d.topic.appendKeyNames(names)

	d.key = make([]string, len(d.options.Key))
	for i, column := range d.options.Key {
		name := d.nameAmong(names, column)
		d.key[i] = name
		// An upsert's row is checked as a whole, by Renamed.
		if c.Op == cdc.Delete && !key.hasColumn(name) {
			if err := d.checkOneValue(row, name); err != nil {
				return err
			}
		}
	}
	return nil
}

// checkOneValue returns an error if the row has another value under another name of the column.
func (d *Decoder) checkOneValue(row Tuple, column string) error {
	for i, v := range row.Values {
		name := row.Shape.Fields[i].Name
		if d.isSameColumn(name, column) && !row.hasValue(column, v) {
			return errTwoNames(column, name)
		}
	}
	return nil
}

func (s *Shape) appendNames(names []string) []string {
	if s == nil {
		return names
	}
	for _, field := range s.Fields {
		names = append(names, field.Name)
	}
	return names
}
