package mergesql

import (
	"fmt"
	"slices"
	"strings"

	"tailrace/cdc"
	"tailrace/destinations"
	"tailrace/schemaevo"
	"tailrace/typing"
)

// Fold writes the query that takes each key's waiting changes through the ordering rule, starting from
// the key's stored stamp. The live view, reads and the merge are all built on it.
//
// It gives one row for each key that has waiting changes, with these columns:
//
//	k0, k1, ...   the key
//	changed       whether any change applied; if not, the stamp is NULL
//	has_row       whether the mirror has a row for the key
//	keeps_values  whether that row supplies the values that no change has set
//	deleted, pos, part, off, loose, commit_us, appended_at   of the last change that applied
//	upsert_pos    the highest position of an upsert whose values count
//	c0, c1, ...   by column, the last cell that was set, or NULL; see ChangeEncoder
//
// The result does not depend on the order or the number of times in which changes were appended.
type Fold struct {
	Dialect *Dialect
	Table   schemaevo.Table
	Names   Tables
	// OnlyKeys, if set, is a query that gives the keys to fold, as Reading.StagedKey.
	OnlyKeys string
}

// step is one common table expression.
type step struct{ name, query string }

func with(steps []step) string {
	parts := make([]string, len(steps))
	for i, s := range steps {
		parts[i] = s.name + " AS (\n" + s.query + "\n)"
	}
	return "WITH " + strings.Join(parts, ", ") + "\n"
}

// Query gives the keys that a merge must change.
func (f Fold) Query() string { return with(f.steps()) + "SELECT * FROM folded WHERE changed" }

// Columns lists the columns of Query, for a warehouse that must declare the table that holds its result.
func (f Fold) Columns() (columns []schemaevo.Column) {
	for i, key := range f.Table.KeyColumns() {
		columns = append(columns, schemaevo.Column{Name: keyName(i), Type: key.Type})
	}
	add := func(kind typing.Kind, names ...string) {
		for _, name := range names {
			columns = append(columns, schemaevo.Column{Name: name, Type: typing.Type{Kind: kind}})
		}
	}
	add(typing.Bool, "changed", "has_row", "keeps_values", "deleted", "loose")
	add(typing.String, "pos", "upsert_pos")
	add(typing.Int, "part", "off", "commit_us")
	add(typing.Instant, "appended_at")
	_, cells := f.cells()
	for _, cell := range cells {
		add(typing.String, cell.name)
	}
	return columns
}

// Unordered finds a row if a waiting upsert is on neither side of the latest truncate. The merge must
// then fail with Refusal. It is empty if the table was never truncated.
func (f Fold) Unordered() string {
	if !f.Table.HasTruncate() {
		return ""
	}
	return with(append(f.fromMetadata(), f.waiting("waiting"))) + "SELECT 1 FROM waiting WHERE side = 'unknown' AND operation = 'upsert'"
}

// Refusal is the error for a change that Unordered found.
func (f Fold) Refusal() error { return Truncation{Plan: schemaevo.Plan{To: f.Table}}.Refusal() }

func (f Fold) steps() (steps []step) {
	if f.OnlyKeys != "" {
		steps = append(steps, step{"wanted", f.OnlyKeys})
	}
	steps = append(steps, f.fromMetadata()...)
	steps = append(steps, f.waiting("waiting"))
	if f.Table.Log {
		return append(steps, f.firstOfEachEvent()...)
	}
	return slices.Concat(steps, f.putInOrder(), f.findWinners(), f.gatherValues())
}

// fromMetadata reads the table's id and latest truncate from its metadata, since an instance may not have known
// them when it appended. They are not literals in the query, so that a truncate shows in the view as soon as it commits.
//
// With a source column, a second step has each shard's truncate. So a new shard needs no new view.
func (f Fold) fromMetadata() []step {
	sql := f.Dialect.Stream
	tableID := "SELECT MAX(" + sql.Member("metadata", "id") + ") AS table_id"
	from := fmt.Sprintf("\nFROM (SELECT %s AS metadata FROM %s) m", sql.ParseJSON("record"), f.Names.Metadata)
	if !f.hasShards() {
		return []step{{"described", tableID + f.truncateColumns("metadata") + from}}
	}
	join, shard := sql.Elements("m.metadata", "shards")
	topic := sql.Member(shard, "topic")
	return []step{
		{"described", tableID + from},
		{"shard_truncates", "SELECT " + topic + " AS topic" + f.truncateColumns(shard) + from + join + "\nGROUP BY 1"},
	}
}

func (f Fold) hasShards() bool { return f.Table.SourceColumn != "" && !f.Table.Log }

// truncateColumns continues a select list with the latest truncate that the JSON object holds.
func (f Fold) truncateColumns(object string) string {
	sql := f.Dialect.Stream
	number := func(name string) string {
		return sql.FromText(sql.Member(object, "floor", name), schemaevo.Column{Type: typing.Type{Kind: typing.Int}})
	}
	return fmt.Sprintf(`,
  MAX(%s) AS truncate_pos,
  MAX(%s) AS truncate_part,
  MAX(%s) AS truncate_off,
  MAX(%s) AS truncate_us`, sql.Member(object, "floor", "position"), number("partition"), number("offset"), number("commit_us"))
}

// unpositioned is the SQL condition that a position holds nothing but its epoch.
func unpositioned(position string) string {
	_, none, _ := strings.Cut(cdc.Position{}.String(), "-")
	return "SUBSTR(" + position + ", 10) = '" + none + "'"
}

// sideOfTruncate is the rule of cdc.Truncate.Screen.
var sideOfTruncate = fmt.Sprintf(`CASE
    WHEN d.truncate_pos IS NULL THEN 'after'
    WHEN c.source_position <> d.truncate_pos AND (SUBSTR(c.source_position, 1, 8) <> SUBSTR(d.truncate_pos, 1, 8)
      OR NOT (%s OR %s))
      THEN CASE WHEN c.source_position < d.truncate_pos THEN 'before' ELSE 'after' END
    WHEN c.kafka_partition = d.truncate_part THEN CASE WHEN c.kafka_offset <= d.truncate_off THEN 'before' ELSE 'after' END
    WHEN d.truncate_part < 0 THEN 'after'
    WHEN c.loose AND d.truncate_us <> 0 AND NOT %[2]s AND ABS(c.commit_us - d.truncate_us) > %d
      THEN CASE WHEN c.commit_us < d.truncate_us THEN 'before' ELSE 'after' END
    ELSE 'unknown' END`, unpositioned("c.source_position"), unpositioned("d.truncate_pos"), cdc.ClockMargin)

// waiting gives the table's changes with their keys. With hard deletes it drops those from before the truncate.
func (f Fold) waiting(name string) step {
	sql := f.Dialect.Stream
	// The truncate is always called d.
	isOurs := "c.table_id = d.table_id"
	joins := "JOIN described d ON d.table_id = c.table_id"
	if f.hasShards() {
		isOurs = "c.table_id = own.table_id"
		joins = "JOIN described own ON own.table_id = c.table_id LEFT JOIN shard_truncates d ON d.topic = c.topic"
	}
	var keys []string
	for i, c := range f.Table.KeyColumns() {
		// A planner may cast before it joins, and an earlier table's key may have had another type.
		text := "CASE WHEN " + isOurs + " THEN SUBSTR(" + sql.Member("c.cells", cellName(c.Source)) + ", 2) END"
		keys = append(keys, sql.FromText(text, c)+" AS "+keyName(i))
	}
	side := sideOfTruncate
	if f.Table.Log {
		side = "'after'"
	}
	query := fmt.Sprintf(`SELECT w.* FROM (SELECT %s,
  c.topic, c.kafka_partition AS part, c.kafka_offset AS off, c.source_position AS pos, c.loose,
  c.operation, c.commit_us, c.appended_at, c.cells,
  %s AS side
FROM %s c %s) w`, strings.Join(keys, ",\n  "), side, f.Names.Changes, joins)
	if f.OnlyKeys != "" {
		query += "\nJOIN wanted ON " + f.eachKey(" AND ", func(i int, _ schemaevo.Column) string { return "w." + keyName(i) + " = wanted." + ValueName(i) })
	}
	if f.Table.KeepsDeletes() {
		query += "\nWHERE w.side <> 'before'"
	}
	return step{name, query}
}

// putInOrder numbers each key's changes, in seq. Those of one partition keep their order. Those of
// different partitions go by peak, the highest position that the key has reached. It adds these columns:
//
//	old_pos, old_part, ...  the key's stored stamp, from its row or its remembered delete
//	reached                 the highest position of the key's changes in this partition, up to this one
//	peak                    the greater of old_pos and reached
//	unseen                  false for a repeat of a merged change, and for a change that is as stale as one
func (f Fold) putInOrder() []step {
	hasRow := "t." + f.Dialect.Quote(f.Table.KeyColumns()[0].Name) + " IS NOT NULL"
	joins := "LEFT JOIN " + f.Names.Mirror + " t ON " + f.SameKey("t", "w")
	stored := func(name string) string { return "t._cdc_" + name }
	wasDeleted := "COALESCE(t._cdc_deleted, FALSE)"
	if f.Table.KeepsDeletes() {
		joins += "\nLEFT JOIN " + f.Names.Deletes + " d ON " + f.SameKey("d", "w")
		stored = func(name string) string {
			return fmt.Sprintf("CASE WHEN %s THEN t._cdc_%s ELSE d._cdc_%[2]s END", hasRow, name)
		}
		wasDeleted = "(NOT " + hasRow + " AND d._cdc_position IS NOT NULL)"
	}
	joined := fmt.Sprintf(`SELECT w.*,
  (w.operation <> 'upsert' OR w.side = 'before') AS deleted,
  w.operation = 'tombstone' AS tombstone,
  %s AS unpositioned,
  %s AS has_row,
  COALESCE(%s, '') AS old_pos,
  %s AS old_part,
  %s AS old_off,
  %s AS old_loose,
  %s AS old_deleted,
  MAX(w.pos) OVER (PARTITION BY %s, w.topic, w.part ORDER BY w.off) AS reached
FROM waiting w
%s`, unpositioned("w.pos"), hasRow, stored("position"), stored("partition"), stored("offset"), stored("loose"), wasDeleted, f.windowKey("w."), joins)

	ordered := fmt.Sprintf(`SELECT *,
  GREATEST(old_pos, reached) AS peak,
  (reached > old_pos OR off > old_off OR old_part < 0) AS unseen,
  DENSE_RANK() OVER (PARTITION BY %s ORDER BY GREATEST(old_pos, reached), off, part, pos, topic) AS seq
FROM joined`, f.windowKey(""))
	return []step{{"joined", joined}, {"ordered", ordered}}
}

// findWinners decides which changes apply, from the key's state before each. It adds these columns:
//
//	contends        the change is unseen, and is at the peak or in the partition that last reached it
//	last_sure       seq * 4 + the row's state, after the last earlier change that won whatever the state was
//	last_tombstone  seq * 4 of the last earlier tombstone that contends
//	wins            the change applies
//	was_deleted     the row was deleted just before this change
//
// Not every warehouse has LAST_VALUE IGNORE NULLS. So the latest x, where x < n, is MOD(MAX(seq * n + x), n).
func (f Fold) findWinners() []step {
	soFar := "OVER (PARTITION BY " + f.windowKey("") + " ORDER BY seq ROWS BETWEEN UNBOUNDED PRECEDING AND 1 PRECEDING)"

	// Below the peak, a change has a chance only in the partition of the last change at the peak.
	const partitions = 1 << 31 // more than any partition's number
	contending := fmt.Sprintf(`SELECT *,
  (unseen AND (pos = peak OR COALESCE(MOD(MAX(CASE WHEN unseen AND pos = peak THEN seq * %d + part END)
    %s, %[1]d), old_part) IN (part, %[3]d))) AS contends
FROM ordered`, partitions, soFar, cdc.NoPartition)

	// A change at the peak or without a position always wins. It leaves the row loose (2), or else deleted (1) or live (0).
	tracked := fmt.Sprintf(`SELECT *,
  COALESCE(MAX(CASE WHEN contends AND NOT tombstone AND (pos = peak OR unpositioned)
    THEN seq * 4 + CASE WHEN loose OR pos < peak THEN 2 WHEN deleted THEN 1 ELSE 0 END END)
    %s,
    CASE WHEN old_loose THEN 2 WHEN old_deleted THEN 1 ELSE 0 END) AS last_sure,
  COALESCE(MAX(CASE WHEN contends AND tombstone THEN seq * 4 END)
    %[1]s, 0) AS last_tombstone
FROM contending`, soFar)

	// Any other wins if the row is loose. A tombstone makes it so, unless the row was deleted already.
	const judged = `SELECT *,
  (contends AND (pos = peak OR unpositioned OR MOD(last_sure, 4) = 2 OR (MOD(last_sure, 4) = 0 AND last_tombstone > last_sure))) AS wins
FROM tracked`

	followed := fmt.Sprintf(`SELECT *,
  COALESCE(MOD(MAX(CASE WHEN wins THEN seq * 2 + CASE WHEN deleted THEN 1 ELSE 0 END END)
    %s, 2) = 1, old_deleted) AS was_deleted
FROM judged`, soFar)
	return []step{{"contending", contending}, {"tracked", tracked}, {"judged", judged}, {"followed", followed}}
}

// seqBase gives every seq the same number of digits, so that it can be compared as the start of a text.
const (
	seqBase   = 1_000_000_000_000
	seqDigits = 13
)

// gatherValues takes the stamp from the last winner, and each value from the last winner that sets it.
// An upsert after a delete starts a new row, so what came before it does not count.
func (f Fold) gatherValues() []step {
	bounded := fmt.Sprintf(`SELECT *,
  MAX(CASE WHEN wins AND NOT (tombstone AND was_deleted) THEN seq END) OVER (PARTITION BY %s) AS last_seq,
  MAX(CASE WHEN wins AND NOT deleted AND was_deleted THEN seq END) OVER (PARTITION BY %[1]s) AS insert_seq
FROM followed`, f.windowKey(""))

	unpacked, cells := f.cells()
	marked := fmt.Sprintf(`SELECT %s, has_row, insert_seq, operation, deleted, pos, peak, part, off, loose, commit_us, appended_at,
  seq = last_seq AS is_last,
  CASE WHEN wins AND seq >= COALESCE(insert_seq, 0) THEN CAST(%d + seq AS %s) END AS n,
  %s AS cells
FROM bounded`, f.keyList(), seqBase, f.Dialect.Stream.TextType, unpacked)

	anyRow := func(condition string) string { return "MAX(CASE WHEN " + condition + " THEN 1 ELSE 0 END) = 1" }
	ofLast := func(value string) string { return "MIN(CASE WHEN is_last THEN " + value + " END)" }
	columns := []string{
		f.keyList(),
		anyRow("is_last") + " AS changed",
		anyRow("has_row") + " AS has_row",
		anyRow("has_row AND insert_seq IS NULL") + " AS keeps_values",
		anyRow("is_last AND deleted") + " AS deleted",
		ofLast("peak") + " AS pos",
		ofLast("part") + " AS part",
		ofLast("off") + " AS off",
		anyRow("is_last AND (loose OR pos < peak)") + " AS loose",
		ofLast("commit_us") + " AS commit_us",
		ofLast("appended_at") + " AS appended_at",
		"MAX(CASE WHEN n IS NOT NULL AND operation = 'upsert' THEN pos END) AS upsert_pos",
	}
	for _, cell := range cells {
		columns = append(columns, fmt.Sprintf("SUBSTR(MAX(n || %s), %d) AS %s", cell.text, seqDigits+1, cell.name))
	}
	folded := "SELECT " + strings.Join(columns, ",\n  ") + "\nFROM marked\nGROUP BY " + f.keyList()
	return []step{{"bounded", bounded}, {"marked", marked}, {"folded", folded}}
}

// firstOfEachEvent is the rule of an append-only table: an event is inserted once.
func (f Fold) firstOfEachEvent() []step {
	unpacked, cells := f.cells()
	numbered := fmt.Sprintf(`SELECT %s, w.pos, w.part, w.off, w.loose, w.commit_us, w.appended_at, %s AS cells,
  ROW_NUMBER() OVER (PARTITION BY %s ORDER BY w.appended_at, w.off, w.part) AS seq
FROM waiting w
WHERE NOT EXISTS (SELECT 1 FROM %s t WHERE %s)`, f.keyList(), unpacked, f.windowKey("w."), f.Names.Mirror, f.SameKey("t", "w"))
	columns := []string{
		f.keyList(), "TRUE AS changed, FALSE AS has_row, FALSE AS keeps_values, FALSE AS deleted",
		"pos, part, off, loose, commit_us, appended_at, pos AS upsert_pos",
	}
	for _, cell := range cells {
		columns = append(columns, cell.text+" AS "+cell.name)
	}
	return []step{{"numbered", numbered}, {"folded", "SELECT " + strings.Join(columns, ",\n  ") + "\nFROM numbered WHERE seq = 1"}}
}

// cell is a column of the fold's result, and the expression for it in one change.
type cell struct{ name, text string }

// cells returns what the column `cells` is to hold, and how to read from that each column outside the key.
func (f Fold) cells() (unpacked string, cells []cell) {
	sql := f.Dialect.Stream
	var names []string
	for i, c := range f.Table.Columns {
		if slices.Contains(f.Table.Key, c.Source) {
			continue
		}
		name := cellName(c.Source)
		names = append(names, name)
		text := sql.Member("cells", name)
		if sql.Members != nil {
			text = fmt.Sprintf("cells[%d]", len(names))
		}
		cells = append(cells, cell{name: fmt.Sprint("c", i), text: text})
	}
	if sql.Members == nil || len(names) == 0 {
		return "cells", cells
	}
	return sql.Members("cells", names), cells
}

func keyName(i int) string { return fmt.Sprint("k", i) }

func (f Fold) eachKey(separator string, term func(i int, c schemaevo.Column) string) string {
	var terms []string
	for i, c := range f.Table.KeyColumns() {
		terms = append(terms, term(i, c))
	}
	return strings.Join(terms, separator)
}

func (f Fold) keyList() string {
	return f.eachKey(", ", func(i int, _ schemaevo.Column) string { return keyName(i) })
}

func (f Fold) windowKey(prefix string) string {
	return f.eachKey(", ", func(i int, c schemaevo.Column) string { return f.Dialect.Stream.WindowKey(prefix+keyName(i), c) })
}

// SameKey is the condition that joins a table's row to one of the fold. Both are given by their aliases.
func (f Fold) SameKey(table, folded string) string {
	return f.eachKey(" AND ", func(i int, c schemaevo.Column) string {
		return table + "." + f.Dialect.Quote(c.Name) + " = " + folded + "." + keyName(i)
	})
}

// Value gives column i for the fold's row s. old is the mirror's value, or "" if the key has no row.
func (f Fold) Value(i int, old string) string {
	c := f.Table.Columns[i]
	if inKey := slices.Index(f.Table.Key, c.Source); inKey >= 0 {
		return "s." + keyName(inKey)
	}
	text := fmt.Sprintf("CASE WHEN s.c%d <> '' THEN SUBSTR(s.c%[1]d, 2)%s END", i, f.orBackfilled(i))
	value := f.Dialect.Stream.FromText(text, c)
	if old == "" {
		return value
	}
	return fmt.Sprintf("CASE WHEN s.c%d IS NULL AND s.keeps_values THEN %s ELSE %s END", i, old, value)
}

// orBackfilled is the branch of a CASE that gives a column's default to a new row from an instance that
// did not know of the column. It is empty unless the column was backfilled.
func (f Fold) orBackfilled(i int) string {
	text, through, found := f.Table.BackfilledDefault(i)
	if !found {
		return ""
	}
	if value, err := typing.Cast(typing.NewString(text), f.Table.Columns[i].Type); err == nil {
		text = f.Dialect.Stream.Respell(value).Text()
	}
	isOlder := "s.upsert_pos IS NOT NULL"
	if !through.None() {
		isOlder = "s.upsert_pos <= '" + through.String() + "'"
	}
	return fmt.Sprintf(" WHEN s.c%d IS NULL AND %s THEN %s", i, isOlder, f.Dialect.Stream.Literal(text))
}

// Bookkeeping gives the values of the fold's row s for destinations.Bookkeeping, by name. A row counts as
// written when it was appended, so that a merge changes nothing in the view.
func (f Fold) Bookkeeping() map[string]string {
	values := []string{"s.pos", "s.part", "s.off", "s.loose", f.Dialect.Stream.FromMicros("s.commit_us"), "s.appended_at", "s.deleted"}
	byName := map[string]string{}
	for i, field := range destinations.Bookkeeping(f.Table.SoftDelete) {
		byName[field.Name] = values[i]
	}
	return byName
}
