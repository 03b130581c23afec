package cdc

import (
	"errors"
	"testing"

	"tailrace/typing"
)

// Which side an event is on is tested in internal/conformance, beside the same rule in SQL.

func truncateAt(position uint64, partition int32, offset int64) Truncate {
	return Truncate{Stamp{Position: Position{A: position}, Partition: partition, Offset: offset}, 100 * ClockMargin}
}

func TestOnlyALaterTruncateReplacesTheLatest(t *testing.T) {
	for name, c := range map[string]struct {
		latest, next Truncate
		replaced     bool
		err          error
	}{
		"later, elsewhere":         {latest: truncateAt(5, 0, 9), next: truncateAt(6, 1, 1), replaced: true},
		"earlier, sent again":      {latest: truncateAt(5, 0, 9), next: truncateAt(4, 0, 10)},
		"read again":               {latest: truncateAt(0, 0, 9), next: truncateAt(0, 0, 9)},
		"the same, sent elsewhere": {latest: truncateAt(5, 0, 9), next: truncateAt(5, 1, 20)},
		"by offset":                {latest: truncateAt(0, 0, 9), next: truncateAt(0, 0, 10), replaced: true},
		"a new epoch":              {latest: truncateAt(5, 0, 9), next: Truncate{Stamp: Stamp{Position: Position{Epoch: 1}, Partition: 1}}, replaced: true},
		"no positions, elsewhere":  {latest: truncateAt(0, 0, 9), next: truncateAt(0, 1, 10), err: ErrUnordered},
	} {
		got, err := c.latest.Latest(c.next)
		if !errors.Is(err, c.err) || err == nil && (got != &c.latest) != c.replaced {
			t.Errorf("%s: got %+v, %v", name, got, err)
		}
	}
}

func TestScreenDoesNotGuessTheOrder(t *testing.T) {
	positioned, unpositioned := truncateAt(5, 0, 9), truncateAt(0, 0, 9)
	elsewhere := Stamp{Partition: 1, Offset: 1, Loose: true}
	for name, c := range map[string]struct {
		latest Truncate
		change Change
		err    error
	}{
		"a tie":                  {positioned, Change{Stamp: Stamp{Position: Position{A: 5}, Partition: 1}, CommitTime: 1}, ErrUnordered},
		"no time":                {positioned, Change{Stamp: elsewhere}, ErrUnordered},
		"close in time":          {positioned, Change{Stamp: elsewhere, CommitTime: 101 * ClockMargin}, ErrUnordered},
		"no positions at all":    {unpositioned, Change{Stamp: elsewhere, CommitTime: 900 * ClockMargin}, ErrUnordered},
		"a tombstone is no risk": {positioned, Change{Op: Tombstone, Stamp: elsewhere}, nil},
		"a line from a file":     {positioned, Change{Stamp: Stamp{Partition: NoPartition, Loose: true}}, nil},
	} {
		if keep, err := c.latest.Screen(&c.change, false); !errors.Is(err, c.err) || keep != (err == nil) {
			t.Errorf("%s: got %t, %v", name, keep, err)
		}
	}
}

func TestReplaysOfAKeyAreNotFolded(t *testing.T) {
	fold := NewFold([]int{0}, false)
	for i, key := range []int64{1, 2, 1} {
		fold.AddApart(Change{Stamp: Stamp{Position: Position{A: uint64(i + 1)}, Offset: int64(i)}, Values: []typing.Value{typing.NewInt(key)}})
	}
	if rounds := fold.Rounds(); len(rounds) != 2 || len(rounds[0]) != 2 || rounds[1][0].Stamp.Offset != 2 {
		t.Errorf("the rounds are %+v", rounds)
	}
}
