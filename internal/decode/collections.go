package decode

import (
	"fmt"
	"slices"

	"tailrace/typing"
)

// In Cassandra and ScyllaDB, an update can add elements to a collection or remove some. Its event then
// has only those, and can look like one that sets the whole value. An insert always sets the whole value.

func (c *change) mayBeUpdate() bool { return !c.Created && c.DebeziumOp != 'd' }

// checkCollectionsInCells refuses an update that has a collection in a cell. The row is out of its cells.
func checkCollectionsInCells(c *change, style cellStyle, row members, wrapped []string) error {
	isScylla := style == valueOnlyCell
	hasPartialCollections := isScylla || c.sender == cassandra
	if !hasPartialCollections || !c.mayBeUpdate() {
		return nil
	}
	schema := c.rowSchema()
	for _, column := range row {
		if isNull(column.raw) || !slices.Contains(wrapped, column.name) {
			continue
		}
		isCollection := isObject(column.raw) || column.raw[0] == '['
		if !isScylla && schema != nil { // some of Cassandra's scalars are structs
			isCollection = holdsCollection(schema, column.name)
		}
		switch {
		case isCollection && isScylla:
			return errPartOfCollection(column.name, scyllaCollectionAdvice)
		case isCollection:
			return errPartOfCollection(column.name, cassandraCollectionAdvice)
		}
	}
	return nil
}

func holdsCollection(schema *Shape, column string) bool {
	at, found := schema.find(column)
	isCollection := func(f connectSchema) bool { return f.Type == "array" || f.Type == "map" }
	return found && slices.ContainsFunc(schema.schemas[at].Fields, isCollection)
}

// checkCollectionsWithoutCells refuses an update whose collection a transformation may have taken out of its cell.
func checkCollectionsWithoutCells(c *change) error {
	hasPartialCollections := c.sender == scylla || c.sender == cassandra
	if !hasPartialCollections || !c.mayBeUpdate() {
		return nil
	}
	for i, v := range c.Row.Values {
		if v.Kind() != typing.JSON {
			continue
		}
		column := c.Row.Shape.Fields[i].Name
		if c.sender == cassandra {
			return errPartOfCollection(column, cassandraCollectionAdvice)
		}
		if !isWholeScyllaCollection(c, v) {
			return errPartOfCollection(column, scyllaCollectionAdvice)
		}
	}
	return nil
}

// isWholeScyllaCollection accepts the envelopes of the advanced format. Some builds of the connector send
// a change as a struct of mode and elements, which their flattening then turns into a plain array.
func isWholeScyllaCollection(c *change, v typing.Value) bool {
	if c.format != formatEnvelope {
		return false
	}
	fields, _ := readMembers([]byte(v.Raw())) // an array has none
	isChange := len(fields) == 2 && fields.has("mode", "elements")
	return !isChange
}

const (
	cassandraCollectionAdvice = "leave it out with the connector's field.exclude.list"
	scyllaCollectionAdvice    = "set the connector's cdc.output.format to advanced and cdc.include.after to full, and remove its transformations"
)

func errPartOfCollection(column, advice string) error {
	return fmt.Errorf("%w: the update may have only a part of the collection in column %.100q; write the column with INSERT, or %s",
		ErrUnsupported, column, advice)
}
