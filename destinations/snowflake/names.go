package snowflake

import (
	"fmt"
	"regexp"
	"slices"
	"strings"
	"unicode/utf8"

	"tailrace/config"
	"tailrace/destinations"
	"tailrace/destinations/internal/mergesql"
	"tailrace/destinations/internal/routing"
)

const (
	maxName = 255
	// suffixLength is the room for the suffix that schemaevo adds to tell two columns apart.
	suffixLength = 9
)

var unquotedName = regexp.MustCompile(`^[A-Za-z_][\w$]*$`)

// Snowflake refuses these as column names, even in quotes.
var reservedColumns = []string{"CONSTRAINT", "CURRENT_DATE", "CURRENT_TIME", "CURRENT_TIMESTAMP", "CURRENT_USER", "LOCALTIME", "LOCALTIMESTAMP"}

// upperIfUnquoted upper-cases a name, so that a query finds it without quotes. A name that needs quotes
// anyway keeps its case.
func upperIfUnquoted(name string) string {
	if unquotedName.MatchString(name) {
		return strings.ToUpper(name)
	}
	return name
}

// lowerIfUnquoted undoes upperIfUnquoted, for a result's column names.
func lowerIfUnquoted(name string) string {
	if unquotedName.MatchString(name) && name == strings.ToUpper(name) {
		return strings.ToLower(name)
	}
	return name
}

func spell(name string) string {
	runes := []rune(strings.ReplaceAll(name, "\x00", "_"))
	name = upperIfUnquoted(string(runes[:min(len(runes), maxName-suffixLength)]))
	if name == "" || slices.Contains(reservedColumns, name) {
		return name + "_"
	}
	return name
}

// resolve returns the name that a setting, written as in SQL, stands for.
func resolve(setting string) string {
	if len(setting) > 2 && setting[0] == '"' {
		return strings.ReplaceAll(setting[1:len(setting)-1], `""`, `"`)
	}
	return strings.ToUpper(setting)
}

func quote(name string) string { return `"` + strings.ReplaceAll(name, `"`, `""`) + `"` }

// namespace has the schemas that hold the tables.
type namespace struct{ routing.Schemas }

// newNamespace spells a routed schema as it does a table.
func newNamespace(database, defaultSchema string, cfg config.Routing) namespace {
	schemas := routing.New(database, defaultSchema, cfg)
	schemas.Spell = strings.ToUpper
	return namespace{schemas}
}

// tables are a mirror and its side tables. They are qualified, because Snowflake would look for a
// missing table in PUBLIC as well.
type tables struct {
	mirror, deletes, metadata, changes, live string
	// side is the schema of the side tables, or empty if they are beside the mirror.
	side string
}

func (n namespace) tables(name string) tables {
	names := dialect.Tables(n.Schemas, name)
	return tables{names.Mirror, names.Deletes, names.Metadata, names.Changes, names.Live, n.SideOf(name)}
}

// shared gives the names as the shared SQL takes them.
func (t tables) shared() mergesql.Tables {
	return mergesql.Tables{Mirror: t.mirror, Deletes: t.deletes, Metadata: t.metadata, Changes: t.changes, Live: t.live}
}

func checkTableName(name string) error {
	if limit := maxName - len(destinations.MetadataSuffix); utf8.RuneCountInString(name) > limit {
		return fmt.Errorf("table name %q is longer than the %d characters that Snowflake leaves room for: shorten it with TAILRACE_TABLE_NAME", name, limit)
	}
	return nil
}
