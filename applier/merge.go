package applier

import (
	"context"
	"errors"
	"fmt"

	"golang.org/x/sync/errgroup"

	"tailrace/applier/internal/tablewriter"
	"tailrace/internal/naming"
)

// concurrentMerges keeps a warehouse busy, so that it need not stay awake for one table after another.
const concurrentMerges = 8

// mergeAll leaves no change waiting in the writers' tables, and returns the first error. One table's
// failure does not keep the others from being merged. A writer may be given more than once.
func mergeAll(ctx context.Context, writers []*tablewriter.Writer) error {
	var merges errgroup.Group
	merges.SetLimit(concurrentMerges)
	started := map[*tablewriter.Writer]bool{}
	for _, writer := range writers {
		if !started[writer] {
			started[writer] = true
			merges.Go(func() error { return writer.MergeAll(ctx) })
		}
	}
	return merges.Wait()
}

// mergeTables merges the tables, whichever member of the group wrote them.
func (a *Applier) mergeTables(ctx context.Context, tables []naming.TableTopics) error {
	var writers []*tablewriter.Writer
	for _, table := range tables {
		writers = append(writers, a.env.NewWriter(a.env.Config.TableFor(table.Topics[0]), tablewriter.BadEventPolicy{}))
	}
	return mergeAll(ctx, writers)
}

// leftBehindError names the tables that a run which has caught up did not wait for. It is nil if there are none.
func leftBehindError(tables []naming.TableTopics, leftBehind map[naming.TableRef]string) error {
	var problems []error
	for _, table := range tables {
		if why, isLeft := leftBehind[table.Ref]; isLeft {
			problems = append(problems, fmt.Errorf("table %q has not caught up, since it %s", table.Options.Name, why))
		}
	}
	return errors.Join(problems...)
}
