package bigquery

import (
	"context"
	"fmt"
	"unicode/utf8"

	"tailrace/destinations/internal/mergesql"
	"tailrace/internal/versions"
	"tailrace/schemaevo"
)

// versionsLabelValue is the viewLabel of a view of versions.
const versionsLabelValue = "versions"

func (s dataset) versionsQuery(history schemaevo.Table, shape versions.Shape) (string, error) {
	query := mergesql.Versions{Dialect: dialect, History: history, Shape: shape, Names: s.fold(history).Names}.Query()
	if utf8.RuneCountInString(query) > maxViewLength {
		return "", fmt.Errorf("the %d columns of table %q take its versions beyond BigQuery's limit of 256 K characters for a view: "+
			"set the table's versions to false", len(shape.Columns), history.Name)
	}
	return query, nil
}

// RefreshVersions implements versions.Keeper. It runs no job.
func (d *destination) RefreshVersions(ctx context.Context, history schemaevo.Table, shape versions.Shape) (stored bool, err error) {
	mirror, _ := versions.MirrorOf(history.Name)
	name := mirror + versions.Suffix
	view, err := d.getTable(ctx, name)
	if err != nil {
		return false, err
	}
	if view != nil && !isOurView(view, versionsLabelValue) {
		return false, nameTaken(mirror, versions.Suffix)
	}
	if shape.IsZero() {
		return false, nil
	}
	query, err := d.versionsQuery(history, shape)
	if err != nil {
		return false, err
	}
	return d.storeView(ctx, name, versionsLabelValue, query, view)
}
