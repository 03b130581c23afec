package bigquery

import (
	"slices"
	"strings"
	"testing"

	"cloud.google.com/go/bigquery"

	"tailrace/config"
	"tailrace/internal/golden"
	"tailrace/internal/tablelayout"
	"tailrace/schemaevo"
	"tailrace/typing"
)

func TestLayoutStatements(t *testing.T) {
	s := newDataset("acme-prod", "mirror", config.Routing{})
	table := schemaevo.Table{Name: "typed", Key: []string{"text"}, Columns: []schemaevo.Column{
		column("text", typing.String), column("date", typing.Date), column("timestamp", typing.Timestamp),
	}}
	columns := slices.Concat(table.Columns, bookkeeping(false))
	var statements []string
	for name, l := range map[string]tablelayout.Layout{
		"by_day":    {Partition: "date", Unit: tablelayout.Day},
		"by_month":  {Partition: "date", Unit: tablelayout.Month, Cluster: []string{"timestamp", "text"}},
		"by_year":   {Partition: "timestamp", Unit: tablelayout.Year},
		"by_hour":   {Partition: tablelayout.CommitTime, Unit: tablelayout.Hour},
		"clustered": {Cluster: []string{"date"}},
	} {
		statements = append(statements, s.createWithLayout(name, columns, clusteredByKey(l, table.KeyColumns())).sql)
	}
	slices.Sort(statements)
	golden.Check(t, "create_layouts.sql", strings.Join(statements, ";\n\n")+";\n")
	golden.Check(t, "keep_partitions.sql", s.keepPartitions("orders").sql+"\n")

	has := layoutOf(&bigquery.TableMetadata{
		TimePartitioning: &bigquery.TimePartitioning{Field: "date", Type: bigquery.DayPartitioningType},
		Clustering:       &bigquery.Clustering{Fields: []string{"timestamp"}},
	})
	golden.Check(t, "repair_layout.sql", s.retype(table, "", has, table.Columns[1], typing.Type{Kind: typing.Timestamp})[0]+"\n")
}
