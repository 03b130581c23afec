package consumer

import (
	"slices"
	"time"

	"tailrace/internal/metrics"
)

// trendWindow is the time over which a backlog is judged to grow or shrink.
const trendWindow = time.Minute

// backlogSample adds up the offsets of a table's partitions at one moment.
type backlogSample struct {
	at              time.Time
	behind, written int64
}

// backlogHistory has the samples of the last trendWindow, oldest first. It is empty while nothing is behind.
type backlogHistory []backlogSample

func (h backlogHistory) with(latest backlogSample) backlogHistory {
	if latest.behind == 0 {
		return nil
	}
	for len(h) > 1 && latest.at.Sub(h[0].at) > trendWindow {
		h = h[1:]
	}
	return append(slices.Clone(h), latest)
}

// trend says where the backlog is going and, if it shrinks, how long it will last at that rate.
func (h backlogHistory) trend() (trend metrics.Trend, catchUpSeconds float64) {
	if len(h) < 2 {
		return "", 0
	}
	first := h[0]
	last := h[len(h)-1]
	shrunkBy := first.behind - last.behind
	switch {
	case shrunkBy > 0:
		return metrics.CatchingUp, last.at.Sub(first.at).Seconds() * float64(last.behind) / float64(shrunkBy)
	case shrunkBy == 0 && last.written > first.written:
		return metrics.Steady, 0
	}
	return metrics.FallingBehind, 0
}
