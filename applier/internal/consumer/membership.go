package consumer

import "time"

// unreachableAfter leaves room for a request to time out and be tried again.
const unreachableAfter = 30 * time.Second

// memberState is how the instance stands with its group.
type memberState uint8

const (
	// memberJoining has not been in the group yet.
	memberJoining memberState = iota
	// memberFailingToJoin has not been in the group yet, and an attempt has failed.
	memberFailingToJoin
	// memberJoined is in the group, with or without partitions. It stays so through a rebalance.
	memberJoined
	// memberLost was in the group, and is trying to get back.
	memberLost
	// memberDraining has stopped polling for good. The workers write what they hold, and end.
	memberDraining
)

// memberEvent is something that can change a memberState.
type memberEvent uint8

const (
	joinSucceeded memberEvent = iota
	sessionFailed
	pollingStopped
)

// after is the one transition function of a member.
func (s memberState) after(event memberEvent) memberState {
	switch {
	case s == memberDraining || event == pollingStopped:
		return memberDraining
	case event == joinSucceeded:
		return memberJoined
	case s == memberJoined || s == memberLost:
		return memberLost
	}
	return memberFailingToJoin
}

// membership is how the member stands with its group and its brokers. Consumer.mu guards it.
type membership struct {
	state memberState
	// failingSince is when the current run of failed sessions began, or zero.
	failingSince time.Time
	// joinedAt is when the latest rebalance ended.
	joinedAt time.Time
	// brokersReachedAt is when the brokers last told the partitions' ends.
	brokersReachedAt time.Time
}

func (m *membership) note(event memberEvent, now time.Time) {
	m.state = m.state.after(event)
	if event == joinSucceeded {
		m.failingSince = time.Time{}
		m.joinedAt = now
	}
	if event == sessionFailed && m.failingSince.IsZero() {
		m.failingSince = now
	}
}

func (m *membership) isDraining() bool { return m.state == memberDraining }

// whyNotReady is empty if the member is ready.
func (m *membership) whyNotReady(now time.Time) string {
	switch m.state {
	case memberJoining:
		return "it has not joined its group yet; joining waits until one of the topics exists, " +
			"and for up to TAILRACE_KAFKA_SESSION_TIMEOUT after a member was killed"
	case memberFailingToJoin:
		return "it cannot join its group"
	case memberLost:
		return "it has lost its membership of the group, and is joining again"
	case memberDraining:
		return "it is stopping"
	}
	if now.Sub(m.brokersReachedAt) > unreachableAfter {
		return "it has not reached the brokers lately"
	}
	return ""
}

func (c *Consumer) noteMembership(event memberEvent) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.membership.note(event, time.Now())
}

// timeFailingToJoin is 0 for a member that is in its group. A poll can report a failure that is over.
func (c *Consumer) timeFailingToJoin() time.Duration {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.membership.failingSince.IsZero() {
		return 0
	}
	return time.Since(c.membership.failingSince)
}
