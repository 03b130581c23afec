package applier

import (
	"cmp"
	"fmt"
	"slices"

	"tailrace/cdc"
	"tailrace/dlq"
	"tailrace/internal/decode"
	"tailrace/schemaevo"
	"tailrace/typing"
)

func fieldNames(shape *decode.Shape) []string {
	names := make([]string, len(shape.Fields))
	for i, field := range shape.Fields {
		names[i] = field.Name
	}
	return names
}

// checkKeys marks the events whose key has other columns than the table's, and returns the table's
// key, which for a new table is that of its first event.
func checkKeys(events []event, table schemaevo.Table) (key []string) {
	var accepted *decode.Shape
	key = table.Key
	for i := range events {
		e := &events[i]
		if !e.pending() || e.Truncate || e.Key.Shape == accepted {
			continue
		}
		if key == nil && !table.Exists && e.Op == cdc.Tombstone {
			e.Ignored = true // there is no row to remove, and it may not know the key's names
			continue
		}
		names := fieldNames(e.Key.Shape)
		if key == nil {
			key = names
		}
		if slices.Equal(slices.Sorted(slices.Values(names)), slices.Sorted(slices.Values(key))) {
			accepted = e.Key.Shape
			continue
		}
		e.reason = dlq.KeyMismatch
		e.cause = fmt.Errorf("the event's key is %q and the table's is %q; if the source's key has changed, empty the topic, drop the table and take a snapshot", names, key)
	}
	return key
}

func truncates(events []event) (floors []cdc.Truncate) {
	for i := range events {
		if e := &events[i]; e.Truncate && e.pending() {
			floors = append(floors, cdc.Truncate{Stamp: e.stamp(), CommitTime: e.CommitTime})
		}
	}
	return floors
}

func provenance(events []event) (p schemaevo.Provenance) {
	for i := range events {
		if e := &events[i]; e.pending() {
			p.Note(e.SourceTable, e.KeyForm, uint8(e.Habits))
		}
	}
	return p
}

// arrivingFields lists each column of the events once, in order of appearance. A column that the
// table lacks has the first type that a schema gives it, or else the type that its values suggest.
func arrivingFields(events []event, table schemaevo.Table) []typing.Field {
	type guess struct{ value, field int }
	var fields []typing.Field
	var declared []bool
	existing, places := columnPlaces(table), map[string]int{}
	guesses := map[*decode.Shape][]guess{}
	note := func(tuple decode.Tuple) {
		toGuess, seen := guesses[tuple.Shape]
		if !seen && tuple.Shape != nil {
			for i, field := range tuple.Shape.Fields {
				at, listed := places[field.Name]
				if !listed {
					at, places[field.Name] = len(fields), len(fields)
					fields, declared = append(fields, typing.Field{Name: field.Name}), append(declared, false)
				}
				if _, exists := existing[field.Name]; exists || declared[at] {
					continue
				}
				if declared[at] = field.Type.Kind != typing.Unknown; declared[at] {
					fields[at].Type = field.Type
				} else {
					toGuess = append(toGuess, guess{i, at})
				}
			}
			guesses[tuple.Shape] = toGuess
		}
		for _, g := range toGuess {
			if !declared[g.field] && tuple.Values != nil {
				fields[g.field].Type = typing.Infer(fields[g.field].Type, tuple.Values[g.value])
			}
		}
	}
	noteAll := func() {
		for i := range events {
			if e := &events[i]; e.pending() && !e.Truncate {
				note(e.Row)
				note(e.Key)
			}
		}
	}
	// Integers that came before a column's first fraction must fit a float too.
	if noteAll(); slices.ContainsFunc(fields, func(f typing.Field) bool { return f.Type.Kind == typing.Float && !declared[places[f.Name]] }) {
		noteAll()
	}
	return fields
}

// sighting is a shape that the source gave its rows, whatever the user left out.
type sighting struct {
	schemaevo.Sighting
	shape *decode.Shape
	// after is the position that came before its first event, which places a shape that has none.
	after cdc.Position
}

// sight returns the events' shapes, the earliest first.
func sight(events []event) (seen []sighting) {
	places := map[*decode.Shape]int{}
	var latest cdc.Position
	for i := range events {
		e := &events[i]
		if !e.pending() || e.source == nil {
			continue
		}
		at, known := places[e.source]
		if !known {
			at, places[e.source] = len(seen), len(seen)
			seen = append(seen, sighting{schemaevo.Sighting{Position: e.Position, Columns: fieldNames(e.source), Complete: e.listsAllColumns()}, e.source, latest})
		}
		s := &seen[at]
		if s.Complete = s.Complete && !e.Partial; e.Position.None() {
			s.Position = e.Position
			continue
		}
		if latest = e.Position; s.First.None() || latest.Compare(s.First) < 0 {
			s.First = latest
		}
		if !s.Position.None() && latest.Compare(s.Position) > 0 {
			s.Position = latest
		}
	}
	slices.SortStableFunc(seen, func(a, b sighting) int { return cmp.Or(a.First, a.after).Compare(cmp.Or(b.First, b.after)) })
	return seen
}

// listsAllColumns does not trust a delete that has only its key to describe the table.
func (e *event) listsAllColumns() bool {
	return (e.Op == cdc.Upsert || len(e.source.Fields) > len(e.Key.Values)) &&
		!slices.ContainsFunc(e.source.Fields, func(f typing.Field) bool { return f.Type.Kind == typing.Unknown })
}
