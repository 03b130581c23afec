package applier

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"github.com/twmb/franz-go/pkg/kgo"

	"tailrace/dlq"
)

// place is where a record is in the source's topic.
type place struct {
	partition int32
	offset    int64
}

func placeOf(r *kgo.Record) place { return place{r.Partition, r.Offset} }

func (k *modelKafka) entries() (entries []dlq.Entry) {
	k.mu.Lock()
	defer k.mu.Unlock()
	for _, e := range k.letters {
		entries = append(entries, *e)
	}
	slices.SortFunc(entries, func(a, b dlq.Entry) int {
		return cmp.Or(cmp.Compare(a.Partition, b.Partition), cmp.Compare(a.Offset, b.Offset))
	})
	return entries
}

func (k *modelKafka) replay() {
	k.mu.Lock()
	defer k.mu.Unlock()
	for _, e := range k.letters {
		if e.State == dlq.Pending {
			e.State = dlq.Replaying
		}
	}
	for _, m := range k.members {
		m.store.Nudge()
	}
}

// modelLetters is the dead-letter topics as one process reaches them.
type modelLetters struct {
	*modelKafka
	p         *process
	requested chan struct{}
}

func (l *modelLetters) Requested() <-chan struct{} { return l.requested }

func (l *modelLetters) Nudge() {
	select {
	case l.requested <- struct{}{}:
	default:
	}
}

func (l *modelLetters) Claim(_ context.Context, owns func(string, int32) bool, maxEntries int, _ int64) (claim dlq.Claim, err error) {
	if err := l.p.awake(); err != nil {
		return claim, err
	}
	for _, e := range l.entries() {
		if e.State == dlq.Replaying && owns(orders, e.Partition) && len(claim.Entries) < maxEntries &&
			(len(claim.Entries) == 0 || claim.Entries[0].Partition == e.Partition) {
			claim.Entries = append(claim.Entries, e)
		}
	}
	return claim, nil
}

func (l *modelLetters) Originals(_ context.Context, entries []dlq.Entry) (originals []*kgo.Record, err error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	for _, e := range entries {
		originals = append(originals, new(*l.logs[e.Partition][e.Offset]))
	}
	return originals, nil
}

func (l *modelLetters) Read(_ context.Context, _ string, partition int32, from, to int64, visit func(*kgo.Record) bool) (bool, error) {
	l.mu.Lock()
	log := l.logs[partition]
	l.mu.Unlock()
	for offset := from; offset < min(to, int64(len(log))); offset++ {
		if !visit(new(*log[offset])) {
			break
		}
	}
	return true, nil
}

func (l *modelLetters) Unapplied(r *kgo.Record) bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	e := l.letters[placeOf(r)]
	return e != nil && e.State != dlq.Replayed
}

// Settle's verdict is about the letter that was claimed, and not about one that came since.
func (l *modelLetters) Settle(ctx context.Context, claim dlq.Claim, verdicts []dlq.Verdict, _ int) (dlq.Outcomes, error) {
	return dlq.Outcomes{}, l.p.do(ctx, stepSettle, func() error {
		l.mu.Lock()
		defer l.mu.Unlock()
		for i, claimed := range claim.Entries {
			switch e := l.letters[place{claimed.Partition, claimed.Offset}]; {
			case e.ID != claimed.ID:
			case verdicts[i].Cause == nil:
				e.State = dlq.Replayed
			case verdicts[i].NeedSnapshot:
				e.State = dlq.NeedsSnapshot
			default:
				e.State = dlq.Pending
			}
		}
		return nil
	})
}

// Write opens an entry again if it has one already, as the real store does.
func (l *modelLetters) Write(ctx context.Context, letters []dlq.Letter) error {
	letters = slices.Clone(letters)
	return l.p.do(ctx, stepLetter, func() error {
		l.mu.Lock()
		defer l.mu.Unlock()
		for _, letter := range letters {
			at := placeOf(letter.Original)
			l.sim.noteLetter(at)
			l.letters[at] = &dlq.Entry{
				ID: fmt.Sprint(l.lettersWritten), Topic: orders, Partition: at.partition, Offset: at.offset, Reason: letter.Reason, State: dlq.Pending,
			}
			l.lettersWritten++
		}
		return nil
	})
}
