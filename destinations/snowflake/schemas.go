package snowflake

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"tailrace/destinations"
	"tailrace/destinations/internal/routing"
)

// markedColumn has the mirror's mark in its comment.
var markedColumn = strings.ToUpper(routing.MarkedColumn)

// locate finds the side tables of a mirror.
func (s *session) locate(ctx context.Context, schema namespace, name string, found catalog) error {
	mirror := routing.Mirror{Name: name, Columns: found.columns, Mark: found.side, Unmark: routing.RemoveComment}
	return schema.Locate(mirror, func(place routing.Place) (bool, error) {
		metadata, err := s.catalog(ctx, dialect.TableAt(schema.Schemas, place, destinations.MetadataSuffix))
		return len(metadata.columns) > 0, err
	})
}

// locateAndDescribe looks first where the side tables were last found, which costs no further request if they are there.
func (s *session) locateAndDescribe(ctx context.Context, schema namespace, name string) (tables, description, error) {
	names := schema.tables(name)
	now, err := s.describe(ctx, names, name)
	if err != nil {
		return names, now, err
	}
	if err := s.locate(ctx, schema, name, now.mirror); err != nil {
		return names, description{}, err
	}
	if schema.tables(name) != names {
		return s.locateAndDescribe(ctx, schema, name)
	}
	return names, now, nil
}

// withMark puts the mark in the statement that makes its column, so that no mirror is ever without it.
func withMark(columns []definition, side string) []definition {
	for i, c := range columns {
		if c.name == markedColumn && side != "" {
			columns[i].declaration += " COMMENT " + literal(routing.Comment(side))
		}
	}
	return columns
}

func (s *session) missingSchemas(ctx context.Context, schema namespace, table string) (missing []string, err error) {
	for _, name := range schema.Needed(table) {
		found, err := s.run(ctx, sqlf("SHOW SCHEMAS IN DATABASE %s", quote(schema.Database)))
		if err != nil {
			return nil, err
		}
		if !slices.ContainsFunc(found, func(row map[string]string) bool { return row["name"] == name }) {
			missing = append(missing, name)
		}
	}
	return missing, nil
}

// createSchemas makes the schemas that a new table lacks. Even with IF NOT EXISTS, that needs a privilege on the database.
func (s *session) createSchemas(ctx context.Context, schema namespace, table string) error {
	missing, err := s.missingSchemas(ctx, schema, table)
	if err != nil {
		return err
	}
	for _, name := range missing {
		quoted := dialect.QuoteSchema(schema.Schemas, name)
		err := s.exec(ctx, sqlf("CREATE SCHEMA IF NOT EXISTS %s", quoted))
		if err != nil && (codeOf(err) == 0 || errors.Is(err, destinations.ErrTransient)) {
			return err
		}
		if err != nil {
			return routing.CannotCreate(name, err.Error(), createSchemaByHand(quoted))
		}
	}
	return nil
}

func createSchemaByHand(quoted string) string {
	return fmt.Sprintf("CREATE SCHEMA IF NOT EXISTS %s; GRANT USAGE, CREATE TABLE, CREATE VIEW ON SCHEMA %[1]s TO ROLE <Tailrace's role>", quoted)
}

// requireSchemas notes a problem unless the role may make tables in the located table's schemas, or may make those.
func (p *probe) requireSchemas(ctx context.Context, schema namespace, table string) error {
	missing, err := p.missingSchemas(ctx, schema, table)
	if err != nil {
		return err
	}
	for _, name := range schema.Needed(table) {
		quoted := dialect.QuoteSchema(schema.Schemas, name)
		if !slices.Contains(missing, name) {
			p.require(ctx, "CREATE TABLE", "SCHEMA "+quoted)
			continue
		}
		held, unsure := p.hasPrivilege(ctx, "CREATE SCHEMA", "DATABASE "+quote(schema.Database))
		switch {
		case unsure != nil:
			p.warnings = append(p.warnings, fmt.Sprintf("cannot tell whether the role may make schema %s: %v", quoted, unsure))
		case !held:
			p.problems = append(p.problems, routing.CannotCreate(name, "the role lacks CREATE SCHEMA on the database", createSchemaByHand(quoted)))
		}
	}
	return nil
}
