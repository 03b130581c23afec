package bigquery

import (
	"fmt"
	"slices"
	"strings"
	"unicode"

	"tailrace/config"
	"tailrace/destinations/internal/routing"
)

const (
	// maxColumnName leaves room for the nine characters that keep a changed name distinct.
	maxColumnName = 300 - 9
	// maxTableName leaves room for the suffix of a side table.
	maxTableName = 1024 - 64
)

var reservedPrefixes = []string{
	"_TABLE_", "_FILE_", "_PARTITION", "_ROW_TIMESTAMP", "__ROOT__", "_COLIDENTIFIER",
	"_CHANGE_SEQUENCE_NUMBER", "_CHANGE_TYPE", "_CHANGE_TIMESTAMP",
}

func fitsTableName(r rune) bool {
	return r == ' ' || unicode.In(r, unicode.L, unicode.M, unicode.N, unicode.Pc, unicode.Pd)
}

// spell follows BigQuery's rules for flexible column names.
func spell(name string) string {
	name = strings.Map(func(r rune) rune {
		if fitsTableName(r) || strings.ContainsRune("&%=+:'<>#|", r) {
			return r
		}
		return '_'
	}, name)
	upper := strings.ToUpper(name)
	if name == "" || slices.ContainsFunc(reservedPrefixes, func(prefix string) bool { return strings.HasPrefix(upper, prefix) }) {
		name = "src" + name
	}
	runes := []rune(name)
	return string(runes[:min(len(runes), maxColumnName)])
}

func checkTableName(name string) error {
	if len(name) > maxTableName || strings.ContainsFunc(name, func(r rune) bool { return !fitsTableName(r) }) {
		return fmt.Errorf("BigQuery cannot have a table named %q: choose a TAILRACE_TABLE_NAME that gives up to %d bytes of letters, digits, underscores, dashes and spaces",
			name, maxTableName)
	}
	return nil
}

var escapes = strings.NewReplacer(`\`, `\\`, "`", "\\`", "\n", `\n`, "\r", `\r`)

func quote(name string) string { return "`" + escapes.Replace(name) + "`" }

// dataset writes the SQL for the tables in the default dataset, and for those that are routed to others.
type dataset struct {
	project, name string
	schemas       routing.Schemas
}

func newDataset(project, name string, cfg config.Routing) dataset {
	return dataset{project, name, routing.New(project, name, cfg)}
}

// shown names a side table for a message.
func (s dataset) shown(table string) string {
	place := s.schemas.PlaceWithSuffix(table)
	if place.Schema == s.name {
		return place.Table
	}
	return place.Schema + "." + place.Table
}

// checkName checks the longest name that the table may need.
func (s dataset) checkName(table string) error {
	return checkTableName(s.schemas.ForNewSideTables(table).Table)
}

func (s dataset) qualified(table string) string {
	return dialect.TableAt(s.schemas, s.schemas.PlaceWithSuffix(table), "")
}

// labels make a job findable in INFORMATION_SCHEMA.JOBS and in the billing export.
func labels(table, work string) map[string]string {
	value := strings.Map(func(r rune) rune {
		if 'a' <= r && r <= 'z' || '0' <= r && r <= '9' || r == '-' {
			return r
		}
		return '_'
	}, strings.ToLower(table))
	return map[string]string{"tailrace": work, "tailrace_table": value[:min(len(value), 63)]}
}
