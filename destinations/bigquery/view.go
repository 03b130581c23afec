package bigquery

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"sort"
	"unicode/utf8"

	"cloud.google.com/go/bigquery"

	"tailrace/destinations"
	"tailrace/schemaevo"
)

const (
	// maxViewLength is BigQuery's 256 K characters, on the stricter reading of K.
	maxViewLength = 256_000
	// viewLabel tells a view of ours from an object of the user's.
	viewLabel, viewLabelValue = "tailrace", "live"
	viewAttempts              = 5
)

var errViewRace = fmt.Errorf("%w: another instance is changing the view", destinations.ErrTransient)

func isOurView(found *bigquery.TableMetadata, labelValue string) bool {
	return found != nil && found.Type == bigquery.ViewTable && found.Labels[viewLabel] == labelValue
}

func isLiveView(found *bigquery.TableMetadata) bool { return isOurView(found, viewLabelValue) }

// liveQuery is the view of a mirror that has the given columns.
func (s dataset) liveQuery(table schemaevo.Table, columns []schemaevo.Column) (string, error) {
	query := s.fold(table).Live(columns)
	if utf8.RuneCountInString(query) <= maxViewLength {
		return query, nil
	}
	remedy := "exclude some columns, or set the table's write_mode to merge"
	if table.Streaming == schemaevo.FormerlyStreamed {
		remedy = fmt.Sprintf("drop the view %q, which merge mode does not need", table.Name+destinations.LiveSuffix)
	}
	return "", fmt.Errorf("table %q has %d columns, and BigQuery's limit of 256 K characters for a view is reached at about %d of them: %s",
		table.Name, len(table.Columns), s.columnsThatFit(table), remedy)
}

// plannedColumns are the mirror's columns, once it is as described.
func plannedColumns(table schemaevo.Table) []schemaevo.Column {
	return slices.Concat(table.Columns, table.Others, bookkeeping(table.SoftDelete))
}

// columnsThatFit counts the key's columns, and then as many of the others as the view can have.
func (s dataset) columnsThatFit(table schemaevo.Table) int {
	key := table.KeyColumns()
	others := slices.DeleteFunc(slices.Clone(table.Columns), func(c schemaevo.Column) bool { return slices.Contains(table.Key, c.Source) })
	return len(key) + sort.Search(len(others), func(n int) bool {
		table.Columns = slices.Concat(key, others[:n+1])
		return utf8.RuneCountInString(s.fold(table).Live(plannedColumns(table))) > maxViewLength
	})
}

// RefreshView implements stream.Streamer.
func (d *destination) RefreshView(ctx context.Context, table schemaevo.Table) (err error) {
	for range viewAttempts {
		if err = d.refreshView(ctx, table.Name); !errors.Is(err, errViewRace) {
			break
		}
	}
	return err
}

// refreshView reads the view's ETag before it describes the table. Whoever changes the table after that
// refreshes the view too, and so either fails this patch or follows it.
func (d *destination) refreshView(ctx context.Context, name string) error {
	viewName := name + destinations.LiveSuffix
	view, err := d.getTable(ctx, viewName)
	if err != nil {
		return err
	}
	now, err := d.describe(ctx, name)
	if err != nil {
		return err
	}
	if found, err := d.hasChangesTable(ctx, now.table); err != nil || !found {
		return err
	}
	droppedByUser := now.table.Streaming == schemaevo.FormerlyStreamed && !isLiveView(view)
	if droppedByUser {
		return nil
	}
	query, err := d.liveQuery(now.table, catalog(now.mirror))
	if err != nil {
		return err
	}
	if view != nil && !isLiveView(view) {
		return nameTaken(name, destinations.LiveSuffix)
	}
	_, err = d.storeView(ctx, viewName, viewLabelValue, query, view)
	return err
}

// storeView creates a view if none was found, and patches one that has another query, which keeps its grants.
func (d *destination) storeView(ctx context.Context, name, labelValue, query string, found *bigquery.TableMetadata) (stored bool, err error) {
	if found == nil {
		return true, d.createView(ctx, name, labelValue, query)
	}
	if found.ViewQuery == query && found.ExpirationTime.IsZero() {
		return false, nil
	}
	update := bigquery.TableMetadataToUpdate{ViewQuery: query, UseLegacySQL: false, ExpirationTime: bigquery.NeverExpire}
	return true, d.patchTable(ctx, name, update, found.ETag)
}

func (d *destination) createView(ctx context.Context, name, labelValue, query string) error {
	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	view := &bigquery.TableMetadata{ViewQuery: query, Labels: map[string]string{viewLabel: labelValue}}
	err := classify(d.tableAt(name).Create(ctx, view), false)
	if errors.Is(err, errExists) {
		return errViewRace
	}
	return err
}

// patchTable fails with errViewRace if an ETag is given, and the table has another.
func (d *destination) patchTable(ctx context.Context, name string, update bigquery.TableMetadataToUpdate, etag string) error {
	if err := d.pace.ddl(ctx, name); err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	_, err := d.tableAt(name).Update(ctx, update, etag)
	if f, _ := failureOf(err); f.status == http.StatusPreconditionFailed {
		return errViewRace
	}
	return classify(err, false)
}
