package snowflake

import (
	"context"
	"fmt"

	"tailrace/destinations"
	"tailrace/destinations/internal/mergesql"
	"tailrace/schemaevo"
	"tailrace/typing"
)

// widen allows more digits before the point, which is all that Snowflake does in place. It goes to the
// most at once, so that a late ALTER cannot undo a newer one.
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
	name, column, spare := n.tables(table.Name+suffix).mirror, quote(c.Name), quote("_CDC_RETYPED")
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
		list = append(list, plain("ALTER TABLE %s ALTER COLUMN %s SET DATA TYPE %s", names.mirror, quote(w.To.Name), nativeType(w.To.Type)))
	}
	for _, c := range plan.Drop {
		list = append(list, plain("ALTER TABLE %s DROP COLUMN IF EXISTS %s", names.mirror, quote(c.Name)))
	}
	return list
}

func truncation(names tables, table schemaevo.Table) mergesql.Truncation {
	return mergesql.Truncation{Dialect: dialect, Table: table, Mirror: names.mirror}
}

// conclusion is the turn that replaces the record and does what the plan asks of the rows. For a new
// mirror, it first forgets the stamps and deletes of any earlier table.
func conclusion(names tables, plan schemaevo.Plan, old record) ([]statement, error) {
	t := turn{names.record}
	var body []statement
	inTurn := func(change string, args ...any) {
		body = append(body, plain("%s AND %s", change, t.held()).with(append(args, token{})...))
	}
	if plan.From.ID == "" {
		inTurn(mergesql.ForgetStamps(names.mirror))
		if plan.To.KeepsDeletes() {
			body = append(body, plain("DELETE FROM %s WHERE %s", names.deletes, t.held()).with(token{}))
		}
	}
	faults := ""
	if rows := truncation(names, plan.To); plan.Truncates() {
		inTurn(rows.Remove())
		faults = rows.Unordered()
	}
	for _, fill := range plan.Fill {
		inTurn(dialect.Backfill(names.mirror, fill.Column, ""), spelled(fill.Value).Text())
	}
	update, err := storeRecord(names, plan.To, nil, plain("TURN = ?").with(token{}))
	return t.script(old.unchanged(), append(body, update), faults), err
}

// conclude succeeds, and does nothing, if another instance has stored its record first.
func (s *session) conclude(ctx context.Context, names tables, plan schemaevo.Plan, old record) error {
	script, err := conclusion(names, plan, old)
	if err == nil {
		_, err = s.transact(ctx, script)
	}
	if codeOf(err) != codeDivisionByZero {
		return err
	}
	if now, err := s.record(ctx, names); err != nil || now.text != old.text || !plan.Truncates() {
		return err
	}
	rows := truncation(names, plan.To)
	if unordered, err := s.run(ctx, plain("%s LIMIT 1", rows.Unordered())); err != nil {
		return err
	} else if len(unordered) > 0 {
		return rows.Refusal()
	}
	return fmt.Errorf("%w: the truncate's transaction lost its lock", destinations.ErrTransient)
}
