// Package tablelayout decides how a new table is partitioned and clustered, and tells whether an existing one
// is as the options say. It does no I/O.
package tablelayout

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"tailrace/typing"
)

// Unit is the span of time that one partition covers.
type Unit string

// The units, spelled as in the option partition_by.
const (
	Hour  Unit = "hour"
	Day   Unit = "day"
	Month Unit = "month"
	Year  Unit = "year"
)

// MaxClusterColumns is BigQuery's limit, and the most that Snowflake recommends.
const MaxClusterColumns = 4

// CommitTime is the one bookkeeping column that a layout may name.
const CommitTime = "_cdc_commit_ts"

// Layout is how a table's rows are arranged. It has the source's names for columns when it comes from the
// options, and otherwise the warehouse's. The zero Layout leaves all to the destination.
type Layout struct {
	// Partition is empty if the table has no partitions.
	Partition string
	Unit      Unit
	Cluster   []string
}

// Describer is an optional interface of destinations.
type Describer interface {
	// DescribeLayout returns the layout of a table that exists. It wakes no warehouse, and is not billed.
	DescribeLayout(ctx context.Context, table string) (Layout, error)
}

// Rules are a warehouse's limits on layouts. The zero Rules allow none.
type Rules struct {
	// Partitions says that a table can be partitioned by a date or a time.
	Partitions bool
	// Clusters says that a table can be clustered, by columns of any kind but the Unclusterable ones.
	Clusters      bool
	Unclusterable []typing.Kind
}

// Column is a column that a layout may name.
type Column struct {
	Source, Name string
	Kind         typing.Kind
}

// IsZero reports whether the layout asks for nothing.
func (l Layout) IsZero() bool { return l.Partition == "" && len(l.Cluster) == 0 }

// Columns lists the columns that the layout names. One may come twice.
func (l Layout) Columns() []string {
	if l.Partition == "" {
		return l.Cluster
	}
	return append([]string{l.Partition}, l.Cluster...)
}

// Uses reports whether the layout names the column, in any case.
func (l Layout) Uses(column string) bool {
	return slices.ContainsFunc(l.Columns(), func(name string) bool { return strings.EqualFold(name, column) })
}

func (l Layout) String() string {
	var parts []string
	if l.Partition != "" {
		parts = append(parts, fmt.Sprintf("partitioned by %s(%s)", l.Unit, l.Partition))
	}
	if len(l.Cluster) > 0 {
		parts = append(parts, fmt.Sprintf("clustered by (%s)", strings.Join(l.Cluster, ", ")))
	}
	if len(parts) == 0 {
		return "neither partitioned nor clustered"
	}
	return strings.Join(parts, " and ")
}

// Satisfies reports whether the layout has all that the wanted one asks for.
func (l Layout) Satisfies(wanted Layout) bool {
	samePartitions := strings.EqualFold(l.Partition, wanted.Partition) && l.Unit == wanted.Unit
	sameClusters := slices.EqualFunc(l.Cluster, wanted.Cluster, strings.EqualFold)
	return (wanted.Partition == "" || samePartitions) && (len(wanted.Cluster) == 0 || sameClusters)
}

// InWarehouse gives a layout from the options the warehouse's names. A name that is no column's stays as it is.
func (l Layout) InWarehouse(columns []Column) Layout {
	nameOf := func(source string) string {
		if c, found := find(columns, source); found {
			return c.Name
		}
		return source
	}
	named := Layout{Partition: nameOf(l.Partition), Unit: l.Unit}
	for _, source := range l.Cluster {
		named.Cluster = append(named.Cluster, nameOf(source))
	}
	return named
}

// find ignores case, unless a column has exactly that name.
func find(columns []Column, source string) (Column, bool) {
	if source == CommitTime {
		return Column{Source: CommitTime, Name: CommitTime, Kind: typing.Instant}, true
	}
	i := slices.IndexFunc(columns, func(c Column) bool { return c.Source == source })
	if i < 0 {
		i = slices.IndexFunc(columns, func(c Column) bool { return strings.EqualFold(c.Source, source) })
	}
	if i < 0 {
		return Column{}, false
	}
	return columns[i], true
}

// CheckOffered returns an error if the warehouse lacks what the options ask for, whatever the columns are.
func (r Rules) CheckOffered(wanted Layout) error {
	switch {
	case wanted.Partition != "" && !r.Partitions && r.Clusters:
		return errors.New("only BigQuery has partition_by: remove the option, and name the column in cluster_by if queries filter by it")
	case wanted.Partition != "" && !r.Partitions:
		return errors.New("only BigQuery has partition_by: remove the option")
	case len(wanted.Cluster) > 0 && !r.Clusters:
		return errors.New("only BigQuery and Snowflake have cluster_by: remove the option")
	}
	return nil
}

// Check returns an error unless a new table with these columns can have the layout from the options.
func (r Rules) Check(wanted Layout, columns []Column) error {
	if err := r.CheckOffered(wanted); err != nil {
		return err
	}
	var problems []error
	if wanted.Partition != "" {
		problems = append(problems, checkPartition(wanted, columns))
	}
	for _, source := range wanted.Cluster {
		c, found := find(columns, source)
		if !found {
			problems = append(problems, missingColumn("cluster_by", source, columns))
		} else if slices.Contains(r.Unclusterable, c.Kind) {
			problems = append(problems, fmt.Errorf("cluster_by names column %q, and the warehouse cannot cluster by its type, %s: choose another column", source, c.Kind))
		}
	}
	return errors.Join(problems...)
}

func checkPartition(wanted Layout, columns []Column) error {
	c, found := find(columns, wanted.Partition)
	switch {
	case !found:
		return missingColumn("partition_by", wanted.Partition, columns)
	case !slices.Contains([]typing.Kind{typing.Date, typing.Timestamp, typing.Instant}, c.Kind):
		return fmt.Errorf("partition_by names column %q, whose type is %s: choose a date, timestamp or instant column, or give it such a type in the option types",
			wanted.Partition, c.Kind)
	case c.Kind == typing.Date && wanted.Unit == Hour:
		return fmt.Errorf("partition_by asks for hours, and column %q is a date: use day, month or year", wanted.Partition)
	}
	return nil
}

func missingColumn(option, source string, columns []Column) error {
	var known []string
	for _, c := range columns {
		known = append(known, c.Source)
	}
	return fmt.Errorf("%s names column %q, and the first events have only %q: correct the name, "+
		"or give the column a type in the option types if it is NULL in them or comes later", option, source, known)
}
