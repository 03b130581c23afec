package applier

import (
	"context"
	"errors"
	"fmt"

	"tailrace/destinations"
	"tailrace/typing"
)

// ErrNoTable says that the Applier mirrors no table of the given name.
var ErrNoTable = errors.New("no such table")

// LatestRows writes out the rows of a mirror that were written last. It leaves out the columns that
// are masked or excluded, since rows from before that choice still hold their values.
func (a *Applier) LatestRows(ctx context.Context, name string, limit int, out destinations.RowWriter) error {
	description, found := a.env.LastDescription(name)
	if !found {
		return fmt.Errorf("%w: this instance does not mirror %.200q", ErrNoTable, name)
	}
	table := description.Table
	var shown []int
	var names []string
	for i, c := range table.Columns {
		if description.Options.Keeps(c.Source) && !description.Options.Masks(c.Source) {
			shown = append(shown, i)
			names = append(names, c.Name)
		}
	}
	names = append(names, "_cdc_written_at")
	if table.SoftDelete {
		names = append(names, "_cdc_deleted")
	}
	if err := out.Columns(names); err != nil {
		return err
	}
	return a.env.Destination.Read(ctx, table, destinations.Selection{Latest: limit}, func(row destinations.StoredRow) error {
		values := make([]typing.Value, 0, len(names))
		for _, column := range shown {
			values = append(values, row.Values[column])
		}
		var writtenAt typing.Value
		if !row.WrittenAt.IsZero() {
			writtenAt = typing.NewInstant(row.WrittenAt.UnixMicro())
		}
		values = append(values, writtenAt)
		if table.SoftDelete {
			values = append(values, typing.NewBool(row.Deleted))
		}
		return out.Row(values)
	})
}
