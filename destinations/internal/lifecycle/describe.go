package lifecycle

import (
	"context"
	"fmt"
	"slices"

	"tailrace/destinations"
	"tailrace/internal/dependents"
	"tailrace/internal/remedy"
	"tailrace/schemaevo"
)

// Describe reads a table from the catalog and from its table metadata.
func (w Warehouse) Describe(ctx context.Context, tx Transaction, name string) (schemaevo.Table, error) {
	columns, exists, err := tx.Catalog(ctx, name, "")
	if err != nil {
		return schemaevo.Table{}, err
	}
	if err := w.Locate(ctx, tx, name, columns); err != nil {
		return schemaevo.Table{}, err
	}
	metadata, err := storedMetadata(ctx, tx, name)
	if err != nil || !exists {
		return schemaevo.Table{Name: name}.Inherit(metadata), err
	}
	table, _, err := destinations.Restore(name, columns, metadata)
	if err != nil {
		return table, err
	}
	if table.ID == "" || !table.KeepsDeletes() {
		return table, nil
	}
	return table, w.checkDeletes(ctx, tx, table)
}

// storedMetadata returns "" for a table that has none.
func storedMetadata(ctx context.Context, tx Transaction, table string) (string, error) {
	columns, exists, err := tx.Catalog(ctx, table, destinations.MetadataSuffix)
	if err != nil || !exists {
		return "", err
	}
	return tx.ReadMetadata(ctx, table, columns)
}

// checkDeletes fails unless the table of remembered deletes has the mirror's key, in the same types.
func (w Warehouse) checkDeletes(ctx context.Context, tx Transaction, table schemaevo.Table) error {
	columns, _, err := tx.Catalog(ctx, table.Name, destinations.DeletesSuffix)
	if err != nil {
		return err
	}
	deletes := w.Tables(table.Name).Deletes
	for _, key := range table.KeyColumns() {
		i := slices.IndexFunc(columns, func(c schemaevo.Column) bool { return w.SameColumn(c.Name, key.Name) })
		if i < 0 {
			return fmt.Errorf("table %s or its column %q is gone, so old events could bring deleted rows back: %s",
				deletes, key.Name, remedy.DropAndRebuild)
		}
		if columns[i].Native != key.Native {
			change := dependents.TypeChange{Table: table, Suffix: destinations.DeletesSuffix, Column: columns[i], To: key.Type, Native: key.Native}
			return &KeyAlteredError{Change: change, Remedy: "run " + w.FollowKey(deletes, columns[i], key)}
		}
	}
	return nil
}

// KeyAlteredError says that a user has altered a key column of a mirror, and not that of its remembered deletes.
type KeyAlteredError struct {
	Change dependents.TypeChange
	Remedy string
}

func (e *KeyAlteredError) Error() string {
	return fmt.Sprintf("the key of table %q was altered, and its deletes must follow: %s", e.Change.Table.Name, e.Remedy)
}

// NameTaken is the error for a table of the user's that has the name of a side table.
func (w Warehouse) NameTaken(table, suffix string) error {
	return fmt.Errorf("table %s is in the way of a side table of %q: rename or drop it", w.Dialect.Table(w.Schema, table, suffix), table)
}
