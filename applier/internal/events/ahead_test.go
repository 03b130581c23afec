package events

import (
	"fmt"
	"testing"

	"github.com/twmb/franz-go/pkg/kgo"
	"go.uber.org/zap"

	"tailrace/config"
	"tailrace/internal/decode"
	"tailrace/schemaevo"
	"tailrace/typing"
)

func TestABatchIsReadTheSameAfterItWasDecodedAhead(t *testing.T) {
	cfg, _, err := config.Load(nil)
	if err != nil {
		t.Fatal(err)
	}
	reader := NewReader(&cfg, decode.NewFactory(cfg.Decoding), cfg.TableFor("orders"), "", zap.NewNop())
	batch := &Batch{}
	grow := func(count int) {
		for range count {
			id := len(batch.Records)
			batch.Add(&kgo.Record{Key: fmt.Appendf(nil, `{"id":%d}`, id), Value: fmt.Appendf(nil, `{"op":"c","after":{"id":%d}}`, id)}, 1)
		}
	}
	// Each read spoils the values that it returned, as a write may before it starts over.
	readAndSpoil := func() {
		t.Helper()
		read, err := reader.ReadBatches(t.Context(), []*Batch{batch}, schemaevo.Table{ID: "made"})
		if err != nil || len(read) != len(batch.Records) {
			t.Fatal(len(read), err)
		}
		for id := range read {
			if got := read[id].Row.Values[0]; got.Text() != fmt.Sprint(id) {
				t.Fatalf("event %d has the id %s", id, got.Text())
			}
			read[id].Row.Values[0] = typing.Value{}
		}
	}
	wantJobs := func(want int) []func() {
		t.Helper()
		jobs := reader.DecodeAhead(batch)
		if len(jobs) != want {
			t.Fatalf("got %d jobs, want %d", len(jobs), want)
		}
		return jobs
	}

	grow(SpanRecords + 1)
	wantJobs(0) // the reader has seen no record yet
	readAndSpoil()
	wantJobs(1)[0]()
	grow(2 * SpanRecords)
	wantJobs(2) // these never run
	wantJobs(0)
	value := batch.Records[0].Value
	batch.Records[0].Value = []byte("only the job has seen the real value")
	readAndSpoil()
	batch.Records[0].Value = value
	readAndSpoil()
}
