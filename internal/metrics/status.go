// Package metrics keeps what an instance knows of its own work, and shows it as a status document
// and as Prometheus series. Neither holds row values.
package metrics

import "time"

// Status is an instance at one moment. It is the answer of /v1/status.
type Status struct {
	Now     time.Time `json:"now"`
	Started time.Time `json:"started"`
	// NotReady says why the instance is not consuming. It is empty when it is.
	NotReady         string      `json:"not_ready,omitempty"`
	Ready            bool        `json:"ready"`
	Group            string      `json:"group"`
	Destination      string      `json:"destination"`
	BufferBytes      int64       `json:"buffer_bytes"`
	BufferLimitBytes int64       `json:"buffer_limit_bytes"`
	KafkaRetries     int64       `json:"kafka_retries"`
	Tables           []Table     `json:"tables"`
	Heartbeats       []Heartbeat `json:"heartbeats"`
	// DeadLettersKnown is false until the dead-letter topic has been read, and while it cannot be.
	DeadLettersKnown bool `json:"dead_letters_known"`
	// GroupKnown says that Tables has all the group's tables, as Kafka has just told them.
	GroupKnown bool `json:"group_known"`
	// KafkaProblem says why Kafka has not. It is empty before the first attempt has ended.
	KafkaProblem string `json:"kafka_problem,omitempty"`
}

// State is how a table is doing. Monitor.Status decides it.
type State string

// The states.
const (
	Idle     State = "idle"
	Flowing  State = "flowing"
	Retrying State = "retrying"
	// Throttled tables wait between writes, to stay within the warehouse's quota or budget.
	Throttled State = "throttled"
	// Paused tables were stopped by the operator, and Failed ones by a permanent error.
	Paused State = "paused"
	Failed State = "failed"
	// Behind tables have more lag than their limit. Stalled ones have not been written for that long either.
	Behind  State = "behind"
	Stalled State = "stalled"
	// Elsewhere is the state of a table that keeps up, and of which this instance owns no partition.
	Elsewhere State = "elsewhere"
	// Unknown is the state of a table whose lag Kafka does not tell.
	Unknown State = "unknown"
)

// Table is one mirror. Its counts are this instance's since it started, except Pending and
// NeedSnapshot, which are the whole group's.
type Table struct {
	Name       string      `json:"name"`
	Tier       int         `json:"tier"`
	State      State       `json:"state"`
	LagSeconds float64     `json:"lag_seconds"`
	Partitions []Partition `json:"partitions"`
	Events     Events      `json:"events"`
	// Reasons breaks Events.DeadLettered down.
	Reasons       map[string]int64 `json:"dead_lettered_by_reason"`
	Pending       int              `json:"dead_letters_pending"`
	NeedSnapshot  int              `json:"dead_letters_needing_snapshot"`
	Replays       Replays          `json:"replays"`
	Retries       int64            `json:"retries"`
	SchemaChanges int64            `json:"schema_changes"`
	MissingToast  int64            `json:"rows_missing_toast"`
	Replaced      int64            `json:"values_replaced"`
	Requests      int64            `json:"warehouse_requests"`
	BytesBilled   int64            `json:"bytes_billed"`
	PauseSeconds  float64          `json:"pause_seconds"`
	LastWrite     time.Time        `json:"last_write,omitzero"`
	LastError     string           `json:"last_error,omitempty"`
	LastErrorAt   time.Time        `json:"last_error_at,omitzero"`
	// Paused, Rebuilding and Failure hold for the whole group. Failure has the cause and the remedy.
	Paused     bool   `json:"paused"`
	Rebuilding bool   `json:"rebuilding"`
	Failure    string `json:"failure,omitempty"`
	// RowsToPrune counts the rows that this instance found missing from the table's latest snapshot.
	RowsToPrune int64 `json:"rows_to_prune"`
	// BudgetTooLow says that the backlog in Kafka keeps growing, because of the pauses between writes.
	BudgetTooLow bool `json:"budget_too_low"`
	// Stream is nil in merge mode.
	Stream *Stream `json:"stream,omitempty"`
	// Merges counts those that applied changes, in stream mode.
	Merges    int64     `json:"merges"`
	LastMerge time.Time `json:"last_merge,omitzero"`

	// Every change that the source committed before CompleteThrough is in the table, or is a dead letter.
	// LiveThrough says the same of the live view. Both hold for the whole group, and are zero while unknown.
	CompleteThrough time.Time `json:"complete_through,omitzero"`
	LiveThrough     time.Time `json:"live_through,omitzero"`

	// Topics are all that feed the table.
	Topics []string `json:"topics"`
	// Group is nil while it is unknown. LagSeconds and Partitions cover only what this instance owns.
	Group           *Progress `json:"group,omitempty"`
	LagLimitSeconds float64   `json:"lag_limit_seconds"`
	// FlushInterval and IsRetrying go into State.
	FlushInterval time.Duration `json:"-"`
	IsRetrying    bool          `json:"-"`
	// OnlyListed says that this instance has had nothing to do with the table, and so has no counts for it.
	OnlyListed bool `json:"-"`
}

// Stream is the state of a table in stream mode, on an instance that owns some of its partitions.
type Stream struct {
	// MergeLagSeconds is the age of the oldest waiting change that this instance knows of, or 0.
	MergeLagSeconds      float64 `json:"merge_lag_seconds"`
	MergeIntervalSeconds float64 `json:"merge_interval_seconds"`
	// MergePauseSeconds is the wait after the last merge that the warehouse's budget asked for.
	MergePauseSeconds float64 `json:"merge_pause_seconds"`
	// NextMerge is zero while no change waits. It is in the past while a merge runs.
	NextMerge time.Time `json:"next_merge,omitzero"`
}

// Events counts events by outcome.
type Events struct {
	Applied      int64 `json:"applied"`
	Folded       int64 `json:"folded"`
	Stale        int64 `json:"stale"`
	Ignored      int64 `json:"ignored"`
	DeadLettered int64 `json:"dead_lettered"`
}

// Total is the number of events that were dealt with.
func (e Events) Total() int64 { return e.Applied + e.Folded + e.Stale + e.Ignored + e.DeadLettered }

// Add counts more events.
func (e *Events) Add(more Events) {
	e.Applied += more.Applied
	e.Folded += more.Folded
	e.Stale += more.Stale
	e.Ignored += more.Ignored
	e.DeadLettered += more.DeadLettered
}

// Replays counts replayed dead letters by outcome.
type Replays struct {
	Applied int64 `json:"applied"`
	Stale   int64 `json:"stale"`
	Failed  int64 `json:"failed"`
}

// Partition is one that this instance owns.
type Partition struct {
	Topic     string `json:"topic"`
	Partition int32  `json:"partition"`
	// Behind counts the offsets between what has been written and the end of the partition.
	Behind int64 `json:"records_behind"`
}

// Heartbeat is a connector's heartbeat topic.
type Heartbeat struct {
	Topic      string  `json:"topic"`
	AgeSeconds float64 `json:"age_seconds"`
}
