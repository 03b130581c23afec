//go:build e2e

package chaos

import (
	"context"
	"fmt"
	"sync/atomic"
	"time"
)

// load is how many changes the source makes.
type load struct {
	changes, perSecond int64
	// bulkPercent go to the bulk table alone. All tables share the rest.
	bulkPercent int
}

// stream sends changes until ctx ends. It slows down while the bulk table is far behind, so that the faults
// meet fresh events on a slow machine too, and once it has sent enough.
func (r *run) stream(ctx context.Context, l load) error {
	var lag atomic.Int64
	go func() {
		for pause(ctx, 250*time.Millisecond) {
			if behind, err := r.recordsBehind(ctx, r.bulk(), r.connector.endsOf(r.bulk())); err == nil {
				lag.Store(behind)
			}
		}
	}()
	c := r.connector
	for last := time.Now(); pause(ctx, 50*time.Millisecond); {
		burst := l.perSecond * min(time.Since(last).Milliseconds(), 500) / 1000
		last = time.Now()
		if lag.Load() > 8*l.perSecond || c.changes.Load() > l.changes {
			burst /= 5
		}
		err := c.round(ctx, func() {
			for range burst {
				t := r.bulk()
				if c.source.random.IntN(100) >= l.bulkPercent {
					t = r.tables[c.source.random.IntN(len(r.tables))]
				}
				c.publish(t, applied, t.source.next()...)
			}
		})
		if err != nil && ctx.Err() == nil {
			return err
		}
	}
	return nil
}

// recordsBehind counts the table's records before the ends that the group has not committed.
func (r *run) recordsBehind(ctx context.Context, t *table, ends map[int32]int64) (records int64, err error) {
	commits, err := r.commitsOf(ctx, t)
	for partition, end := range ends {
		records += max(0, end-commits[partition].At)
	}
	return records, err
}

// catchUp waits until the group has committed all that the broker has of the table now.
func (r *run) catchUp(ctx context.Context, t *table) error {
	ends := r.connector.endsOf(t)
	return await(ctx, patience, t.name+" to catch up", func(ctx context.Context) error {
		behind, err := r.recordsBehind(ctx, t, ends)
		if err == nil && behind > 0 {
			return fmt.Errorf("it is %d records behind", behind)
		}
		return err
	})
}
