package tablewriter

import (
	"slices"

	"tailrace/config"
	"tailrace/schemaevo"
	"tailrace/typing"
)

// columnDefaults has an entry for each source column that a schema lists.
type columnDefaults map[string]columnDefault

type columnDefault struct {
	// value is NULL if the column has no default.
	value typing.Value
	// computed marks what Debezium reports in place of a function such as now().
	computed bool
	// schemaColumns are all columns of the schema that gave the default.
	schemaColumns []string
}

// earliestDefaults takes each column's default from the earliest schema with that column. A default
// that was set or changed later did nothing to the source's older rows.
func earliestDefaults(schemas []sourceSchema) columnDefaults {
	defaults := columnDefaults{}
	for _, schema := range slices.Backward(schemas) {
		if !schema.Complete {
			continue
		}
		for _, column := range schema.Columns {
			value, computed := schema.shape.Default(column)
			defaults[column] = columnDefault{value: value, computed: computed, schemaColumns: schema.Columns}
		}
	}
	return defaults
}

// withoutLateColumns leaves out of a new table the columns that came with a default after its first
// events. The next plan then adds them as it would have if a batch had ended there.
func (defaults columnDefaults) withoutLateColumns(arrival schemaevo.Arrival) []typing.Field {
	return slices.DeleteFunc(arrival.Fields, func(f typing.Field) bool {
		if !defaults[f.Name].value.IsSet() || slices.Contains(arrival.Key, f.Name) {
			return false
		}
		first := slices.IndexFunc(arrival.Sightings, func(s schemaevo.ColumnSet) bool { return slices.Contains(s.Columns, f.Name) })
		return slices.ContainsFunc(arrival.Sightings[:first], func(s schemaevo.ColumnSet) bool { return s.Complete })
	})
}

// backfills returns the value that a table's existing rows get in each column, should the column be new.
func (defaults columnDefaults) backfills(options config.Table) map[string]typing.Value {
	if !options.BackfillDefaults {
		return nil
	}
	values := make(map[string]typing.Value, len(defaults))
	for column, d := range defaults {
		switch {
		case d.computed:
			values[column] = typing.Value{}
		case options.Masks(column):
			values[column] = typing.Mask(d.value, []byte(options.MaskKey.Reveal()))
		default:
			values[column] = d.value
		}
	}
	return values
}

// leftOut returns the source's columns that the options leave out.
func (defaults columnDefaults) leftOut(options config.Table) (columns []string) {
	for column := range defaults {
		if !options.Keeps(column) {
			columns = append(columns, column)
		}
	}
	return columns
}
