package decode

import (
	"fmt"
	"slices"
)

// standardOp gives Cassandra's insert the op that other connectors use.
func (p *envelopeParts) standardOp() []byte {
	if string(p.op) == `"i"` && string(p.source.connector) == "cassandra" {
		return []byte(`"c"`)
	}
	return p.op
}

// isRangeBound accepts the members that Cassandra's connector adds to every row, for deletes of ranges.
func isRangeBound(name string) bool {
	switch name {
	case "_range_start", "_range_end", ".range_start", ".range_end":
		return true
	}
	return false
}

// checkCassandraOp refuses the delete of a range of rows. Its op is r, which elsewhere is a snapshot's
// read, and the connector's EnvelopeTransformation makes that a truncate.
func checkCassandraOp(c *change) error {
	if c.DebeziumOp != 'r' && c.DebeziumOp != 't' {
		return nil
	}
	return fmt.Errorf("%w: the event deletes a range of Cassandra's rows, and does not name them; "+
		"delete them from the table by hand, and at the source delete rows by their whole primary key", ErrUnsupported)
}

// checkCassandraCollections refuses an update of a collection. One that adds or removes elements
// has only those, and looks like one that sets the whole value.
func checkCassandraCollections(c *change, row members) error {
	at := slices.IndexFunc(row, func(column member) bool {
		if schema := c.rowSchema(); schema != nil {
			return !isNull(column.raw) && holdsCollection(schema, column.name)
		}
		return isObject(column.raw) || column.raw[0] == '['
	})
	isUpdate := !c.Created && c.DebeziumOp != 'd'
	if !isUpdate || at < 0 {
		return nil
	}
	return fmt.Errorf("%w: the update may have only a part of the collection in column %.100q; "+
		"write the column with INSERT, or leave it out with the connector's field.exclude.list", ErrUnsupported, row[at].name)
}

func holdsCollection(schema *Shape, column string) bool {
	at, found := schema.find(column)
	isCollection := func(f connectSchema) bool { return f.Type == "array" || f.Type == "map" }
	return found && slices.ContainsFunc(schema.schemas[at].Fields, isCollection)
}
