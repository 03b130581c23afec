package metrics

import "time"

// The lags above which the alerts in deploy/prometheus fire, unless the flush interval is long.
const (
	tierOneLagLimit   = time.Minute
	lowerTierLagLimit = 15 * time.Minute
)

// LagLimit is the lag above which a table is behind. A healthy table's lag rises to its flush interval
// and then by the time of the write, so the limit is at least two intervals.
func LagLimit(tier int, flushInterval time.Duration) time.Duration {
	limit := tierOneLagLimit
	if tier > 1 {
		limit = lowerTierLagLimit
	}
	return max(limit, 2*flushInterval)
}

// stateOf is the one function that decides a table's state. The status page and the commands only show it.
func stateOf(t *Table, s *Status) State {
	lag := t.LagSeconds
	var stuckSeconds float64
	if t.Group != nil {
		lag = t.Group.LagSeconds
		stuckSeconds = t.Group.StuckSeconds
	}
	isLate := t.LagLimitSeconds > 0 && lag > t.LagLimitSeconds
	isStuck := stuckSeconds > t.LagLimitSeconds+t.PauseSeconds
	isOwned := len(t.Partitions) > 0
	// A table without topics is listed only for its counts or its dead letters.
	isRetired := s.GroupKnown && len(t.Topics) == 0 && !isOwned
	// Until the group's tables have been listed with this one, its owner goes by what it has fetched.
	isNew := isOwned && len(t.Topics) == 0 && s.KafkaProblem == ""
	isLagKnown := t.Group != nil || isNew
	// Writes come and go many times a second. Users are shown what holds over a flush interval.
	wroteLately := s.Now.Sub(t.LastWrite) < t.FlushInterval

	switch {
	case t.Failure != "":
		return Failed
	case t.Paused:
		return Paused
	case isOwned && t.IsRetrying:
		return Retrying
	case isLate && isStuck:
		return Stalled
	case isLate:
		return Behind
	case isRetired:
		return Idle
	case !isLagKnown:
		return Unknown
	case !isOwned:
		return Elsewhere
	case lag > 0 && t.PauseSeconds > t.FlushInterval.Seconds():
		return Throttled
	case lag > 0 || wroteLately:
		return Flowing
	}
	return Idle
}
