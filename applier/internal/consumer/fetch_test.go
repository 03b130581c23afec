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

func TestAFetchThatCompressesBadlyGetsBuffersOfItsOwnSize(t *testing.T) {
	const compressed, uncompressed = 400 << 10, 1200 << 10
	sizer := newFetchSizer(8 << 20)
	sizer.resize = func(int32) {}
	for range 30 {
		sizer.OnFetchBatchRead(kgo.BrokerMetadata{}, "", 0, kgo.FetchBatchMetrics{CompressedBytes: compressed, UncompressedBytes: uncompressed})
	}
	pool := decompressionPool{sizer: sizer}
	buffer := pool.GetDecompressBytes(make([]byte, 1000), kgo.CodecLz4)
	if cap(buffer) < 1500 || cap(buffer) > 6000 {
		t.Errorf("a batch of 3,000 bytes gets a buffer of %d", cap(buffer))
	}
}
