package consumer

import (
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"tailrace/applier/internal/barrier"
	"tailrace/applier/internal/control"
	"tailrace/applier/internal/events"
	"tailrace/config"
)

// widthOnly is a writer of which only the width is asked.
type widthOnly struct {
	TableWriter
	columns int
}

func (w widthOnly) Width() int { return w.columns }

func (widthOnly) DecodeAhead(*events.Batch) []func() { return nil }

// noRequests is a group whose operators ask nothing.
type noRequests struct{ *control.Store }

func (noRequests) Requests(string) control.Requests { return control.Requests{} }

// idleConsumer starts no worker, and has no client.
func idleConsumer(t *testing.T, settings ...string) *Consumer {
	t.Helper()
	cfg, warnings, err := config.Load(settings)
	if err != nil || len(warnings) > 0 {
		t.Fatal(err, warnings)
	}
	opts := Options{Config: &cfg, Requests: noRequests{}, NewWriter: func(config.Table) TableWriter { return widthOnly{} }}
	c, err := New(t.Context(), opts, func(*Consumer) (Client, error) { return nil, nil })
	if err != nil {
		t.Fatal(err)
	}
	c.membership.state = memberDraining
	return c
}

func TestWideTablesArePolledAFewRecordsAtATime(t *testing.T) {
	c := idleConsumer(t)
	narrow := c.pollLimit()
	c.tableOf("shop.public.orders").writer = widthOnly{columns: 2000}
	wide := c.pollLimit()
	c.buffer.heaviestRecord = 64 << 20
	if narrow != maxPollRecords || wide != 52 || c.pollLimit() != 1 {
		t.Errorf("the limits are %d, %d and %d", narrow, wide, c.pollLimit())
	}
}

func TestCheapWritesComeEarlyUnlessTheIntervalIsChosen(t *testing.T) {
	tableFile := filepath.Join(t.TempDir(), "tables.yaml")
	if err := os.WriteFile(tableFile, []byte("tables:\n  orders:\n    flush_interval: 1m\n"), 0o600); err != nil {
		t.Fatal(err)
	}
	for _, c := range []struct {
		setting         string
		lastWrite, want time.Duration
	}{
		{"DESTINATION=duckdb", time.Millisecond, minFlushAge},
		{"DESTINATION=duckdb", 50 * time.Millisecond, 400 * time.Millisecond},
		{"DESTINATION=duckdb", time.Second, time.Second},
		{"FLUSH_INTERVAL=1s", time.Millisecond, time.Second},
		{"TABLES_FILE=" + tableFile, time.Millisecond, time.Minute},
	} {
		consumer := idleConsumer(t, "TAILRACE_"+c.setting)
		consumer.tableOf("another")
		orders := consumer.tableOf("shop.public.orders")
		orders.lastWriteTook = c.lastWrite
		if got := consumer.flushAge(orders); got != c.want {
			t.Errorf("%+v gives %s", c, got)
		}
	}
}

func TestTableTransitions(t *testing.T) {
	const second, minute = time.Second, time.Minute
	for name, c := range map[string]struct {
		from  tableState
		facts tableFacts
		want  tableState
		timer time.Duration
	}{
		"an idle table awaits its merge":   {tableWriting, tableFacts{awaitsMerge: true, untilMerge: minute}, tableIdle, minute},
		"a merge is due before a batch":    {tableIdle, tableFacts{hasBatches: true, untilDue: minute, awaitsMerge: true, untilMerge: second}, tableFilling, second},
		"a batch is due before a merge":    {tableIdle, tableFacts{hasBatches: true, untilDue: second, awaitsMerge: true, untilMerge: minute}, tableFilling, second},
		"a due merge starts first":         {tableWriting, tableFacts{hasBatches: true, awaitsMerge: true}, tableStartingMerge, 0},
		"a shutdown does not merge":        {tableIdle, tableFacts{awaitsMerge: true, draining: true}, tableStopped, 0},
		"nothing waits":                    {tableWriting, tableFacts{pause: minute}, tableIdle, 0},
		"a young batch fills":              {tableIdle, tableFacts{hasBatches: true, untilDue: second}, tableFilling, second},
		"a due batch is written":           {tableFilling, tableFacts{hasBatches: true}, tableWriting, 0},
		"the destination wants a pause":    {tableWriting, tableFacts{hasBatches: true, pause: minute}, tableThrottled, minute},
		"a replay keeps the pause too":     {tableIdle, tableFacts{hasReplay: true, pause: minute}, tableThrottled, minute},
		"a replay follows a write":         {tableWriting, tableFacts{hasBatches: true, hasReplay: true, lastWork: tableWriting}, tableReplaying, 0},
		"a write follows a replay":         {tableThrottled, tableFacts{hasBatches: true, untilDue: second, hasReplay: true, lastWork: tableReplaying}, tableWriting, 0},
		"replays alone follow each other":  {tableReplaying, tableFacts{hasReplay: true, lastWork: tableReplaying}, tableReplaying, 0},
		"a shutdown waits for nothing":     {tableThrottled, tableFacts{hasBatches: true, untilDue: second, pause: minute, draining: true}, tableWriting, 0},
		"a shutdown starts no replay":      {tableWriting, tableFacts{hasReplay: true, draining: true}, tableStopped, 0},
		"a due batch is confirmed first":   {tableFilling, tableFacts{hasBatches: true, confirmed: true, unconfirmed: true}, tableConfirming, 0},
		"a young batch is not confirmed":   {tableIdle, tableFacts{hasBatches: true, unconfirmed: true, untilDue: second}, tableFilling, second},
		"a write follows a confirmation":   {tableConfirming, tableFacts{hasBatches: true, confirmed: true, unconfirmed: true}, tableWriting, 0},
		"a shutdown confirms too":          {tableFilling, tableFacts{hasBatches: true, unconfirmed: true, draining: true}, tableConfirming, 0},
		"a barrier is waited at":           {tableWriting, tableFacts{atBarrier: true, untilRelist: second}, tableWaiting, second},
		"other partitions go on to it":     {tableWaiting, tableFacts{hasBatches: true, atBarrier: true, untilRelist: second}, tableWriting, 0},
		"a long wait lists it anew":        {tableWaiting, tableFacts{atBarrier: true}, tableConfirming, 0},
		"a shutdown leaves what it holds":  {tableWaiting, tableFacts{atBarrier: true, draining: true}, tableStopped, 0},
		"a stopped table does not restart": {tableStopped, tableFacts{hasBatches: true}, tableStopped, 0},
	} {
		got, timer := c.from.next(c.facts)
		if got != c.want || timer != c.timer {
			t.Errorf("%s: got state %d and timer %s, want %d and %s", name, got, timer, c.want, c.timer)
		}
	}
}

func TestPartitionTransitions(t *testing.T) {
	state := partitionFetching
	for i, step := range []struct {
		event partitionEvent
		want  partitionState
	}{
		{bufferFull, partitionPaused}, {bufferHasRoom, partitionFetching}, {bufferFull, partitionPaused},
		{queueDropped, partitionHeld}, {bufferHasRoom, partitionHeld}, {holdEnded, partitionRewinding},
		{bufferHasRoom, partitionRewinding}, {rewound, partitionPaused}, {bufferHasRoom, partitionFetching},
		{takenAway, partitionLeaving}, {rewound, partitionLeaving}, {bufferHasRoom, partitionLeaving}, {bufferFull, partitionLeaving},
	} {
		state = state.after(step.event)
		if state != step.want {
			t.Fatalf("step %d gives state %d, want %d", i, state, step.want)
		}
	}
}

func TestASplitAtABarrierDoesNotHideThatRowsAreWiderThanCounted(t *testing.T) {
	const records, counted, width = 10_000, 16, 1000
	c := idleConsumer(t)
	orders := c.tableOf("orders")
	orders.writer = widthOnly{columns: width}
	orders.orders["orders"] = &topicOrder{limits: barrier.NewLimits([]barrier.Offsets{{records - 1, 1}}, barrier.Offsets{0, 0})}
	p := &partition{table: orders}
	p.Topic = "orders"
	for offset := range int64(records) {
		c.hold(orders, p.openBatch(time.Now()).Add(&kgo.Record{Offset: offset}, counted))
	}
	held := c.buffer.held

	c.splitAtBarrier(p)
	if allowed := c.maxColumns(p.queue[0]); len(p.queue) != 2 || allowed >= width || c.buffer.held != held {
		t.Errorf("%d batches hold %d bytes, after %d, and the first may have %d columns", len(p.queue), c.buffer.held, held, allowed)
	}
}
