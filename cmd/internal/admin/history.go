package admin

import (
	"context"
	"math"
	"slices"
	"strconv"
	"sync"
	"time"

	"tailrace/internal/metrics"
)

// The history covers five minutes, which take about 2 KB a table.
const (
	sampleEvery = 2 * time.Second
	samplesKept = 150
)

// history is the recent past of lag and throughput, so that the page has plots when it opens.
// Its zero value is empty, and it is safe for concurrent use.
type history struct {
	mu     sync.Mutex
	times  []int64
	all    trace
	tables map[string]*trace
}

// trace has a sample for each of the latest times. A table that appeared later has fewer samples.
type trace struct {
	Lag      []sample `json:"lag_seconds"`
	GroupLag []sample `json:"group_lag_seconds"`
	Rate     []sample `json:"events_per_second"`
	// events is the count at the latest sample.
	events int64
}

// sample is NaN if the value was unknown.
type sample float32

func newSample(value float64) sample { return sample(math.Round(value*100) / 100) }

func (s sample) MarshalJSON() ([]byte, error) {
	if math.IsNaN(float64(s)) {
		return []byte("null"), nil
	}
	return strconv.AppendFloat(nil, float64(s), 'f', -1, 32), nil
}

// plots is the answer of /v1/history.
type plots struct {
	// Times are in Unix milliseconds.
	Times  []int64          `json:"times"`
	All    trace            `json:"all"`
	Tables map[string]trace `json:"tables"`
}

// follow samples status until ctx ends.
func (h *history) follow(ctx context.Context, status func() metrics.Status) {
	ticker := time.NewTicker(sampleEvery)
	defer ticker.Stop()
	for {
		select {
		case <-ctx.Done():
			return
		case <-ticker.C:
			h.add(status())
		}
	}
}

func (h *history) add(s metrics.Status) {
	h.mu.Lock()
	defer h.mu.Unlock()
	previous := s.Started
	if len(h.times) > 0 {
		previous = time.UnixMilli(h.times[len(h.times)-1])
	}
	elapsed := s.Now.Sub(previous)
	if elapsed <= 0 { // the clock was set back
		elapsed = sampleEvery
	}
	h.times = keepLatest(h.times, s.Now.UnixMilli())

	var worstLag, worstGroupLag float64
	var events int64
	tables := make(map[string]*trace, len(s.Tables))
	for _, t := range s.Tables {
		past := h.tables[t.Name]
		if past == nil {
			past = &trace{}
		}
		groupLag := math.NaN()
		if t.Group != nil {
			groupLag = t.Group.LagSeconds
			worstGroupLag = max(worstGroupLag, groupLag)
		}
		past.add(t.LagSeconds, groupLag, t.Events.Total(), elapsed)
		tables[t.Name] = past
		worstLag = max(worstLag, t.LagSeconds)
		events += t.Events.Total()
	}
	h.tables = tables
	if !s.GroupKnown {
		worstGroupLag = math.NaN()
	}
	h.all.add(worstLag, worstGroupLag, events, elapsed)
}

func (t *trace) add(lag, groupLag float64, events int64, elapsed time.Duration) {
	t.Lag = keepLatest(t.Lag, newSample(lag))
	t.GroupLag = keepLatest(t.GroupLag, newSample(groupLag))
	t.Rate = keepLatest(t.Rate, newSample(float64(events-t.events)/elapsed.Seconds()))
	t.events = events
}

func keepLatest[T any](values []T, latest T) []T {
	if values == nil {
		values = make([]T, 0, samplesKept)
	}
	if len(values) == samplesKept {
		values = slices.Delete(values, 0, 1)
	}
	return append(values, latest)
}

// plots copies the whole instance's trace, and those of the named tables that it knows.
func (h *history) plots(names []string) plots {
	h.mu.Lock()
	defer h.mu.Unlock()
	answer := plots{Times: append([]int64{}, h.times...), All: h.all.clone(), Tables: map[string]trace{}}
	for _, name := range names {
		if t := h.tables[name]; t != nil {
			answer.Tables[name] = t.clone()
		}
	}
	return answer
}

func (t *trace) clone() trace {
	return trace{Lag: append([]sample{}, t.Lag...), GroupLag: append([]sample{}, t.GroupLag...), Rate: append([]sample{}, t.Rate...)}
}
