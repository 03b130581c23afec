package applier

import (
	"strings"
	"sync/atomic"
	"testing"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"tailrace/internal/metrics"
)

func TestReadyOnlyAsAMemberOfTheGroup(t *testing.T) {
	w := newWorld(t, 2)
	var joinsWait, evicted atomic.Bool
	var joins atomic.Int64
	// The coordinator holds a join like this until a killed member's session has expired.
	w.cluster.ControlKey(kmsg.JoinGroup.Int16(), func(kmsg.Request) (kmsg.Response, error, bool) {
		joins.Add(1)
		w.cluster.SleepControl(func() {
			eventually(t, "joins may go on", func() bool { return !joinsWait.Load() })
		})
		return nil, nil, false
	})
	w.cluster.ControlKey(kmsg.Heartbeat.Int16(), func(request kmsg.Request) (kmsg.Response, error, bool) {
		if !evicted.Load() {
			return nil, nil, false
		}
		response := request.ResponseKind().(*kmsg.HeartbeatResponse)
		response.ErrorCode = kerr.UnknownMemberID.Code
		return response, nil, true
	})
	defer joinsWait.Store(false)

	joinsWait.Store(true)
	in := w.serve()
	awaitReason := func(reason string) {
		eventually(t, "it says that it "+reason, func() bool {
			status := in.Monitor().Status()
			return !status.Ready && strings.Contains(status.NotReady, reason)
		})
	}
	isReady := func() bool { return in.Monitor().Status().Ready }
	eventually(t, "it asks to join", func() bool { return joins.Load() > 0 })
	awaitReason("has not joined")
	joinsWait.Store(false)
	eventually(t, "it is ready", isReady)

	joinsWait.Store(true)
	evicted.Store(true)
	awaitReason("has lost its membership")
	joinsWait.Store(false)
	eventually(t, "it is ready again", isReady)

	in.awaitTable("it has both partitions", func(t metrics.Table) bool { return len(t.Partitions) == 2 })
	w.serve()
	in.awaitTable("one has moved away", func(table metrics.Table) bool {
		if !isReady() {
			t.Fatal("a rebalance made it unready")
		}
		return len(table.Partitions) == 1
	})
}
