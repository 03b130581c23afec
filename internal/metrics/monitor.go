package metrics

import (
	"cmp"
	"maps"
	"slices"
	"sort"
	"sync"
	"time"

	"github.com/prometheus/client_golang/prometheus"
)

// Monitor gathers an instance's counts. It is safe for concurrent use.
type Monitor struct {
	endToEnd, toKafka, toWarehouse prometheus.Histogram
	flushEvents, flushBytes        prometheus.Histogram
	flushSeconds                   *prometheus.HistogramVec

	mu      sync.Mutex
	base    Status
	tables  map[string]*Table
	present func(*Status)
}

// NewMonitor returns a Monitor with nothing counted.
func NewMonitor(group, destination string, bufferLimit int64) *Monitor {
	options := func(name, help string, buckets []float64) prometheus.HistogramOpts {
		return prometheus.HistogramOpts{Name: prefix + name, Help: help, Buckets: buckets}
	}
	histogram := func(name, help string, buckets []float64) prometheus.Histogram {
		return prometheus.NewHistogram(options(name, help, buckets))
	}
	latency := []float64{.05, .1, .25, .5, 1, 1.5, 2, 3, 5, 10, 15, 30, 60, 120, 300, 900, 3600}
	return &Monitor{
		endToEnd:    histogram("end_to_end_latency_seconds", "From an event's commit at the source to its write.", latency),
		toKafka:     histogram("source_to_kafka_latency_seconds", "From an event's commit at the source to its Kafka timestamp.", latency),
		toWarehouse: histogram("kafka_to_warehouse_latency_seconds", "From an event's Kafka timestamp to its write.", latency),
		flushEvents: histogram("flush_events", "Records in a flush.", prometheus.ExponentialBuckets(1, 4, 10)),
		flushBytes:  histogram("flush_bytes", "A flush's share of the buffer.", prometheus.ExponentialBuckets(1<<10, 4, 10)),
		flushSeconds: prometheus.NewHistogramVec(options("flush_duration_seconds", "From decoding a flush to the end of its write, retries included.",
			[]float64{.025, .1, .25, 1, 2.5, 5, 15, 60}), []string{"table"}),
		base:   Status{Started: time.Now().UTC(), Group: group, Destination: destination, BufferLimitBytes: bufferLimit},
		tables: map[string]*Table{},
	}
}

// Count lets update change the named table's counts.
func (m *Monitor) Count(table string, update func(*Table)) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.tables[table] == nil {
		m.tables[table] = new(newTable(table))
	}
	update(m.tables[table])
}

// AddTable starts the counts of a table that the instance has been given.
func (m *Monitor) AddTable(table string) { m.Count(table, func(*Table) {}) }

// TableCount is the number of tables that the instance has had since it started.
func (m *Monitor) TableCount() int {
	m.mu.Lock()
	defer m.mu.Unlock()
	return len(m.tables)
}

func newTable(name string) Table {
	return Table{Name: name, State: Elsewhere, Topics: []string{}, Partitions: []Partition{}, Reasons: map[string]int64{}}
}

// CountKafkaRetry counts a request to Kafka that is tried again.
func (m *Monitor) CountKafkaRetry() {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.base.KafkaRetries++
}

// ObserveFlush records a flush that has succeeded.
func (m *Monitor) ObserveFlush(table string, events int, bytes int64, took time.Duration) {
	m.flushEvents.Observe(float64(events))
	m.flushBytes.Observe(float64(bytes))
	m.flushSeconds.WithLabelValues(validLabel(table)).Observe(took.Seconds())
}

// ObserveEvent records an event's three times, in Unix microseconds. One that is unknown is 0 or less.
func (m *Monitor) ObserveEvent(committed, produced, written int64) {
	observe := func(leg prometheus.Histogram, from, to int64) {
		if from > 0 && to > 0 {
			leg.Observe(float64(max(to-from, 0)) / 1e6) // three machines' clocks may disagree
		}
	}
	observe(m.endToEnd, committed, written)
	observe(m.toKafka, committed, produced)
	observe(m.toWarehouse, produced, written)
}

// Present registers fill, which adds the current state, such as lag, to each Status.
// That state is not kept, so the series of a partition disappear when another instance takes it.
func (m *Monitor) Present(fill func(*Status)) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.present = fill
}

// Counts returns a copy of what has been counted, without the present state.
func (m *Monitor) Counts() Status {
	m.mu.Lock()
	defer m.mu.Unlock()
	s := m.base
	s.Now = time.Now().UTC()
	s.Tables = make([]Table, 0, len(m.tables))
	s.Heartbeats = []Heartbeat{}
	for _, name := range slices.Sorted(maps.Keys(m.tables)) {
		t := *m.tables[name]
		t.Reasons = maps.Clone(t.Reasons)
		s.Tables = append(s.Tables, t)
	}
	return s
}

// Status returns the counts and the present state.
func (m *Monitor) Status() Status {
	s := m.Counts()
	m.mu.Lock()
	fill := m.present
	m.mu.Unlock()
	if fill == nil {
		s.NotReady = "it is not consuming yet"
	} else {
		fill(&s)
	}
	s.Ready = s.NotReady == ""
	for i := range s.Tables {
		s.Tables[i].State = stateOf(&s.Tables[i], &s)
	}
	return s
}

// Table returns the named table, adding it if need be. The pointer is valid until the next call.
func (s *Status) Table(name string) *Table {
	at, found := searchTables(s.Tables, name)
	if !found {
		s.Tables = slices.Insert(s.Tables, at, newTable(name))
	}
	return &s.Tables[at]
}

// List adds those of the named tables that are missing, as OnlyListed. The names must be distinct.
func (s *Status) List(names []string) {
	known := len(s.Tables)
	s.Tables = slices.Grow(s.Tables, max(len(names)-known, 0))
	for _, name := range names {
		if _, found := searchTables(s.Tables[:known], name); !found {
			t := newTable(name)
			t.OnlyListed = true
			s.Tables = append(s.Tables, t)
		}
	}
	if len(s.Tables) > known {
		sort.Slice(s.Tables, func(i, j int) bool { return s.Tables[i].Name < s.Tables[j].Name })
	}
}

// searchTables goes by index, as List's sort does. A Table is too large to copy for each comparison.
func searchTables(tables []Table, name string) (at int, found bool) {
	return sort.Find(len(tables), func(i int) int { return cmp.Compare(name, tables[i].Name) })
}
