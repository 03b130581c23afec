package bigquery

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	rest "google.golang.org/api/bigquery/v2"

	"tailrace/cdc"
	"tailrace/destinations"
	"tailrace/destinations/internal/mergesql"
	"tailrace/internal/rebuild"
	"tailrace/internal/tablelayout"
	"tailrace/schemaevo"
	"tailrace/typing"
)

// widen allows what SET DATA TYPE does without loss. It would also round an integer into a FLOAT64.
func widen(from schemaevo.Column, to typing.Type) (typing.Type, bool) {
	if baseType(from) == "BIGNUMERIC" {
		return bigNumeric, to.Kind == typing.Decimal
	}
	return to, to.Kind == typing.Decimal
}

// retype returns the SQL that gives a column another type by copying the table. That is the only way
// for a clustering column, and the shortest for others. The copy keeps the layout that the table has.
func (s dataset) retype(table schemaevo.Table, suffix string, has tablelayout.Layout, c schemaevo.Column, to typing.Type) []string {
	name := s.qualified(table.Name + suffix)
	column := quote(c.Name)
	value := "CAST(_cdc_row." + column + " AS " + baseType(schemaevo.Column{Type: to}) + ")"
	if c.Type.Kind == typing.Bytes {
		value = "TO_BASE64(_cdc_row." + column + ")"
	}
	columns := slices.Concat(table.Columns, bookkeeping(false))
	columns[table.Index(c.Source)].Type = to
	clauses := layoutClauses(clusteredByKey(has, table.KeyColumns()), columns)
	return []string{fmt.Sprintf("CREATE OR REPLACE TABLE %s%s AS SELECT * REPLACE (%s AS %s) FROM %[1]s AS _cdc_row",
		name, strings.ReplaceAll(clauses, "\n", " "), value, column)}
}

func (s dataset) widenColumn(table string, c schemaevo.Column) statement {
	return statement{table: table, work: "evolve", sql: "ALTER TABLE " + s.qualified(table) + " ALTER COLUMN " + quote(c.Name) + " SET DATA TYPE " + dialect.TypeName(c)}
}

func (s dataset) dropColumn(table string, c schemaevo.Column) statement {
	return statement{table: table, work: "evolve", sql: "ALTER TABLE " + s.qualified(table) + " DROP COLUMN IF EXISTS " + quote(c.Name)}
}

// widen cannot narrow a column, however late it runs, because BigQuery refuses that.
func (d *destination) widen(ctx context.Context, table string, w schemaevo.Widening) error {
	refused := d.alter(ctx, d.widenColumn(table, w.To))
	if refused == nil {
		return nil
	}
	mirror, err := d.getTable(ctx, table)
	if err != nil {
		return refused
	}
	field := fieldNamed(mirror, w.From.Name)
	changedByAnother := field == nil || describeColumn(field).Native != w.From.Native
	if changedByAnother {
		return destinations.ErrTableChanged
	}
	return refused
}

func (s dataset) truncation(plan schemaevo.Plan) mergesql.Truncation {
	return mergesql.Truncation{Dialect: dialect, Plan: plan, Mirror: s.qualified(plan.To.Name)}
}

// finalTransaction is the last statement of a plan. It stores the table metadata, runs the steps, and
// carries out the plan's truncate and backfills.
func (s dataset) finalTransaction(plan schemaevo.Plan, from fence, steps ...string) (statement, error) {
	metadata, err := plan.To.Metadata()
	if rebuild.Empties(plan) {
		tables := s.tables(plan.To.Name)
		steps = append(steps, mergesql.Emptying(plan.To, tables.Mirror, tables.Deletes)...)
	}
	if plan.Truncates() {
		t := s.truncation(plan)
		steps = append(steps, raiseIfAny(t.Unordered(), unorderedMessage), t.Remove())
	}
	var values []*rest.QueryParameter
	for i, fill := range plan.Fill {
		value := textParameter(fmt.Sprint("fill", i), fill.Value.Text())
		steps = append(steps, dialect.Backfill(s.qualified(plan.To.Name), fill.Column, value.Name))
		values = append(values, value)
	}
	moved := s.moveFence(plan.To.Name, from, fence{metadata: metadata}, steps...)
	moved.parameters = append(moved.parameters, values...)
	moved.holdsRows = len(plan.Fill) > 0
	return moved, err
}

func (d *destination) finishPlan(ctx context.Context, plan schemaevo.Plan, from fence, steps ...string) error {
	s, err := d.finalTransaction(plan, from, steps...)
	if err == nil {
		err = d.execDML(ctx, s)
	}
	if errors.Is(err, cdc.ErrUnordered) {
		return d.truncation(plan).Refusal()
	}
	return err
}
