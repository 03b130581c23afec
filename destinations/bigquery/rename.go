package bigquery

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"

	"cloud.google.com/go/bigquery"

	"tailrace/destinations"
	"tailrace/internal/remedy"
	"tailrace/schemaevo"
)

// rename first notes the renames in the fence. That stops every writer that still uses an old name,
// which a new column is about to take. After a crash, it tells the next reader to finish the renames.
func (d *destination) rename(ctx context.Context, plan schemaevo.Plan, now description) (fence, error) {
	pinned := layoutColumns(now.mirror)
	for _, key := range plan.From.KeyColumns() {
		pinned = append(pinned, key.Name)
	}
	for _, r := range plan.Rename {
		if slices.ContainsFunc(pinned, func(name string) bool { return schemaevo.NormalizeName(name) == schemaevo.NormalizeName(r.From) }) {
			return fence{}, fmt.Errorf("a new column differs only by case from column %q of table %q, which is a key, clustering or partitioning column "+
				"and cannot be renamed: rename or exclude the new one at the source", r.From, plan.To.Name)
		}
	}
	metadata, err := plan.Renamed().Metadata()
	if err != nil {
		return fence{}, err
	}
	renames, _ := json.Marshal(plan.Rename) // strings cannot fail
	noted := fence{metadata: metadata, renaming: string(renames)}
	if err := d.execDML(ctx, d.moveFence(plan.To.Name, now.fence, noted)); err != nil {
		return fence{}, err
	}
	return d.finishRenames(ctx, plan.To.Name, noted)
}

// finishRenames may run on several instances at once. A late rename fails, since its new name is taken.
func (d *destination) finishRenames(ctx context.Context, table string, noted fence) (fence, error) {
	var renames []schemaevo.Rename
	if err := json.Unmarshal([]byte(noted.renaming), &renames); err != nil {
		return fence{}, fmt.Errorf("table %q is damaged: drop it, then %s", table+destinations.MetadataSuffix, remedy.DropAndRebuild)
	}
	for _, r := range renames {
		if err := d.renameOnce(ctx, table, r); err != nil {
			return fence{}, err
		}
	}
	done := fence{metadata: noted.metadata}
	err := d.execDML(ctx, d.moveFence(table, noted, done))
	if errors.Is(err, destinations.ErrTableChanged) {
		err = errConflict // another instance finished first, and may have gone further
	}
	return done, err
}

// renameOnce renames a column, unless another instance has done so or does so at the same time.
func (d *destination) renameOnce(ctx context.Context, table string, r schemaevo.Rename) error {
	due, err := d.renameIsDue(ctx, table, r)
	if !due {
		return err
	}
	refused := d.alter(ctx, d.renameColumn(table, r))
	if refused == nil {
		return nil
	}
	stillDue, err := d.renameIsDue(ctx, table, r)
	if err != nil || stillDue {
		return refused
	}
	return nil
}

func (d *destination) renameIsDue(ctx context.Context, table string, r schemaevo.Rename) (bool, error) {
	mirror, err := d.getTable(ctx, table)
	return fieldNamed(mirror, r.From) != nil && fieldNamed(mirror, r.To) == nil, err
}

// layoutColumns are the clustering, partitioning and primary key columns, which cannot be renamed.
func layoutColumns(table *bigquery.TableMetadata) (names []string) {
	if table.Clustering != nil {
		names = append(names, table.Clustering.Fields...)
	}
	if table.TimePartitioning != nil {
		names = append(names, table.TimePartitioning.Field)
	}
	if table.RangePartitioning != nil {
		names = append(names, table.RangePartitioning.Field)
	}
	if table.TableConstraints != nil && table.TableConstraints.PrimaryKey != nil {
		names = append(names, table.TableConstraints.PrimaryKey.Columns...)
	}
	return names
}
