package snowflake

import (
	"context"
	"fmt"

	"tailrace/destinations"
	"tailrace/destinations/internal/mergesql"
	"tailrace/internal/rebuild"
	"tailrace/schemaevo"
	"tailrace/typing"
)

// widen allows more digits before the point, which is all that Snowflake does in place. It goes straight to
// the largest precision, so that a late ALTER cannot undo a newer one.
func widen(from schemaevo.Column, to typing.Type) (typing.Type, bool) {
	to.Precision = maxPrecision
	return to, to.Kind == typing.Decimal && to.Scale == from.Type.Scale
}

// printFormats keep the microseconds that Snowflake's default formats cut off.
var printFormats = map[typing.Kind]string{
	typing.Time: "HH24:MI:SS.FF6", typing.Timestamp: `YYYY-MM-DD"T"HH24:MI:SS.FF6`, typing.Instant: `YYYY-MM-DD"T"HH24:MI:SS.FF6TZH:TZM`,
	typing.Bytes: "BASE64",
}

// retype replaces the column and not the table, which would lose its grants and its ID.
func (n namespace) retype(table schemaevo.Table, suffix string, c schemaevo.Column, to typing.Type) []string {
	name := dialect.Table(n.Schemas, table.Name, suffix)
	column := quote(c.Name)
	spare := quote("_CDC_RETYPED")
	value := "CAST(" + column + " AS " + nativeType(to) + ")"
	if format := printFormats[c.Type.Kind]; format != "" {
		value = "TO_VARCHAR(" + column + ", '" + format + "')"
	}
	return []string{
		fmt.Sprintf("ALTER TABLE %s ADD COLUMN %s %s", name, spare, declaredType(to)),
		fmt.Sprintf("UPDATE %s SET %s = %s", name, spare, value),
		fmt.Sprintf("ALTER TABLE %s DROP COLUMN %s", name, column),
		fmt.Sprintf("ALTER TABLE %s RENAME COLUMN %s TO %s", name, spare, column),
	}
}

// alterations are the statements that widen and drop a plan's columns. Each can be repeated.
func alterations(names tables, plan schemaevo.Plan) (list []statement) {
	for _, w := range plan.Widen {
		list = append(list, sqlf("ALTER TABLE %s ALTER COLUMN %s SET DATA TYPE %s", names.mirror, quote(w.To.Name), nativeType(w.To.Type)))
	}
	for _, c := range plan.Drop {
		list = append(list, sqlf("ALTER TABLE %s DROP COLUMN IF EXISTS %s", names.mirror, quote(c.Name)))
	}
	return list
}

func truncation(names tables, plan schemaevo.Plan) mergesql.Truncation {
	return mergesql.Truncation{Dialect: dialect, Plan: plan, Mirror: names.mirror}
}

// finalTransaction is the last step of a plan. Under the table lock, it carries out the plan's truncate
// and backfills, and stores the table metadata. For a new mirror, it first clears the positions, offsets
// and remembered deletes of any earlier table.
func finalTransaction(names tables, plan schemaevo.Plan, old metadataRow) ([]statement, error) {
	lock := tableLock{names.metadata}
	var body []statement
	addLocked := func(change string, args ...any) {
		body = append(body, sqlf("%s AND %s", change, lock.held()).with(append(args, lockToken{})...))
	}
	if plan.From.ID == "" {
		addLocked(mergesql.ForgetStamps(names.mirror))
		if plan.To.KeepsDeletes() {
			body = append(body, sqlf("DELETE FROM %s WHERE %s", names.deletes, lock.held()).with(lockToken{}))
		}
	}
	if rebuild.Empties(plan) {
		for _, removal := range mergesql.Emptying(plan.To, names.mirror, names.deletes) {
			addLocked(removal)
		}
	}
	violations := ""
	if plan.Truncates() {
		rows := truncation(names, plan)
		addLocked(rows.Remove())
		violations = rows.Unordered()
	}
	for _, fill := range plan.Fill {
		addLocked(dialect.Backfill(names.mirror, fill.Column, ""), respellInfinity(fill.Value).Text())
	}
	update, err := updateMetadata(names, plan.To, nil, sqlf("TURN = ?").with(lockToken{}))
	return lock.script(old.unchanged(), append(body, update), violations), err
}

// finishPlan runs the plan's final transaction. It succeeds, and does nothing, if another instance has
// stored its table metadata first.
func (s *session) finishPlan(ctx context.Context, names tables, plan schemaevo.Plan, old metadataRow) error {
	script, err := finalTransaction(names, plan, old)
	if err == nil {
		_, err = s.transact(ctx, script)
	}
	if codeOf(err) != codeDivisionByZero {
		return err
	}
	// The transaction's check failed. Find out which of its conditions did not hold.
	now, err := s.readMetadata(ctx, names)
	if err != nil {
		return err
	}
	lostRace := now.text != old.text
	if lostRace || !plan.Truncates() {
		return nil
	}
	rows := truncation(names, plan)
	unordered, err := s.run(ctx, sqlf("%s LIMIT 1", rows.Unordered()))
	if err != nil {
		return err
	}
	if len(unordered) > 0 {
		return rows.Refusal()
	}
	return fmt.Errorf("%w: the truncate's transaction lost its lock", destinations.ErrTransient)
}
