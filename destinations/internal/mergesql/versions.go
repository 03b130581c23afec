package mergesql

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	"tailrace/cdc"
	"tailrace/internal/versions"
	"tailrace/schemaevo"
	"tailrace/typing"
)

// VersionsDialect is the part of a Dialect that only the view of versions needs.
type VersionsDialect struct {
	// LastValue is a window function, without its OVER, for the latest value that is not NULL. That value
	// lies rowsBack rows before the current one.
	LastValue func(value, rowsBack string) string
	// ComparableJSON turns a JSON value into one that can be tested for equality. NULL stays NULL.
	ComparableJSON func(value string) string
	// Declare gives a column of the view the type of the history's column.
	Declare func(value string, c schemaevo.Column) string
}

// LastValueIgnoringNulls is the LastValue of a warehouse that has IGNORE NULLS inside the parentheses.
func LastValueIgnoringNulls(value, _ string) string { return "LAST_VALUE(" + value + " IGNORE NULLS)" }

// Versions writes the query of the view of versions: a row for each state that a key of the source has had.
// Each key's events go through the same ordering rule as in the Fold, starting from no row.
//
// The view's own columns come first, so that a new column of the source can be added at its end.
type Versions struct {
	Dialect *Dialect
	// History must fit the Shape.
	History schemaevo.Table
	Shape   versions.Shape
	// Names are the history's.
	Names Tables
}

// Columns lists the columns of Query.
func (v Versions) Columns() []schemaevo.Column {
	columns := []schemaevo.Column{{Name: "_cdc_valid_from"}, {Name: "_cdc_valid_to"}, {Name: "_cdc_is_current"}}
	for _, source := range v.Shape.Columns {
		columns = append(columns, v.column(source))
	}
	return columns
}

// Query gives the versions.
func (v Versions) Query() string {
	steps := slices.Concat(v.readEvents(), v.putInOrder(), v.fold().findWinners(), v.findTruncates(), v.fillValues(), v.findEnds())
	results := []string{"happened_at AS _cdc_valid_from", "valid_to AS _cdc_valid_to", "valid_to IS NULL AS _cdc_is_current"}
	for _, source := range v.Shape.Columns {
		c := v.column(source)
		results = append(results, v.Dialect.Versions.Declare(v.alias(source), c)+" AS "+v.Dialect.Quote(c.Name))
	}
	return with(steps) + "SELECT " + strings.Join(results, ",\n  ") + "\nFROM spanned\nWHERE opens AND NOT deleted"
}

// fold is a Fold with the source's key, for the steps that the two share.
func (v Versions) fold() Fold {
	table := v.History
	table.Key = v.Shape.Key
	return Fold{Dialect: v.Dialect, Table: table}
}

func (v Versions) source() string {
	if v.History.Streaming == schemaevo.Streamed {
		return v.Names.Live
	}
	return v.Names.Mirror
}

func (v Versions) column(source string) schemaevo.Column {
	return v.History.Columns[v.History.Index(source)]
}

// stored is a column of the history's row h.
func (v Versions) stored(source string) string { return "h." + v.Dialect.Quote(v.column(source).Name) }

// alias is a column's name between the steps, where the user's names could clash with ours.
func (v Versions) alias(source string) string {
	if i := slices.Index(v.Shape.Key, source); i >= 0 {
		return keyName(i)
	}
	return ValueName(v.History.Index(source))
}

// values are the shown columns outside the key.
func (v Versions) values() []string {
	return slices.DeleteFunc(slices.Clone(v.Shape.Columns), func(source string) bool { return slices.Contains(v.Shape.Key, source) })
}

func (v Versions) hasUnchangedValues() bool { return v.History.Index(schemaevo.EventUnchanged) >= 0 }

// byKey is a window over each key's rows.
func (v Versions) byKey(order string) string {
	return "OVER (PARTITION BY " + v.fold().windowKey("") + " ORDER BY " + order + ")"
}

const throughThisRow = " ROWS BETWEEN UNBOUNDED PRECEDING AND CURRENT ROW"

// stamp selects what places the history's row h among the others. A truncate ends only the versions of its own
// shard. Without a source column all rows are of one shard, since BigQuery wants an equality in an outer join.
func (v Versions) stamp() string {
	shard := "0"
	if v.History.SourceColumn != "" {
		shard = v.stored(v.History.SourceColumn)
	}
	return shard + " AS shard, h._cdc_position AS pos, h._cdc_partition AS part, h._cdc_offset AS off,\n" +
		"  h._cdc_written_at AS written_at, COALESCE(h._cdc_commit_ts, h._cdc_written_at) AS committed_at"
}

// readEvents gives the history's rows that have a key. A delete without a position is taken for a tombstone.
func (v Versions) readEvents() (steps []step) {
	op := "COALESCE(" + v.stored(schemaevo.EventOp) + ", '')"
	columns := []string{
		v.stamp(),
		"h._cdc_loose AS loose",
		op + " = 'c' AS created",
		op + " = 'd' AS deleted",
		"(" + op + " = 'd' AND " + unpositioned("h._cdc_position") + ") AS tombstone",
		unpositioned("h._cdc_position") + " AS unpositioned",
	}
	if v.hasUnchangedValues() {
		// With a comma on either side of each name, no name is found inside another.
		columns = append(columns, fmt.Sprintf("',' || SUBSTR(%s, 2, LENGTH(%[1]s) - 2) || ',' AS unchanged_names", v.stored(schemaevo.EventUnchanged)))
	}
	conditions := []string{"h._cdc_position IS NOT NULL", op + " NOT IN ('t', 'p')"}
	for _, source := range v.Shape.Key {
		columns = append(columns, v.stored(source)+" AS "+v.alias(source))
		conditions = append(conditions, v.stored(source)+" IS NOT NULL")
	}
	var firstValues []string
	for _, source := range v.values() {
		value := v.stored(source)
		if backfilled, found := v.Shape.Defaults[source]; found {
			firstValues = append(firstValues, fmt.Sprintf("MIN(CASE WHEN %s IS NOT NULL THEN h._cdc_position END) AS %s", value, v.alias(source)))
			value = v.orDefault(source, backfilled)
		}
		columns = append(columns, value+" AS "+v.alias(source))
	}
	from := v.source() + " h"
	if len(firstValues) > 0 {
		steps = append(steps, step{"first_values", "SELECT " + strings.Join(firstValues, ",\n  ") + "\nFROM " + from})
		from += " CROSS JOIN first_values f"
	}
	return append(steps, step{"keyed", "SELECT " + strings.Join(columns, ",\n  ") + "\nFROM " + from + "\nWHERE " + strings.Join(conditions, " AND ")})
}

// orDefault gives a backfilled column's default to the rows from before the column. A mirror that was rebuilt
// is younger than its history and dates the column too late, so the column's first value f counts too.
func (v Versions) orDefault(source string, backfilled versions.Default) string {
	sql := v.Dialect.Stream
	c := v.column(source)
	value, err := typing.Cast(typing.NewString(backfilled.Text), c.Type)
	if err != nil { // the history's column is narrower than the mirror's, and the view must not fail for that
		return v.stored(source)
	}
	return fmt.Sprintf("CASE WHEN h._cdc_position < %s AND COALESCE(h._cdc_position < f.%s, TRUE) THEN %s ELSE %s END",
		sql.Literal(backfilled.Before), v.alias(source), sql.FromText(sql.Literal(sql.Respell(value).Text()), c), v.stored(source))
}

// putInOrder gives findWinners what Fold.putInOrder does, for keys that have no stored stamp.
//
// An event came after a higher position only if both its offset and the time of its write say so. A replayed
// dead letter is written late, and the offsets of a topic that was made again start low.
func (v Versions) putInOrder() []step {
	inPartition := "OVER (PARTITION BY " + v.fold().windowKey("") + ", part ORDER BY "
	peaked := fmt.Sprintf(`SELECT *,
  LEAST(MAX(pos) %soff), MAX(pos) %[1]swritten_at, off)) AS peak
FROM keyed`, inPartition)
	ordered := fmt.Sprintf(`SELECT *,
  TRUE AS unseen, %d AS old_part, FALSE AS old_loose, FALSE AS old_deleted,
  ROW_NUMBER() %s AS seq
FROM peaked`, cdc.NoPartition, v.byKey("peak, off, part, pos, written_at"))
	return []step{{"peaked", peaked}, {"ordered", ordered}}
}

// isBefore is the rule of cdc.Truncate, for the event e and the truncate whose columns have the given prefix.
// Where that rule knows no answer, a mirror stops. A history that stands alone goes by the commit times.
func isBefore(prefix string) string {
	return fmt.Sprintf(`CASE
    WHEN e.peak <> %[1]spos AND (SUBSTR(e.peak, 1, 8) <> SUBSTR(%[1]spos, 1, 8)
      OR NOT (%[2]s OR %[3]s))
      THEN e.peak < %[1]spos
    WHEN e.part = %[1]spart THEN e.off <= %[1]soff
    WHEN LEAST(e.part, %[1]spart) < 0 THEN e.written_at <= %[1]swritten_at
    ELSE e.committed_at < %[1]scommitted_at END`, prefix, unpositioned("e.peak"), unpositioned(prefix+"pos"))
}

// findTruncates keeps the events that apply, and finds the truncate or prune that ends each. It adds these columns:
//
//	n            the event's number among those of its key
//	happened_at  its commit time, lowered where a later event has an earlier one, so that versions never overlap
//	cut, cut_*   the number of the first truncate or prune after the event, and facts about it
//	is_cut       that removed the row before the key's next event
//
// A prune lies below the snapshot's reads, but ran after them. So it spared a key whose next event was written before it.
func (v Versions) findTruncates() []step {
	op := v.stored(schemaevo.EventOp)
	truncates := fmt.Sprintf("SELECT %s,\n  %s = 'p' AS is_prune\nFROM %s h\nWHERE %[2]s IN ('t', 'p')", v.stamp(), op, v.source())

	const inShard = "OVER (PARTITION BY shard ORDER BY pos, off, part)"
	columns := []string{"*", "ROW_NUMBER() " + inShard + " AS cut"}
	for _, name := range []string{"pos", "part", "off", "written_at", "committed_at"} {
		columns = append(columns, fmt.Sprintf("LAG(%s) %s AS previous_%[1]s", name, inShard))
	}
	cuts := "SELECT " + strings.Join(columns, ",\n  ") + "\nFROM truncates"

	placed := fmt.Sprintf(`SELECT e.*, c.cut, c.is_prune AS cut_is_prune, c.committed_at AS cut_at, c.written_at AS cut_written_at
FROM followed e
LEFT JOIN cuts c ON c.shard = e.shard AND %s
  AND (c.cut = 1 OR NOT %s)
WHERE e.wins`, isBefore("c."), isBefore("c.previous_"))

	numbered := fmt.Sprintf(`SELECT *,
  ROW_NUMBER() %[1]s AS n,
  MIN(committed_at) %[2]s AS happened_at,
  (cut IS NOT NULL AND COALESCE(LEAD(cut) %[1]s, 0) <> cut
    AND NOT (cut_is_prune AND COALESCE(LEAD(written_at) %[1]s <= cut_written_at, FALSE))) AS is_cut
FROM placed`, v.byKey("seq"), v.byKey("seq DESC"+throughThisRow))
	return []step{{"truncates", truncates}, {"cuts", cuts}, {"placed", placed}, {"numbered", numbered}}
}

// fillValues takes each unchanged value from the key's last event that set it. An event that starts a row sets
// every column, so nothing is taken from before a delete or a truncate.
//
// For each column, set_* is 2 * n of that event, plus 1 unless it set the column to NULL.
func (v Versions) fillValues() []step {
	kept := []string{v.fold().keyList(), "n, deleted, happened_at, is_cut, cut_at"}
	if !v.hasUnchangedValues() {
		for _, source := range v.values() {
			kept = append(kept, v.alias(source))
		}
		return []step{{"filled", "SELECT " + strings.Join(kept, ", ") + "\nFROM numbered"}}
	}

	started := fmt.Sprintf(`SELECT *,
  (unchanged_names IS NULL OR created OR COALESCE(LAG(deleted OR is_cut) %s, TRUE)) AS sets_all
FROM numbered`, v.byKey("n"))
	soFar := v.byKey("n" + throughThisRow)
	traced := slices.Clone(kept)
	filled := slices.Clone(kept)
	for _, source := range v.values() {
		value := v.alias(source)
		name, _ := json.Marshal(source) // strings cannot fail
		sets := fmt.Sprintf("sets_all OR REPLACE(unchanged_names, %s, '') = unchanged_names", v.Dialect.Stream.Literal(","+string(name)+","))
		traced = append(traced, fmt.Sprintf("%s, MAX(CASE WHEN %s THEN 2 * n + CASE WHEN %[1]s IS NULL THEN 0 ELSE 1 END END) %[3]s AS set_%[1]s", value, sets, soFar))
		last := v.Dialect.Versions.LastValue(value, "n - set_"+value+" / 2")
		filled = append(filled, fmt.Sprintf("CASE WHEN MOD(set_%s, 2) = 1 THEN %s %s END AS %[1]s", value, last, soFar))
	}
	return []step{
		{"started", started},
		{"traced", "SELECT " + strings.Join(traced, ",\n  ") + "\nFROM started"},
		{"filled", "SELECT " + strings.Join(filled, ",\n  ") + "\nFROM traced"},
	}
}

// findEnds joins the events that leave a row as it is into one version. It adds these columns:
//
//	ends_at   when the row was removed or changed after this event, or NULL if the next event, if any, changes nothing
//	opens     the event is the first of its version
//	valid_to  the ends_at of the version's last event
func (v Versions) findEnds() []step {
	window := v.byKey("n")
	next := func(value string) string { return "LEAD(" + value + ") " + window }
	differences := []string{"deleted", next("deleted")}
	for _, source := range v.values() {
		value := v.alias(source)
		if v.column(source).Type.Kind == typing.JSON {
			value = v.Dialect.Versions.ComparableJSON(value)
		}
		differences = append(differences, "("+value+" IS DISTINCT FROM "+next(value)+")")
	}
	ended := fmt.Sprintf(`SELECT *,
  CASE WHEN is_cut THEN GREATEST(happened_at, LEAST(cut_at, COALESCE(%[1]s, cut_at)))
    WHEN %[2]s
    THEN %[1]s END AS ends_at
FROM filled`, next("happened_at"), strings.Join(differences, "\n      OR "))

	spanned := fmt.Sprintf(`SELECT *,
  (n = 1 OR LAG(ends_at) %s IS NOT NULL) AS opens,
  MIN(ends_at) %s AS valid_to
FROM ended`, window, v.byKey("n DESC"+throughThisRow))
	return []step{{"ended", ended}, {"spanned", spanned}}
}
