//go:build e2e

package integration

import (
	"encoding/json"
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"
)

const (
	// streamedIDs is added to a value's id for its second row, which is inserted after the snapshot.
	streamedIDs = 1000
	deadLetter  = "dead-letter"
)

// typeCases is a source table with a column for each type. Each value has rows to itself, so that one
// which is dead-lettered hides no other. The files that describe such tables explain their format.
type typeCases struct {
	columns []typeCase
	values  []valueCase
}

type typeCase struct {
	name, declaration string
	stored            outcomes
}

type valueCase struct {
	column  typeCase
	literal string
	want    outcomes
}

// outcomes are "usual | tag tag => exception | ...".
type outcomes string

// under returns the first exception that has all of its tags among those given, or else the usual outcome.
func (o outcomes) under(tags ...string) string {
	alternatives := strings.Split(string(o), " | ")
	for _, exception := range alternatives[1:] {
		needs, outcome, _ := strings.Cut(exception, " => ")
		if !slices.ContainsFunc(strings.Fields(needs), func(tag string) bool { return !slices.Contains(tags, tag) }) {
			return outcome
		}
	}
	return alternatives[0]
}

func readTypeCases(t *testing.T, path string) *typeCases {
	t.Helper()
	text, err := os.ReadFile(path)
	must(t, err)
	cases := &typeCases{}
	for line := range strings.Lines(strings.ReplaceAll(string(text), "\n    | ", " | ")) {
		source, mirrored, found := strings.Cut(strings.TrimSpace(line), " => ")
		switch {
		case source == "" || source[0] == '#':
		case !found:
			t.Fatalf("%s: this line has no =>: %s", path, line)
		case line[0] != ' ':
			cases.columns = append(cases.columns, typeCase{fmt.Sprintf("c%d", len(cases.columns)), source, outcomes(mirrored)})
		default:
			cases.values = append(cases.values, valueCase{cases.columns[len(cases.columns)-1], source, outcomes(mirrored)})
		}
	}
	return cases
}

func (c *typeCases) createSQL(table string) string {
	definitions := []string{"id integer PRIMARY KEY"}
	for _, column := range c.columns {
		definitions = append(definitions, column.name+" "+column.declaration)
	}
	return fmt.Sprintf("CREATE TABLE %s (%s);\n", table, strings.Join(definitions, ", "))
}

func (c *typeCases) insertSQL(table string, firstID int) string {
	var sql strings.Builder
	for i, value := range c.values {
		fmt.Fprintf(&sql, "INSERT INTO %s (id, %s) VALUES (%d, %s);\n", table, value.column.name, firstID+i, value.literal)
	}
	return sql.String()
}

// wantMirrored checks each column's type, each value from the snapshot and from streaming, and that just
// the values that should be are dead letters.
func (c *typeCases) wantMirrored(t *testing.T, mirror *tailrace, table string, tags ...string) {
	t.Helper()
	stored := map[any]any{}
	for _, column := range mirror.query(t, "DESCRIBE "+table) {
		stored[column["column_name"]] = column["column_type"]
	}
	for _, column := range c.columns {
		if got, want := stored[column.name], column.stored.under(tags...); got != want {
			t.Errorf("%s is stored as %v, want %s", column.declaration, got, want)
		}
	}

	rows := map[string]row{}
	for _, r := range mirror.query(t, "SELECT * FROM "+table) {
		rows[fmt.Sprint(r["id"])] = r
	}
	letters := deadLettersByID(t, mirror)
	if got, want := len(rows)+len(letters), 2*len(c.values); got != want {
		t.Errorf("got %d rows and dead letters, want %d", got, want)
	}
	for path, firstID := range map[string]int{"snapshot": 0, "streamed": streamedIDs} {
		for i, value := range c.values {
			id, want := fmt.Sprint(firstID+i), value.want.under(append(tags, path)...)
			if fault := value.fault(want, rows[id], letters[id]); fault != "" {
				t.Errorf("%s %s, %s: got %s, want %s", value.column.declaration, value.literal, path, fault, want)
			}
		}
	}
	t.Logf("%d types; %d rows and %d dead letters", len(c.columns), len(rows), len(letters))
}

// fault returns what became of the value, unless that is what is wanted.
func (v valueCase) fault(want string, mirrored row, letter map[string]string) string {
	if letter != nil {
		if want == deadLetter && mirrored == nil && strings.Contains(letter["tailrace.error"], `"`+v.column.name+`"`) {
			return ""
		}
		return "a dead letter: " + letter["tailrace.error"]
	}
	if mirrored == nil {
		return "neither a row nor a dead letter"
	}
	for name, other := range mirrored {
		if other != nil && name != "id" && name != v.column.name && !strings.HasPrefix(name, "_cdc_") {
			return fmt.Sprintf("%s in %s, which is NULL at the source", brief(other), name)
		}
	}
	if number, anySpelling := strings.CutPrefix(want, "number "); anySpelling && sameDecimal(number, mirrored[v.column.name]) {
		return ""
	}
	decoder := json.NewDecoder(strings.NewReader(want))
	decoder.UseNumber()
	var wanted any
	if decoder.Decode(&wanted) == nil && sameJSON(wanted, mirrored[v.column.name]) {
		return ""
	}
	got, _ := json.Marshal(mirrored[v.column.name]) // It came from JSON.
	return fmt.Sprintf("%.200s", got)
}

// deadLettersByID returns the headers of each dead letter, by the id in its key.
func deadLettersByID(t *testing.T, mirror *tailrace) map[string]map[string]string {
	t.Helper()
	records, err := kafka.ReadAll(t.Context(), mirror.deadLetterTopic())
	must(t, err)
	letters := map[string]map[string]string{}
	for _, record := range records {
		var key struct{ Payload struct{ ID json.Number } }
		must(t, json.Unmarshal(record.Key, &key))
		letters[key.Payload.ID.String()] = headersOf(record)
	}
	return letters
}
