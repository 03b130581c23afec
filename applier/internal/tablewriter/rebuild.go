package tablewriter

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"tailrace/applier/internal/events"
	"tailrace/cdc"
	"tailrace/destinations"
	"tailrace/internal/rebuild"
	"tailrace/internal/sqlname"
	"tailrace/schemaevo"
	"tailrace/typing"
)

// DescribeMain reads the main table anew, whether or not it fits the options.
func (w *Writer) DescribeMain(ctx context.Context) (schemaevo.Table, error) {
	w.forgetDescriptions()
	err := w.describe(ctx, w.main)
	return w.main.table, err
}

// CanRebuild reports whether the destination is one of ours, which know how to empty a mirror.
func (env *Environment) CanRebuild() bool {
	_, isOurs := env.Destination.(sqlname.Namer)
	return isOurs
}

// Sample is what the plan of a rebuild needs to know of a change.
type Sample struct {
	// Key has the sorted names of the key's columns.
	Key      []string
	Topic    string
	Position cdc.Position
	// CommitTime is in Unix microseconds.
	CommitTime int64
	Produced   time.Time
}

// Sample decodes a record, and reports whether it is a change to a row.
func (w *Writer) Sample(ctx context.Context, record *kgo.Record) (sample Sample, isChange bool, err error) {
	e := events.Event{Record: record}
	if err := w.reader.Read(ctx, &e); err != nil {
		return Sample{}, false, err
	}
	if !e.IsPending() || e.Truncate || e.Op == cdc.Tombstone || e.Key.Shape == nil {
		return Sample{}, false, nil
	}
	key := slices.Sorted(slices.Values(events.ColumnNames(e.Key.Shape)))
	return Sample{Key: key, Topic: record.Topic, Position: e.Position, CommitTime: e.CommitTime, Produced: record.Timestamp}, true, nil
}

// WhyDrop says why the described table cannot be filled again in place, from events with the given key,
// which may be unknown. It returns "" if it can.
func (w *Writer) WhyDrop(table schemaevo.Table, key []string) string {
	storedKey := slices.Sorted(slices.Values(table.Key))
	switch {
	case table.ID == "":
		return ""
	case table.Log != w.main.appendOnly:
		return "it changes between a mirror and an append-only table"
	case table.SourceColumn != w.SourceColumn() && w.history != nil:
		return "its source column changes; its history table stays, and takes no events until you have renamed or dropped it"
	case table.SourceColumn != w.SourceColumn():
		return "its source column changes"
	case table.Log:
		return ""
	case key != nil && !slices.Equal(key, storedKey):
		return fmt.Sprintf("its key changes from %q to %q", storedKey, key)
	case table.KeyMask != keyMask(w.options, table.Key):
		return "its key is masked differently"
	case table.SoftDelete != w.options.SoftDelete:
		return "its delete mode changes"
	}
	if column, found := w.renamedAway(table); found {
		return fmt.Sprintf("its column %q is renamed to %q", column.Source, w.options.ColumnFor(column.Source))
	}
	for _, column := range table.Columns {
		if w.options.Masks(column.Source) && column.Type.Kind != typing.String {
			return fmt.Sprintf("its column %q is masked now, and cannot hold text", column.Name)
		}
	}
	return ""
}

// Empty removes the rows of the mirror that has the given id. It does nothing if the mirror has another id by now.
func (w *Writer) Empty(ctx context.Context, id string) error {
	for range maxRaces {
		table, err := w.DescribeMain(ctx)
		if err != nil || table.ID != id {
			return err
		}
		// Unlike carryOut, this does not merge first: the merge may be what fails.
		plan := rebuild.Plan(table, rand.Text())
		err = w.callToModify(ctx, "empty", w.main, func() error { return w.env.Destination.Evolve(ctx, plan) })
		if err != nil && !errors.Is(err, destinations.ErrTableChanged) {
			return err
		}
	}
	return fmt.Errorf("table %q is still not empty after %d attempts: stop whatever else is altering it", w.main.name, maxRaces)
}

// Drop drops the main table if it has the given id. Its side tables are reset when it is made again.
func (w *Writer) Drop(ctx context.Context, id string) error {
	table, err := w.DescribeMain(ctx)
	if err != nil || table.ID != id {
		return err
	}
	namer := w.env.Destination.(sqlname.Namer) // CanRebuild was asked before the request was stored
	var statements []string
	if table.Streaming == schemaevo.Streamed {
		statements = append(statements, "DROP VIEW IF EXISTS "+namer.SQLName(table.Name, destinations.LiveSuffix))
	}
	statements = append(statements, "DROP TABLE IF EXISTS "+namer.SQLName(table.Name, ""))
	if table.KeepsDeletes() {
		statements = append(statements, "DROP TABLE IF EXISTS "+namer.SQLName(table.Name, destinations.DeletesSuffix))
	}
	for _, statement := range statements {
		if err := w.callToModify(ctx, "drop", w.main, func() error { return w.env.Destination.Query(ctx, statement, noRows{}) }); err != nil {
			return fmt.Errorf("%w; drop the views that depend on it, if that is the cause", err)
		}
	}
	return nil
}

// noRows discards the result of a statement.
type noRows struct{}

func (noRows) Columns([]string) error   { return nil }
func (noRows) Row([]typing.Value) error { return nil }
