package consumer

import (
	"context"
	"reflect"
	"time"

	"tailrace/applier/internal/control"
	"tailrace/config"
	"tailrace/internal/kafkaconn"
)

// stopGrace is how long a write may go on once its table is to stop. It may be waiting for the very lock that
// the operator wants to deal with.
const stopGrace = 10 * time.Second

// Requests tells what operators have asked of tables. control.Store implements it.
type Requests interface {
	Sync(ctx context.Context) error
	Requests(table string) control.Requests
	Reports() map[kafkaconn.TopicPartition]control.Report
}

// instructions are what a table is to do, as opposed to what its worker is doing. Consumer.mu guards them.
type instructions struct {
	requests control.Requests
	// nextOptions, unless nil, are to replace the table's.
	nextOptions *config.Table
	// version counts the changes to both, and seenVersion is the one that the worker last acted on.
	version, seenVersion int
	// doneSerial is that of the latest request which the worker has carried out.
	doneSerial int64
}

// areNew reports whether the instructions have changed since the worker last acted on them.
func (i instructions) areNew() bool { return i.version != i.seenVersion }

// refreshRequests reads the latest requests from Kafka. It gives up silently, since a background loop reads them
// every second anyway.
func (c *Consumer) refreshRequests(ctx context.Context) {
	const timeout = 3 * time.Second
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	if c.opts.Requests.Sync(ctx) == nil {
		c.NoteRequests()
	}
}

// NoteRequests has the workers act on what operators have asked since the last call.
func (c *Consumer) NoteRequests() {
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, t := range c.tables {
		requests := c.opts.Requests.Requests(t.options.Name)
		isNew := requests.Serial != t.instructions.requests.Serial
		t.instructions.requests = requests
		if isNew {
			t.noteNewInstructions()
		}
	}
}

// NoteOptions restarts the tables whose options have changed in the configuration.
func (c *Consumer) NoteOptions() {
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, t := range c.tables {
		options := c.opts.Config.TableFor(t.firstTopic)
		if !reflect.DeepEqual(options, t.wantedOptions()) {
			t.instructions.nextOptions = &options
			t.noteNewInstructions()
		}
	}
}

func (t *table) wantedOptions() config.Table {
	if t.instructions.nextOptions != nil {
		return *t.instructions.nextOptions
	}
	return t.options
}

// noteNewInstructions gives a failed table another try. It needs Consumer.mu.
func (t *table) noteNewInstructions() {
	t.instructions.version++
	t.failure = nil
	mustStop := t.instructions.requests.Paused || t.needsRestart()
	if t.work != nil && mustStop {
		time.AfterFunc(t.graceWithin(stopGrace), t.work.cancel)
	}
	signal(t.wake)
}

// noteInstructionsSeen is called after each transition. It needs Consumer.mu.
func (t *table) noteInstructionsSeen() {
	t.instructions.seenVersion = t.instructions.version
	isStillMerging := t.state == tablePaused && t.cancelMerge != nil
	if t.state != tableRestarting && !isStillMerging {
		t.instructions.doneSerial = t.instructions.requests.Serial
	}
}

// Reports returns what the member has to say of each of its partitions. It leaves out those of a table that is
// restarting, since the outcome is open. An empty report is left out too, unless it replaces a stored one.
func (c *Consumer) Reports(stored map[kafkaconn.TopicPartition]control.Report) map[kafkaconn.TopicPartition]control.Report {
	c.mu.Lock()
	defer c.mu.Unlock()
	reports := map[kafkaconn.TopicPartition]control.Report{}
	for id, p := range c.partitions {
		t := p.table
		if t.state == tableRestarting {
			continue
		}
		report := control.Report{Serial: t.instructions.doneSerial}
		if t.failure != nil {
			report.Failure = t.failure.Error()
		}
		_, isStored := stored[id]
		if isStored || report != (control.Report{}) {
			reports[id] = report
		}
	}
	return reports
}
