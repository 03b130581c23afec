package mergesql

import (
	"slices"
	"strings"

	"tailrace/cdc"
	"tailrace/destinations"
	"tailrace/typing"
)

// appendFound appends the staged cells that say which row a repair replaces. All are NULL if it replaces none.
func appendFound(cells []typing.Value, found *cdc.Found) []typing.Value {
	if found == nil {
		return append(cells, typing.Value{}, typing.Value{}, typing.Value{})
	}
	position := found.Stamp.Position.String()
	if found.Unwritten {
		position = noPosition
	}
	return append(cells, typing.NewString(position), typing.NewInt(int64(found.Stamp.Partition)), typing.NewInt(found.Stamp.Offset))
}

// noPosition stands for the NULL position of a row that no event wrote.
const noPosition = "none"

// StillAsFound is the condition that an existing row is the one that the staged repair replaces.
// Every change that an event makes to a row also changes its stamp.
func (o Stored) StillAsFound() string {
	const rule = "(s.found_pos = COALESCE({o}position, '" + noPosition + "') AND ({o}position IS NULL" +
		" OR s.found_part = COALESCE({o}partition, 0) AND s.found_off = COALESCE({o}offset, 0)))"
	return strings.ReplaceAll(rule, "{o}", string(o))
}

// Removes is the condition that the staged repair leaves its key without a row.
func (s Staging) Removes() string {
	if s.Table.SoftDelete {
		return "s.tombstone"
	}
	return "s.deleted"
}

// Restores is the condition that the staged repair inserts a row for a key that has none. The row must beat
// the key's remembered delete, so that one which was deleted meanwhile stays deleted.
func (s Staging) Restores(remembered Stored) string {
	condition := "s.found_pos IS NULL AND NOT " + s.Removes()
	if s.Table.KeepsDeletes() {
		condition += " AND " + s.Wins(remembered, "")
	}
	return condition
}

// applyRepairs is Apply for a batch of repairs. A row takes the staged stamp even if that is lower than its own.
func (m Merge) applyRepairs() string {
	source := m.Source
	if m.Table.KeepsDeletes() {
		source = m.withStamp(m.Deletes, "", "")
	}
	var names, updates, inserts []string
	key := m.Table.KeyIndexes()
	for i, c := range m.Table.Columns {
		name := m.Dialect.Quote(c.Name)
		value := "s." + ValueName(i)
		names = append(names, name)
		inserts = append(inserts, value)
		if !slices.Contains(key, i) {
			updates = append(updates, name+" = "+value)
		}
	}
	bookkeeping := Stored("").Bookkeeping(m.Dialect.Now, m.Table.SoftDelete)
	for i, field := range destinations.Bookkeeping(m.Table.SoftDelete) {
		names = append(names, field.Name)
		inserts = append(inserts, bookkeeping[i])
		updates = append(updates, field.Name+" = "+bookkeeping[i])
	}
	return m.statement(m.Mirror, source,
		"WHEN MATCHED AND "+m.Removes()+" AND "+mirrorRow.StillAsFound()+" THEN DELETE",
		"WHEN MATCHED AND NOT "+m.Removes()+" AND "+mirrorRow.StillAsFound()+" THEN"+update(updates),
		"WHEN NOT MATCHED AND "+m.Restores(joinedDelete)+" THEN"+insert(names, inserts))
}

// rememberRepairs is RememberDeletes for a batch of repairs. The source has the stamp of each key's row.
func (m Merge) rememberRepairs(source string, row Stored) string {
	var names, updates, inserts []string
	for _, i := range m.Table.KeyIndexes() {
		names = append(names, m.Dialect.Quote(m.Table.Columns[i].Name))
		inserts = append(inserts, "s."+ValueName(i))
	}
	bookkeeping := Stored("").Bookkeeping(m.Dialect.Now, false)
	for i, field := range destinations.Bookkeeping(false) {
		names = append(names, field.Name)
		inserts = append(inserts, bookkeeping[i])
		updates = append(updates, field.Name+" = "+bookkeeping[i])
	}
	removesRow := "s.live AND " + row.StillAsFound()
	return m.statement(m.Deletes, source,
		"WHEN MATCHED AND "+removesRow+" THEN"+update(updates),
		"WHEN NOT MATCHED AND "+removesRow+" THEN"+insert(names, inserts))
}
