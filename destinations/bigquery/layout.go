package bigquery

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"cloud.google.com/go/bigquery"

	"tailrace/internal/tablelayout"
	"tailrace/schemaevo"
	"tailrace/typing"
)

var layoutRules = tablelayout.Rules{Partitions: true, Clusters: true, Unclusterable: []typing.Kind{typing.Float, typing.Bytes, typing.Time, typing.JSON}}

// clusteredByKey fills in the clustering of a layout that has none, so that a MERGE can skip blocks.
func clusteredByKey(l tablelayout.Layout, key []schemaevo.Column) tablelayout.Layout {
	if len(l.Cluster) > 0 {
		return l
	}
	for _, c := range key {
		if len(l.Cluster) < tablelayout.MaxClusterColumns && !slices.Contains(layoutRules.Unclusterable, c.Type.Kind) {
			l.Cluster = append(l.Cluster, c.Name)
		}
	}
	return l
}

// layoutClauses puts each clause on a new line. It leaves out partitions that are not by a column with a date.
func layoutClauses(l tablelayout.Layout, columns []schemaevo.Column) (clauses string) {
	kinds := map[string]typing.Kind{}
	for _, c := range columns {
		kinds[c.Name] = c.Type.Kind
	}
	if expression := partitionExpression(l, kinds[l.Partition]); expression != "" {
		clauses = "\nPARTITION BY " + expression
	}
	var cluster []string
	for _, name := range l.Cluster {
		cluster = append(cluster, quote(name))
	}
	if len(cluster) > 0 {
		clauses += "\nCLUSTER BY " + strings.Join(cluster, ", ")
	}
	return clauses
}

var truncateFunctions = map[typing.Kind]string{typing.Date: "DATE_TRUNC", typing.Timestamp: "DATETIME_TRUNC", typing.Instant: "TIMESTAMP_TRUNC"}

// partitionExpression is empty unless the partitioning column has a date.
func partitionExpression(l tablelayout.Layout, kind typing.Kind) string {
	function := truncateFunctions[kind]
	switch {
	case function == "":
		return ""
	case kind == typing.Date && l.Unit == tablelayout.Day: // BigQuery takes DATE_TRUNC only for months and years
		return quote(l.Partition)
	}
	return fmt.Sprintf("%s(%s, %s)", function, quote(l.Partition), strings.ToUpper(string(l.Unit)))
}

// DescribeLayout implements tablelayout.Describer.
func (d *destination) DescribeLayout(ctx context.Context, table string) (tablelayout.Layout, error) {
	if err := d.checkName(table); err != nil {
		return tablelayout.Layout{}, err
	}
	found, err := d.getTable(ctx, table)
	return layoutOf(found), err
}

// layoutOf takes nil for a table that does not exist.
func layoutOf(table *bigquery.TableMetadata) (l tablelayout.Layout) {
	if table == nil {
		return l
	}
	if byTime := table.TimePartitioning; byTime != nil {
		l.Partition = cmp.Or(byTime.Field, "_PARTITIONTIME")
		l.Unit = cmp.Or(tablelayout.Unit(strings.ToLower(string(byTime.Type))), tablelayout.Day)
	}
	if byRange := table.RangePartitioning; byRange != nil {
		l.Partition = byRange.Field
		l.Unit = "range"
	}
	if table.Clustering != nil {
		l.Cluster = table.Clustering.Fields
	}
	return l
}

// lastLayout returns the layout that a table had when it was last described, or the zero Layout.
func (d *destination) lastLayout(table string) tablelayout.Layout {
	stored, _ := d.described.Load(table)
	last, _ := stored.(description)
	return layoutOf(last.mirror)
}

func (s dataset) keepPartitions(table string) statement {
	return statement{table: table, work: "evolve", sql: "ALTER TABLE " + s.qualified(table) + " SET OPTIONS (partition_expiration_days = NULL)"}
}

// removeInheritedExpiry keeps the dataset's default partition expiry from deleting the older rows of a mirror
// that Tailrace has partitioned, just now or before a crash. A user's own table is left as it is.
func (d *destination) removeInheritedExpiry(ctx context.Context, plan schemaevo.Plan, before description, mirror *bigquery.TableMetadata) error {
	isOurs := before.mirror == nil || before.hasBookkeeping
	expires := mirror.TimePartitioning != nil && mirror.TimePartitioning.Expiration > 0
	if plan.Layout.Partition == "" || !isOurs || !expires {
		return nil
	}
	return d.alter(ctx, d.keepPartitions(plan.To.Name))
}
