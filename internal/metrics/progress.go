package metrics

import "time"

// Progress is how far the whole group has written a table, whoever owns its partitions.
type Progress struct {
	LagSeconds    float64 `json:"lag_seconds"`
	RecordsBehind int64   `json:"records_behind"`
	// StuckSeconds is the longest that a partition has been seen with unwritten records and no new commit.
	StuckSeconds float64 `json:"stuck_seconds"`
	// Trend is empty while nothing is behind, and until the backlog has been seen twice.
	Trend Trend `json:"trend,omitempty"`
	// CatchUpSeconds is how long the backlog will last at its present rate. It is set only with CatchingUp.
	CatchUpSeconds float64 `json:"catch_up_seconds,omitempty"`
	// NewestWritten is the Kafka timestamp of the newest record that has been written.
	NewestWritten time.Time `json:"newest_written,omitzero"`
}

// Trend says where a table's backlog is going.
type Trend string

// The trends.
const (
	CatchingUp Trend = "catching-up"
	// Steady tables write as many records as arrive.
	Steady Trend = "steady"
	// FallingBehind tables write fewer records than arrive, or none.
	FallingBehind Trend = "falling-behind"
)
