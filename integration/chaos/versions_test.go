//go:build e2e

package chaos

import (
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
)

// allKeys stands for the key of a truncate.
const allKeys = -1

// row is a key's row in the warehouse. The zero value says that the key has none.
type row struct {
	// line is the position and the values.
	line    string
	deleted bool
}

type version struct {
	// number counts the table's changes. It is 0 before a key's first.
	number int
	row    row
}

// versions knows what a reader may see of each key while changes are under way: any version that the source has had,
// but none older than a change whose offset is committed or that lies before the watermark, or than one that a reader has seen.
type versions struct {
	softDeletes bool

	mu sync.Mutex
	// allowed has each key's versions, oldest first.
	allowed map[int][]version
	// The latest truncate that may show, and the latest that must, by their numbers.
	sentTruncate, dueTruncate int
	// uncommitted has each partition's changes, in the order of their offsets.
	uncommitted map[int32][]pending
	// unclaimed has the changes that no watermark has passed, in the order of their commits.
	unclaimed []pending
	// claimed counts those that one has passed.
	claimed int
	// excused has the positions of the changes that wait for a replay, for which neither a commit nor a watermark speaks.
	excused []string
}

// pending is a change that need not show yet.
type pending struct {
	id, number int
	// at is its offset, or its commit time in milliseconds.
	at int64
}

func newVersions(softDeletes bool) *versions {
	return &versions{softDeletes: softDeletes, allowed: map[int][]version{}, uncommitted: map[int32][]pending{}, excused: []string{}}
}

// add must be called before the change is sent.
func (v *versions) add(c *change, f fate) {
	v.mu.Lock()
	defer v.mu.Unlock()
	switch {
	case c.id == allKeys:
		v.sentTruncate = c.result.number
	case v.allowed[c.id] == nil:
		v.allowed[c.id] = []version{{}, c.result}
	default:
		v.allowed[c.id] = append(v.allowed[c.id], c.result)
	}
	if f == applied {
		v.unclaimed = append(v.unclaimed, pending{id: c.id, number: c.result.number, at: c.committed.UnixMilli()})
	} else {
		v.excused = append(v.excused, c.position())
	}
}

// delivered is for a change that must be applied before its offset is committed.
func (v *versions) delivered(c *change, partition int32, offset int64) {
	v.mu.Lock()
	defer v.mu.Unlock()
	v.uncommitted[partition] = append(v.uncommitted[partition], pending{id: c.id, number: c.result.number, at: offset})
}

// committed rules out the versions that committed changes have replaced. It holds for reads that start later.
func (v *versions) committed(commits map[int32]kadm.OffsetResponse) {
	v.mu.Lock()
	defer v.mu.Unlock()
	for partition, commit := range commits {
		v.uncommitted[partition] = v.requireBefore(commit.At, v.uncommitted[partition])
	}
}

// completeThrough does the same for the changes before a watermark. It returns how many those are, and the positions that it has left out.
func (v *versions) completeThrough(watermark time.Time) (changes int, excused []string) {
	v.mu.Lock()
	defer v.mu.Unlock()
	rest := v.requireBefore(watermark.UnixMilli(), v.unclaimed)
	v.claimed += len(v.unclaimed) - len(rest)
	v.unclaimed = rest
	return v.claimed, slices.Clone(v.excused)
}

func (v *versions) requireBefore(end int64, queue []pending) (rest []pending) {
	for ; len(queue) > 0 && queue[0].at < end; queue = queue[1:] {
		due := queue[0]
		if due.id == allKeys {
			v.dueTruncate = max(v.dueTruncate, due.number)
			continue
		}
		allowed := v.allowed[due.id]
		for allowed[0].number < due.number {
			allowed = allowed[1:]
		}
		v.allowed[due.id] = allowed
	}
	return queue
}

// seen takes all the rows of one read, by key, and describes those that are wrong or missing.
func (v *versions) seen(rows map[int]row) (wrong []string) {
	v.mu.Lock()
	defer v.mu.Unlock()
	for id, got := range rows {
		if v.allowed[id] == nil {
			wrong = append(wrong, fmt.Sprintf("key %d is %+v, and the source never had it", id, got))
		}
	}
	for id, allowed := range v.allowed {
		got := rows[id]
		found := slices.IndexFunc(allowed, func(candidate version) bool { return v.mayShowAs(candidate, got) })
		switch {
		case found < 0:
			wrong = append(wrong, fmt.Sprintf("key %d is %+v, want %+v or one of %d later versions; truncate %d was sent and %d is due",
				id, got, allowed[0], len(allowed)-1, v.sentTruncate, v.dueTruncate))
		case found > 0:
			v.allowed[id] = slices.Delete(allowed, 0, found)
		}
	}
	return wrong
}

// mayShowAs allows for a truncate, which comes on one partition and so can overtake a key's earlier changes.
func (v *versions) mayShowAs(candidate version, got row) bool {
	var truncated row
	if v.softDeletes && candidate.row.line != "" {
		truncated = row{line: candidate.row.line, deleted: true}
	}
	switch {
	case candidate.number < v.dueTruncate:
		return got == truncated
	case candidate.number < v.sentTruncate:
		return got == truncated || got == candidate.row
	}
	return got == candidate.row
}
