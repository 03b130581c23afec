package snowflake

import (
	"context"
	"fmt"
	"regexp"
	"strings"

	"tailrace/destinations"
	"tailrace/schemaevo"
)

const (
	// viewComment begins the comment of a view of ours. The rest is a hash of its definition.
	viewComment  = "Tailrace keeps this view up to date: "
	viewAttempts = 5
)

// foundView is whatever object has the name of a view of ours. It may be the user's.
type foundView struct {
	exists  bool
	comment string
}

func (v foundView) isOurs() bool     { return strings.HasPrefix(v.comment, viewComment) }
func (v foundView) isInTheWay() bool { return v.exists && !v.isOurs() }

var unsafeInPattern = regexp.MustCompile(`\W+`)

// showObjects lists the table or view of the given name, and perhaps others. The schema is quoted and qualified.
func showObjects(schema, name string) statement {
	return sqlf("SHOW OBJECTS LIKE '%s' IN SCHEMA %s", unsafeInPattern.ReplaceAllString(name, "%"), schema)
}

func (s *session) findView(ctx context.Context, schema namespace, table, suffix string) (foundView, error) {
	in, name := dialect.InCatalog(schema.Schemas, table, suffix)
	objects, err := s.run(ctx, showObjects(dialect.QuoteSchema(schema.Schemas, in), name))
	for _, object := range objects {
		if object["name"] == name {
			return foundView{exists: true, comment: object["comment"]}, nil
		}
	}
	return foundView{}, err
}

// viewDefinition is that of a live view, or of a view of versions.
type viewDefinition struct{ name, query, comment string }

func defineView(name, query, tableID string, columns []schemaevo.Column) viewDefinition {
	// A view keeps the column types that it was made with.
	definition := tableID + query
	for _, c := range columns {
		definition += "\n" + c.Native
	}
	return viewDefinition{name: name, query: query, comment: viewComment + digest(definition)}
}

func newLiveView(names tables, table schemaevo.Table, mirror catalog) viewDefinition {
	return defineView(names.live, newFold(names, table).Live(mirror.columns), table.ID, mirror.columns)
}

func (v viewDefinition) createOrReplace() statement {
	return sqlf("CREATE OR REPLACE VIEW %s COPY GRANTS COMMENT = %s AS\n%s", v.name, literal(v.comment), v.query)
}

// RefreshView implements stream.Streamer.
func (d *destination) RefreshView(ctx context.Context, table schemaevo.Table) error {
	return d.inSession(ctx, d.fresh, "view", table.Name, func(s *session) error {
		return s.refreshView(ctx, d.schema, table)
	})
}

// refreshView needs no warehouse if the view fits the given table and the mirror's columns.
//
// Snowflake cannot replace a view on a condition. So the table is described again after each replacement,
// and an instance that has put an older view over a newer one finds that out.
func (s *session) refreshView(ctx context.Context, schema namespace, table schemaevo.Table) error {
	names := schema.tables(table.Name)
	mirror, err := s.catalog(ctx, names.mirror)
	if err != nil {
		return err
	}
	outdated, err := s.outdatedView(ctx, schema, description{table: table, mirror: mirror})
	if err != nil || outdated == nil {
		return err
	}
	for range viewAttempts {
		now, err := s.describe(ctx, names, table.Name)
		if err != nil {
			return err
		}
		view, err := s.outdatedView(ctx, schema, now)
		if err != nil || view == nil {
			return err
		}
		if err := s.exec(ctx, view.createOrReplace()); err != nil {
			return classifyWrite(err)
		}
	}
	return fmt.Errorf("%w: another instance is changing the live view", destinations.ErrTransient)
}

// outdatedView returns the new definition of a live view that is missing or out of date, and otherwise nil.
func (s *session) outdatedView(ctx context.Context, schema namespace, now description) (*viewDefinition, error) {
	names := schema.tables(now.table.Name)
	hasChanges, err := s.hasChangesTable(ctx, names, now.table)
	if err != nil || !hasChanges {
		return nil, err
	}
	found, err := s.findView(ctx, schema, now.table.Name, destinations.LiveSuffix)
	if err != nil {
		return nil, err
	}
	droppedByUser := now.table.Streaming == schemaevo.FormerlyStreamed && !found.isOurs()
	if droppedByUser {
		return nil, nil
	}
	if found.isInTheWay() {
		return nil, nameTaken(now.table.Name, destinations.LiveSuffix)
	}
	view := newLiveView(names, now.table, now.mirror)
	if view.comment == found.comment {
		return nil, nil
	}
	return &view, nil
}
