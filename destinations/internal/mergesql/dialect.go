package mergesql

import (
	"strings"

	"tailrace/destinations"
	"tailrace/destinations/internal/routing"
	"tailrace/schemaevo"
	"tailrace/typing"
)

// Dialect is how one warehouse's SQL differs from the others'. Each warehouse declares one, in its
// dialect.go, and sets every field.
type Dialect struct {
	// Quote quotes a name.
	Quote func(name string) string
	// CatalogName is the unquoted name of a mirror or, with a suffix, of one of its side tables.
	CatalogName func(table, suffix string) string
	// TypeName is the type with which a column is declared.
	TypeName func(schemaevo.Column) string
	// Convert turns an expression for a value, in the form in which values are sent to the
	// warehouse, into one of the column's type.
	Convert func(expression string, c schemaevo.Column) string
	// Placeholder is the expression for a parameter, ready for Convert.
	Placeholder func(Parameter) string
	// Now is the expression for the current instant.
	Now string
	// InstantType is the type to which an instant's text is cast.
	InstantType string

	Stream   StreamDialect
	Versions VersionsDialect
}

// StreamDialect is the part of a Dialect that only stream mode needs.
type StreamDialect struct {
	// Respell returns the value in a form that FromText reads correctly. Most values need no change.
	Respell func(typing.Value) typing.Value
	// FromText turns an expression for a value's text into one of the column's type.
	FromText func(text string, c schemaevo.Column) string
	// FromMicros turns Unix microseconds into an instant.
	FromMicros func(micros string) string
	// TextType is the type to which a number is cast to give its digits.
	TextType string
	// Literal spells any text as a literal.
	Literal func(text string) string
	// ParseJSON turns the text of the table metadata into what Member takes.
	ParseJSON func(text string) string
	// Member gives a member of a JSON object as text, or NULL if it is missing. The path needs no quoting.
	Member func(object string, path ...string) string
	// Members, if set, gives the named members as a list whose first index is 1. It is for a warehouse that
	// would parse the object anew for each Member.
	Members func(object string, names []string) string
	// Elements gives the join, to follow a FROM clause, that has a row for each element of the object's named
	// array, or none if that is missing. It also gives the element, in the form that Member takes.
	Elements func(object, array string) (join, element string)
	// WindowKey is an expression for a key column by which a window can be partitioned.
	WindowKey func(key string, c schemaevo.Column) string
	// NoRows, if set, is a table that is empty, although the planner expects many rows from it. The live view
	// adds it to the waiting keys, so that the planner does not count on there being only a few.
	NoRows string
}

// AsItIs is the WindowKey of a warehouse that partitions by any type, and the Declare of one that needs no cast.
func AsItIs(key string, _ schemaevo.Column) string { return key }

// Parameter is a value that is sent beside a statement. Some warehouses go by its number, which
// counts from 1, and some by its name.
type Parameter struct {
	Number int
	Name   string
	Type   typing.Type
}

// QuoteSchema quotes a schema's name, after that of its project or database if it has one.
func (d *Dialect) QuoteSchema(schemas routing.Schemas, schema string) string {
	if schemas.BareDefault && schema == schemas.Default {
		return schema
	}
	if schemas.Database == "" {
		return d.Quote(schema)
	}
	return d.Quote(schemas.Database) + "." + d.Quote(schema)
}

// Table is the quoted and qualified name of a mirror or, with a suffix, of one of its side tables or views.
func (d *Dialect) Table(schemas routing.Schemas, table, suffix string) string {
	return d.TableAt(schemas, schemas.Place(table, suffix), suffix)
}

// TableAt is Table for a given place.
func (d *Dialect) TableAt(schemas routing.Schemas, place routing.Place, suffix string) string {
	return d.QuoteSchema(schemas, place.Schema) + "." + d.Quote(d.CatalogName(place.Table, suffix))
}

// InCatalog is Table for a query of the catalog: the names are apart, and not quoted.
func (d *Dialect) InCatalog(schemas routing.Schemas, table, suffix string) (schema, name string) {
	place := schemas.Place(table, suffix)
	return place.Schema, d.CatalogName(place.Table, suffix)
}

// Tables has the names of a mirror and its side tables, quoted and qualified.
type Tables struct{ Mirror, Deletes, Metadata, Changes, Live string }

// Tables returns the names of a mirror and its side tables.
func (d *Dialect) Tables(schema routing.Schemas, table string) Tables {
	return Tables{
		Mirror:   d.Table(schema, table, ""),
		Deletes:  d.Table(schema, table, destinations.DeletesSuffix),
		Metadata: d.Table(schema, table, destinations.MetadataSuffix),
		Changes:  d.Table(schema, table, destinations.ChangesSuffix),
		Live:     d.Table(schema, table, destinations.LiveSuffix),
	}
}

// AppendSuffix is the CatalogName of a warehouse that keeps names as they are.
func AppendSuffix(table, suffix string) string { return table + suffix }

// DoubleQuote is the Quote of standard SQL.
func DoubleQuote(name string) string { return `"` + strings.ReplaceAll(name, `"`, `""`) + `"` }
