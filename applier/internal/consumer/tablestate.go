package consumer

import "time"

// tableState is what a table's worker is doing.
type tableState uint8

const (
	// tableIdle has nothing to write.
	tableIdle tableState = iota
	// tableFilling lets its batches grow until the oldest is due.
	tableFilling
	// tableThrottled has work, and waits because the destination asked for a pause.
	tableThrottled
	// tableWriting writes the oldest batch of its partitions.
	tableWriting
	// tableReplaying runs a replay between two writes.
	tableReplaying
	// tableStopped has written all that it held at shutdown.
	tableStopped
)

// tableFacts are all that a table's next state depends on.
type tableFacts struct {
	// hasBatches says that records wait, and untilDue how much longer their batches may fill.
	hasBatches bool
	untilDue   time.Duration
	hasReplay  bool
	// lastWork is tableWriting or tableReplaying, whichever the table did last.
	lastWork tableState
	// pause is how much longer the destination wants no write.
	pause    time.Duration
	draining bool
}

// next is the one transition function of a table. The worker calls it whenever it is woken or has
// finished some work. A positive timer says when to call it again, even if nothing has happened.
func (s tableState) next(facts tableFacts) (next tableState, timer time.Duration) {
	// Replays and writes alternate, so that neither starves the other.
	writeGoesFirst := facts.hasBatches && facts.lastWork == tableReplaying
	switch {
	case s == tableStopped:
		return tableStopped, 0
	case facts.draining && facts.hasBatches:
		return tableWriting, 0
	case facts.draining:
		return tableStopped, 0
	case !facts.hasBatches && !facts.hasReplay:
		return tableIdle, 0
	case facts.pause > 0:
		return tableThrottled, facts.pause
	case facts.hasReplay && writeGoesFirst:
		return tableWriting, 0
	case facts.hasReplay:
		return tableReplaying, 0
	case facts.untilDue > 0:
		return tableFilling, facts.untilDue
	}
	return tableWriting, 0
}
