package watermark

import (
	"slices"
	"time"
)

// maxSteps bounds what a partition remembers while it is behind, or while its changes wait for a merge.
const maxSteps = 64

// Tracker moves one partition's watermark on. It holds for one run of offsets: after a jump, use a new one.
type Tracker struct {
	log Log
	// written has the times that the live view is complete through once an offset is reached.
	written steps
	// merged has the times that the table is complete through once all that was appended by some moment is merged.
	merged steps
	// epoch is what those moments count from, so that a change of the system's clock does not reorder them.
	epoch time.Time
}

// Expect notes that the partition is complete through the head once it is written up to end. That must
// have been listed at least a margin after the head was known.
func (t *Tracker) Expect(head Head, end int64) {
	if head.Log != t.log {
		t.log = head.Log
		t.written = nil
	}
	t.written = t.written.with(step{at: end, through: head.Time})
}

// IsExpecting reports whether some end is still to be reached.
func (t *Tracker) IsExpecting() bool { return len(t.written) > 0 }

// Progress is how far a partition's events have come.
type Progress struct {
	// Next is the offset of the first record that is not written.
	Next int64
	Now  time.Time
	// Unmerged says that changes may wait for a merge. Those that were appended before MergedBefore do not.
	Unmerged     bool
	MergedBefore time.Time
}

// Advance returns how far the partition is complete now.
func (t *Tracker) Advance(p Partition, progress Progress) Through {
	through := p.Through
	through.Unmerged = progress.Unmerged
	if reached := t.written.takeUpTo(progress.Next); p.Source.admits(Head{Log: t.log, Time: reached}) {
		through.Live = max(through.Live, reached)
	}
	if !progress.Unmerged {
		t.merged = nil
		through.Complete = through.Live
		return through
	}

	if t.epoch.IsZero() {
		t.epoch = progress.Now
	}
	if through.Live > through.Complete {
		t.merged = t.merged.with(step{at: progress.Now.Sub(t.epoch).Microseconds(), through: through.Live})
	}
	merged := t.merged.takeUpTo(progress.MergedBefore.Sub(t.epoch).Microseconds() - 1)
	through.Complete = max(through.Complete, merged)
	return through
}

// step is a time that may be claimed once some count, of offsets or of microseconds, has reached at.
type step struct{ at, through int64 }

// steps rise in both fields. Leaving one out only delays a claim until the next.
type steps []step

func (s steps) with(next step) steps {
	if len(s) > 0 && next.through <= s[len(s)-1].through {
		return s
	}
	for len(s) > 0 && s[len(s)-1].at >= next.at {
		s = s[:len(s)-1]
	}
	s = append(s, next)
	if len(s) <= maxSteps {
		return s
	}
	// Dropping the step whose neighbours are closest keeps the rest evenly spread.
	gapWithout := func(i int) int64 { return s[i+1].through - s[i-1].through }
	closest := 1
	for i := 2; i < len(s)-1; i++ {
		if gapWithout(i) < gapWithout(closest) {
			closest = i
		}
	}
	return slices.Delete(s, closest, closest+1)
}

// takeUpTo removes the steps that the count has reached. It returns the latest of their times, or 0.
func (s *steps) takeUpTo(count int64) (through int64) {
	for len(*s) > 0 && (*s)[0].at <= count {
		through = (*s)[0].through
		*s = (*s)[1:]
	}
	return through
}
