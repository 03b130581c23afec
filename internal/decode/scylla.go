package decode

import (
	"context"
	"errors"
	"slices"
)

// ScyllaDB's connector has two formats. The legacy one has what a statement wrote, in cells. The advanced one
// has no cells, and takes its values from the row as the statement left it. After ScyllaFlattenColumns,
// the first looks like the second.

// hasScyllaCells reports whether the row is in the legacy format, and still has its cells.
func (d *Decoder) hasScyllaCells(ctx context.Context, c *change, styles *columnStyles) (bool, error) {
	schema := c.rowSchema()
	if schema != nil && slices.ContainsFunc(schema.schemas, connectSchema.isScyllaCell) {
		return true, nil
	}
	if c.sender != scylla {
		return false, nil
	}

	// In the advanced format, a user-defined type can look like a cell. A plain value beside it shows that it is none.
	key, err := d.readMessageKey(ctx, c.record)
	if errors.Is(err, ErrRegistryUnreachable) {
		return false, err
	}
	keyNamesColumns := key.scalar.Values == nil && !key.absent()
	isOutsideKey := func(column string) bool { return keyNamesColumns && !key.hasColumn(column) }
	if slices.ContainsFunc(styles[noCell], isOutsideKey) {
		return false, nil
	}
	if len(styles[valueOnlyCell]) > 0 {
		return true, nil
	}

	// A row without a schema shows no cell if the change touched none.
	isKnownForCells := d.topic.everHadCells() || d.tableHoldsCells(styles[nullCell])
	return schema == nil && isKnownForCells, nil
}
