package snowflake

import (
	"context"
	"regexp"
	"strings"

	"tailrace/internal/tablelayout"
	"tailrace/typing"
)

var layoutRules = tablelayout.Rules{Clusters: true, Unclusterable: []typing.Kind{typing.JSON}}

// clusterBy is the clause of CREATE TABLE. It is empty if there are no columns.
func clusterBy(columns []string) string {
	if len(columns) == 0 {
		return ""
	}
	quoted := make([]string, len(columns))
	for i, name := range columns {
		quoted[i] = quote(upperIfUnquoted(name))
	}
	return "\nCLUSTER BY (" + strings.Join(quoted, ", ") + ")"
}

// showTables lists the table of the given name, and perhaps others.
func showTables(schema, name string) statement {
	return sqlf("SHOW TABLES LIKE '%s' IN SCHEMA %s", unsafeInPattern.ReplaceAllString(name, "%"), schema)
}

// DescribeLayout implements tablelayout.Describer. SHOW needs no running warehouse.
func (d *destination) DescribeLayout(ctx context.Context, table string) (l tablelayout.Layout, err error) {
	schema, name := dialect.InCatalog(d.schema.Schemas, table, "")
	err = d.inSession(ctx, d.fresh, "describe", table, func(s *session) error {
		s.limit = shortLimit(d.cfg.StatementTimeout)
		rows, err := s.run(ctx, showTables(dialect.QuoteSchema(d.schema.Schemas, schema), name))
		for _, row := range rows {
			if row["name"] == name {
				l.Cluster = parseClusteringKey(row["cluster_by"])
			}
		}
		return err
	})
	return l, err
}

const identifierPattern = `"(?:[^"]|"")+"|[\w$]+`

var (
	identifier    = regexp.MustCompile(identifierPattern)
	listOfColumns = regexp.MustCompile(`^(?i:LINEAR)\(( *(?:(?:` + identifierPattern + `) *,? *)+)\)$`)
)

// parseClusteringKey reads the columns in LINEAR(A, "b"). A key with expressions comes back whole, as one name.
func parseClusteringKey(text string) (columns []string) {
	if text == "" {
		return nil
	}
	list := listOfColumns.FindStringSubmatch(text)
	if list == nil {
		return []string{text}
	}
	for _, name := range identifier.FindAllString(list[1], -1) {
		columns = append(columns, resolve(name))
	}
	return columns
}
