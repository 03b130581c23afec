package tablewriter

import (
	"bytes"
	"context"
	"slices"

	"tailrace/applier/internal/events"
	"tailrace/destinations"
	"tailrace/typing"
)

// readRows returns the stored rows of the given keys, by events.KeyID.
func (w *Writer) readRows(ctx context.Context, t *target, keys [][]typing.Value) (map[string]destinations.StoredRow, error) {
	if len(keys) == 0 {
		return nil, nil
	}
	rows := map[string]destinations.StoredRow{}
	keyIndexes := t.table.KeyIndexes()
	err := w.call(ctx, "read", t, func() error {
		return w.env.Destination.Read(ctx, t.table, destinations.Selection{Keys: keys}, func(row destinations.StoredRow) error {
			rows[events.KeyID(pick(row.Values, keyIndexes))] = row
			return nil
		})
	})
	return rows, err
}

// Comparison is an upsert beside the row that the mirror has for its key.
type Comparison struct {
	Event *events.Event
	// Row is nil if the key has none.
	Row *destinations.StoredRow
	// Differing are the source columns in which the event has a value that the row does not have.
	Differing []string
	// Unfilled are the source columns that a create sends as unchanged, and in which the row has no value.
	Unfilled []string
}

// CompareWithMirror compares the upserts among the events of the latest Result with their keys' rows.
func (w *Writer) CompareWithMirror(ctx context.Context, applied []events.Event) ([]Comparison, error) {
	table := w.main.table
	if table.ID == "" || !w.WritesMirror() {
		return nil, nil
	}
	c := w.newCaster(w.main)
	keyIndexes := table.KeyIndexes()
	var comparisons []Comparison
	var keys, castRows [][]typing.Value
	for i := range applied {
		e := &applied[i]
		isUpsert := e.IsPending() && e.Row.Values != nil
		if !isUpsert || c.cast(e) != nil {
			continue
		}
		comparisons = append(comparisons, Comparison{Event: e})
		keys = append(keys, pick(c.values, keyIndexes))
		castRows = append(castRows, slices.Clone(c.values))
	}
	stored, err := w.readRows(ctx, w.main, keys)
	if err != nil {
		return nil, err
	}
	for i := range comparisons {
		comparison := &comparisons[i]
		row, found := stored[events.KeyID(keys[i])]
		if found {
			comparison.Row = &row
		}
		comparison.Unfilled = unfilledColumns(comparison.Event, comparison.Row, c)
		for column, v := range castRows[i] {
			isStored := found && row.Values[column].IsSet() && bytes.Equal(v.AppendKey(nil), row.Values[column].AppendKey(nil))
			if v.IsSet() && !isStored && !slices.Contains(keyIndexes, column) {
				comparison.Differing = append(comparison.Differing, table.Columns[column].Source)
			}
		}
	}
	return comparisons, nil
}

// unfilledColumns goes by the event's own columns, since one that has never had a value may not exist yet.
func unfilledColumns(e *events.Event, row *destinations.StoredRow, c *caster) (sources []string) {
	if !e.Created {
		return nil
	}
	for i, field := range e.Row.Shape.Fields {
		column, exists := c.columnIndexes[field.Name]
		hasValue := exists && row != nil && row.Values[column].IsSet()
		if e.Row.Values[i].IsUnchanged() && !hasValue {
			sources = append(sources, field.Name)
		}
	}
	return sources
}
