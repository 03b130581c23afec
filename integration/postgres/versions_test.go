//go:build e2e

package postgres

import (
	"fmt"
	"testing"

	"tailrace/internal/conformance"
	"tailrace/internal/stream"
	"tailrace/internal/versions"
	"tailrace/schemaevo"
	"tailrace/typing"
)

func TestVersionsConformance(t *testing.T) {
	a := newAccount(t)
	s := subject(a.open(t), string(a), 1)
	conformance.RunVersions(t, s, false)
	conformance.RunVersions(t, s, true)
}

func TestVersionsPinNoColumnAndKeepTheirGrants(t *testing.T) {
	for _, streams := range []bool{false, true} {
		t.Run(fmt.Sprint("streams=", streams), func(t *testing.T) {
			a, reader := newAccount(t), newAccount(t)
			dest := a.open(t)
			describe := func() schemaevo.Table {
				t.Helper()
				history, err := dest.Describe(t.Context(), "orders__history")
				must(t, err)
				return history
			}
			column := func(source string) schemaevo.Column {
				t.Helper()
				history := describe()
				return history.Columns[history.Index(source)]
			}
			evolve := func(arrival schemaevo.Arrival) {
				t.Helper()
				arrival.NewID = "id"
				arrival.Log = true
				arrival.Stream = streams
				plan, err := schemaevo.Evolve(describe(), arrival, dest.Rules())
				must(t, err)
				must(t, dest.Evolve(t.Context(), plan))
				must(t, dest.(stream.Streamer).RefreshView(t.Context(), describe()))
			}
			show := func(columns ...string) {
				t.Helper()
				_, err := dest.(versions.Keeper).RefreshVersions(t.Context(), describe(), versions.Shape{Key: []string{"id"}, Columns: columns})
				must(t, err)
			}
			expect := func(want string) {
				t.Helper()
				got := ask(t, `SELECT string_agg(attname || ' ' || format_type(atttypid, atttypmod), ', ' ORDER BY attnum)
FROM pg_attribute WHERE attrelid = to_regclass('%s.orders__versions') AND attnum > 3`, a)
				if got != want {
					t.Fatalf("the view has %q, want %q", got, want)
				}
				if ask(t, "SELECT has_table_privilege('%s', '%s.orders__versions', 'SELECT')", reader, a) != "true" {
					t.Fatal("the view has lost its grant")
				}
			}
			total := func(precision int) typing.Field {
				return typing.Field{Name: "total", Type: typing.Type{Kind: typing.Decimal, Precision: precision, Scale: 2}}
			}

			evolve(schemaevo.Arrival{Fields: []typing.Field{field("id", typing.Int), field("note", typing.String), total(5)}})
			show("id", "note", "total")
			exec(t, "GRANT SELECT ON %s.orders__versions TO %s", a, reader)
			evolve(schemaevo.Arrival{Widen: []typing.Field{total(9)}})
			widened := column("total").Native
			if widened == "numeric(5,2)" {
				t.Fatal("the column was not widened")
			}
			expect("id bigint, note text, total " + widened)
			show("id", "total")
			expect("id bigint, total " + widened)

			// Under a view of the user's, it gains columns in place and loses none.
			exec(t, "CREATE VIEW %s.mine AS SELECT total FROM %[1]s.orders__versions", a)
			evolve(schemaevo.Arrival{Fields: []typing.Field{field("body", typing.JSON), field(schemaevo.EventUnchanged, typing.String)}})
			show("id", "body")
			expect("id bigint, total " + widened + ", body jsonb")
			if !column("total").Pinned {
				t.Error("a column under the user's view is not pinned")
			}
		})
	}
}
