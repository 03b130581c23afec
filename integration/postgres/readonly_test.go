//go:build e2e

package postgres

import (
	"testing"

	"tailrace/destinations"
	"tailrace/schemaevo"
	"tailrace/typing"
)

// The server refuses any write of a read-only role, even that of a temporary table.
func TestDescribeAndReadWriteNothing(t *testing.T) {
	a := newAccount(t)
	exec(t, "CREATE TABLE %s.orders (id int8 PRIMARY KEY); INSERT INTO %[1]s.orders VALUES (1); ALTER TABLE %[1]s.orders OWNER TO %[1]s", a)
	writer := a.open(t)
	table, err := writer.Describe(t.Context(), "orders")
	must(t, err)
	arrival := schemaevo.Arrival{NewID: "first", Key: []string{"id"}, Fields: []typing.Field{{Name: "id", Type: typing.Type{Kind: typing.Int}}}}
	plan, err := schemaevo.Evolve(table, arrival, writer.Rules())
	must(t, err)
	must(t, writer.Evolve(t.Context(), plan))

	exec(t, "ALTER ROLE %s SET default_transaction_read_only = on", a)
	reader := a.open(t)
	table, err = reader.Describe(t.Context(), "orders")
	must(t, err)
	for _, which := range []destinations.Selection{{}, {Keys: [][]typing.Value{{typing.NewInt(1)}}}} {
		rows := 0
		must(t, reader.Read(t.Context(), table, which, func(destinations.StoredRow) error {
			rows++
			return nil
		}))
		if rows != 1 {
			t.Errorf("%+v selected %d rows", which, rows)
		}
	}
}
