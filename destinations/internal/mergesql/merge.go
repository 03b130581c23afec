package mergesql

import (
	"fmt"
	"slices"
	"strings"

	"tailrace/destinations"
)

// Merge writes the guarded MERGE statements of one write.
//
// In hard mode, a batch that holds deletes runs RememberDeletes and then Apply. The two need no
// transaction: a remembered delete is ignored while its key has a row, so a crash between them is harmless.
type Merge struct {
	Staging
	Dialect *Dialect
	// Mirror and Deletes are the tables' names, quoted and qualified.
	Mirror, Deletes string
	// Source is a query that gives the staged columns, in their types. It appears once in a statement.
	Source string
	// Bound, if set, returns a condition that holds for every key of the batch in the aliased
	// table, so that the warehouse can skip data. It may return "".
	Bound func(alias string) string
}

// What Apply knows of a key: the stamps of its row and of its remembered delete, and whether the row is soft-deleted.
const (
	mirrorRow     = Stored("t._cdc_")
	joinedDelete  = Stored("s.old_")
	rowWasDeleted = "COALESCE(t._cdc_deleted, FALSE)"
)

// Apply is the statement that inserts, updates and deletes the mirror's rows.
func (m Merge) Apply() string { return m.apply(ruleByColumn{m.Staging}) }

func (m Merge) apply(rule valueRule) string {
	if m.Repair {
		return m.applyRepairs()
	}
	const row, remembered = mirrorRow, joinedDelete
	source := m.Source
	absent := Stored("") // the stamp of a key that has no row
	wasDeleted := rowWasDeleted
	matched := "WHEN MATCHED AND " + m.Wins(row, "") + " AND NOT (s.tombstone AND " + wasDeleted + ") THEN"
	unmatched := "WHEN NOT MATCHED THEN"
	if m.Table.KeepsDeletes() {
		source = m.withStamp(m.Deletes, "", "")
		absent = remembered
		wasDeleted = ""
		matched = "WHEN MATCHED AND s.deleted AND " + m.Wins(row, "") + " THEN DELETE\nWHEN MATCHED AND NOT s.deleted AND " + m.Wins(row, "") + " THEN"
		unmatched = "WHEN NOT MATCHED AND NOT s.deleted AND " + m.Wins(remembered, "") + " THEN"
	}
	source = rule.extend(source)
	var names, updates, inserts []string
	key := m.Table.KeyIndexes()
	for i, c := range m.Table.Columns {
		name := m.Dialect.Quote(c.Name)
		inserted := "s." + ValueName(i)
		if absent != "" {
			inserted = rule.Value(i, absent, "NULL", "")
		}
		names = append(names, name)
		inserts = append(inserts, inserted)
		if !slices.Contains(key, i) {
			updates = append(updates, name+" = "+rule.Value(i, row, "t."+name, wasDeleted))
		}
	}
	updated := row.Bookkeeping(m.Dialect.Now, m.Table.SoftDelete)
	for i, field := range destinations.Bookkeeping(m.Table.SoftDelete) {
		names = append(names, field.Name)
		updates = append(updates, field.Name+" = "+updated[i])
	}
	inserts = append(inserts, absent.Bookkeeping(m.Dialect.Now, m.Table.SoftDelete)...)
	if m.Table.Log {
		return m.statement(m.Mirror, source, unmatched+insert(names, inserts))
	}
	return m.statement(m.Mirror, source, matched+update(updates), unmatched+insert(names, inserts))
}

// RememberDeletes is the statement that remembers the batch's winning hard deletes. A delete is
// compared with the mirror's row, whose position it may have to keep, and only failing that with
// an earlier remembered delete.
func (m Merge) RememberDeletes() string {
	const row, remembered = Stored("s.old_"), Stored("t._cdc_")
	source := m.withStamp(m.Mirror, ", o."+m.Dialect.Quote(m.Table.KeyColumns()[0].Name)+" IS NOT NULL AS live", "\nWHERE b.deleted")
	if m.Repair {
		return m.rememberRepairs(source, row)
	}
	var names, inserts, overRow, overRemembered []string
	for _, i := range m.Table.KeyIndexes() {
		names = append(names, m.Dialect.Quote(m.Table.Columns[i].Name))
		inserts = append(inserts, "s."+ValueName(i))
	}
	fromRow := row.Bookkeeping(m.Dialect.Now, false)
	fromRemembered := remembered.Bookkeeping(m.Dialect.Now, false)
	for i, field := range destinations.Bookkeeping(false) {
		names = append(names, field.Name)
		inserts = append(inserts, fromRow[i])
		overRow = append(overRow, field.Name+" = "+fromRow[i])
		overRemembered = append(overRemembered, field.Name+" = "+fromRemembered[i])
	}
	return m.statement(m.Deletes, source,
		"WHEN MATCHED AND s.live AND "+m.Wins(row, "")+" THEN"+update(overRow),
		"WHEN MATCHED AND NOT s.live AND NOT s.tombstone AND "+m.Wins(remembered, "")+" THEN"+update(overRemembered),
		"WHEN NOT MATCHED AND "+m.Wins(row, "")+" THEN"+insert(names, inserts))
}

// withStamp is the source, with the stamp that another table holds for each key.
func (m Merge) withStamp(table, moreColumns, filter string) string {
	return fmt.Sprintf("SELECT b.*, o._cdc_position AS old_position, o._cdc_partition AS old_partition, "+
		"o._cdc_offset AS old_offset, o._cdc_loose AS old_loose%s\nFROM (\n%s\n) b\nLEFT JOIN %s o ON %s%s",
		moreColumns, m.Source, table, m.onKey("o", "b"), filter)
}

func (m Merge) statement(target, source string, clauses ...string) string {
	return fmt.Sprintf("MERGE INTO %s t\nUSING (\n%s\n) s\nON %s\n%s", target, source, m.onKey("t", "s"), strings.Join(clauses, "\n"))
}

// onKey is SameKey, within the batch's bounds.
func (m Merge) onKey(table, staged string) string {
	condition := m.SameKey(m.Dialect, table, staged)
	if m.Bound == nil {
		return condition
	}
	if bound := m.Bound(table); bound != "" {
		condition += " AND " + bound
	}
	return condition
}

func update(assignments []string) string {
	return " UPDATE SET\n  " + strings.Join(assignments, ",\n  ")
}

func insert(names, values []string) string {
	return " INSERT (" + strings.Join(names, ", ") + ") VALUES (\n  " + strings.Join(values, ",\n  ") + "\n)"
}
