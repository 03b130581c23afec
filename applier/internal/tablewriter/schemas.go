package tablewriter

import (
	"cmp"
	"slices"

	"tailrace/applier/internal/events"
	"tailrace/cdc"
	"tailrace/internal/decode"
	"tailrace/schemaevo"
	"tailrace/typing"
)

// sourceSchema is a set of columns that the source gave its rows, whatever the user left out.
type sourceSchema struct {
	schemaevo.ColumnSet
	shape *decode.Shape
	// preceding is the position that came before its first event. It orders a schema whose events have none.
	preceding cdc.Position
}

// sourceSchemas returns the events' schemas, the earliest first.
func sourceSchemas(decoded []events.Event) (schemas []sourceSchema) {
	indexes := map[*decode.Shape]int{}
	var previous cdc.Position
	for i := range decoded {
		e := &decoded[i]
		if !e.IsPending() || e.SourceShape == nil {
			continue
		}
		index, known := indexes[e.SourceShape]
		if !known {
			index = len(schemas)
			indexes[e.SourceShape] = index
			columns := schemaevo.ColumnSet{Position: e.Position, Columns: events.ColumnNames(e.SourceShape), Complete: listsAllColumns(e)}
			schemas = append(schemas, sourceSchema{ColumnSet: columns, shape: e.SourceShape, preceding: previous})
		}
		schemas[index].addEvent(e)
		if !e.Position.None() {
			previous = e.Position
		}
	}
	slices.SortStableFunc(schemas, func(a, b sourceSchema) int {
		return cmp.Or(a.First, a.preceding).Compare(cmp.Or(b.First, b.preceding))
	})
	return schemas
}

// addEvent stretches the schema's range of positions over one more of its events.
func (s *sourceSchema) addEvent(e *events.Event) {
	if e.Partial {
		s.Complete = false
	}
	if e.Position.None() {
		s.Position = e.Position
		return
	}
	if s.First.None() || e.Position.Compare(s.First) < 0 {
		s.First = e.Position
	}
	if !s.Position.None() && e.Position.Compare(s.Position) > 0 {
		s.Position = e.Position
	}
}

// listsAllColumns reports whether the event has a schema that describes the whole source table. A
// delete that has only its key does not.
func listsAllColumns(e *events.Event) bool {
	fields := e.SourceShape.Fields
	onlyKey := e.Op != cdc.Upsert && len(fields) <= len(e.KeyAtSource())
	for i := range fields {
		lacksSchema := fields[i].Type.Kind == typing.Unknown
		if lacksSchema {
			return false
		}
	}
	return !onlyKey
}
