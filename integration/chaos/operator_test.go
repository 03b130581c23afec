//go:build e2e

package chaos

import (
	"context"
	"fmt"
	"net/http"
	"time"
)

// request returns once an instance has confirmed the action.
func (r *run) request(ctx context.Context, t *table, action string) error {
	return r.fleet.call(ctx, http.MethodPost, "/v1/tables/"+t.name+"/"+action, new(struct{}))
}

// pauseTable wants no record that comes during the pause to be committed before the resume.
func (r *run) pauseTable(ctx context.Context, t *table) error {
	t.operating.Lock()
	defer t.operating.Unlock()
	if err := r.request(ctx, t, "pause"); err != nil {
		return err
	}
	var ends map[int32]int64
	if err := r.connector.round(ctx, func() { ends = r.connector.endsOf(t) }); err != nil {
		return err
	}
	pause(ctx, 3*flushInterval)
	commits, fetchErr := r.commitsOf(ctx, t)
	for partition, commit := range commits {
		if commit.At > ends[partition] {
			return fmt.Errorf("partition %d ended at %d when the table was paused, and is committed up to %d", partition, ends[partition], commit.At)
		}
	}
	if err := r.request(ctx, t, "resume"); err != nil {
		return err
	}
	return missed(fetchErr)
}

// mergeTable wants the mirror itself to have all that was committed before the request.
func (r *run) mergeTable(ctx context.Context, t *table) error {
	t.operating.Lock()
	defer t.operating.Unlock()
	commits, err := r.commitsOf(ctx, t)
	if err != nil {
		return missed(err)
	}
	if err := r.request(ctx, t, "merge"); err != nil {
		return err
	}
	t.reading.Lock()
	defer t.reading.Unlock()
	t.views[0].versions.committed(commits)
	return r.checkViews(ctx, t)
}

// rebuildTable wants the table to be whole again as soon as `tailrace wait` succeeds, even for an early time.
func (r *run) rebuildTable(ctx context.Context, t *table) error {
	t.operating.Lock()
	defer t.operating.Unlock()
	t.reading.Lock()
	defer t.reading.Unlock()
	started := time.Now()
	if err := r.request(ctx, t, "rebuild"); err != nil {
		return err
	}
	if err := r.checkWait(ctx, t, longAgo, patience); err != nil {
		return err
	}
	var oldRows int
	if err := postgres.Pool.QueryRow(ctx, "SELECT count(*) FROM "+t.mirror+" WHERE _cdc_written_at < $1", started).Scan(&oldRows); err != nil {
		return missed(err)
	}
	if oldRows > 0 {
		return fmt.Errorf("%d rows were written before the rebuild", oldRows)
	}
	return nil
}
