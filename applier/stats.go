package applier

import (
	"context"
	"time"

	"go.uber.org/zap"

	"tailrace/internal/retry"
)

const progressInterval = 10 * time.Second

// Stats counts events by what became of them. An event that is read twice counts twice, and
// replays do not count.
type Stats struct {
	// Applied events changed a row.
	Applied int64
	// Folded events were merged into a later one of the same key.
	Folded int64
	// Stale events lost to what the table already held.
	Stale int64
	// Ignored records are not changes, such as a tombstone after its delete.
	Ignored int64
	// Bad events were dead-lettered or, in a Feed, reported.
	Bad int64

	// Requests and BytesBilled are what the writes cost at a remote warehouse.
	Requests, BytesBilled int64
}

// Total is the number of events that were dealt with.
func (s Stats) Total() int64 { return s.Applied + s.Folded + s.Stale + s.Ignored + s.Bad }

// Stats returns the counts so far.
func (a *Applier) Stats() (s Stats) {
	for _, t := range a.Monitor().Counts().Tables {
		s.Applied += t.Events.Applied
		s.Folded += t.Events.Folded
		s.Stale += t.Events.Stale
		s.Ignored += t.Events.Ignored
		s.Bad += t.Events.DeadLettered
		s.Requests += t.Requests
		s.BytesBilled += t.BytesBilled
	}
	return s
}

// logProgress logs the counts at intervals, when they have changed, until ctx ends.
func (a *Applier) logProgress(ctx context.Context) {
	var logged Stats
	for retry.Sleep(ctx, progressInterval) == nil {
		stats := a.Stats()
		if stats != logged {
			a.logStats("progress", stats)
			logged = stats
		}
	}
}

func (a *Applier) logStats(message string, s Stats) {
	a.env.Log.Info(message, zap.Int64("applied", s.Applied), zap.Int64("folded", s.Folded), zap.Int64("stale", s.Stale),
		zap.Int64("ignored", s.Ignored), zap.Int64("dead_lettered", s.Bad),
		zap.Int64("requests", s.Requests), zap.Int64("bytes_billed", s.BytesBilled))
}
