package tablewriter

import (
	"slices"

	"tailrace/applier/internal/events"
	"tailrace/config"
	"tailrace/internal/decode"
	"tailrace/schemaevo"
	"tailrace/typing"
)

// fitNewColumns picks a new column's type from the events' values, where the warehouse's usual type cannot
// hold all that the source's can: an unsigned key, a numeric without a precision, and MySQL's TIME.
func (w *Writer) fitNewColumns(arrival *schemaevo.Arrival, part []events.Event, table schemaevo.Table) {
	rules := w.env.Destination.Rules()
	for i, field := range arrival.Fields {
		isUnsignedKey := field.Type.Kind == typing.Int && slices.Contains(arrival.UnsignedKey, field.Name)
		needsScale := field.Type == unbounded && rules.Store(unbounded).Precision == typing.PortablePrecision
		mayChange := isUnsignedKey || needsScale || field.Type.Kind == typing.Time
		if !mayChange || table.Index(field.Name) >= 0 {
			continue
		}
		if _, chosen := w.options.TypeOf(field.Name); chosen {
			continue
		}
		sample := sampleColumn(part, field.Name)
		if !sample.isKey && w.replacesValues() {
			sample.values = nil
		}
		switch {
		case isUnsignedKey: // a tombstone came first, whose schema does not say so
			arrival.Fields[i].Type = decode.UnsignedType
		case needsScale:
			arrival.Fields[i].Type = sample.numberType(rules)
		case hasTimeBeyondDay(sample.values, rules.Limits):
			arrival.Fields[i].Type = typing.Type{Kind: typing.String}
		}
	}
}

// replacesValues reports whether out_of_range replaces a value that does not fit, so that no column's type need follow it.
func (w *Writer) replacesValues() bool {
	return w.options.OutOfRange == config.OutOfRangeClamp || w.options.OutOfRange == config.OutOfRangeNull
}

// columnSample is what some events have in one column.
type columnSample struct {
	// values are those that are set.
	values []typing.Value
	isKey  bool
	// isUnbounded says that the source has a numeric without a precision.
	isUnbounded bool
	// isBare says that its values came without a schema.
	isBare bool
	// hasDecimal128 says that a value is MongoDB's decimal, whose scale is not fixed either.
	hasDecimal128 bool
}

func sampleColumn(part []events.Event, name string) (sample columnSample) {
	indexes := map[*decode.Shape]int{}
	add := func(e *events.Event, tuple decode.Tuple) (found bool) {
		if tuple.Shape == nil {
			return false
		}
		at, seen := indexes[tuple.Shape]
		if !seen {
			at = slices.Index(events.ColumnNames(tuple.Shape), name)
			indexes[tuple.Shape] = at
		}
		if at >= 0 {
			sample.add(e, tuple, at)
		}
		return at >= 0
	}
	for i := range part {
		e := &part[i]
		if !e.IsPending() || e.Truncate {
			continue
		}
		add(e, e.Row)
		if add(e, e.Key) {
			sample.isKey = true
		}
	}
	return sample
}

func (s *columnSample) add(e *events.Event, tuple decode.Tuple, at int) {
	if tuple.Shape.Fields[at].Type == unbounded {
		s.isUnbounded = true
	}
	if tuple.Values == nil || !tuple.Values[at].IsSet() {
		return
	}
	v := tuple.Values[at]
	if e.Document && v.Kind() == typing.Decimal {
		s.hasDecimal128 = true
	}
	if number, isDecimal := decode.BareDecimal(v); isDecimal && e.MayHaveBareDecimals {
		s.isUnbounded = true
		s.isBare = true
		v = number
	}
	s.values = append(s.values, v)
}

// hasTimeBeyondDay finds a duration among times. MySQL's TIME serves for both.
func hasTimeBeyondDay(values []typing.Value, limits typing.Limits) bool {
	return slices.ContainsFunc(values, func(v typing.Value) bool {
		_, _, err := limits.Cast(v, typing.Type{Kind: typing.Time}, typing.Refuse)
		return v.Kind() == typing.Time && err != nil
	})
}
