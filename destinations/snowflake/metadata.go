package snowflake

import (
	"context"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"strings"

	"tailrace/internal/remedy"
	"tailrace/schemaevo"
)

// metadataRow is the one row of <table>__tailrace, which is a stored format. It changes only by
// compare-and-set, so that an outdated plan cannot replace a newer one.
type metadataRow struct {
	// text is the table metadata, stored in the column RECORD.
	text    string
	tableID string
	// renaming has the renames that text already reflects and that the tables may still lack.
	renaming []schemaevo.Rename
}

// createMetadataTable makes the table with its row in one step, so that there is never a second row.
func createMetadataTable(names tables) statement {
	return sqlf("CREATE TABLE IF NOT EXISTS %s (RECORD %s, TABLE_ID %[2]s, REVISION %[2]s, MARKED %[2]s, RENAMING %[2]s, TURN %[2]s)\n"+
		"AS SELECT '', '', '', '', '', ''", names.metadata, exactText)
}

func selectMetadata(names tables) statement {
	return sqlf("SELECT RECORD, TABLE_ID, RENAMING FROM %s", names.metadata)
}

// readMetadata returns the zero value if the side table does not exist.
func (s *session) readMetadata(ctx context.Context, names tables) (metadataRow, error) {
	rows, err := s.run(ctx, selectMetadata(names))
	switch {
	case codeOf(err) == codeMissingObject:
		return metadataRow{}, nil
	case err != nil:
		return metadataRow{}, err
	}
	damaged := fmt.Errorf("%s is damaged: drop it, then %s", names.metadata, remedy.DropAndRebuild)
	if len(rows) != 1 {
		return metadataRow{}, damaged
	}
	r := metadataRow{text: rows[0]["RECORD"], tableID: rows[0]["TABLE_ID"]}
	if renaming := rows[0]["RENAMING"]; renaming != "" {
		if err := json.Unmarshal([]byte(renaming), &r.renaming); err != nil {
			return metadataRow{}, damaged
		}
	}
	return r, nil
}

// updateMetadata stores table's metadata, if the row meets the condition. MARKED has a digest of each
// source column that was renamed because another, differing only by case, took its name.
func updateMetadata(names tables, table schemaevo.Table, renames []schemaevo.Rename, condition statement) (statement, error) {
	text, err := table.Metadata()
	var renaming []byte
	if err == nil && len(renames) > 0 {
		renaming, err = json.Marshal(renames)
	}
	var marked []string
	for _, c := range table.Columns {
		if mayBeRenamed(c) && !hasOwnName(c) {
			marked = append(marked, digest(c.Source))
		}
	}
	update := sqlf("UPDATE %s SET RECORD = ?, TABLE_ID = ?, REVISION = ?, MARKED = ?, RENAMING = ? WHERE %s", names.metadata, condition.text)
	values := []any{text, table.ID, fmt.Sprint(table.Revision), strings.Join(marked, " "), string(renaming)}
	return update.with(append(values, condition.args...)...), err
}

func (r metadataRow) unchanged() statement { return sqlf("RECORD = ?").with(r.text) }

func endRenaming(names tables, r metadataRow) statement {
	return sqlf("UPDATE %s SET RENAMING = '' WHERE RECORD = ?", names.metadata).with(r.text)
}

// stillDescribes is the condition on the metadata row under which a writer may use its description: the
// table is the same one, at the same revision, and none of the writer's columns has been renamed.
func stillDescribes(table schemaevo.Table) statement {
	condition := sqlf("TABLE_ID = ? AND REVISION = ?").with(table.ID, fmt.Sprint(table.Revision))
	for _, c := range table.Columns {
		if mayBeRenamed(c) && hasOwnName(c) {
			condition.text += " AND NOT CONTAINS(MARKED, '" + digest(c.Source) + "')"
		}
	}
	return condition
}

// mayBeRenamed is true of a column whose source name has capitals. No other is ever renamed.
func mayBeRenamed(c schemaevo.Column) bool { return c.Source != schemaevo.NormalizeName(c.Source) }

func hasOwnName(c schemaevo.Column) bool {
	return schemaevo.NormalizeName(c.Name) == schemaevo.NormalizeName(c.Source)
}

func digest(text string) string {
	sum := sha256.Sum256([]byte(text))
	return fmt.Sprintf("%x", sum[:8])
}
