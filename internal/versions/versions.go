// Package versions decides what the view of a table's versions shows, and is what a destination must do
// to have that view. docs/analysts.md explains it. The package does no I/O.
package versions

import (
	"context"
	"slices"
	"strings"

	"tailrace/destinations"
	"tailrace/schemaevo"
)

// Suffix, added to a mirror's name, names the view.
const Suffix = "__versions"

// Keeper is a Destination that has the view.
type Keeper interface {
	// RefreshVersions makes the view fit the described history table and the shape, and reports whether it had
	// to store it. It needs no compute, and is cheap if there is nothing to do. It fails if the view's name
	// is taken by an object of the user's. With a shape that IsZero, that check is all it does.
	//
	// A Streamed history must have its live view. The caller's descriptions may be older than those of the view
	// that it replaced, so after a change it must check that they still hold.
	RefreshVersions(ctx context.Context, history schemaevo.Table, shape Shape) (stored bool, err error)
}

// Shape is what the view needs to know and the history's own description does not say. Columns go by their
// names at the source. Its JSON names are fixed, since it is stored in the comments of views.
type Shape struct {
	// Key is the key of the source's rows. The history's own key is the event's id.
	Key []string `json:"key"`
	// Columns are those that the view shows, in order.
	Columns  []string           `json:"columns"`
	Defaults map[string]Default `json:"defaults,omitempty"`
}

// Default is a value that was backfilled in the mirror. The history's rows never change, and so lack it.
type Default struct {
	Text string `json:"text"`
	// Before is the first position at which the source had the column.
	Before string `json:"before"`
}

// IsZero reports whether there is nothing to make a view of yet.
func (s Shape) IsZero() bool { return len(s.Key) == 0 }

// Fits reports whether the history has every column that the shape names.
func (s Shape) Fits(history schemaevo.Table) bool {
	isMissing := func(source string) bool { return history.Index(source) < 0 }
	return !s.IsZero() && !slices.ContainsFunc(slices.Concat(s.Key, s.Columns), isMissing)
}

// Alone returns the shape for a history that has no mirror. It is zero until the history has the key's columns.
func Alone(history schemaevo.Table, key []string) Shape {
	lacksShard := len(key) > 0 && history.SourceColumn != "" && !slices.Contains(key, history.SourceColumn)
	if lacksShard { // the key option does not name the source column
		key = append(slices.Clip(key), history.SourceColumn)
	}
	shape := Shape{Key: key}
	for _, c := range history.Columns {
		if !schemaevo.IsOwn(c.Source) {
			shape.Columns = append(shape.Columns, c.Source)
		}
	}
	if !shape.Fits(history) {
		return Shape{}
	}
	return shape
}

// Beside returns the shape for a history beside a mirror. It leaves out the columns that the mirror has dropped.
func Beside(history, mirror schemaevo.Table) Shape {
	shape := Alone(history, mirror.Key)
	shape.Columns = slices.DeleteFunc(shape.Columns, func(source string) bool { return mirror.Index(source) < 0 })
	for _, source := range shape.Columns {
		text, before, isBackfilled := mirror.BackfilledDefault(mirror.Index(source))
		// Without a position, nothing tells a row from before the column from one in which it is NULL.
		if !isBackfilled || before.None() {
			continue
		}
		if shape.Defaults == nil {
			shape.Defaults = map[string]Default{}
		}
		shape.Defaults[source] = Default{Text: text, Before: before.String()}
	}
	return shape
}

// MirrorOf returns the name to which Suffix is added, and whether the given name is a history table's.
func MirrorOf(history string) (mirror string, isHistory bool) {
	return strings.CutSuffix(history, destinations.HistorySuffix)
}
