package events

import (
	"sync"

	"tailrace/internal/decode"
)

// SpanRecords is how many consecutive records of a batch are decoded ahead as one job, which takes about a millisecond.
const SpanRecords = 256

// span returns the events of its records. The first caller decodes them, and any other waits for that.
type span func() *decode.Ahead

// DecodeAhead returns jobs that decode the records which the batch has gained. They may run on any
// goroutine, or never. It is safe for concurrent use, but ReadBatches must not be reading this batch.
func (r *Reader) DecodeAhead(b *Batch) (jobs []func()) {
	decoder := r.decoderCopy.Load()
	if decoder == nil {
		return nil
	}
	for from := len(b.spans) * SpanRecords; from+SpanRecords <= len(b.Records); from += SpanRecords {
		records := b.Records[from : from+SpanRecords]
		next := sync.OnceValue(func() *decode.Ahead { return decoder.DecodeAhead(records) })
		b.spans = append(b.spans, next)
		jobs = append(jobs, func() { next() })
	}
	return jobs
}

// takeSpan returns the events that were decoded ahead for the batch's next span, or nil. The batch forgets them,
// so that a write which starts over does not find values that it has changed.
func (b *Batch) takeSpan() *decode.Ahead {
	if len(b.spans) == 0 {
		return nil
	}
	next := b.spans[0]
	b.spans[0] = nil
	b.spans = b.spans[1:]
	return next()
}
