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
	// tableConfirming asks Kafka whether partitions were added, and where the barriers are.
	tableConfirming
	// tableWaiting has only records beyond a barrier, and waits for other partitions to reach it.
	tableWaiting
	// tableWriting writes the oldest batch of its partitions.
	tableWriting
	// tableReplaying runs a replay between two writes.
	tableReplaying
	// tableStartingMerge starts a merge in stream mode, which then runs beside the other states.
	tableStartingMerge
	// tablePaused was stopped by the operator, and tableFailed by a permanent error. Neither holds records.
	tablePaused
	tableFailed
	// tableRestarting passes the gate again: after a pause or a failure, for a rebuild, or with new options.
	tableRestarting
	// tableStopped has written all that it held at shutdown, up to any barrier.
	tableStopped
)

// tableFacts are all that a table's next state depends on.
type tableFacts struct {
	// hasBatches says that records wait before any barrier, and untilDue how much longer their batches may fill.
	hasBatches bool
	untilDue   time.Duration
	// confirmed and unconfirmed say that some of those batches were fetched before, and some after, the last look for barriers.
	confirmed, unconfirmed bool
	// atBarrier says that records wait beyond a barrier, and untilRelist when to list its offsets anew.
	atBarrier   bool
	untilRelist time.Duration
	hasReplay   bool
	// lastWork is tableWriting or tableReplaying, whichever the table did last.
	lastWork tableState
	// pause is how much longer the destination wants no write.
	pause    time.Duration
	draining bool
	// awaitsMerge says that changes wait for a merge and none is running, and untilMerge when it is due.
	awaitsMerge bool
	untilMerge  time.Duration

	paused, failed, needsRestart bool
}

// next is the one transition function of a table. The worker calls it whenever it is woken or has
// finished some work. A positive timer says when to call it again, even if nothing has happened.
func (s tableState) next(facts tableFacts) (next tableState, timer time.Duration) {
	mayNotWrite := facts.paused || facts.failed || facts.needsRestart
	switch {
	case s == tableStopped || mayNotWrite && facts.draining:
		return tableStopped, 0
	case facts.paused:
		return tablePaused, 0
	case facts.failed:
		return tableFailed, 0
	case facts.needsRestart:
		return tableRestarting, 0
	}

	next, timer = s.nextForBatches(facts)
	switch {
	case !facts.awaitsMerge || facts.draining || next == tableStopped:
		return next, timer
	case facts.untilMerge <= 0:
		return tableStartingMerge, 0
	case next == tableIdle || facts.untilMerge < timer:
		return next, facts.untilMerge
	}
	return next, timer
}

// nextForBatches is next for a table that needs no merge.
func (s tableState) nextForBatches(facts tableFacts) (next tableState, timer time.Duration) {
	// Replays and writes alternate, so that neither starves the other.
	writeGoesFirst := facts.hasBatches && facts.lastWork == tableReplaying
	// What arrived during a confirmation is left for the next write, so that this one is not put off for ever.
	justConfirmed := s == tableConfirming && facts.confirmed
	write := tableWriting
	if facts.unconfirmed && !justConfirmed {
		write = tableConfirming
	}
	hasWork := facts.hasBatches || facts.hasReplay
	switch {
	case facts.draining && facts.hasBatches:
		return write, 0
	case facts.draining:
		return tableStopped, 0
	case facts.atBarrier && facts.untilRelist <= 0:
		return tableConfirming, 0
	case facts.atBarrier && !hasWork:
		return tableWaiting, facts.untilRelist
	case !hasWork:
		return tableIdle, 0
	case facts.pause > 0:
		return tableThrottled, facts.pause
	case facts.hasReplay && writeGoesFirst:
		return write, 0
	case facts.hasReplay:
		return tableReplaying, 0
	case facts.untilDue > 0:
		return tableFilling, facts.untilDue
	}
	return write, 0
}
