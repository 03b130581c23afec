//go:build cgo

package duckdb

import (
	"fmt"
	"slices"
	"strings"

	"tailrace/destinations"
	"tailrace/destinations/internal/mergesql"
	"tailrace/schemaevo"
)

// Temporary tables. No mirror can have their suffix, so they hide none.
const (
	staged  = "staged" + destinations.MetadataSuffix
	winners = "winners" + destinations.MetadataSuffix
	taken   = "taken" + destinations.MetadataSuffix
)

// merge writes the SQL of one write, which runs in one transaction.
type merge struct {
	mergesql.Staging
	names mergesql.Tables
}

func createStaged(cells []schemaevo.Column) string {
	var columns []string
	for _, c := range cells {
		columns = append(columns, c.Name+" "+stagedType(c.Type.Kind))
	}
	return "CREATE TEMP TABLE " + staged + " (" + strings.Join(columns, ", ") + ")"
}

func typed(cells []schemaevo.Column) string {
	var columns []string
	for _, c := range cells {
		columns = append(columns, converted(c.Name, c)+" AS "+c.Name)
	}
	return "  SELECT " + strings.Join(columns, ",\n    ") + "\n  FROM temp." + staged
}

// everyRow leaves out no staged row. DuckDB gives a join's scan a Bloom filter only if the other side has a
// condition, and that filter halves the cost of finding scattered keys in a large table.
const everyRow = " WHERE rowid >= 0"

// createWinners joins each staged row to its key's stored state, keeps those that win, and
// completes their values.
func (m merge) createWinners() string {
	const old = mergesql.Stored("s.old_")
	hasKey := quote(m.Table.KeyColumns()[0].Name) + " IS NOT NULL"
	stored := "t." + hasKey
	joins := "LEFT JOIN " + m.names.Mirror + " t ON " + m.SameKey(dialect, "t", "s")
	joined := []string{"s.*", stored + " AS stored"}
	for _, part := range []string{"position", "partition", "offset", "loose"} {
		value := "t._cdc_" + part
		if m.Table.KeepsDeletes() {
			value = fmt.Sprintf("CASE WHEN %s THEN %s ELSE d._cdc_%s END", stored, value, part)
		}
		joined = append(joined, value+" AS old_"+part)
	}
	softDeleted := ""
	remembered := "false"
	wins := m.Wins(old, "") + " AND NOT (s.tombstone AND s.was_deleted)"
	switch {
	case m.Table.Log:
		wins = "NOT s.stored"
	case m.Table.SoftDelete:
		joined = append(joined, "coalesce(t._cdc_deleted, false) AS was_deleted")
		softDeleted = "s.was_deleted"
	default:
		joined = append(joined, "NOT ("+stored+") AND d._cdc_position IS NOT NULL AS was_deleted")
		joins += "\n  LEFT JOIN " + m.names.Deletes + " d ON " + m.SameKey(dialect, "d", "s")
		remembered = "d." + hasKey
	}
	joined = append(joined, remembered+" AS remembered")
	results := []string{"s.stored", "s.deleted", "s.remembered"}
	bookkeeping := old.Bookkeeping(dialect.Now, m.Table.SoftDelete)
	if m.Repair {
		wins = fmt.Sprintf("CASE WHEN s.stored THEN %s ELSE %s END", old.StillAsFound(), m.Restores(old))
		bookkeeping = mergesql.Stored("").Bookkeeping(dialect.Now, m.Table.SoftDelete)
		results = append(results, m.Removes()+" AS removed")
	}
	for i, value := range bookkeeping {
		results = append(results, value+" AS "+destinations.Bookkeeping(true)[i].Name)
	}
	unknown := []string{"false"}
	for i, c := range m.Table.Columns {
		if m.Partial[i] {
			joined = append(joined, fmt.Sprintf("t.%s AS old%d", quote(c.Name), i))
			// A placeholder never stands for NULL.
			unknown = append(unknown, fmt.Sprintf("s.pos%d IS NULL AND (s.old%[1]d IS NULL OR s.was_deleted)", i))
		}
		results = append(results, m.Value(i, old, fmt.Sprintf("s.old%d", i), softDeleted)+" AS "+mergesql.ValueName(i))
	}
	results = append(results, "NOT s.deleted AND ("+strings.Join(unknown, " OR ")+") AS incomplete")
	return fmt.Sprintf(`CREATE TEMP TABLE %s AS
WITH typed AS (
%s
), joined AS (
  SELECT %s
  FROM typed s
  %s
)
SELECT %s
FROM joined s
WHERE %s`,
		winners, typed(m.Columns())+everyRow, strings.Join(joined, ",\n    "), joins, strings.Join(results, ",\n  "), wins)
}

// effects says what at least one of the winners needs. Planning a statement that finds nothing to do costs
// DuckDB more than a small batch's rows do.
type effects struct{ replacesRow, remembersDelete, forgetsDelete bool }

var allEffects = effects{replacesRow: true, remembersDelete: true, forgetsDelete: true}

// surveyWinners gives the counts of a write's result, and then its effects.
const surveyWinners = `SELECT count(*), count(*) FILTER (incomplete),
  count(*) FILTER (stored) > 0, count(*) FILTER (deleted) > 0, count(*) FILTER (remembered) > 0
FROM temp.` + winners

// applyWinners deletes and inserts, which costs DuckDB a tenth of the CPU of MERGE. A table with
// columns of the user's own pays for UPDATE, which leaves them and their defaults alone.
func (m merge) applyWinners(needed effects) (statements []string) {
	table := m.names.Mirror
	all := make([]int, len(m.Table.Columns))
	for i := range all {
		all[i] = i
	}
	present := "NOT w.deleted"
	if m.Table.SoftDelete {
		present = "true"
	}
	if m.Repair {
		present = "NOT w.removed"
	}
	if m.Table.Log {
		return []string{m.insert(table, all, present)}
	}
	switch {
	case !needed.replacesRow:
		statements = []string{m.insert(table, all, present)}
	case len(m.Table.Others) > 0:
		statements = []string{m.remove(table, "NOT ("+present+")"), m.update(table, all), m.insert(table, all, present+" AND NOT w.stored")}
	default:
		statements = []string{m.remove(table, "w.stored"), m.insert(table, all, present)}
	}
	if m.Table.SoftDelete {
		return statements
	}
	if needed.forgetsDelete {
		statements = append(statements, m.remove(m.names.Deletes, "true"))
	}
	if needed.remembersDelete {
		statements = append(statements, m.insert(m.names.Deletes, m.Table.KeyIndexes(), "w.deleted"))
	}
	return statements
}

// assignments pairs the given columns, and the bookkeeping, with the winners' values.
func (m merge) assignments(columns []int) (names, values []string) {
	for _, i := range columns {
		names = append(names, quote(m.Table.Columns[i].Name))
		values = append(values, "w."+mergesql.ValueName(i))
	}
	for _, field := range destinations.Bookkeeping(m.Table.SoftDelete) {
		names = append(names, field.Name)
		values = append(values, "w."+field.Name)
	}
	return names, values
}

func (m merge) remove(table, condition string) string {
	return fmt.Sprintf("DELETE FROM %s t USING temp.%s w WHERE %s AND %s", table, winners, condition, m.SameKey(dialect, "t", "w"))
}

func (m merge) insert(table string, columns []int, condition string) string {
	names, values := m.assignments(columns)
	return fmt.Sprintf("INSERT INTO %s (%s)\nSELECT %s\nFROM temp.%s w WHERE %s",
		table, strings.Join(names, ", "), strings.Join(values, ", "), winners, condition)
}

// update leaves the key out, because DuckDB treats any write to an indexed column as a delete.
func (m merge) update(table string, columns []int) string {
	key := m.Table.KeyIndexes()
	names, values := m.assignments(slices.DeleteFunc(slices.Clone(columns), func(i int) bool { return slices.Contains(key, i) }))
	for i := range names {
		names[i] += " = " + values[i]
	}
	return fmt.Sprintf("UPDATE %s t SET %s\nFROM temp.%s w WHERE %s", table, strings.Join(names, ", "), winners, m.SameKey(dialect, "t", "w"))
}
