package consumer

import (
	"math/bits"
	"sync"

	"github.com/twmb/franz-go/pkg/kgo"
)

const (
	// Debezium's JSON compresses about this well, which is assumed until fetches show otherwise.
	usualCompression = 24
	leastFetchBytes  = 64 << 10
)

// fetchSizer keeps what the client holds decompressed near a target. Kafka's limits on a fetch count
// compressed bytes, so a fixed one either starves uncompressed topics or lets compressed ones take
// gigabytes.
type fetchSizer struct {
	target int64
	resize func(bytes int32)

	mu                       sync.Mutex
	compression              float64
	brokers                  map[int32]bool
	compressed, uncompressed int
}

func newFetchSizer(target int64) *fetchSizer {
	return &fetchSizer{target: target, compression: usualCompression, brokers: map[int32]bool{}}
}

func (s *fetchSizer) OnNewClient(client *kgo.Client) {
	s.resize = func(bytes int32) { client.UpdateFetchMaxBytes(bytes, bytes) }
}

// limit is for each broker's fetch. It needs s.mu once the client runs.
func (s *fetchSizer) limit() int32 {
	return int32(max(float64(s.target)/s.compression/float64(max(len(s.brokers), 1)), leastFetchBytes))
}

func (s *fetchSizer) OnFetchBatchRead(broker kgo.BrokerMetadata, _ string, _ int32, batch kgo.FetchBatchMetrics) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.brokers[broker.NodeID] = true
	s.compressed += batch.CompressedBytes
	s.uncompressed += batch.UncompressedBytes
	if s.uncompressed >= 1<<20 {
		// It rises at once and falls slowly, since topics of both kinds may alternate.
		s.compression = max(float64(s.uncompressed)/float64(max(s.compressed, 1)), s.compression*0.9, 1)
		s.compressed = 0
		s.uncompressed = 0
		s.resize(s.limit())
	}
}

// expectedSize is what so many compressed bytes are likely to decompress to.
func (s *fetchSizer) expectedSize(compressed int) int {
	s.mu.Lock()
	defer s.mu.Unlock()
	return int(float64(compressed) * s.compression)
}

// decompressionPool reuses the memory of fetched batches, whose records are packed as they arrive.
// The client clears all of a buffer that it returns, so a small batch must not get a large one.
type decompressionPool struct {
	// sizer knows how well recent fetches compressed, which decides the size of a new buffer.
	sizer   *fetchSizer
	classes [largestPooled + 1]sync.Pool
}

func (p *decompressionPool) GetDecompressBytes(compressed []byte, _ kgo.CompressionCodecType) []byte {
	class := bits.Len(uint(p.sizer.expectedSize(len(compressed)) / 2))
	for grown := min(class+2, largestPooled); grown >= class; grown-- { // one that had to grow comes back larger
		if buffer, found := p.classes[grown].Get().(*[]byte); found {
			return *buffer
		}
	}
	if class > largestPooled {
		return nil
	}
	return make([]byte, 0, 1<<class)
}

// largestPooled is the power of two up to which buffers are kept.
const largestPooled = 22

func (p *decompressionPool) PutDecompressBytes(buffer []byte) {
	if class := bits.Len(uint(cap(buffer))) - 1; class >= 0 && class <= largestPooled {
		p.classes[class].Put(&buffer)
	}
}
