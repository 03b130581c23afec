package consumer

import (
	"testing"

	"github.com/twmb/franz-go/pkg/kgo"
)

func TestFetchesAreSizedByWhatTheyDecompressTo(t *testing.T) {
	var limit int32
	s := newFetchSizer(8 << 20)
	s.resize = func(bytes int32) { limit = bytes }
	read := func(broker int32, compression, batches int, want int32) {
		t.Helper()
		for range batches {
			s.OnFetchBatchRead(kgo.BrokerMetadata{NodeID: broker}, "orders", 0, kgo.FetchBatchMetrics{UncompressedBytes: 1 << 20, CompressedBytes: 1 << 20 / compression})
		}
		if limit != want {
			t.Fatalf("the limit is %d, want %d", limit, want)
		}
	}
	read(1, 1, 40, 8<<20)
	read(1, 32, 1, 256<<10)
	read(2, 32, 1, 128<<10)
	read(2, 1024, 1, leastFetchBytes)
}
