package tablewriter

import (
	"fmt"
	"slices"
	"strings"

	"tailrace/applier/internal/events"
	"tailrace/cdc"
	"tailrace/config"
	"tailrace/internal/remedy"
	"tailrace/schemaevo"
	"tailrace/typing"
)

// SourceColumn names the column that holds each row's topic. It is empty unless the table is shared.
func (w *Writer) SourceColumn() string {
	if !w.isShared() {
		return ""
	}
	return w.options.SourceColumn
}

// checkSourceColumn returns an error if another option names the source column, or if the target is a
// history table that was built with another.
func (w *Writer) checkSourceColumn(t *target) error {
	column := w.SourceColumn()
	if t == w.history && t.table.ID != "" && t.table.SourceColumn != column {
		return fmt.Errorf("history table %q was built under another source_column, and a rebuild never removes a history: "+
			"restore the option, or rename or drop that table, and %s", t.name, remedy.Rebuild)
	}
	if column == "" {
		return nil
	}
	if option := optionNaming(w.options, column); option != "" {
		return fmt.Errorf("the options of table %q: %s names %q, which is the source column; it holds the topic's name as text and joins the key by itself, "+
			"so take it out of %[2]s, or give source_column another name", w.options.Name, option, column)
	}
	return nil
}

// optionNaming returns an option that would treat the column as one of the source's, or "".
func optionNaming(options config.Table, column string) string {
	isColumn := func(name string) bool { return strings.EqualFold(name, column) }
	_, hasType := options.TypeOf(column)
	switch {
	case options.Masks(column):
		return "mask"
	case slices.ContainsFunc(options.Exclude, isColumn):
		return "exclude"
	case slices.ContainsFunc(options.Key, isColumn):
		return "key"
	case hasType:
		return "types"
	}
	return ""
}

// keyAtSource returns the key's columns without the source column, to which no option applies.
func (w *Writer) keyAtSource(key []string) []string {
	column := w.SourceColumn()
	return slices.DeleteFunc(slices.Clone(key), func(name string) bool { return name == column })
}

// arrivingShards has an entry for each truncate, and for each source table of each topic.
func arrivingShards(decoded []events.Event) (shards []schemaevo.Shard) {
	listed := map[schemaevo.Shard]bool{}
	for i := range decoded {
		e := &decoded[i]
		if !e.IsPending() {
			continue
		}
		shard := schemaevo.Shard{Topic: e.Record.Topic, SourceTable: e.SourceTable}
		if e.Truncate {
			shard.Truncate = &cdc.Truncate{Stamp: e.Stamp(), CommitTime: e.CommitTime}
		}
		if !listed[shard] {
			listed[shard] = true
			shards = append(shards, shard)
		}
	}
	return shards
}

// topicOfRow returns the topic that wrote a row with the table's columns, or "" if that cannot be told.
func topicOfRow(table schemaevo.Table, values []typing.Value) string {
	switch {
	case table.SourceColumn != "":
		return values[table.Index(table.SourceColumn)].Text()
	case len(table.Topics) == 1:
		return table.Topics[0]
	}
	return ""
}
