package mergesql

import (
	"fmt"
	"slices"
	"strings"

	"tailrace/cdc"
)

// CountIncomplete is the query for Result.Incomplete. It must run before the statements that apply the
// rows. It is empty if no upsert has an unchanged value, so that such a write costs nothing more.
func (m Merge) CountIncomplete(rows []cdc.Row) string {
	var lacking []string
	for i, c := range m.Table.Columns {
		isUnchanged := func(row cdc.Row) bool { return row.Op == cdc.Upsert && row.Values[i].IsUnchanged() }
		if !m.Partial[i] || !slices.ContainsFunc(rows, isUnchanged) {
			continue
		}
		// A placeholder never stands for NULL, and a row that comes back inherits nothing.
		nothingStored := "t." + m.Dialect.Quote(c.Name) + " IS NULL"
		if m.Table.SoftDelete {
			nothingStored += " OR t._cdc_deleted"
		}
		lacking = append(lacking, fmt.Sprintf("s.pos%d IS NULL AND (%s)", m.stampColumn(i), nothingStored))
	}
	if len(lacking) == 0 {
		return ""
	}

	joins := "LEFT JOIN " + m.Mirror + " t ON " + m.onKey("t", "s")
	wins := m.Wins(Stored("t._cdc_"), "")
	if m.Table.KeepsDeletes() {
		hasRow := "t." + m.Dialect.Quote(m.Table.KeyColumns()[0].Name) + " IS NOT NULL"
		joins += "\nLEFT JOIN " + m.Deletes + " d ON " + m.onKey("d", "s")
		wins = fmt.Sprintf("CASE WHEN %s THEN %s ELSE %s END", hasRow, wins, m.Wins(Stored("d._cdc_"), ""))
	}
	return fmt.Sprintf("SELECT count(*) FROM (\n%s\n) s\n%s\nWHERE NOT s.deleted AND (%s)\nAND %s",
		m.Source, joins, strings.Join(lacking, "\n  OR "), wins)
}
