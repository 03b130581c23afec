package tablewriter

import (
	"slices"

	"tailrace/applier/internal/events"
	"tailrace/internal/decode"
	"tailrace/schemaevo"
	"tailrace/typing"
)

// arrivingFields lists each column of the events once, in order of appearance. A column that the
// table lacks has the first type that a schema gives it, or else the type that its values suggest.
func arrivingFields(decoded []events.Event, table schemaevo.Table) []typing.Field {
	list := fieldList{
		existing: columnIndexes(table),
		indexes:  map[string]int{},
		declared: map[string]bool{},
		toInfer:  map[*decode.Shape][]inference{},
	}
	list.addEvents(decoded)
	// Integers that came before a column's first fraction must fit a float too, so they are seen again.
	inferredFloat := slices.ContainsFunc(list.fields, func(f typing.Field) bool { return f.Type.Kind == typing.Float && !list.declared[f.Name] })
	if inferredFloat {
		list.addEvents(decoded)
	}
	return list.fields
}

// fieldList gathers the columns of tuples.
type fieldList struct {
	fields []typing.Field
	// existing has the table's columns, which need no type. indexes has each column's place in fields.
	existing, indexes map[string]int
	// declared has the columns whose type a schema has given.
	declared map[string]bool
	// toInfer has an entry for each shape that has been seen.
	toInfer map[*decode.Shape][]inference
}

// inference is a value of a shape whose column has no type but what its values suggest.
type inference struct{ valueIndex, fieldIndex int }

func (l *fieldList) addEvents(decoded []events.Event) {
	for i := range decoded {
		e := &decoded[i]
		if e.IsPending() && !e.Truncate {
			l.addTuple(e, e.Row)
			l.addTuple(e, e.Key)
			l.keepKeyText(e.Key)
		}
	}
}

func (l *fieldList) addTuple(e *events.Event, tuple decode.Tuple) {
	if tuple.Shape == nil {
		return
	}
	inferences, seen := l.toInfer[tuple.Shape]
	if !seen {
		inferences = l.addShape(tuple.Shape)
		l.toInfer[tuple.Shape] = inferences
	}
	if tuple.Values == nil {
		return
	}
	for _, next := range inferences {
		field := &l.fields[next.fieldIndex]
		if !l.declared[field.Name] {
			field.Type = infer(field.Type, tuple.Values[next.valueIndex], e)
		}
	}
}

// infer is typing.Infer with what the event says of its values. If they may be bare decimals, any other object
// among them shows that they are not.
func infer(soFar typing.Type, v typing.Value, e *events.Event) typing.Type {
	if e.TextTyping != decode.TextMayBeTyped && v.Kind() == typing.String {
		return typing.Infer(soFar, typing.NewString("")) // it is text, whatever it looks like
	}
	if !e.MayHaveBareDecimals || v.Kind() != typing.JSON {
		return typing.Infer(soFar, v)
	}
	if number, isDecimal := decode.BareDecimal(v); isDecimal {
		return typing.Infer(soFar, number)
	}
	if soFar == unbounded {
		return typing.Type{Kind: typing.JSON}
	}
	return typing.Infer(soFar, v)
}

// keepKeyText makes a new key column text if the type that its values suggest would refuse one of them.
func (l *fieldList) keepKeyText(key decode.Tuple) {
	if key.Values == nil {
		return
	}
	for _, next := range l.toInfer[key.Shape] {
		field := &l.fields[next.fieldIndex]
		v := key.Values[next.valueIndex]
		isDated := field.Type.Kind == typing.Timestamp || field.Type.Kind == typing.Instant
		if !isDated || l.declared[field.Name] || v.Kind() != typing.String {
			continue
		}
		if err := (typing.TextOrigin{Key: true}).Check(v.Raw(), field.Type); err != nil {
			field.Type = typing.Type{Kind: typing.String}
		}
	}
}

func (l *fieldList) addShape(shape *decode.Shape) (inferences []inference) {
	for valueIndex, field := range shape.Fields {
		fieldIndex, listed := l.indexes[field.Name]
		if !listed {
			fieldIndex = len(l.fields)
			l.indexes[field.Name] = fieldIndex
			l.fields = append(l.fields, typing.Field{Name: field.Name})
		}
		_, exists := l.existing[field.Name]
		switch {
		case exists || l.declared[field.Name]:
		case field.Type.Kind == typing.Unknown:
			inferences = append(inferences, inference{valueIndex, fieldIndex})
		default:
			l.declared[field.Name] = true
			l.fields[fieldIndex].Type = field.Type
		}
	}
	return inferences
}
