package verify

import (
	"fmt"
	"testing"

	"github.com/twmb/franz-go/pkg/kgo"
	"go.uber.org/zap"

	"tailrace/applier"
)

// A quiet partition shows no reset if the new source is past its last event, so it is written before the epoch is set.
func TestRepairRaisesRowsThatWereWrittenBeforeTheirEpochWasSet(t *testing.T) {
	w := newWorld(t)
	at := func(seconds int, r *kgo.Record) *kgo.Record {
		return withSource(r, fmt.Sprintf(`"ts_ms":%d`, 1_700_000_000_000+seconds*1000))
	}
	w.mirror(at(0, w.event("c", 1, `"n":1`)), at(0, w.event("c", 2, `"n":1`)))
	w.mirror(at(600, w.event("u", 1, `"n":2`)), at(600, w.event("d", 2, "")))
	w.settings = append(w.settings, "EPOCHS=*@2023-11-14T22:14:00Z=1")
	w.mirror(at(700, w.event("c", 3, `"n":3`)))
	w.expect("FAIL orders: 2 row(s), 1 matching, 1 different", "different id=1: _cdc_position")
	w.options.Repairer = applier.New(w.config(), w.dest, zap.NewNop())
	w.verify()
	w.options.Repairer = nil
	w.expect("ok orders: 2 row(s), 2 matching")
}
