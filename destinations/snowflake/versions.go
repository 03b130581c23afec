package snowflake

import (
	"context"

	"tailrace/destinations/internal/mergesql"
	"tailrace/internal/versions"
	"tailrace/schemaevo"
)

func newVersionsView(schema namespace, history schemaevo.Table, shape versions.Shape) viewDefinition {
	mirror, _ := versions.MirrorOf(history.Name)
	names := newFold(schema.tables(history.Name), history).Names
	sql := mergesql.Versions{Dialect: dialect, History: history, Shape: shape, Names: names}
	name := dialect.Table(schema.Schemas, mirror, versions.Suffix)
	return defineView(name, sql.Query(), history.ID, sql.Columns())
}

// RefreshVersions implements versions.Keeper. Neither of its statements needs a warehouse.
func (d *destination) RefreshVersions(ctx context.Context, history schemaevo.Table, shape versions.Shape) (stored bool, err error) {
	mirror, _ := versions.MirrorOf(history.Name)
	err = d.inSession(ctx, d.fresh, "view", history.Name, func(s *session) error {
		found, err := s.findView(ctx, d.schema, mirror, versions.Suffix)
		if err != nil {
			return err
		}
		if found.isInTheWay() {
			return nameTaken(mirror, versions.Suffix)
		}
		if shape.IsZero() {
			return nil
		}
		view := newVersionsView(d.schema, history, shape)
		if view.comment == found.comment {
			return nil
		}
		stored = true
		return classifyWrite(s.exec(ctx, view.createOrReplace()))
	})
	return stored, err
}
