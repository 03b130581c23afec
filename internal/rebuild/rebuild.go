// Package rebuild plans how a mirror is emptied, so that its topics can be read into it again.
package rebuild

import (
	"strings"

	"tailrace/schemaevo"
)

// idSeparator stands between the id that a table was created with and the part that each rebuild replaces.
// Snowflake keeps the first in a column's comment, which a transaction cannot change.
const idSeparator = "."

// These bits of a table's Provenance.Habits describe its columns, and so stay as those do. They are
// stored, so they must never change. decode.TopicFacts explains them, and has the other bits.
const (
	UnwrappedCells  = 16
	DeclaredStrings = 64
	TextIDs         = 128

	ColumnHabits = UnwrappedCells | DeclaredStrings | TextIDs
)

// Plan empties a mirror, and keeps its columns. The mirror gets a new id, so that no write, waiting change
// or commit from before counts for it.
func Plan(mirror schemaevo.Table, random string) schemaevo.Plan {
	emptied := mirror.WithoutBackfills()
	emptied.ID = FirstID(mirror.ID) + idSeparator + random
	emptied.Revision++
	emptied.Topics = nil
	emptied.TopicStarts = nil
	emptied.Provenance = schemaevo.Provenance{Habits: mirror.Provenance.Habits & ColumnHabits}
	emptied.Floor = nil
	emptied.Shards = nil
	// The switch back to stream mode clears the changes table, or makes one that is gone.
	if mirror.Streaming == schemaevo.Streamed {
		emptied.Streaming = schemaevo.FormerlyStreamed
	}
	return schemaevo.Plan{From: mirror, To: emptied}
}

// Empties reports whether the plan came from Plan. A destination then removes all rows and remembered
// deletes, in the transaction that stores the table metadata.
func Empties(plan schemaevo.Plan) bool { return plan.From.ID != "" && plan.To.ID != plan.From.ID }

// FirstID returns the id that a table was created with.
func FirstID(id string) string {
	first, _, _ := strings.Cut(id, idSeparator)
	return first
}
