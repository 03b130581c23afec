//go:build cgo

package duckdb

import (
	"context"
	"database/sql"
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	"tailrace/internal/heldfile"
)

// allowedTableFunctions make rows from their arguments, or list the database's own tables.
var allowedTableFunctions = []string{
	"range", "generate_series", "unnest", "json_each", "json_tree",
	"duckdb_tables", "duckdb_views", "duckdb_columns", "duckdb_constraints", "duckdb_indexes", "pragma_table_info",
}

// refusedFunctions reach settings, sequences or the log, or bind SQL that the guard has not seen.
var refusedFunctions = []string{"current_setting", "getvariable", "nextval", "write_log", "json_serialize_plan"}

func refusef(format string, args ...any) error {
	return fmt.Errorf("%w: %s", heldfile.ErrRefused, fmt.Sprintf(format, args...))
}

// guard judges a statement by DuckDB's own parse tree, before anything binds it. Binding alone opens files,
// and DuckDB always allows its own database file, whose lock the process would lose on closing it again.
type guard struct {
	// tables has each name by which a table or a view of the database can be reached, in lower case.
	tables map[string]bool
	// systemViews has the names of DuckDB's own views, which need no schema.
	systemViews map[string]bool
}

const visibleTablesQuery = `SELECT database_name, schema_name, name, internal AND schema_name <> 'information_schema' FROM (
  SELECT database_name, schema_name, table_name AS name, internal FROM duckdb_tables()
  UNION ALL SELECT database_name, schema_name, view_name, internal FROM duckdb_views())
WHERE internal OR database_name = current_database()`

// checkStatement refuses anything but one query of the database's tables.
func checkStatement(ctx context.Context, conn *sql.Conn, statement string) error {
	if strings.ContainsRune(statement, 0) {
		return refusef("it has a NUL character")
	}
	var text string
	if err := conn.QueryRowContext(ctx, "SELECT CAST(json_serialize_sql(CAST(? AS VARCHAR)) AS VARCHAR)", statement).Scan(&text); err != nil {
		return err
	}
	var parsed struct {
		ErrorType    string `json:"error_type"`
		ErrorMessage string `json:"error_message"`
		Statements   []any
	}
	if err := decodeTree(text, &parsed); err != nil {
		return refusef("it cannot be checked (%v)", err)
	}
	switch {
	case parsed.ErrorType == "parser":
		return refusef("Parser Error: %s", parsed.ErrorMessage)
	case len(parsed.Statements) != 1:
		return refusef("only one SELECT, DESCRIBE, SUMMARIZE or SHOW can run while the file is in use; for anything else, stop `tailrace run`")
	}
	g, err := newGuard(ctx, conn)
	if err != nil {
		return err
	}
	return g.check(parsed.Statements[0])
}

// decodeTree keeps numbers as text, since a literal may be beyond a float's range.
func decodeTree(text string, into any) error {
	decoder := json.NewDecoder(strings.NewReader(text))
	decoder.UseNumber()
	return decoder.Decode(into)
}

func newGuard(ctx context.Context, conn *sql.Conn) (guard, error) {
	g := guard{tables: map[string]bool{}, systemViews: map[string]bool{}}
	rows, err := conn.QueryContext(ctx, visibleTablesQuery)
	if err != nil {
		return g, err
	}
	defer func() { _ = rows.Close() }()
	for rows.Next() {
		var database, schema, name string
		var isSystemView bool
		if err := rows.Scan(&database, &schema, &name, &isSystemView); err != nil {
			return g, err
		}
		if isSystemView {
			g.systemViews[lowerASCII(name)] = true
			continue
		}
		g.tables[tableID(database, schema, name)] = true
		g.tables[tableID("", schema, name)] = true
		if schema == mainSchema {
			g.tables[tableID("", database, name)] = true
			g.tables[tableID("", "", name)] = true
		}
	}
	return g, rows.Err()
}

func tableID(database, schema, name string) string {
	return lowerASCII(database + "\x00" + schema + "\x00" + name)
}

// lowerASCII folds case as DuckDB does.
func lowerASCII(text string) string {
	return strings.Map(func(r rune) rune {
		if 'A' <= r && r <= 'Z' {
			return r - 'A' + 'a'
		}
		return r
	}, text)
}

// check visits every node of a parse tree.
func (g guard) check(tree any) error {
	children, _ := tree.([]any)
	if node, isNode := tree.(map[string]any); isNode {
		if err := g.checkNode(node); err != nil {
			return err
		}
		for _, child := range node {
			children = append(children, child)
		}
	}
	for _, child := range children {
		if err := g.check(child); err != nil {
			return err
		}
	}
	return nil
}

func textOf(node map[string]any, member string) string {
	text, _ := node[member].(string)
	return text
}

func (g guard) checkNode(node map[string]any) error {
	if name := lowerASCII(textOf(node, "function_name")); slices.Contains(refusedFunctions, name) {
		return refusef("%s() cannot be called while the file is in use", name)
	}
	switch textOf(node, "type") {
	case "TABLE_FUNCTION":
		function, _ := node["function"].(map[string]any)
		name := lowerASCII(textOf(function, "function_name"))
		if !slices.Contains(allowedTableFunctions, name) {
			return refusef("the table function %.80q cannot be called while the file is in use; those that can are %s", name, strings.Join(allowedTableFunctions, ", "))
		}
	case "BASE_TABLE":
		return g.checkTable(textOf(node, "catalog_name"), textOf(node, "schema_name"), textOf(node, "table_name"))
	case "SHOW_REF":
		// A DESCRIBE has a query, which is visited. The lists of SHOW have a name instead.
		isAllowed := slices.Contains([]string{"", `"tables"`, "__show_tables_expanded"}, lowerASCII(textOf(node, "table_name")))
		if !isAllowed {
			return refusef("of the lists that SHOW gives, only that of tables can be read while the file is in use")
		}
	}
	return nil
}

// checkTable refuses a name that DuckDB might take for a file, as it does with any unknown one that has a dot.
// A plain unknown name is that of a common table expression, or else DuckDB reports it.
func (g guard) checkTable(database, schema, name string) error {
	if g.tables[tableID(database, schema, name)] {
		return nil
	}
	isPlain := database == "" && schema == "" && !strings.ContainsAny(name, `./\:`)
	if isPlain && !g.systemViews[lowerASCII(name)] {
		return nil
	}
	spelled := strings.TrimLeft(database+"."+schema+"."+name, ".")
	return refusef("%.200q is no table or view of this database, and nothing else can be read while the file is in use", spelled)
}
