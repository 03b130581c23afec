package snowflake

import (
	"context"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"strings"

	"tailrace/schemaevo"
)

// record is the one row of a mirror's record table, which is a stored format. It changes only by
// compare-and-set, so that a stale plan cannot replace a newer one.
type record struct {
	text, tableID string
	// renaming has the renames that text already reflects and that the tables may still lack.
	renaming []schemaevo.Rename
}

// createRecord makes the table with its row in one step, so that there is never a second row.
func createRecord(names tables) statement {
	return plain("CREATE TABLE IF NOT EXISTS %s (RECORD %s, TABLE_ID %[2]s, REVISION %[2]s, MARKED %[2]s, RENAMING %[2]s, TURN %[2]s)\n"+
		"AS SELECT '', '', '', '', '', ''", names.record, exactText)
}

func selectRecord(names tables) statement {
	return plain("SELECT RECORD, TABLE_ID, RENAMING FROM %s", names.record)
}

func (s *session) record(ctx context.Context, names tables) (record, error) {
	rows, err := s.run(ctx, selectRecord(names))
	switch {
	case codeOf(err) == codeMissingObject:
		return record{}, nil
	case err != nil:
		return record{}, err
	}
	if len(rows) == 1 {
		r := record{text: rows[0]["RECORD"], tableID: rows[0]["TABLE_ID"]}
		if renaming := rows[0]["RENAMING"]; renaming == "" || json.Unmarshal([]byte(renaming), &r.renaming) == nil {
			return r, nil
		}
	}
	return record{}, fmt.Errorf("%s is damaged: drop it, and %s", names.record, schemaevo.RebuildAdvice)
}

// storeRecord makes the record that of table, if it meets the condition. MARKED lists the source
// columns that have had to give up their own names.
func storeRecord(names tables, table schemaevo.Table, renames []schemaevo.Rename, condition statement) (statement, error) {
	text, err := table.Record()
	var renaming []byte
	if err == nil && len(renames) > 0 {
		renaming, err = json.Marshal(renames)
	}
	var marked []string
	for _, c := range table.Columns {
		if mayYield(c) && !hasOwnName(c) {
			marked = append(marked, digest(c.Source))
		}
	}
	return plain("UPDATE %s SET RECORD = ?, TABLE_ID = ?, REVISION = ?, MARKED = ?, RENAMING = ? WHERE %s", names.record, condition.text).
		with(append([]any{text, table.ID, fmt.Sprint(table.Revision), strings.Join(marked, " "), string(renaming)}, condition.args...)...), err
}

func (r record) unchanged() statement { return plain("RECORD = ?").with(r.text) }

func endRenaming(names tables, r record) statement {
	return plain("UPDATE %s SET RENAMING = '' WHERE RECORD = ?", names.record).with(r.text)
}

// stillDescribes is the condition on the record under which a writer may use its description: the
// table is the same one, at the same revision, and no column of the writer's has given its name to another.
func stillDescribes(table schemaevo.Table) statement {
	condition := plain("TABLE_ID = ? AND REVISION = ?").with(table.ID, fmt.Sprint(table.Revision))
	for _, c := range table.Columns {
		if mayYield(c) && hasOwnName(c) {
			condition.text += " AND NOT CONTAINS(MARKED, '" + digest(c.Source) + "')"
		}
	}
	return condition
}

// Only a column whose source has capitals is ever renamed.
func mayYield(c schemaevo.Column) bool { return c.Source != schemaevo.NormalizeName(c.Source) }

func hasOwnName(c schemaevo.Column) bool {
	return schemaevo.NormalizeName(c.Name) == schemaevo.NormalizeName(c.Source)
}

func digest(text string) string {
	sum := sha256.Sum256([]byte(text))
	return fmt.Sprintf("%x", sum[:8])
}
