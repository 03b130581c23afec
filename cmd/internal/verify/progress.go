package verify

import (
	"fmt"
	"io"
	"time"
)

// progress writes a line when a step begins, and every few seconds of it.
type progress struct {
	out  io.Writer
	step string
	// total is 0 if it is not known.
	done, total int64
	lastLine    time.Time
}

func (p *progress) begin(table, step string, total int64) {
	*p = progress{out: p.out, step: fmt.Sprintf("%q: %s", table, step), total: total, lastLine: time.Now()}
	_, _ = fmt.Fprintln(p.out, p.step)
}

func (p *progress) advance(n int64) {
	const stride = 1024 // spares most calls a look at the clock
	crossesStride := (p.done+n)/stride != p.done/stride
	p.done += n
	if !crossesStride || time.Since(p.lastLine) < 5*time.Second {
		return
	}
	p.lastLine = time.Now()
	if p.total > 0 {
		_, _ = fmt.Fprintf(p.out, "%s, %d%%\n", p.step, 100*p.done/p.total)
	} else {
		_, _ = fmt.Fprintf(p.out, "%s, %d so far\n", p.step, p.done)
	}
}
