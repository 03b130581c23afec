package decode

import "fmt"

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
