package bigquery

import (
	"context"
	"fmt"
	"slices"

	"cloud.google.com/go/bigquery"

	"tailrace/destinations"
	"tailrace/destinations/internal/readonly"
	"tailrace/internal/remedy"
	"tailrace/schemaevo"
	"tailrace/typing"
)

// description is a table, with the fence and the BigQuery metadata from which it was built.
type description struct {
	table schemaevo.Table
	fenceRow
	// mirror is nil if the table does not exist.
	mirror         *bigquery.TableMetadata
	hasBookkeeping bool
}

func (d *destination) Describe(ctx context.Context, name string) (schemaevo.Table, error) {
	now, err := d.describe(ctx, name)
	if err != nil {
		return schemaevo.Table{}, err
	}
	if now.table.ID != "" {
		if err := checkKey(now.table, now.mirror); err != nil {
			return schemaevo.Table{}, err
		}
		if err := d.checkDeletes(ctx, now.table); err != nil {
			return schemaevo.Table{}, err
		}
	}
	d.described.Store(name, now)
	if !d.readOnly {
		d.recallWrite(ctx, now)
		d.recallMerge(ctx, now)
	}
	return now.table, nil
}

// describe reads the fence before the mirror. Evolve updates the fence last, so the mirror then has
// every column that the fence names.
func (d *destination) describe(ctx context.Context, name string) (now description, err error) {
	if err := d.checkName(name); err != nil {
		return now, err
	}
	side := d.schemas.SideOf(name)
	if now.fenceRow, err = d.readFence(ctx, name); err != nil {
		return now, err
	}
	if now.fence.renaming != "" {
		if d.readOnly {
			return now, readonly.HalfRenamed(name)
		}
		if now.fence, err = d.finishRenames(ctx, name, now.fence); err != nil {
			return now, err
		}
	}
	now.mirror, err = d.getTable(ctx, name)
	if err != nil {
		return now, err
	}
	if err := d.locate(ctx, name, now.mirror); err != nil {
		return now, err
	}
	if d.schemas.SideOf(name) != side { // the fence was looked for in the wrong dataset
		return d.describe(ctx, name)
	}
	if now.mirror == nil {
		now.table = schemaevo.Table{Name: name}.Inherit(now.fence.metadata)
		return now, nil
	}
	if now.mirror.Type != bigquery.RegularTable {
		return now, fmt.Errorf("%q is of type %s, and a mirror must be a plain table: choose another TAILRACE_TABLE_NAME", name, now.mirror.Type)
	}
	now.table, now.hasBookkeeping, err = destinations.Restore(name, catalog(now.mirror), now.fence.metadata)
	return now, err
}

// claimForWrite expects the table metadata that Describe read, which may still name a column that the user has dropped.
// The fence of a table that this process has not described is not known to take a receipt.
func (d *destination) claimForWrite(ctx context.Context, table schemaevo.Table) (claim, error) {
	stored, _ := d.described.Load(table.Name)
	last, found := stored.(description)
	if !found || !last.table.Equal(table) {
		metadata, err := table.Metadata()
		return claimFence(fence{metadata: metadata}), err
	}
	if !last.hasReceipts {
		if err := d.ensureReceipts(ctx, last); err != nil {
			return claim{}, err
		}
		last.hasReceipts = true
		d.described.Store(table.Name, last)
	}
	return claimFence(fence{metadata: last.fence.metadata}).withReceipt(writeReceiptColumn, d.pace.writeReceipt(table.Name)), nil
}

func catalog(table *bigquery.TableMetadata) (columns []schemaevo.Column) {
	layout := layoutColumns(table)
	for _, field := range table.Schema {
		c := describeColumn(field)
		c.Pinned = slices.ContainsFunc(layout, func(name string) bool { return schemaevo.NormalizeName(name) == schemaevo.NormalizeName(c.Name) })
		columns = append(columns, c)
	}
	return columns
}

// fieldNamed returns nil if the table, or its column, does not exist.
func fieldNamed(table *bigquery.TableMetadata, name string) *bigquery.FieldSchema {
	if table == nil {
		return nil
	}
	i := slices.IndexFunc(table.Schema, func(f *bigquery.FieldSchema) bool {
		return schemaevo.NormalizeName(f.Name) == schemaevo.NormalizeName(name)
	})
	if i < 0 {
		return nil
	}
	return table.Schema[i]
}

// checkKey refuses a key that BigQuery does not compare as the source does.
func checkKey(table schemaevo.Table, mirror *bigquery.TableMetadata) error {
	for _, key := range table.KeyColumns() {
		if key.Type.Kind == typing.JSON {
			return fmt.Errorf("key column %q of table %q is JSON, which BigQuery cannot compare: create the table with that column as a STRING", key.Name, table.Name)
		}
		if field := fieldNamed(mirror, key.Name); field != nil && field.Collation != "" {
			return fmt.Errorf("key column %q of table %q has collation %q, under which different keys are equal: create the table without one",
				key.Name, table.Name, field.Collation)
		}
	}
	return nil
}

func (d *destination) checkDeletes(ctx context.Context, table schemaevo.Table) error {
	if !table.KeepsDeletes() {
		return nil
	}
	name := table.Name + destinations.DeletesSuffix
	deletes, err := d.getTable(ctx, name)
	if err != nil {
		return err
	}
	for _, key := range table.KeyColumns() {
		field := fieldNamed(deletes, key.Name)
		if field == nil {
			return fmt.Errorf("table %q or its column %q is gone, so old events could bring deleted rows back: drop what is left of it, then %s",
				d.shown(name), key.Name, remedy.DropAndRebuild)
		}
		if !sameKeyType(field, key) {
			return fmt.Errorf("key column %q of table %q is now %s, and its deletes must follow: give the column that type in table %q too",
				key.Name, table.Name, baseType(key), d.shown(name))
		}
	}
	return nil
}

// sameKeyType reports whether a column of the remembered deletes holds every value of the mirror's key column.
func sameKeyType(field *bigquery.FieldSchema, key schemaevo.Column) bool {
	native := describeColumn(field).Native
	return field.Collation == "" && (native == key.Native || native == baseType(key))
}
