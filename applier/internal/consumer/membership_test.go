package consumer

import (
	"strings"
	"testing"
	"time"
)

func TestReadinessFollowsMembership(t *testing.T) {
	for name, test := range map[string]struct {
		events []memberEvent
		want   string
	}{
		"at the start":           {nil, "has not joined"},
		"after a failed join":    {[]memberEvent{sessionFailed, sessionFailed}, "cannot join"},
		"after a rebalance":      {[]memberEvent{joinSucceeded, joinSucceeded}, ""},
		"after a loss":           {[]memberEvent{joinSucceeded, sessionFailed, sessionFailed}, "has lost its membership"},
		"after joining again":    {[]memberEvent{joinSucceeded, sessionFailed, joinSucceeded}, ""},
		"rebalanced as it stops": {[]memberEvent{joinSucceeded, pollingStopped, joinSucceeded}, "is stopping"},
	} {
		now := time.Now()
		m := membership{brokersReachedAt: now}
		for _, event := range test.events {
			m.note(event, now)
		}
		got := m.whyNotReady(now)
		if !strings.Contains(got, test.want) || (got == "") != (test.want == "") {
			t.Errorf("%s: the reason is %q, want %q", name, got, test.want)
		}
	}
}
