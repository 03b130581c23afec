package tablewriter

import (
	"context"
	"errors"
	"fmt"

	"tailrace/applier/internal/events"
	"tailrace/cdc"
	"tailrace/destinations"
	"tailrace/internal/metrics"
	"tailrace/internal/remedy"
	"tailrace/internal/snapshots"
	"tailrace/schemaevo"
	"tailrace/typing"
)

// LiveRows visits the key and the bookkeeping of each live row of the mirror, as Tables last described it.
func (w *Writer) LiveRows(ctx context.Context, visit func(key []typing.Value, row snapshots.Row)) error {
	table := w.main.table
	table.Columns = table.KeyColumns() // the other columns may be large
	return w.env.Destination.Read(ctx, table, destinations.Selection{}, func(row destinations.StoredRow) error {
		if !row.Deleted {
			visit(row.Values, snapshots.Row{Stamp: row.Stamp, CommitTime: row.CommitTime, Adopted: row.WrittenAt.IsZero()})
		}
		return nil
	})
}

// Prune makes the prune the latest truncate of the mirror that Tables last described, which removes the
// rows from before it. Other Writers of the table may be at work, on any instance.
// topic names the shard in a table with a source column, and is otherwise empty.
func (w *Writer) Prune(ctx context.Context, topic string, prune cdc.Truncate) error {
	t := w.main
	examinedID := t.table.ID
	for range maxRaces {
		if err := w.describe(ctx, t); err != nil {
			return err
		}
		if t.table.ID != examinedID {
			return fmt.Errorf("table %q was replaced meanwhile: %w", t.name, destinations.ErrTableChanged)
		}
		table := t.table
		if table.ID == "" && !table.HasTruncate() {
			table.SourceColumn = w.SourceColumn()
		}
		if (topic == "") != (table.SourceColumn == "") {
			return fmt.Errorf("the source_column of table %q has changed since its truncate or prune was noted: restore the option, or %s", t.name, remedy.Rebuild)
		}
		latest, err := table.TruncateOf(topic).Latest(prune)
		if err != nil {
			return err
		}
		if latest == table.TruncateOf(topic) {
			return nil
		}
		plan := schemaevo.Plan{From: t.table, To: table.WithTruncate(topic, latest)}
		plan.To.Revision++
		// Evolve does nothing if another instance came first, so the table is read again.
		if err := w.carryOut(ctx, t, plan); err != nil && !errors.Is(err, destinations.ErrTableChanged) {
			return err
		}
	}
	return fmt.Errorf("table %q is still not pruned after %d attempts: stop whatever else is altering it", t.name, maxRaces)
}

// RecordPrune gives the history table a row for the mirror's latest truncate, if that is a prune.
// Doing so again changes nothing.
func (w *Writer) RecordPrune(ctx context.Context) error {
	prune := w.main.table.Floor
	t := w.history
	if t == nil || !snapshots.IsPrune(prune) {
		return nil
	}
	return w.startOverOnRace(func() error {
		if err := w.describe(ctx, t); err != nil || t.table.ID == "" {
			return err
		}
		values := make([]typing.Value, len(t.table.Columns))
		values[t.table.Index(schemaevo.EventID)] = typing.NewString(prune.Stamp.Position.String() + "-prune")
		values[t.table.Index(schemaevo.EventOp)] = typing.NewString(snapshots.PruneOp)
		change := cdc.Change{Op: cdc.Upsert, Stamp: prune.Stamp, CommitTime: prune.CommitTime, Values: values}
		return w.callToModify(ctx, "record the prune in", t, func() error {
			_, err := w.env.Destination.Write(ctx, destinations.Batch{Table: t.table, Rows: []cdc.Row{{Change: change}}})
			return err
		})
	})
}

// SnapshotEnd is the last read of a snapshot, which a Writer has written to its mirror.
type SnapshotEnd struct {
	Topic    string
	Position cdc.Position
}

func (w *Writer) reportSnapshotEnds(written []events.Event) {
	if w.env.OnSnapshotEnd == nil || !w.WritesMirror() {
		return
	}
	for i := range written {
		e := &written[i]
		if e.Snapshot == snapshots.LastRead {
			w.env.OnSnapshotEnd(SnapshotEnd{Topic: e.Record.Topic, Position: e.Position})
		}
	}
}

// notePruned clears the count of rows to prune if the mirror has been pruned or truncated since its earlier description.
func (w *Writer) notePruned(earlier schemaevo.Table) {
	latest := w.main.table.Floor
	if earlier.ID == "" || latest == nil {
		return
	}
	if earlier.Floor == nil || *earlier.Floor != *latest {
		w.count(func(m *metrics.Table) { m.RowsToPrune = 0 })
	}
}
