package bigquery

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"strings"
	"time"

	"cloud.google.com/go/bigquery"
	rest "google.golang.org/api/bigquery/v2"

	"tailrace/destinations"
	"tailrace/destinations/internal/mergesql"
	"tailrace/internal/stream"
	"tailrace/schemaevo"
	"tailrace/typing"
)

const (
	probeAttempts = 6
	// firstProbeWait doubles after each attempt, so that they take half a minute in all.
	firstProbeWait = 500 * time.Millisecond
)

func (s dataset) tables(table string) mergesql.Tables {
	return dialect.Tables(s.schemas, table)
}

func (s dataset) fold(table schemaevo.Table) mergesql.Fold {
	return mergesql.Fold{Dialect: dialect, Table: table, Names: s.tables(table.Name)}
}

// createChanges makes a table without partitions, to which no default partition expiry can apply.
func (s dataset) createChanges(table string) statement {
	var lines []string
	for _, c := range mergesql.ChangeColumns() {
		line := c.Name + " " + baseType(c)
		if c.Type.Kind == typing.Instant {
			line += " DEFAULT " + dialect.Now
		}
		lines = append(lines, line)
	}
	sql := "CREATE TABLE IF NOT EXISTS " + s.tables(table).Changes + " (\n  " + strings.Join(lines, ",\n  ") + "\n)"
	return statement{table: table, work: "evolve", sql: sql}
}

// removeProbe returns how many rows it found.
func (s dataset) removeProbe(table, probeID string) statement {
	return statement{
		table: table, work: "evolve", parameters: []*rest.QueryParameter{textParameter("probe", probeID)},
		sql: "DELETE FROM " + s.tables(table).Changes + " WHERE table_id = @probe;\nSELECT @@row_count AS found;",
	}
}

func nameTaken(table, suffix string) error {
	return fmt.Errorf("table %q is in the way of a side table of %q: rename or drop it", table+suffix, table)
}

func isChangesTable(found *bigquery.TableMetadata) bool {
	return found != nil && found.Type == bigquery.RegularTable && mergesql.IsChangesTable(catalog(found))
}

// startStreaming makes the changes table, unless an earlier time in stream mode has left one.
func (d *destination) startStreaming(ctx context.Context, table schemaevo.Table) error {
	if err := d.appender.check(); err != nil {
		return err
	}
	view, err := d.getTable(ctx, table.Name+destinations.LiveSuffix)
	if err != nil {
		return err
	}
	if view != nil && !isLiveView(view) {
		return nameTaken(table.Name, destinations.LiveSuffix)
	}
	changes, err := d.getTable(ctx, table.Name+destinations.ChangesSuffix)
	if err != nil {
		return err
	}
	if changes == nil {
		if err := d.alter(ctx, d.createChanges(table.Name)); err != nil {
			return err
		}
	} else if !isChangesTable(changes) {
		return nameTaken(table.Name, destinations.ChangesSuffix)
	}
	if _, err := d.hasChangesTable(ctx, table); err != nil {
		return err
	}
	return d.probeChanges(ctx, table)
}

// hasChangesTable fails if a streamed table has lost it. It also removes an expiry, which a dataset's default
// would give the table, since the offsets of the waiting changes are committed.
func (d *destination) hasChangesTable(ctx context.Context, table schemaevo.Table) (bool, error) {
	if table.Streaming == schemaevo.NeverStreamed {
		return false, nil
	}
	name := table.Name + destinations.ChangesSuffix
	changes, err := d.getTable(ctx, name)
	switch {
	case err != nil:
		return false, err
	case !isChangesTable(changes) && table.Streaming == schemaevo.Streamed:
		return false, mergesql.ChangesGone(table.Name)
	case !isChangesTable(changes):
		return false, nil
	case changes.TimePartitioning != nil && changes.TimePartitioning.Expiration > 0:
		return false, fmt.Errorf("the partitions of table %q expire, and would take waiting changes with them: set its partition_expiration_days to NULL", name)
	case !changes.ExpirationTime.IsZero():
		return true, d.patchTable(ctx, name, bigquery.TableMetadataToUpdate{ExpirationTime: bigquery.NeverExpire}, "")
	}
	return true, nil
}

// probeChanges returns once a row that was appended has been seen by a query. For a while after a table is
// made, the Write API may not know it, or may acknowledge rows for a dropped table of the same name.
// The probe has a table id of its own, so the fold ignores it.
func (d *destination) probeChanges(ctx context.Context, table schemaevo.Table) error {
	probeID := "probe-" + rand.Text()
	rows, err := encodeChanges(stream.Batch{Table: schemaevo.Table{ID: probeID}, Changes: make([]stream.Change, 1)})
	if err != nil {
		return err
	}
	for attempt := range probeAttempts {
		arrived, err := d.sendProbe(ctx, table, probeID, rows)
		if arrived || err != nil {
			return err
		}
		d.appender.forget(table.Name)
		if err := sleep(ctx, firstProbeWait<<attempt); err != nil {
			return err
		}
	}
	return fmt.Errorf("%w: rows appended to the new table %q do not arrive yet", destinations.ErrTransient, table.Name+destinations.ChangesSuffix)
}

func (d *destination) sendProbe(ctx context.Context, table schemaevo.Table, probeID string, rows [][]byte) (arrived bool, err error) {
	err = d.appender.append(ctx, table, rows)
	if errors.Is(err, destinations.ErrTableChanged) {
		return false, nil
	}
	if err != nil {
		return false, err
	}
	out, err := d.run(ctx, d.removeProbe(table.Name, probeID))
	if err != nil {
		return false, err
	}
	found, err := out.number()
	return found > 0, err
}
