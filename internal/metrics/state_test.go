package metrics

import (
	"testing"
	"time"
)

func TestStateGoesByTierIntervalAndPause(t *testing.T) {
	now := time.Unix(1e9, 0)
	for _, c := range []struct {
		name       string
		tier       int
		interval   time.Duration
		lag, stuck float64
		amend      func(*Table, *Status)
		want       State
	}{
		{name: "caught up", want: Idle},
		{name: "just written", amend: func(t *Table, _ *Status) { t.LastWrite = now }, want: Flowing},
		{name: "at the limit", lag: 60, stuck: 60, want: Flowing},
		{name: "over the limit", lag: 61, want: Behind},
		{name: "a hung write", lag: 10800, stuck: 61, want: Stalled},
		{name: "tier 2 within its limit", tier: 2, lag: 900, stuck: 900, want: Flowing},
		{name: "tier 2 over its limit", tier: 2, lag: 901, stuck: 100, want: Behind},
		{name: "filling a long interval", interval: time.Hour, lag: 3700, stuck: 3700, want: Flowing},
		{name: "two intervals missed", interval: time.Hour, lag: 7300, stuck: 7300, want: Stalled},
		{name: "a short pause", lag: 20, amend: func(t *Table, _ *Status) { t.PauseSeconds = 30 }, want: Throttled},
		{name: "within a long pause", lag: 600, stuck: 600, amend: func(t *Table, _ *Status) { t.PauseSeconds = 600 }, want: Behind},
		{name: "past a long pause", lag: 700, stuck: 700, amend: func(t *Table, _ *Status) { t.PauseSeconds = 600 }, want: Stalled},
		{name: "retrying", lag: 700, stuck: 700, amend: func(t *Table, _ *Status) { t.IsRetrying = true }, want: Retrying},
		{name: "paused", lag: 700, stuck: 700, amend: func(t *Table, _ *Status) { t.Paused = true }, want: Paused},
		{name: "failed and paused", amend: func(t *Table, _ *Status) { t.Paused, t.Failure = true, "revoked" }, want: Failed},
		{name: "healthy elsewhere", lag: 1, amend: disown, want: Elsewhere},
		{name: "stalled elsewhere", lag: 700, stuck: 700, amend: disown, want: Stalled},
		{name: "Kafka is gone", amend: loseKafka, want: Unknown},
		{name: "Kafka is gone, and old events are in memory", lag: 700, amend: loseKafka, want: Behind},
		{name: "owned before it is listed", amend: func(t *Table, _ *Status) { t.Group, t.Topics = nil, nil }, want: Idle},
		{name: "one partition has no leader", amend: func(t *Table, _ *Status) { t.Group = nil }, want: Unknown},
		{name: "no longer subscribed", amend: func(t *Table, _ *Status) { *t = Table{} }, want: Idle},
	} {
		interval := max(c.interval, time.Second)
		status := Status{Now: now, GroupKnown: true}
		table := Table{
			Topics: []string{"orders"}, Partitions: []Partition{{}}, LagSeconds: c.lag, Group: &Progress{LagSeconds: c.lag, StuckSeconds: c.stuck},
			FlushInterval: interval, LagLimitSeconds: LagLimit(max(c.tier, 1), interval).Seconds(),
		}
		if c.amend != nil {
			c.amend(&table, &status)
		}
		if got := stateOf(&table, &status); got != c.want {
			t.Errorf("%s: got %s, want %s", c.name, got, c.want)
		}
	}
}

func disown(t *Table, _ *Status) {
	t.Partitions = nil
	t.LagSeconds = 0
}

func loseKafka(t *Table, s *Status) {
	t.Group = nil
	s.GroupKnown = false
	s.KafkaProblem = "Kafka is unreachable"
}
