package applier

import (
	"testing"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kmsg"
)

// A broker stores a commit as one batch, of at most 1 MB by default. The fake one has no such limit.
func TestManyPartitionsAreCommittedInRequestsThatABrokerCanStore(t *testing.T) {
	const partitions, largestCheckpoint, largestBatch = 300, 4096, 1 << 20
	w := newWorld(t, partitions)
	w.cluster.ControlKey(kmsg.OffsetCommit.Int16(), func(request kmsg.Request) (kmsg.Response, error, bool) {
		committed := len(request.(*kmsg.OffsetCommitRequest).Topics[0].Partitions)
		if committed*largestCheckpoint > largestBatch {
			t.Errorf("one request commits %d partitions", committed)
		}
		return nil, nil, false
	})
	w.produce(inserts(1, 1)...)
	w.serve()
	w.awaitCommittedPartitions(partitions)
}

func TestACommitThatIsStoredInPartIsSentAgain(t *testing.T) {
	const partitions = 300
	w := newWorld(t, partitions)
	w.cluster.Fault(kfake.Fault{Keys: []kmsg.Key{kmsg.OffsetCommit}, Err: kerr.RebalanceInProgress, Count: 1})
	w.produce(inserts(1, 1)...)
	w.serve("WATERMARK_MARGIN=1h") // a watermark that moves would commit them all anyway
	w.awaitCommittedPartitions(partitions)
	w.expectCommitted(1)
}

func (w *world) awaitCommittedPartitions(want int) {
	w.t.Helper()
	eventually(w.t, "the empty partitions are committed too", func() bool {
		commits, _ := w.admin.FetchOffsets(w.t.Context(), "tailrace") // the group may not exist yet
		return len(commits[orders]) == want
	})
}
