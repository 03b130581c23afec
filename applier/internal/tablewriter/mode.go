package tablewriter

import (
	"context"
	"fmt"
	"time"

	"go.uber.org/zap"

	"tailrace/config"
	"tailrace/destinations"
	"tailrace/internal/stream"
	"tailrace/schemaevo"
)

func (env *Environment) streamer(table string) (stream.Streamer, error) {
	streamer, ok := env.Destination.(stream.Streamer)
	if !ok {
		return nil, fmt.Errorf("table %q is to be streamed, but %s has no stream mode: set TAILRACE_WRITE_MODE, or the table's write_mode, to merge",
			table, env.Destination)
	}
	return streamer, nil
}

// CheckWriteMode returns an error if the destination lacks the write mode that the options ask for,
// or cannot use it with its settings.
func (env *Environment) CheckWriteMode(options config.Table) error {
	if options.WriteMode != config.WriteStream {
		return nil
	}
	streamer, err := env.streamer(options.Name)
	if err != nil {
		return err
	}
	return stream.Check(streamer)
}

// streams reports the configured mode. Writes follow the table's stored mode, which may differ for a while.
func (w *Writer) streams() bool { return w.options.WriteMode == config.WriteStream }

// mayHaveChanges reports whether the table is configured for stream mode, or some Writer has found that it
// was ever in that mode. It is safe for concurrent use.
func (w *Writer) mayHaveChanges(t *target) bool {
	_, wasStreamed := w.env.everStreamed.Load(t.name)
	return w.streams() || wasStreamed
}

// NoteStreamed tells all Writers of the table that another instance has streamed it, perhaps since it was
// last described. It is safe for concurrent use.
func (w *Writer) NoteStreamed() {
	for _, t := range w.targets {
		w.env.everStreamed.Store(t.name, true)
	}
}

// switchPause is how long an instance that has switched a table's write mode lets another's switch stand.
// In a rolling update both modes run at once. Without a pause, each would undo the other's switch before that one could write.
const switchPause = 30 * time.Second

func (env *Environment) switchedRecently(table string) bool {
	stored, _ := env.switchedAt.Load(table)
	at, switched := stored.(time.Time)
	return switched && time.Since(at) < switchPause
}

// switchMode puts the described table into the configured write mode. After a switch it returns
// destinations.ErrTableChanged, so that the caller starts over with a new description.
func (w *Writer) switchMode(ctx context.Context, t *target) error {
	isStreamed := t.table.Streaming == schemaevo.Streamed
	if t.table.ID == "" || isStreamed == w.streams() || w.env.switchedRecently(t.name) {
		return nil
	}
	to := schemaevo.FormerlyStreamed
	if w.streams() {
		to = schemaevo.Streamed
	}
	if err := w.carryOut(ctx, t, t.table.Switch(to)); err != nil {
		return err
	}
	w.env.switchedAt.Store(t.name, time.Now())
	w.env.Log.Info("switched the write mode", zap.String("table", t.name), zap.String("to", string(w.options.WriteMode)))
	return fmt.Errorf("the write mode of table %q was switched: %w", t.name, destinations.ErrTableChanged)
}

// reconcileStream refreshes the live view, and merges any changes that are left after a switch to merge mode.
// It does so once for each description of the table.
func (w *Writer) reconcileStream(ctx context.Context, t *target) error {
	if t.isReconciled || t.table.Streaming == schemaevo.NeverStreamed {
		return nil
	}
	streamer, err := w.env.streamer(t.name)
	if err != nil {
		return err
	}
	if err := w.call(ctx, "refresh the live view of", t, func() error { return streamer.RefreshView(ctx, t.table) }); err != nil {
		return err
	}
	// While instances are switched one by one, a partition's last owner may still have appended.
	if t.table.Streaming == schemaevo.FormerlyStreamed {
		if _, err := w.merge(ctx, t, time.Time{}); err != nil {
			return err
		}
	}
	t.isReconciled = true
	return nil
}
