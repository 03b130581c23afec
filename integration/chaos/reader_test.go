//go:build e2e

package chaos

import (
	"context"
	"errors"
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"
	"github.com/twmb/franz-go/pkg/kadm"
)

const (
	readsChecked      = "reads checked"
	readsWithWaiting  = "reads of a live view with changes waiting"
	watermarksChecked = "watermarks checked"

	undefinedTable = "42P01"
)

// errWrong marks what a read has found, as opposed to a read that failed.
var errWrong = errors.New("wrong result")

// view is a mirror or its live view, with what a reader may see there.
type view struct {
	relation string
	// history is the history table that goes with it, if there is one.
	history string
	// progressColumn has its watermark in the progress table.
	progressColumn string
	versions       *versions
	// watermark is the highest that was claimed, and checked the highest that a read was held to. The table's reading lock guards them.
	watermark, checked time.Time
}

func newView(t *table, suffix, progressColumn string) *view {
	v := &view{relation: t.mirror + suffix, progressColumn: progressColumn, versions: newVersions(t.softDeletes)}
	if t.hasHistory {
		v.history = t.mirror + historySuffix + suffix
	}
	return v
}

// readThroughout reads the whole table again and again, as an analyst would, and returns an error at the first wrong row.
func (r *run) readThroughout(ctx context.Context, t *table) error {
	for rest := time.Duration(0); pause(ctx, rest); {
		t.reading.Lock()
		started := time.Now()
		err := r.checkViews(ctx, t)
		t.reading.Unlock()
		if err != nil && !errors.Is(err, errMissed) && ctx.Err() == nil {
			return err
		}
		// Most of the machine is left to the instances.
		rest = max(500*time.Millisecond, min(20*time.Since(started), 8*time.Second))
	}
	return nil
}

// awaitReadable returns once the table's freshest view exists, and that of any history.
func awaitReadable(ctx context.Context, t *table) error {
	suffix := strings.TrimPrefix(t.freshest().relation, t.mirror)
	return awaitInStored(ctx, t, t.name+" to be readable", "SELECT to_regclass('%s' || $1) IS NOT NULL", suffix)
}

// commitsOf returns the group's commits for the table. While the broker is down, it soon gives up.
func (r *run) commitsOf(ctx context.Context, t *table) (map[int32]kadm.OffsetResponse, error) {
	ctx, cancel := context.WithTimeout(ctx, 2*time.Second)
	defer cancel()
	commits, err := kafka.Admin.FetchOffsets(ctx, r.site.name)
	return commits[t.topic], errors.Join(err, commits.Error())
}

// checkViews reads each view once. It needs the table's reading lock, and gives errMissed if a fault kept it from reading.
func (r *run) checkViews(ctx context.Context, t *table) error {
	if commits, err := r.commitsOf(ctx, t); err == nil { // otherwise those that are known already must do
		t.freshest().versions.committed(commits)
	}
	ctx, cancel := context.WithTimeout(ctx, 2*glimpse)
	defer cancel()
	for _, v := range t.views {
		wasDropped := t.viewDropped.Load()
		err := r.checkView(ctx, t, v)
		if err == nil {
			continue
		}
		if isExcused(err, wasDropped || t.viewDropped.Load()) {
			r.count("reads that met a crashed database, a lock or a dropped view", 1)
			return missed(err)
		}
		return fmt.Errorf("read %s, with the watermark %s: %w", v.relation, v.watermark.Format(time.RFC3339Nano), err)
	}
	return nil
}

func (r *run) checkView(ctx context.Context, t *table, v *view) error {
	if err := r.readProgress(ctx, t, v); err != nil {
		return err
	}
	changes, excused := v.versions.completeThrough(v.watermark)
	rows, err := readMirror(ctx, v.relation)
	if err != nil {
		return err
	}
	if wrong := v.versions.seen(rows); len(wrong) > 0 {
		return fmt.Errorf("%w for %d keys, such as\n%s", errWrong, len(wrong), strings.Join(wrong[:min(5, len(wrong))], "\n"))
	}
	r.count(readsChecked+" in "+t.name, 1)
	if v.watermark.After(v.checked) {
		if err := v.checkHistory(ctx, changes, excused); err != nil {
			return err
		}
		v.checked = v.watermark
		r.count(watermarksChecked+" in "+t.name, 1)
	}
	if !strings.HasSuffix(v.relation, liveSuffix) {
		return nil
	}
	var changesWait bool
	err = postgres.Pool.QueryRow(ctx, "SELECT EXISTS (SELECT FROM "+t.mirror+changesSuffix+")").Scan(&changesWait)
	if changesWait {
		r.count(readsWithWaiting, 1)
	}
	return err
}

// isExcused reports whether a fault of the test's own explains a failed read.
func isExcused(err error, viewDropped bool) bool {
	refusal, refused := errors.AsType[*pgconn.PgError](err)
	if !refused {
		return !errors.Is(err, errWrong) // the connection was lost
	}
	serverIsDown := strings.HasPrefix(refusal.Code, "57P")
	return serverIsDown || viewDropped && refusal.Code == undefinedTable
}

func readMirror(ctx context.Context, relation string) (map[int]row, error) {
	byKey := map[int]row{}
	return byKey, readRows(ctx, relation, func(id int, got row) error {
		if other, repeated := byKey[id]; repeated {
			return fmt.Errorf("%w: a key has two rows, %+v and %+v", errWrong, other, got)
		}
		byKey[id] = got
		return nil
	})
}

// readRows gives each row in the source's form. It is one statement, so it sees one moment.
func readRows(ctx context.Context, relation string, take func(id int, got row) error) error {
	// The columns change, so the statement cannot be prepared.
	rows, err := postgres.Pool.Query(ctx, "SELECT * FROM "+relation, pgx.QueryExecModeSimpleProtocol)
	if err != nil {
		return err
	}
	defer rows.Close()
	for rows.Next() {
		if err := take(describeCells(rows.FieldDescriptions(), rows.RawValues())); err != nil {
			return err
		}
	}
	return rows.Err()
}

func describeCells(fields []pgconn.FieldDescription, cells [][]byte) (id int, got row) {
	var position, operation, values string
	for i, field := range fields {
		value := string(cells[i])
		switch field.Name {
		case "id":
			id, _ = strconv.Atoi(value) // anything else shows as a wrong row
		case "amount":
			value = strings.TrimRight(value, "0") // a widening adds zeros
		case "_cdc_position":
			position = value + " "
		case "_cdc_op":
			operation = value + " "
		case "_cdc_deleted":
			got.deleted = value == "t"
		}
		if cells[i] != nil && !strings.HasPrefix(field.Name, "_cdc_") {
			values += field.Name + "=" + value + " "
		}
	}
	got.line = position + operation + values
	return id, got
}
