//go:build e2e

package bigquery

import (
	"testing"

	"tailrace/internal/tablelayout"
	"tailrace/schemaevo"
	"tailrace/typing"
)

func TestRowIsFoundAfterItsPartitionColumnChanges(t *testing.T) {
	t.Parallel()
	in := newInstance(t, newDataset(t))
	arrival := schemaevo.Arrival{
		NewID: "ID", Topics: []string{"t"}, Key: []string{"id"},
		Fields: []typing.Field{{Name: "id", Type: typing.Type{Kind: typing.Int}}, {Name: "due", Type: typing.Type{Kind: typing.Date}}},
		Layout: tablelayout.Layout{Partition: "due", Unit: tablelayout.Month, Cluster: []string{"due", "id"}},
	}
	plan, err := schemaevo.Evolve(schemaevo.Table{Name: "orders"}, arrival, in.Rules())
	must(t, err)
	must(t, in.Evolve(t.Context(), plan))
	in.evolve("due").write(in.upsert(1, 1, "due", "2024-01-31"), in.upsert(2, 2, "due", "2024-01-31"))
	in.write(in.upsert(3, 1, "due", "2025-06-01"), in.deletion(4, 2))
	in.expect("id, due", "1 2025-06-01")
}
