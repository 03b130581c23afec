package consumer

import (
	"testing"
	"time"

	"tailrace/internal/metrics"
)

func TestTrendIsOfTheLastMinute(t *testing.T) {
	var history backlogHistory
	for i, step := range []struct {
		behind, written int64
		want            metrics.Trend
		wantCatchUp     float64
	}{
		{behind: 900},
		{behind: 900, want: metrics.FallingBehind}, // nothing is written, so lag grows
		{behind: 900, written: 50, want: metrics.Steady},
		{behind: 1000, written: 60, want: metrics.FallingBehind},
		{behind: 600, written: 500, want: metrics.CatchingUp, wantCatchUp: 120},
		{behind: 200, written: 900, want: metrics.CatchingUp, wantCatchUp: 15},
		{behind: 0, written: 1100},
		{behind: 5, written: 1100},
	} {
		history = history.with(backlogSample{at: time.Unix(30*int64(i), 0), behind: step.behind, written: step.written})
		if got, catchUp := history.trend(); got != step.want || catchUp != step.wantCatchUp {
			t.Errorf("sample %d: got %q and %v s, want %q and %v s", i, got, catchUp, step.want, step.wantCatchUp)
		}
	}
}

func TestAPartitionThatIsNotFetchedHasTheLagOfItsNextRecord(t *testing.T) {
	now := time.Unix(1e9, 0)
	p := &partition{end: 9, behindSince: now.Add(-time.Second)}
	p.next.Offset = 5
	seen := &groupPartition{next: 5, end: 9, oldestUnwritten: now.Add(-time.Hour)}
	if got := p.lag(seen, now); got != time.Hour {
		t.Errorf("got %v", got)
	}
	p.next.Offset = 7
	if got := p.lag(seen, now); got != time.Second {
		t.Errorf("after a write that the overview has not seen, got %v", got)
	}
}

func TestAPartitionIsStuckUntilItsCommitMoves(t *testing.T) {
	var before *groupPartition
	for second, step := range []struct{ commit, end, wantSince int64 }{{5, 5, 0}, {5, 6, 1}, {5, 9, 1}, {5, 9, 1}, {7, 9, 4}} {
		p := &groupPartition{commit: step.commit, next: step.commit, end: step.end}
		p.continueFrom(before, time.Unix(int64(second), 0))
		if got := p.stuckSince.Unix(); got != step.wantSince {
			t.Errorf("at second %d it is stuck since %d, want %d", second, got, step.wantSince)
		}
		before = p
	}
}
