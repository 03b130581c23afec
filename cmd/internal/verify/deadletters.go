package verify

import (
	"context"
	"fmt"

	"tailrace/dlq"
	"tailrace/internal/kafkaconn"
)

const deadLettersPerPage = 50_000

// requirement says whether an event has to show in the table, once it is committed.
type requirement uint8

const (
	// required is an event that has no dead letter.
	required requirement = iota
	// optional is an event that the table may have or lack, such as an open dead letter.
	optional
	// replayed is a dead letter that was replayed. A later event of its key may have been written
	// first, and then the replay was stale.
	replayed
	// needsSnapshot is a dead letter whose replay was stale, though the row lacks one of its values.
	// It is required, so that the row is reported.
	needsSnapshot
)

// recordID identifies a Kafka record.
type recordID struct {
	kafkaconn.TopicPartition
	offset int64
}

type deadLetterStates struct {
	// beforeRows is the state from before the rows were read. It is empty if there was no dead letter then.
	beforeRows dlq.State
	latest     dlq.State
}

// deadLetters has the states of the dead letters of one table's topics.
type deadLetters struct {
	store  *dlq.Store
	topics []string
	states map[recordID]deadLetterStates
}

// refresh reads the states. The first call must come before the rows are read.
func (d *deadLetters) refresh(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, 5*kafkaTimeout)
	defer cancel()
	firstCall := d.states == nil
	if firstCall {
		d.states = map[recordID]deadLetterStates{}
	}
	for _, topic := range d.topics {
		err := d.eachEntry(ctx, topic, func(entry dlq.Entry) {
			id := recordID{kafkaconn.TopicPartition{Topic: topic, Partition: entry.Partition}, entry.Offset}
			states := d.states[id]
			states.latest = entry.State
			if firstCall {
				states.beforeRows = entry.State
			}
			d.states[id] = states
		})
		if err != nil {
			return fmt.Errorf("list the dead letters: %w", err)
		}
	}
	return nil
}

func (d *deadLetters) eachEntry(ctx context.Context, topic string, visit func(dlq.Entry)) error {
	after := ""
	for {
		entries, next, err := d.store.List(ctx, dlq.Filter{Topic: topic, State: "all"}, after, deadLettersPerPage)
		if err != nil {
			return err
		}
		for _, entry := range entries {
			visit(entry)
		}
		if next == "" {
			return nil
		}
		after = next
	}
}

// requirementOf says whether the event at an offset has to show in the table.
func (d *deadLetters) requirementOf(p *partition, offset int64) requirement {
	states, found := d.states[recordID{p.TopicPartition, offset}]
	switch {
	case !found:
		return required
	case states.beforeRows == dlq.Replayed:
		return replayed
	case states.beforeRows == dlq.NeedsSnapshot:
		return needsSnapshot
	}
	// Even an open dead letter may have been applied: after a crash before the commit its event is
	// tried again, and a mirror keeps an event that its history refuses.
	return optional
}

// isOpen reports whether the event at an offset was waiting for a replay before the rows were read, or has been since.
func (d *deadLetters) isOpen(p *partition, offset int64) bool {
	states, found := d.states[recordID{p.TopicPartition, offset}]
	wasClosed := states.beforeRows == dlq.Replayed || states.beforeRows == dlq.Discarded || states.beforeRows == dlq.NeedsSnapshot
	return found && (!wasClosed || states.latest != states.beforeRows)
}

// count also returns how many dead letters need a snapshot and have no event in Kafka any more.
func (d *deadLetters) count(partitions partitions) (counts DeadLetters, expired int) {
	for id, states := range d.states {
		switch states.latest {
		case dlq.Pending, dlq.Replaying:
			counts.Pending++
		case dlq.Discarded:
			counts.Discarded++
		case dlq.Replayed:
			counts.Replayed++
		case dlq.NeedsSnapshot:
			counts.NeedSnapshot++
			if partitions.expired(id) {
				expired++
			}
		}
	}
	return counts, expired
}
