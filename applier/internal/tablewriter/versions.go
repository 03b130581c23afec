package tablewriter

import (
	"context"
	"fmt"
	"slices"

	"tailrace/applier/internal/events"
	"tailrace/internal/versions"
	"tailrace/schemaevo"
)

// versionsState is what a Writer knows of its table's view of versions.
type versionsState struct {
	// isFresh says that the view has been refreshed since the tables were last described.
	isFresh bool
	// key is that of the latest event that had one. Only a history without a mirror needs it.
	key []string
}

// RefreshVersions makes the view of versions fit the tables, if the options ask for one.
func (w *Writer) RefreshVersions(ctx context.Context) error {
	return w.startOverOnRace(func() error { return w.refreshVersions(ctx) })
}

// refreshVersions calls the destination only if a table has been described since its last call.
func (w *Writer) refreshVersions(ctx context.Context) error {
	if !w.options.Versions || w.versions.isFresh {
		return nil
	}
	stored, err := w.storeVersions(ctx)
	if err != nil {
		return err
	}
	// Another instance may have changed a table, and stored a newer view than the one that replaced it.
	if stored {
		for _, t := range w.targets {
			t.freshness = cached
		}
		if err := w.refreshDescriptions(ctx); err != nil {
			return err
		}
	}
	w.versions.isFresh = true
	return nil
}

func (w *Writer) storeVersions(ctx context.Context) (stored bool, err error) {
	keeper, keepsVersions := w.env.Destination.(versions.Keeper)
	if !keepsVersions {
		return false, fmt.Errorf("%s cannot show the versions of table %q: set TAILRACE_VERSIONS, or the table's versions, to false",
			w.env.Destination, w.options.Name)
	}
	for _, t := range w.targets {
		if err := w.describe(ctx, t); err != nil {
			return false, err
		}
	}
	history := w.targets[len(w.targets)-1]
	if history.table.Streaming == schemaevo.Streamed {
		if err := w.reconcileStream(ctx, history); err != nil {
			return false, err
		}
	}
	shape := w.versionsShape()
	err = w.call(ctx, "refresh the versions of", history, func() error {
		storedNow, err := keeper.RefreshVersions(ctx, history.table, shape)
		stored = stored || storedNow || err != nil // an attempt that failed may have taken effect
		return err
	})
	return stored, err
}

func (w *Writer) versionsShape() versions.Shape {
	if w.history != nil {
		return versions.Beside(w.history.table, w.main.table)
	}
	key := w.options.Key
	if len(key) == 0 {
		key = w.versions.key
	}
	return versions.Alone(w.main.table, key)
}

// learnKey notes the key of the source's rows, where no mirror stores it.
func (w *Writer) learnKey(written []events.Event) {
	if !w.options.Versions || w.WritesMirror() {
		return
	}
	for i := range slices.Backward(written) {
		e := &written[i]
		if !e.IsPending() || e.Truncate || e.Key.Values == nil {
			continue
		}
		key := events.ColumnNames(e.Key.Shape)
		if !slices.Equal(key, w.versions.key) {
			w.versions = versionsState{key: key}
		}
		return
	}
}
