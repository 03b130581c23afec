package progress

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"maps"
	"time"

	"tailrace/cdc"
	"tailrace/destinations"
	"tailrace/internal/naming"
	"tailrace/internal/stream"
	"tailrace/schemaevo"
)

// maxPlans allows for making the table, switching it to stream mode, and losing a race at each.
const maxPlans = 5

// table is the progress table in the destination, as this instance knows it.
type table struct {
	destination destinations.Destination
	name        string

	// described has no ID until the table is ready for rows, and again after a failure.
	described schemaevo.Table
	// written is what this instance has put into the table itself. shown also has what it appended.
	written, shown map[Key]Row
}

func (t *table) isReady() bool { return t.described.ID != "" }

func (t *table) isStreamed() bool { return t.described.Streaming == schemaevo.Streamed }

// forget has the table described again, and all rows sent again, since someone may have dropped it.
func (t *table) forget() {
	t.described = schemaevo.Table{}
	t.written = map[Key]Row{}
	t.shown = map[Key]Row{}
}

// prepare makes the table if it is missing. It never takes the table out of stream mode, which another group may need.
func (t *table) prepare(ctx context.Context, streamed bool) error {
	if t.isReady() && (t.isStreamed() || !streamed) {
		return nil
	}
	arrival := schemaevo.Arrival{NewID: rand.Text(), Key: []string{fields[0].Name, fields[1].Name}, Fields: fields, Stream: streamed}
	for range maxPlans {
		described, err := t.destination.Describe(ctx, t.name)
		if err != nil {
			return err
		}
		plan, err := schemaevo.Evolve(described, arrival, t.destination.Rules())
		if err != nil {
			return err
		}
		if err := checkTypes(plan.To); err != nil {
			return err
		}
		if plan.Empty() && streamed && described.Streaming != schemaevo.Streamed {
			plan = described.Switch(schemaevo.Streamed)
		}
		if plan.Empty() {
			return t.use(ctx, described)
		}
		err = t.destination.Evolve(ctx, plan)
		lostRace := errors.Is(err, destinations.ErrTableChanged)
		if err != nil && !lostRace {
			return err
		}
	}
	return fmt.Errorf("it is still not as planned after %d changes: stop whatever else is altering it", maxPlans)
}

func checkTypes(planned schemaevo.Table) error {
	for _, field := range fields {
		i := planned.Index(field.Name)
		if i < 0 || planned.Columns[i].Type.Kind != field.Type.Kind {
			return fmt.Errorf("its column %q is not of type %s: drop or rename the table, and Tailrace makes it anew", field.Name, field.Type)
		}
	}
	return nil
}

func (t *table) use(ctx context.Context, described schemaevo.Table) error {
	if described.Streaming == schemaevo.Streamed {
		streamer, err := t.streamer()
		if err != nil {
			return err
		}
		if err := streamer.RefreshView(ctx, described); err != nil {
			return err
		}
	}
	t.described = described
	return nil
}

func (t *table) streamer() (stream.Streamer, error) {
	streamer, ok := t.destination.(stream.Streamer)
	if !ok {
		return nil, fmt.Errorf("it is in stream mode, which %s does not have", t.destination)
	}
	return streamer, nil
}

// write changes the table itself, and returns the pause that the destination asks for. It need not wait for a
// merge: no row builds on an earlier one, and the ordering rule discards the waiting changes that it overtakes.
func (t *table) write(ctx context.Context, rows map[Key]Row, readAt time.Time) (pause time.Duration, err error) {
	batch := destinations.Batch{Table: t.described}
	for key, row := range rows {
		batch.Rows = append(batch.Rows, cdc.Row{Change: row.change(t.described, key, readAt)})
	}
	result, err := t.destination.Write(ctx, batch)
	if err != nil {
		return result.Pause, err
	}
	maps.Copy(t.written, rows)
	maps.Copy(t.shown, rows)
	return result.Pause, nil
}

// append changes only the live view.
func (t *table) append(ctx context.Context, rows map[Key]Row, readAt time.Time) error {
	streamer, err := t.streamer()
	if err != nil {
		return err
	}
	batch := stream.Batch{Table: t.described}
	for key, row := range rows {
		// A merge finds the changes that it took by topic and offset, so no two may have the same.
		change := row.change(t.described, key, readAt)
		change.Stamp.Offset += int64(len(batch.Changes))
		batch.Changes = append(batch.Changes, stream.Change{Topic: naming.ProgressTable, Change: change})
	}
	if _, err := streamer.Append(ctx, batch); err != nil {
		return err
	}
	maps.Copy(t.shown, rows)
	return nil
}

// merge empties the changes table.
func (t *table) merge(ctx context.Context) error {
	streamer, err := t.streamer()
	if err != nil {
		return err
	}
	_, err = streamer.Merge(ctx, t.described, time.Time{})
	return err
}
