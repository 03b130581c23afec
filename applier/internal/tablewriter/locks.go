package tablewriter

import (
	"context"
	"time"

	"tailrace/internal/naming"
)

// lockKind is one of the two locks that a table has within the process. Several Writers may work on a
// table at once: its own, its merger, and that of the search for gaps.
type lockKind uint8

const (
	// rowsLock is held while rows or columns are changed. Take it before callLock.
	rowsLock lockKind = iota
	// callLock keeps a table to one call of Destination at a time. Appends and merges go without it,
	// so that neither they nor reads wait for a merge.
	callLock
)

type lockID struct {
	table naming.TableRef
	kind  lockKind
}

func (env *Environment) withLock(ctx context.Context, table string, kind lockKind, work func() error) error {
	stored, _ := env.locks.LoadOrStore(lockID{naming.RefOf(table), kind}, make(chan struct{}, 1))
	lock, _ := stored.(chan struct{})
	select {
	case lock <- struct{}{}:
		defer func() { <-lock }()
		err := work()
		if err == nil {
			env.lastStatement.Store(time.Now())
		}
		return err
	case <-ctx.Done():
		return ctx.Err()
	}
}

// LastStatement is when a call to the destination last succeeded, or zero. Appends do not count, since they
// take no lock and need no running warehouse.
func (env *Environment) LastStatement() time.Time {
	at, _ := env.lastStatement.Load().(time.Time)
	return at
}
