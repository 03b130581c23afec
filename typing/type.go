// Package typing holds column types, typed values, inference and casts. It does no I/O.
package typing

import (
	"fmt"
	"slices"
)

// Kind is a family of column types.
type Kind uint8

// The kinds of column.
const (
	Unknown   Kind = iota // no value has shown the type yet, or Tailrace cannot write it
	Bool                  // true or false
	Int                   // signed integer
	Float                 // IEEE 754
	Decimal               // exact, base ten
	String                // UTF-8
	Bytes                 // binary
	Date                  // calendar day
	Time                  // time of day, in microseconds
	Timestamp             // date and time without a zone, in microseconds
	Instant               // point in time, in microseconds
	JSON                  // any JSON value
)

var kindNames = [...]string{
	"unknown", "boolean", "integer", "float", "decimal", "text", "bytes",
	"date", "time", "timestamp", "instant", "json",
}

func (k Kind) String() string { return kindNames[k] }

// KindNamed returns the Kind whose String is name, or Unknown.
func KindNamed(name string) Kind { return Kind(max(slices.Index(kindNames[:], name), 0)) }

// Type is a column's type, independent of any warehouse.
type Type struct {
	Kind Kind
	// Bits is the width of an Int or a Float narrower than 64 bits, and otherwise 0. A source's Decimal
	// has 64 if it is an unsigned integer that travels as a signed one. No column of a warehouse has that.
	Bits int
	// Precision and Scale bound a Decimal. Precision 0 means that the source sets no bound.
	Precision, Scale int
}

func (t Type) String() string {
	switch {
	case t.Bits != 0 && t.Kind != Decimal:
		return fmt.Sprintf("%d-bit %s", t.Bits, t.Kind)
	case t.Precision != 0:
		return fmt.Sprintf("decimal(%d,%d)", t.Precision, t.Scale)
	}
	return t.Kind.String()
}

// Field is a named column as the source sends it.
type Field struct {
	Name string
	Type Type
}
