package mergesql

import (
	"fmt"
	"strings"

	"tailrace/cdc"
	"tailrace/schemaevo"
	"tailrace/typing"
)

// Emptying returns the statements that remove a mirror's rows and remembered deletes for a rebuild.
// Each ends in its WHERE clause.
func Emptying(table schemaevo.Table, mirror, deletes string) []string {
	statements := []string{"DELETE FROM " + mirror + " WHERE TRUE"}
	if table.KeepsDeletes() {
		statements = append(statements, "DELETE FROM "+deletes+" WHERE TRUE")
	}
	return statements
}

// Truncation writes the statements that apply a mirror's latest truncate to its rows. They belong in
// the transaction that stores the truncate in the table metadata.
type Truncation struct {
	Dialect *Dialect
	// Plan is the one that stores the truncate.
	Plan schemaevo.Plan
	// Mirror is the table's name, quoted and qualified.
	Mirror string
}

// Remove deletes the rows from before the truncate, or marks them. It ends in its WHERE clause.
// A marked row keeps its stamp, so that its key's remaining events from before the truncate still apply.
func (t Truncation) Remove() string {
	if t.Plan.To.SoftDelete {
		return "UPDATE " + t.Mirror + " SET _cdc_deleted = TRUE, _cdc_written_at = " + t.Dialect.Now + t.where("'before'")
	}
	return "DELETE FROM " + t.Mirror + t.where("'before'")
}

// Unordered finds a row if a live one is on neither side of the truncate. The transaction must then fail.
func (t Truncation) Unordered() string { return "SELECT 1 FROM " + t.Mirror + t.where("'unknown'") }

// Refusal is the error for a row that Unordered found.
func (t Truncation) Refusal() error {
	table := t.Plan.To
	describe := func(at cdc.Stamp) string {
		return fmt.Sprintf("the truncate at offset %d of partition %d", at.Offset, at.Partition)
	}
	var truncates []string
	if table.Floor != nil {
		truncates = append(truncates, describe(table.Floor.Stamp))
	}
	for _, shard := range t.Plan.TruncatedShards() {
		truncates = append(truncates, fmt.Sprintf("%s of topic %q", describe(shard.Truncate.Stamp), shard.Topic))
	}
	return fmt.Errorf("rows of table %q, and %s: %w", table.Name, strings.Join(truncates, " or "), cdc.ErrUnordered)
}

// where selects the live rows on one side of the truncate. With a source column, it leaves out the rows of other shards.
func (t Truncation) where(side string) string {
	table := t.Plan.To
	live := ""
	if table.SoftDelete {
		live = "NOT COALESCE(_cdc_deleted, FALSE) AND "
	}
	if table.SourceColumn == "" {
		return "\nWHERE " + live + t.sideOf(table.Floor) + " = " + side
	}
	column := t.Dialect.Quote(table.Columns[table.Index(table.SourceColumn)].Name)
	var shards []string
	for _, shard := range t.Plan.TruncatedShards() {
		shards = append(shards, column+" = "+t.Dialect.Stream.Literal(shard.Topic)+" AND "+t.sideOf(shard.Truncate)+" = "+side)
	}
	return "\nWHERE " + live + "(" + strings.Join(shards, "\nOR ") + ")"
}

// sideOf is the rule of cdc.Truncate, for rows that were written before the truncate came. Its literals are numbers
// and texts of our own making.
func (t Truncation) sideOf(truncate *cdc.Truncate) string {
	at := truncate.Stamp
	positioned := fmt.Sprintf("_cdc_position NOT IN ('%s', '%s')", at.Position, cdc.Position{Epoch: at.Position.Epoch})
	if at.Position.None() {
		positioned = fmt.Sprintf("SUBSTR(_cdc_position, 1, 8) <> '%08x'", at.Position.Epoch)
	}
	const either = "WHEN %s THEN CASE WHEN %s THEN 'before' ELSE 'after' END"
	cases := []string{
		"WHEN _cdc_position IS NULL THEN 'before'",
		fmt.Sprintf(either, positioned, fmt.Sprintf("_cdc_position < '%s'", at.Position)),
		fmt.Sprintf(either, fmt.Sprint("_cdc_partition = ", at.Partition), fmt.Sprint("_cdc_offset <= ", at.Offset)),
		fmt.Sprintf("WHEN LEAST(_cdc_partition, %d) < 0 THEN 'before'", at.Partition),
	}
	if truncate.Timed() {
		const byTime = "WHEN _cdc_loose AND _cdc_commit_ts %s CAST('%s' AS %s) THEN '%s'"
		cases = append(cases,
			fmt.Sprintf(byTime, "<", typing.NewInstant(truncate.CommitTime-cdc.ClockMargin).Text(), t.Dialect.InstantType, "before"),
			fmt.Sprintf(byTime, ">", typing.NewInstant(truncate.CommitTime+cdc.ClockMargin).Text(), t.Dialect.InstantType, "after"))
	}
	return "CASE\n  " + strings.Join(cases, "\n  ") + "\n  ELSE 'unknown' END"
}
