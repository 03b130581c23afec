//go:build e2e

package chaos

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"regexp"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"
)

var (
	claimedTime = regexp.MustCompile(`(?m)^\w+ is complete through (\S+Z)`)
	// longAgo makes `tailrace wait` give whatever watermark there is.
	longAgo = time.Unix(1, 0)
)

// claim takes note of a watermark, to which all later reads are held.
func (v *view) claim(watermark time.Time) {
	if watermark.After(v.watermark) {
		v.watermark = watermark
	}
}

func (r *run) readProgress(ctx context.Context, t *table, v *view) error {
	query := fmt.Sprintf("SELECT %[1]s FROM %s._tailrace_progress WHERE table_name = $1 AND %[1]s IS NOT NULL", v.progressColumn, r.site.name)
	var watermark time.Time
	err := postgres.Pool.QueryRow(ctx, query, t.name).Scan(&watermark)
	refusal, refused := errors.AsType[*pgconn.PgError](err)
	hasNoneYet := errors.Is(err, pgx.ErrNoRows) || refused && refusal.Code == undefinedTable
	if hasNoneYet {
		return nil
	}
	v.claim(watermark)
	return err
}

// checkHistory counts the changes before the watermark in the view's history table.
func (v *view) checkHistory(ctx context.Context, want int, excused []string) error {
	if v.history == "" || want == 0 {
		return nil
	}
	var got int
	query := "SELECT count(*) FROM " + v.history + " WHERE _cdc_commit_ts < $1 AND _cdc_position <> ALL($2)"
	err := postgres.Pool.QueryRow(ctx, query, v.watermark, excused).Scan(&got)
	if err == nil && got != want {
		return fmt.Errorf("%w: %s has %d changes from before the watermark, want %d", errWrong, v.history, got, want)
	}
	return err
}

// wait runs `tailrace wait`, with no way to the database, and returns the watermark that it prints.
func (r *run) wait(ctx context.Context, t *table, through time.Time, timeout time.Duration) (time.Time, error) {
	var stdout, stderr bytes.Buffer
	cmd := r.site.command("127.0.0.1:0", r.fleet.settings, "wait", "--through", through.Format(time.RFC3339Nano), "--timeout", timeout.String(), t.name)
	cmd.Stdout = &stdout
	cmd.Stderr = &stderr
	if err := cmd.Start(); err != nil {
		return time.Time{}, err
	}
	defer context.AfterFunc(ctx, func() { _ = cmd.Process.Kill() })() // it may just have ended
	err := cmd.Wait()
	claim := claimedTime.FindSubmatch(stdout.Bytes())
	if err != nil || claim == nil {
		return time.Time{}, errors.Join(err, fmt.Errorf("wait printed %q:\n%s", &stdout, &stderr))
	}
	return time.Parse(time.RFC3339, string(claim[1]))
}

// checkWait holds the table to the watermark that `tailrace wait` gives once it has reached the time. It needs the table's reading lock.
func (r *run) checkWait(ctx context.Context, t *table, through time.Time, timeout time.Duration) error {
	watermark, err := r.wait(ctx, t, through, timeout)
	if err != nil {
		return err
	}
	return r.checkWatermark(ctx, t, watermark)
}

// checkWatermark holds the table to a watermark. It needs the table's reading lock.
func (r *run) checkWatermark(ctx context.Context, t *table, watermark time.Time) error {
	for _, v := range t.views {
		v.claim(watermark)
	}
	return r.checkViews(ctx, t)
}

// lockTable keeps a mirror from being written until another table's watermark is well ahead, and then checks the mirror's own.
func (r *run) lockTable(ctx context.Context, t *table) error {
	t.operating.Lock()
	defer t.operating.Unlock()
	if _, err := r.wait(ctx, t, longAgo, patience); err != nil {
		return err
	}
	tx, err := postgres.Pool.Begin(ctx)
	if err != nil {
		return missed(err)
	}
	defer func() { _ = tx.Rollback(ctx) }() // it has only the lock to lose
	if _, err := tx.Exec(ctx, "LOCK TABLE "+t.mirror+" IN EXCLUSIVE MODE"); err != nil {
		return missed(err)
	}
	if _, err := r.wait(ctx, r.bulk(), time.Now().Add(time.Second), 3*glimpse); err != nil {
		return missed(err)
	}
	// If the table has gained a partition meanwhile, it has no watermark until the lock ends.
	watermark, err := r.wait(ctx, t, longAgo, glimpse)
	if err != nil {
		return missed(err)
	}
	t.reading.Lock()
	defer t.reading.Unlock()
	if err := r.checkWatermark(ctx, t, watermark); err != nil {
		return err
	}
	return missed(tx.Commit(ctx)) // a crash of the database may have ended the lock early
}

// checkLastWatermark is for when the connector has stopped. The watermark must reach its last commit, and go no further.
func (r *run) checkLastWatermark(ctx context.Context, t *table) {
	last := r.connector.source.lastCommit
	t.reading.Lock()
	defer t.reading.Unlock()
	if err := r.checkWait(ctx, t, last, patience); err != nil {
		r.t.Error(err)
	}
	for _, v := range t.views {
		if !v.watermark.Equal(last) {
			r.t.Errorf("%s has the watermark %s, want the last commit's time %s", v.relation, v.watermark, last)
		}
	}
}
