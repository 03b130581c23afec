package tablewriter

import (
	"context"
	"fmt"
	"reflect"
	"slices"
	"time"

	"tailrace/cdc"
	"tailrace/config"
	"tailrace/schemaevo"
)

// Repair writes whole rows, whose values Translate has cast for the described table, and returns how many
// took effect. In a mirror each is conditional, as destinations.Batch.Repair says. An append-only table takes
// those whose key is new. It fails with destinations.ErrTableChanged if the description is out of date.
func (env *Environment) Repair(ctx context.Context, options config.Table, table schemaevo.Table, rows []cdc.Row) (written int64, err error) {
	// After a reload, the values may lack a mask that is now in force.
	stillApply := func(topic string) bool { return reflect.DeepEqual(env.Config.TableFor(topic), options) }
	if !slices.ContainsFunc(table.Topics, stillApply) {
		return 0, fmt.Errorf("the options of table %q have changed since it was compared: repair again", table.Name)
	}
	t := &target{name: table.Name, appendOnly: table.Log, table: table, freshness: fresh, queue: &mergeQueue{}}
	w := &Writer{env: env, options: options, log: env.Log, main: t, targets: []*target{t}}
	f := &flush{Request: Request{Origin: fromRepair}, writes: map[*target]int{}}

	rows, err = screenRepairs(table, rows)
	if err != nil {
		return 0, err
	}
	// The condition is on the table itself, so that must first hold what the live view showed.
	if table.Streaming == schemaevo.Streamed {
		if _, err := w.merge(ctx, t, time.Time{}); err != nil {
			return 0, err
		}
	}
	rejection, err := w.writeRound(ctx, f, t, rows)
	if rejection != nil {
		err = rejection
	}
	return f.changedRows, err
}

// screenRepairs keeps a repair from bringing back a row that the table's metadata says is gone.
func screenRepairs(table schemaevo.Table, rows []cdc.Row) (kept []cdc.Row, err error) {
	for _, row := range rows {
		keep := true
		if row.Op == cdc.Upsert {
			keep, err = table.TruncateOf(topicOfRow(table, row.Values)).Screen(&row.Change, table.SoftDelete)
		}
		if err != nil {
			return nil, fmt.Errorf("table %q: %w", table.Name, err)
		}
		if keep {
			kept = append(kept, row)
		}
	}
	return kept, nil
}
