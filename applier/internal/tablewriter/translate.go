package tablewriter

import (
	"context"
	"slices"

	"tailrace/applier/internal/events"
	"tailrace/cdc"
	"tailrace/dlq"
	"tailrace/internal/snapshots"
	"tailrace/schemaevo"
	"tailrace/typing"
)

// Translation is what one record asks of one table. Its slices are valid only during the visit.
// It is public as applier.Translation, so its fields must stay.
type Translation struct {
	// Change has no Values if the event is Bad or a Truncate, or if the table has no ID.
	cdc.Change
	// Table is an index into the result of Tables.
	Table int
	// Key is nil if the event has none that fits the table.
	Key []typing.Value
	// Truncate is set only for a mirror. To an append-only table, a truncate is a row.
	Truncate bool
	// Bad says that the table cannot take the event.
	Bad bool
	// Reason says why the event is Bad.
	Reason dlq.Reason
	// Created marks an insert or a snapshot's read.
	Created bool
	// InSnapshot is what it takes to find the snapshots among a topic's events.
	InSnapshot snapshots.Event
	// SourceTable is the qualified name that the event gives, or empty.
	SourceTable string
	// Placeholders has the source columns for which the event has Debezium's placeholder for an unchanged value.
	Placeholders []string
	// Partial says that the columns which the event lacks are unchanged.
	Partial bool
	// Carries marks the create half of a key change that has unchanged values. Run may fill them in from
	// the row of OldKey, which is set only for a mirror.
	Carries bool
	OldKey  []typing.Value
	// Absent has the table's columns that a whole row lacks.
	Absent []int
	// Homeless has the source columns in which the event has a value and which the table lacks.
	Homeless []string
}

// Tables describes the tables anew.
func (w *Writer) Tables(ctx context.Context) (tables []schemaevo.Table, err error) {
	w.forgetDescriptions()
	for _, t := range w.targets {
		if err := w.describe(ctx, t); err != nil {
			return nil, err
		}
		if _, err := w.admit(t, nil, nil); err != nil {
			return nil, err
		}
		tables = append(tables, t.table)
	}
	return tables, nil
}

// Translate decodes and casts a batch as Apply does, for the tables as Tables last described them. It
// changes no table, and leaves out the records that are not changes.
func (w *Writer) Translate(ctx context.Context, batch *events.Batch, visit func(Translation)) error {
	decoded, err := w.readEvents(ctx, []*events.Batch{batch})
	if err != nil {
		return err
	}
	if err := w.checkStoredInClear(decoded); err != nil {
		return err
	}
	if w.WritesMirror() && w.main.table.ID != "" {
		w.reader.MarkResetsSince(w.main.table, decoded)
		checkKeys(decoded, w.main.table)
	}
	for index, t := range w.targets {
		c := w.newCaster(t)
		for i := range decoded {
			e := &decoded[i]
			if e.Ignored {
				continue
			}
			translation := c.translate(e, t)
			translation.Table = index
			visit(translation)
		}
	}
	return nil
}

func (c *caster) translate(e *events.Event, t *target) Translation {
	translation := Translation{
		Change:   cdc.Change{Op: e.Op, Stamp: e.Stamp(), CommitTime: e.CommitTime},
		Truncate: e.Truncate && !t.appendOnly,
		Bad:      e.IsBad(),
		Partial:  e.Partial,
		Carries:  e.NeedsOldRow(),

		Reason:      e.Reason,
		Created:     e.Created,
		InSnapshot:  snapshots.Event{Marker: e.Snapshot, Stamp: e.Stamp(), CommitTime: e.CommitTime, RecordTime: e.Record.Timestamp.UnixMilli()},
		SourceTable: e.SourceTable,
	}
	if !e.UnchangedMayBeNull {
		translation.Placeholders = placeholderColumns(e)
	}
	if e.IsKeylessTombstone() {
		translation.Op = cdc.Tombstone
	}
	if translation.Truncate || c.table.ID == "" {
		return translation
	}
	if !t.appendOnly {
		translation.Key = c.castKey(e.Key)
		translation.OldKey = c.castKey(e.OldKey)
	} else if e.ID != "" {
		translation.Key = []typing.Value{typing.NewString(e.ID)}
	}
	if !e.IsBad() {
		e.Reason, e.Cause = c.castAndCheck(e)
	}
	if e.IsBad() {
		translation.Bad = true
		translation.Reason = e.Reason
		return translation
	}
	translation.Values = c.values
	if e.Row.Values == nil {
		return translation
	}
	rowLayout := c.rowLayout(e.Row.Shape)
	if !e.Partial {
		translation.Absent = rowLayout.absent
	}
	for i, column := range rowLayout.columns {
		name := e.Row.Shape.Fields[i].Name
		if column == noColumn && e.Row.Values[i].IsSet() && !slices.Contains(c.table.Key, name) {
			translation.Homeless = append(translation.Homeless, name)
		}
	}
	return translation
}

// placeholderColumns leaves out the key's columns, whose values the message key has.
func placeholderColumns(e *events.Event) (sources []string) {
	for i, v := range e.Row.Values {
		if !v.IsUnchanged() {
			continue
		}
		name := e.Row.Shape.Fields[i].Name
		inKey := e.Key.Shape != nil && slices.Contains(events.ColumnNames(e.Key.Shape), name)
		if !inKey {
			sources = append(sources, name)
		}
	}
	return sources
}
