package tablewriter

import (
	"encoding/json"
	"slices"

	"tailrace/applier/internal/events"
	"tailrace/cdc"
	"tailrace/schemaevo"
	"tailrace/typing"
)

// withUnchangedList adds the column that lists a row's unchanged values, if some event has one.
func withUnchangedList(fields []typing.Field, decoded []events.Event) []typing.Field {
	needed := events.Any(decoded, func(e *events.Event) bool { return e.IsPending() && e.HasUnchangedValues() })
	if !needed {
		return fields
	}
	return append(fields, typing.Field{Name: schemaevo.EventUnchanged, Type: typing.Type{Kind: typing.String}})
}

// fillEventColumns fills in an append-only table's own columns. Its rows have no earlier row to take a
// value from, so an unchanged value is NULL, and is listed.
func (c *caster) fillEventColumns(e *events.Event) {
	if column, exists := c.columnIndexes[c.table.SourceColumn]; exists && c.table.SourceColumn != "" {
		c.values[column] = typing.NewString(e.Record.Topic) // a truncate or an appended event has no key to hold it
	}
	unchanged := c.unchangedColumns(e)
	c.nullUnchanged()
	c.values[c.columnIndexes[schemaevo.EventID]] = typing.NewString(e.ID)
	opColumn := c.columnIndexes[schemaevo.EventOp]
	if e.DebeziumOp != 0 {
		c.values[opColumn] = typing.NewString(string(rune(e.DebeziumOp)))
	} else if e.Op != cdc.Upsert {
		c.values[opColumn] = typing.NewString("d")
	}
	listColumn, hasList := c.columnIndexes[schemaevo.EventUnchanged]
	if hasList && len(unchanged) > 0 {
		list, _ := json.Marshal(unchanged) // strings cannot fail
		c.values[listColumn] = typing.NewString(string(list))
	}
}

// unchangedColumns returns the source's names, sorted. It goes by the event rather than the table where
// it can: a column that has only ever been unchanged may not exist yet, and one that exists may be renamed.
func (c *caster) unchangedColumns(e *events.Event) (sources []string) {
	sources = placeholderColumns(e)
	if e.Partial && e.Row.Values != nil {
		for _, column := range c.rowLayout(e.Row.Shape).absent {
			source := c.table.Columns[column].Source
			if c.values[column].IsUnchanged() && !schemaevo.IsOwn(source) {
				sources = append(sources, source)
			}
		}
	}
	slices.Sort(sources)
	return sources
}
