//go:build e2e

package postgres

import (
	"crypto/rand"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"tailrace/cdc"
	"tailrace/destinations"
	"tailrace/internal/conformance"
	"tailrace/schemaevo"
	"tailrace/typing"
)

// cast makes a row of the table from texts.
func (m *mirror) cast(t *testing.T, texts ...string) (values []typing.Value) {
	t.Helper()
	for i, text := range texts {
		v, _, err := m.dest.Rules().Limits.Cast(typing.NewString(text), m.table.Columns[i].Type, typing.Refuse)
		must(t, err)
		values = append(values, v)
	}
	return values
}

func (m *mirror) texts(t *testing.T, which destinations.Selection) [][]string {
	t.Helper()
	var rows conformance.Rows
	must(t, m.dest.Read(t.Context(), m.table, which, func(row destinations.StoredRow) error { return rows.Row(row.Values) }))
	return rows.Cells
}

func TestUsersTypesAreWrittenExactly(t *testing.T) {
	a := newAccount(t)
	types := []string{"uuid", "smallint", "integer", "real", "varchar(3)", string(a) + ".mood", "json", "numeric", "numeric(4,1)", "numeric(2,-3)", "timestamptz(6)", "date"}
	want := []string{"a0eebc99-9c0b-4ef8-bb6d-6bb9bd380a11", "-32768", "-2147483648", "0.1", "é世 ", "glad", `{"b": "\u0000", "a": 1}`, "-Infinity", "NaN", "12000", "+12345-01-01T00:00:00Z", "-0043-03-15"}
	var fields []typing.Field
	var definitions []string
	for i, native := range types {
		fields, definitions = append(fields, field(fmt.Sprint("c", i), typing.String)), append(definitions, fmt.Sprint("c", i, " ", native))
	}
	exec(t, "SET LOCAL ROLE %s; CREATE TYPE %[1]s.mood AS ENUM ('glad'); CREATE TABLE %[1]s.orders (%s) PARTITION BY HASH (c0); "+
		"CREATE TABLE %[1]s.part PARTITION OF %[1]s.orders FOR VALUES WITH (MODULUS 1, REMAINDER 0)", a, strings.Join(definitions, ", "))
	m := newMirror(t, a.open(t), "orders", fields...)
	values := m.cast(t, want...)
	must(t, m.dest.Rules().Check(m.table.Columns, values))
	must(t, m.apply(t.Context(), change(cdc.Upsert, 1, values...)))
	must(t, m.apply(t.Context(), change(cdc.Upsert, 2, values[0])))
	want[3] = values[3].Text()
	if diff := cmp.Diff([][]string{want}, m.texts(t, destinations.Selection{Keys: [][]typing.Value{values[:1], {typing.NewString("\x00")}}})); diff != "" {
		t.Errorf("(-want +got):\n%s", diff)
	}
	for _, i := range []int{0, 4, 5} {
		bad := slices.Clone(values)
		bad[i] = typing.NewString("private")
		wantError(t, m.apply(t.Context(), change(cdc.Upsert, 3, bad...)), destinations.ErrRejected, "SQLSTATE 22")
	}
	var far conformance.Rows
	if must(t, m.dest.Query(t.Context(), "SELECT timestamp '294276-12-31 23:59:59.5'", &far)); far.Cells[0][0] != "+294276-12-31T23:59:59.5" {
		t.Errorf("the last day was read as %q", far.Cells)
	}
}

func TestRowsThatTheServerRefusesAreRejected(t *testing.T) {
	a := newAccount(t)
	m := newMirror(t, a.open(t), "orders", field("id", typing.String), field("note", typing.String))
	exec(t, "ALTER TABLE %s.orders ADD CONSTRAINT short CHECK (length(note) < 9), ADD UNIQUE (note)", a)
	write := func(id, text string) error {
		return m.apply(t.Context(), change(cdc.Upsert, 1, m.cast(t, id, text)...))
	}
	must(t, write("1", "private"))
	wantError(t, write("2", "private"), destinations.ErrRejected, "orders_note_key")
	wantError(t, write("2", "private and long"), destinations.ErrRejected, `"short"`)
	longKey := "private"
	for len(longKey) < 6000 {
		longKey += rand.Text()
	}
	wantError(t, write(longKey, ""), destinations.ErrRejected, "index row")

	exec(t, "CREATE FUNCTION %s.refuse() RETURNS trigger LANGUAGE plpgsql AS $$BEGIN RAISE '%%', NEW.id; END$$; "+
		"CREATE TRIGGER refuse BEFORE INSERT ON %[1]s.orders FOR EACH ROW EXECUTE FUNCTION %[1]s.refuse()", a)
	wantError(t, write("private", ""), nil, "trigger")
	a.wantNotes(t, "orders", "1=private")
}

func TestColumnThatWasNarrowedIsNotRoundedInto(t *testing.T) {
	a := newAccount(t)
	m := newMirror(t, a.open(t), "orders", idAndNote[0], field("price", typing.Decimal))
	exec(t, "ALTER TABLE %s.orders ALTER price TYPE numeric(4,1)", a)
	_, err := m.write(t.Context(), change(cdc.Upsert, 1, m.cast(t, "1", "1.25")...))
	wantError(t, err, destinations.ErrTableChanged, "not as it was described")
}

func TestColumnsThatOthersDependOnArePinned(t *testing.T) {
	a := newAccount(t)
	m := newMirror(t, a.open(t), "orders", idAndNote[0], field("viewed", typing.Int), field("indexed", typing.Int), field("plain", typing.Int))
	exec(t, "CREATE VIEW %s.v AS SELECT viewed FROM %[1]s.orders; CREATE INDEX ON %[1]s.orders (indexed); "+
		"ALTER TABLE %[1]s.orders ALTER plain SET DEFAULT 1, ALTER plain SET NOT NULL", a)
	must(t, m.evolve(t.Context(), schemaevo.Arrival{Widen: []typing.Field{field("viewed", typing.Float), field("indexed", typing.Float), field("plain", typing.Float)}}))
	for i, want := range []string{"bigint", "bigint", "bigint", "double precision"} {
		if c := m.table.Columns[i]; c.Native != want {
			t.Errorf("%s is %s, want %s", c.Name, c.Native, want)
		}
	}
}

func TestKeyRepairedToTextStillMatchesItsEvents(t *testing.T) {
	a := newAccount(t)
	dest := a.open(t)
	for kind, text := range map[typing.Kind]string{
		typing.Bytes: strings.Repeat("AP8Q", 30), typing.Date: "2024-02-29", typing.Timestamp: "2024-02-29T12:00:00.5", typing.Instant: "2024-02-29T12:00:00Z",
	} {
		m := newMirror(t, dest, kind.String(), field("id", kind))
		must(t, m.apply(t.Context(), change(cdc.Upsert, 1, m.cast(t, text)...)))
		for _, statement := range dest.Rules().Repair(m.table, 0, typing.Type{Kind: typing.String}) {
			must(t, dest.Query(t.Context(), statement, &conformance.Rows{}))
		}
		must(t, m.evolve(t.Context(), schemaevo.Arrival{}))
		if got := m.texts(t, destinations.Selection{}); m.table.Columns[0].Native != "text" || got[0][0] != text {
			t.Errorf("%s became %q of type %s", text, got, m.table.Columns[0].Native)
		}
	}
}

func TestAdoption(t *testing.T) {
	for _, c := range []struct{ name, setUp, refusal, indexes string }{
		{"no index", "CREATE TABLE orders (id text)", "", "1"},
		{"its own primary key", "CREATE TABLE orders (x int, id text, PRIMARY KEY (id) INCLUDE (x))", "", "1"},
		{"another primary key", "CREATE TABLE orders (x serial, id text, PRIMARY KEY (x, id))", "", "2"},
		{"no columns", "CREATE TABLE orders ()", "", "1"},
		{"a repeated key", "CREATE TABLE orders AS VALUES ('private'), ('private'); ALTER TABLE orders RENAME column1 TO id", "missing or repeated", ""},
		{"a missing key", "CREATE TABLE orders (id text UNIQUE); INSERT INTO orders VALUES (NULL)", "missing or repeated", ""},
		{"a blurred key", "CREATE COLLATION blur (provider = icu, locale = 'und-u-ks-level2', deterministic = false); CREATE TABLE orders (id text COLLATE blur)", "collation", ""},
		{"a padding type", "CREATE TABLE orders (id char(3))", "character(3)", ""},
		{"a rounding type", "CREATE TABLE orders (id timestamp(3))", "cannot write exactly", ""},
		{"a view", "CREATE VIEW orders AS SELECT 1 AS id", "is a view", ""},
		{"a stranger's deletes", "CREATE TABLE orders__deletes (id text)", "in the way", ""},
		{"a stranger's table metadata", "CREATE TABLE orders__tailrace (id text)", "in the way", ""},
	} {
		t.Run(c.name, func(t *testing.T) {
			a := newAccount(t)
			exec(t, "SET LOCAL ROLE %s; SET LOCAL search_path = %[1]s; %s", a, c.setUp)
			m := &mirror{dest: a.open(t), name: "orders", fields: []typing.Field{field("id", typing.String)}}
			err := m.evolve(t.Context(), schemaevo.Arrival{})
			if c.refusal != "" {
				wantError(t, err, nil, c.refusal)
				return
			}
			must(t, err)
			if got := ask(t, "SELECT count(*) FROM pg_indexes WHERE schemaname = '%s' AND tablename = 'orders'", a); got != c.indexes {
				t.Errorf("the table has %s indexes, want %s", got, c.indexes)
			}
		})
	}
}

func TestLongAndReservedNamesStayApart(t *testing.T) {
	dest, stem := newAccount(t).open(t), strings.Repeat("é", 31)
	names := []string{stem + "a", stem + "b", stem + "long a", stem + "long b"}
	var mirrors []*mirror
	for i, name := range names {
		m := newMirror(t, dest, name, field("xmin", typing.Int), field(stem+"a", typing.String), field(stem+"b", typing.String))
		must(t, m.apply(t.Context(), note(1, i, name), deletion(2, (i+1)%len(names))))
		mirrors = append(mirrors, m)
	}
	for i, m := range mirrors {
		if diff := cmp.Diff([][]string{{fmt.Sprint(i), names[i], conformance.Null}}, m.texts(t, destinations.Selection{})); diff != "" {
			t.Errorf("(-want +got):\n%s", diff)
		}
	}
}

func TestDeletesMustFollowAnAlteredKey(t *testing.T) {
	a := newAccount(t)
	m := newMirror(t, a.open(t), "orders", field("id", typing.String), idAndNote[1])
	must(t, m.apply(t.Context(), change(cdc.Delete, 5, typing.NewString("1"))))
	exec(t, "ALTER TABLE %s.orders ALTER id TYPE bigint USING CAST(id AS bigint)", a)
	err := m.evolve(t.Context(), schemaevo.Arrival{})
	wantError(t, err, nil, "deletes must follow")
	_, remedy, _ := strings.Cut(err.Error(), "run ")
	exec(t, "%s", remedy)
	must(t, m.evolve(t.Context(), schemaevo.Arrival{}))
	must(t, m.apply(t.Context(), note(1, 1, "ghost"), note(2, 2, "live")))
	a.wantNotes(t, "orders", "2=live")
}
