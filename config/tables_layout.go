package config

import (
	"errors"
	"fmt"
	"regexp"
	"strings"

	"tailrace/internal/tablelayout"
)

var partitionPattern = regexp.MustCompile(`^(\w+) *\((.*)\)$`)

// parsePartition reads a column's name, alone or as in month(created_at).
func parsePartition(text string) (partition tablelayout.Layout, err error) {
	partition = tablelayout.Layout{Partition: text, Unit: tablelayout.Day}
	if parts := partitionPattern.FindStringSubmatch(text); parts != nil {
		partition.Partition = strings.TrimSpace(parts[2])
		partition.Unit, err = oneOf(tablelayout.Hour, tablelayout.Day, tablelayout.Month, tablelayout.Year)(parts[1])
	}
	if err != nil || partition.Partition == "" || strings.ContainsAny(partition.Partition, ",*") {
		return tablelayout.Layout{}, errors.New("name one column, alone or inside hour(), day(), month() or year(), as in month(created_at)")
	}
	return partition, nil
}

func setPartition(t *Table, partition tablelayout.Layout) {
	t.Layout.Partition = partition.Partition
	t.Layout.Unit = partition.Unit
}

func (t Table) layoutContradictions() (found []string) {
	check := func(option, column string) {
		switch {
		case column == tablelayout.CommitTime:
		case !t.Keeps(column):
			found = append(found, fmt.Sprintf("%s names column %q, which include or exclude leaves out; choose another column", option, column))
		case t.Masks(column):
			found = append(found, fmt.Sprintf("%s names column %q, which is masked, and hashes are in no useful order; choose another column", option, column))
		}
	}
	if t.Layout.Partition != "" {
		check("partition_by", t.Layout.Partition)
	}
	cluster := t.Layout.Cluster
	for i, column := range cluster {
		check("cluster_by", column)
		if hasColumn(cluster[:i], column) {
			found = append(found, fmt.Sprintf("cluster_by names column %q twice; keep one", column))
		}
	}
	if len(cluster) > tablelayout.MaxClusterColumns {
		found = append(found, fmt.Sprintf("cluster_by names %d columns; keep at most %d", len(cluster), tablelayout.MaxClusterColumns))
	}
	return found
}
