package tablewriter

import (
	"fmt"
	"slices"

	"tailrace/applier/internal/events"
	"tailrace/internal/decode"
	"tailrace/internal/remedy"
	"tailrace/schemaevo"
	"tailrace/typing"
)

// unbounded is the type of a numeric without a precision.
var unbounded = typing.Type{Kind: typing.Decimal}

// mayBeEncodedNumber is the quick test of whether decodeNumber has work to do.
func mayBeEncodedNumber(v typing.Value) bool {
	return v.Kind() == typing.JSON || decode.IsNegativeInt(v)
}

// decodeNumber replaces an unsigned integer that came as a negative one, or a bare decimal, by the number that it stands for.
// A key must stay as the table's rows have it, or the event would miss its row, or its row's earlier versions.
func (c *caster) decodeNumber(in columnValue) columnValue {
	column := c.table.Columns[in.column]
	isKey := in.isKey || in.repeatsKey
	identifiesRow := isKey && !c.options.Append
	if decode.IsNegativeInt(in.value) {
		isUnsignedKey := isKey && slices.Contains(c.table.UnsignedKey, column.Source)
		if isUnsignedKey || !identifiesRow && c.sourceTypeOf(in) == decode.UnsignedType {
			in.value = decode.Unsigned(in.value)
			in.declared = decode.UnsignedType
		}
		return in
	}
	kind := column.Type.Kind
	holdsNumbers := kind == typing.Decimal || kind == typing.Int || kind == typing.Float
	wantsObjects := kind == typing.JSON && c.typeChosen[in.column]
	keyHoldsObjects := identifiesRow && !holdsNumbers
	if !in.mayBeBareDecimal || wantsObjects || keyHoldsObjects {
		return in
	}
	number, isDecimal := decode.BareDecimal(in.value)
	switch {
	case !isDecimal:
		in.value = decode.BareDecimalArray(in.value)
	case kind != typing.JSON: // a JSON column goes on with the objects that its rows have
		in.value = number
		in.declared = unbounded
	}
	return in
}

func hasField(shape *decode.Shape, name string) bool {
	return shape != nil && slices.ContainsFunc(shape.Fields, func(f typing.Field) bool { return f.Name == name })
}

// sourceTypeOf returns the type that the schema of the event's row gives the value's column.
func (c *caster) sourceTypeOf(in columnValue) typing.Type {
	if !in.isKey && !c.typeChosen[in.column] {
		return in.declared
	}
	return sourceType(in.source, c.table.Columns[in.column].Source)
}

// unsignedKey returns the columns of the events' key that the schemas of their rows call unsigned.
// A history table follows its mirror, so that the two can be joined.
func (w *Writer) unsignedKey(t *target, part []events.Event) (columns []string) {
	if t == w.history && w.main.table.ID != "" {
		return w.main.table.UnsignedKey
	}
	for i := range part {
		e := &part[i]
		if !e.IsPending() || e.Key.Shape == nil {
			continue
		}
		for _, field := range e.Key.Shape.Fields {
			isUnsigned := sourceType(e.SourceShape, field.Name) == decode.UnsignedType
			if isUnsigned && !slices.Contains(columns, field.Name) {
				columns = append(columns, field.Name)
			}
		}
	}
	return columns
}

// warnOfNegativeKeys warns once if a mirror or a history table stores an unsigned key as a negative number.
func (w *Writer) warnOfNegativeKeys(table schemaevo.Table, part []events.Event) {
	if w.warnedOfNegativeKeys || w.options.Append {
		return
	}
	for i := range part {
		e := &part[i]
		for at, v := range e.Key.Values {
			name := e.Key.Shape.Fields[at].Name
			staysNegative := decode.IsNegativeInt(v) && !slices.Contains(table.UnsignedKey, name)
			if staysNegative && sourceType(e.SourceShape, name) == decode.UnsignedType {
				w.warnedOfNegativeKeys = true
				w.log.Warn(fmt.Sprintf("key column %q is unsigned at the source, which was not known when the table was made, "+
					"so it holds keys from 2^63 up as negative numbers; to get the true keys, %s", name, remedy.DropAndRebuild))
				return
			}
		}
	}
}
