package rehearsal

import (
	"context"
	"errors"
	"fmt"
	"strconv"
	"time"

	"tailrace/cdc"
	"tailrace/config"
	"tailrace/destinations"
	"tailrace/internal/cases"
	"tailrace/internal/sqlname"
	"tailrace/internal/stream"
	"tailrace/typing"
)

// Each step has positions above those of the steps before it, apart from the stale event.
const (
	atInsert = iota + 1
	atUpdate
	atUnchanged
	atDelete
	atNewColumn
	atSmallWrite
	atBulkWrite
)

const (
	// The sample rows have the ids from 0. Of those, the first is deleted, and the next gets the new column's value.
	deletedID  = 0
	newValueID = 1
	// firstExampleID is the key of the first ordering example, and firstBulkID that of the bulk write's first new row.
	firstExampleID = 100
	firstBulkID    = 1000
	bulkRows       = 1000
)

type step struct {
	name, does string
	run        func(context.Context) error
}

func (r *Rehearsal) steps() []step {
	isStreamed := r.Mode == config.WriteStream
	made := "made the table and its side tables"
	written := "merged by a small write and read back"
	if isStreamed {
		made = "made the table, its side tables and the live view"
		written = "appended and read back from the live view"
	}
	steps := []step{
		{"create", made, r.create},
		{"every type", fmt.Sprintf("edge values of %d types, %s", len(cases.Samples), written), r.insert},
	}
	if isStreamed {
		steps = append(steps, step{"first merge", "moved the new rows into the table", r.merge})
	}
	steps = append(steps,
		step{"update", "every value was replaced", r.update},
		step{"unchanged values", "every value was kept", r.keepUnchanged},
		step{"delete", "the row is deleted", r.deleteRow},
		step{"stale event", "old events changed no row, and brought none back", r.resendOldEvents},
		step{"ordering", fmt.Sprintf("%d histories of a key ended as they should", len(cases.Ordering)), r.tryOrdering},
		step{"new column", "added and filled", r.addColumn},
		step{"read", "the rows are the same when read as verify does", r.expectStored},
	)
	if isStreamed {
		// Stream mode writes directly what it cannot append.
		steps = append(steps,
			step{"second merge", "applied the updates and deletes to the table", r.merge},
			step{"small write", "merged directly and read back", r.writeSmall},
		)
	}
	return append(steps, step{"bulk write", fmt.Sprintf("%d rows, merged directly and read back", bulkRows), r.writeBulk})
}

func (r *Rehearsal) create(ctx context.Context) error {
	namer, ok := r.Destination.(sqlname.Namer)
	if !ok {
		return fmt.Errorf("%s does not tell its tables' names, so they could not be removed", r.Destination)
	}
	r.namer = namer
	if r.Mode == config.WriteStream {
		streamer, ok := r.Destination.(stream.Streamer)
		if !ok {
			return fmt.Errorf("%s has no stream mode: set TAILRACE_WRITE_MODE=merge", r.Destination)
		}
		if err := stream.Check(streamer); err != nil {
			return err
		}
		r.streamer = streamer
	}
	if err := r.describe(ctx); err != nil {
		return err
	}
	if r.table.Exists {
		return fmt.Errorf("a table named %s exists, and is left alone: rehearse again", r.Name)
	}
	r.ownsName = true
	r.want = rows{}
	return r.evolve(ctx, firstFields())
}

// samples gives row id the values of sample row id+shift, so that another shift changes the values.
func samples(shift int) rows {
	all := rows{}
	for id := range cases.SampleRows() {
		all[id] = sampleRow(id + shift)
	}
	return all
}

func (r *Rehearsal) insert(ctx context.Context) error {
	return r.upsert(ctx, r.write, atInsert, samples(0))
}

func (r *Rehearsal) update(ctx context.Context) error {
	return r.upsert(ctx, r.write, atUpdate, samples(1))
}

// keepUnchanged also sets the note, or a lost write would pass.
func (r *Rehearsal) keepUnchanged(ctx context.Context) error {
	var events []event
	for id := range cases.SampleRows() {
		r.want[id][noteColumn] = "touched"
		events = append(events, event{id: id, stamp: at(atUnchanged), values: row{noteColumn: "touched"}, others: typing.Unchanged()})
	}
	return r.writeAndExpect(ctx, r.write, events)
}

func (r *Rehearsal) deleteRow(ctx context.Context) error {
	delete(r.want, deletedID)
	return r.writeAndExpect(ctx, r.write, []event{{id: deletedID, op: cdc.Delete, stamp: at(atDelete), others: typing.Unchanged()}})
}

func (r *Rehearsal) resendOldEvents(ctx context.Context) error {
	return r.writeAndExpect(ctx, r.write, upserts(atInsert, samples(0)))
}

func (r *Rehearsal) tryOrdering(ctx context.Context) error {
	var stored, batch []event
	for i, example := range cases.Ordering {
		id := firstExampleID + i
		stored = append(stored, eventsOf(id, example.Stored)...)
		batch = append(batch, eventsOf(id, example.Batch)...)
		if example.Want != "" {
			r.want[id] = row{noteColumn: example.Want}
		}
	}
	if err := r.write(ctx, stored); err != nil {
		return err
	}
	return r.writeAndExpect(ctx, r.write, batch)
}

func (r *Rehearsal) addColumn(ctx context.Context) error {
	added := typing.Field{Name: "added", Type: typing.Type{Kind: typing.Int}}
	if err := r.evolve(ctx, append(firstFields(), added)); err != nil {
		return err
	}
	return r.upsert(ctx, r.write, atNewColumn, rows{newValueID: {added.Name: "42"}})
}

func (r *Rehearsal) merge(ctx context.Context) error {
	err := r.call(ctx, "merge", func() error {
		// A merge without a tick is never put off by a budget.
		_, err := r.streamer.Merge(ctx, r.table, time.Time{})
		return err
	})
	if err != nil {
		return err
	}
	if err := r.expectIn(ctx, ""); err != nil {
		return err
	}
	waiting, err := r.query(ctx, "kafka_offset", destinations.ChangesSuffix)
	if err != nil {
		return err
	}
	if len(waiting.cells) > 0 {
		return fmt.Errorf("%d change(s) still wait after the merge", len(waiting.cells))
	}
	return r.expectIn(ctx, destinations.LiveSuffix)
}

func (r *Rehearsal) writeSmall(ctx context.Context) error {
	return r.upsert(ctx, r.directlyTo(r.Destination), atSmallWrite, samples(2))
}

func (r *Rehearsal) writeBulk(ctx context.Context) (err error) {
	dest := r.Destination
	if r.OpenBulk != nil {
		dest, err = r.OpenBulk()
		if err != nil {
			return err
		}
		defer func() { err = errors.Join(err, dest.Close()) }()
		// A destination learns where a table's side tables are when it describes it.
		err = r.call(ctx, "describe", func() error {
			_, err := dest.Describe(ctx, r.table.Name)
			return err
		})
		if err != nil {
			return err
		}
	}
	batch := samples(3)
	for id := firstBulkID; len(batch) < bulkRows; id++ {
		batch[id] = sampleRow(id)
	}
	return r.upsert(ctx, r.directlyTo(dest), atBulkWrite, batch)
}

// upsert writes whole rows that must win.
func (r *Rehearsal) upsert(ctx context.Context, write writer, position int, batch rows) error {
	for id, values := range batch {
		r.want[id] = values
	}
	return r.writeAndExpect(ctx, write, upserts(position, batch))
}

func (r *Rehearsal) writeAndExpect(ctx context.Context, write writer, events []event) error {
	if err := write(ctx, events); err != nil {
		return err
	}
	return r.expectLatest(ctx)
}

// describeRow names a row in an error.
func describeRow(id int) string {
	if i := id - firstExampleID; i >= 0 && i < len(cases.Ordering) {
		return fmt.Sprintf("the row of example %q", cases.Ordering[i].Name)
	}
	return "row " + strconv.Itoa(id)
}
