//go:build e2e

package integration

import (
	"fmt"
	"testing"
	"time"
)

func TestPostgresIsMirroredIntoDuckDB(t *testing.T) {
	fullSize.run(t, newDuckDB)
}

// scenarioSize is the size of a scenario. Its three phases are the start, new columns and Connect's crash.
type scenarioSize struct {
	// kills are those of each mirror, by phase.
	kills [3]int
	// burst is how many transactions a phase has at full speed.
	burst int64
	// mergeInterval is that of the streamed mirror.
	mergeInterval time.Duration
}

var (
	fullSize = scenarioSize{kills: [3]int{3, 3, 4}, burst: endless, mergeInterval: 2 * time.Second}
	// An emulator is slower than the writers, so at full speed its backlog would grow with its own delay.
	boundedSize = scenarioSize{kills: [3]int{1, 1, 1}, burst: 200, mergeInterval: 10 * time.Second}
)

// run streams a busy PostgreSQL into a hard, a soft and a streamed mirror, crashes
// everything that carries the changes, and compares each mirror with the source.
func (size scenarioSize) run(t *testing.T, newDestination func(*testing.T) destination) {
	stream := startPostgresStream(t)
	hard := stream.newMirror("hard", newDestination(t), "TAILRACE_DELETE_MODE=hard")
	soft := stream.newMirror("soft", newDestination(t), "TAILRACE_DELETE_MODE=soft")
	streamed := newStreamedMirror(t, stream, newDestination(t), size.mergeInterval)
	mirrors := []*service{hard, soft, streamed.service}
	crashEach := func(times int) {
		for range times {
			for _, mirror := range mirrors {
				mirror.crashMidWork(t)
			}
		}
	}
	shop, source := stream.shop, stream.source.Pool

	work := startWorkload(t, source, shop.tables())
	work.burst(size.burst)
	for _, mirror := range mirrors {
		mirror.run(t)
	}
	crashEach(size.kills[0])
	streamed.awaitMerge(t)

	work.addColumn(t, shop.orderLines, column{"shipped at", "timestamptz", asInstant, "maybe(moment() AT TIME ZONE 'UTC')"})
	work.addColumn(t, shop.documents, column{"pages", "integer", asIs, "maybe(whole(1, 999))"})
	work.addColumn(t, shop.stock, column{"shelf", "text", asIs, "maybe(phrase())"})
	insertEdgeRows(t, source, -200)
	reinsertWithLowerLSN(t, source, shop.typed, -1)
	work.burst(size.burst)
	crashEach(size.kills[1])
	streamed.stopMerging(t)

	work.burst(endless)
	killWithUnstoredEvents(t, stream.connect, stream.topics())
	work.burst(size.burst)
	must(t, stream.connect.Start(t.Context()))
	crashEach(size.kills[2])

	work.stop()
	stream.drain(t)
	for _, mirror := range []*service{hard, soft} {
		mirror.terminate(t)
		mirror.catchUp(t)
	}

	t.Run("stream mode", streamed.wantRightBeforeAndAfterMerge)
	t.Run("the topics held the hard cases", stream.wantHardCases)
	t.Run("verify agrees", func(t *testing.T) {
		for _, mirror := range []*service{hard, soft} {
			mirror.wantVerified(t, len(shop.tables()))
		}
	})
	t.Run("hard deletes", func(t *testing.T) {
		stream.wantMirrored(t, hard.tailrace, "")
	})
	t.Run("soft deletes", func(t *testing.T) {
		deleted := soft.destination.quote("_cdc_deleted")
		stream.wantMirrored(t, soft.tailrace, "WHERE NOT "+deleted)
		for _, tb := range shop.tables() {
			if kept := soft.query(t, fmt.Sprintf("SELECT * FROM %s WHERE %s LIMIT 1", soft.destination.quote(tb.name), deleted)); len(kept) == 0 {
				t.Errorf("%s kept no deleted row", tb.name)
			}
		}
	})
}
