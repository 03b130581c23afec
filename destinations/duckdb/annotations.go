//go:build cgo

package duckdb

import (
	"context"
	"maps"
	"slices"
	"strings"
	"sync"

	"tailrace/destinations/internal/routing"
)

// annotation is what DuckDB tells of a table or view only in a list of the whole catalog.
type annotation struct {
	hasIndex bool
	// constrained are the columns that a constraint names.
	constrained []string
	// columnComment is that of routing.MarkedColumn.
	columnComment string
	viewComment   string
}

// pins reports whether DuckDB would refuse to alter the column.
func (a annotation) pins(column string) bool {
	return a.hasIndex || slices.Contains(a.constrained, column)
}

// annotations lists the catalog once, at its first use. No other process can have the file, so the list holds
// until a user's statement runs, or a column is renamed. Tailrace itself adds no index or constraint.
// It does add marks. A missing one does no harm, since Tailrace then looks in the side schema of its settings,
// which is the one that it marked. Its changes to views are kept beside the list.
//
// A transaction describes its table before it changes anything, so the list has nothing that may be rolled back.
type annotations struct {
	mu sync.Mutex
	// byPlace is nil until the catalog has been listed.
	byPlace map[routing.Place]annotation
	// changedViews overrides byPlace, which may be from a snapshot before those changes.
	changedViews viewComments
}

// forgetAnnotations has the next transaction list the catalog again. It must follow the commit of the change.
func (d *destination) forgetAnnotations() {
	d.annotations.Store(&annotations{changedViews: viewComments{}})
}

// noteViews must follow the commit of the changes.
func (a *annotations) noteViews(changed viewComments) {
	a.mu.Lock()
	defer a.mu.Unlock()
	maps.Copy(a.changedViews, changed)
}

func (a *annotations) of(ctx context.Context, tx transaction, place routing.Place) (annotation, error) {
	a.mu.Lock()
	defer a.mu.Unlock()
	if a.byPlace == nil {
		listed, err := tx.listAnnotations(ctx)
		if err != nil {
			return annotation{}, err
		}
		a.byPlace = listed
	}
	place = lowerCase(place)
	found := a.byPlace[place]
	if comment, changed := a.changedViews[place]; changed {
		found.viewComment = comment
	}
	return found, nil
}

// lowerCase ignores case as DuckDB's names do, which is in ASCII only.
func lowerCase(place routing.Place) routing.Place {
	lower := func(r rune) rune {
		if 'A' <= r && r <= 'Z' {
			return r - 'A' + 'a'
		}
		return r
	}
	return routing.Place{Schema: strings.Map(lower, place.Schema), Table: strings.Map(lower, place.Table)}
}

const annotationsQuery = `SELECT schema_name, table_name, kind, text FROM (
  SELECT database_name, schema_name, table_name, 'index' AS kind, index_name AS text FROM duckdb_indexes()
  UNION ALL SELECT database_name, schema_name, table_name, 'constraint', unnest(constraint_column_names) FROM duckdb_constraints()
    WHERE constraint_type <> 'NOT NULL'
  UNION ALL SELECT database_name, schema_name, table_name, 'column comment', comment FROM duckdb_columns()
    WHERE lower(column_name) = '` + routing.MarkedColumn + `' AND comment IS NOT NULL
  UNION ALL SELECT database_name, schema_name, view_name, 'view comment', comment FROM duckdb_views() WHERE comment IS NOT NULL)
WHERE database_name = current_database()`

func (tx transaction) listAnnotations(ctx context.Context) (map[routing.Place]annotation, error) {
	rows, err := tx.QueryContext(ctx, annotationsQuery)
	if err != nil {
		return nil, err
	}
	defer func() { _ = rows.Close() }()
	listed := map[routing.Place]annotation{}
	for rows.Next() {
		var place routing.Place
		var kind, text string
		if err := rows.Scan(&place.Schema, &place.Table, &kind, &text); err != nil {
			return nil, err
		}
		place = lowerCase(place)
		found := listed[place]
		switch kind {
		case "index":
			found.hasIndex = true
		case "constraint":
			found.constrained = append(found.constrained, text)
		case "column comment":
			found.columnComment = text
		case "view comment":
			found.viewComment = text
		}
		listed[place] = found
	}
	return listed, rows.Err()
}
