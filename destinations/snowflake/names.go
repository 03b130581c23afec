package snowflake

import (
	"fmt"
	"regexp"
	"slices"
	"strings"
	"unicode/utf8"

	"tailrace/destinations"
)

const (
	maxName = 255
	// markLength is the room that schemaevo needs to tell two columns apart.
	markLength = 9
)

var plainName = regexp.MustCompile(`^[A-Za-z_][\w$]*$`)

// Snowflake refuses these as column names, even in quotes.
var reservedColumns = []string{"CONSTRAINT", "CURRENT_DATE", "CURRENT_TIME", "CURRENT_TIMESTAMP", "CURRENT_USER", "LOCALTIME", "LOCALTIMESTAMP"}

// fold gives a name the case in which a query finds it without quotes. One that needs quotes anyway
// keeps its own.
func fold(name string) string {
	if plainName.MatchString(name) {
		return strings.ToUpper(name)
	}
	return name
}

// unfold undoes fold, for a result's column names.
func unfold(name string) string {
	if plainName.MatchString(name) && name == strings.ToUpper(name) {
		return strings.ToLower(name)
	}
	return name
}

func spell(name string) string {
	runes := []rune(strings.ReplaceAll(name, "\x00", "_"))
	name = fold(string(runes[:min(len(runes), maxName-markLength)]))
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

type namespace struct{ database, name string }

// tables are a mirror and its side tables. They are qualified, because Snowflake would look for a
// missing table in PUBLIC as well.
type tables struct{ mirror, deletes, record string }

func (n namespace) tables(name string) tables {
	names := dialect.Tables(dialect.Schema(n.database, n.name), name)
	return tables{names.Mirror, names.Deletes, names.Metadata}
}

func checkTableName(name string) error {
	if most := maxName - len(destinations.MetadataSuffix); utf8.RuneCountInString(name) > most {
		return fmt.Errorf("table name %q is longer than the %d characters that Snowflake leaves room for: shorten it with TAILRACE_TABLE_NAME", name, most)
	}
	return nil
}
