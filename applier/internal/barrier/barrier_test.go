package barrier

import (
	"math"
	"slices"
	"testing"
)

func TestLimitsRiseWhenAllPartitionsHaveReachedTheBarrier(t *testing.T) {
	limits := NewLimits([]Offsets{{2, 0, 0}, {10, 0, 0}, {20, 5, 0}}, Offsets{4, 0, 0})
	for i, step := range []struct {
		partition int32
		offset    int64
		passed    bool
		awaited   int32
		limits    Offsets
	}{
		{0, 9, false, 0, Offsets{10, 0, 0}},
		{0, 10, true, 0, Offsets{20, 5, 0}},
		{0, 20, false, 1, Offsets{20, 5, 0}},
		{0, 3, false, 1, Offsets{20, 5, 0}}, // a commit that is older than the member's own progress
		{7, 3, false, 1, Offsets{20, 5, 0}}, // a partition that was added since
		{1, 5, true, 0, Offsets{math.MaxInt64, math.MaxInt64, math.MaxInt64}},
	} {
		passed := limits.Advance(step.partition, step.offset)
		awaited, _ := limits.Awaited()
		got := Offsets{limits.Limit(0), limits.Limit(1), limits.Limit(2)}
		if passed != step.passed || awaited != step.awaited || !slices.Equal(got, step.limits) {
			t.Fatalf("step %d: passed is %v, partition %d is awaited, and the limits are %v", i, passed, awaited, got)
		}
	}
}

func TestBarriersNeverCross(t *testing.T) {
	limits := NewLimits([]Offsets{{12, 3}, {10, 6}}, Offsets{0, 0})
	if got := limits.Limit(0); got != 10 {
		t.Errorf("the first barrier is at %d, beyond the second", got)
	}
}

func TestCutsBetweenMoves(t *testing.T) {
	for name, c := range map[string]struct {
		keyedRecords []keyedRecord
		want         []cut
	}{
		"no key moves":                       {[]keyedRecord{{1, 0, 10}, {2, 1, 11}, {1, 0, 12}}, nil},
		"one cut divides several keys":       {[]keyedRecord{{1, 1, 13}, {2, 0, 14}, {1, 0, 10}, {2, 1, 11}}, []cut{{milli: 13}}},
		"a key moves twice":                  {[]keyedRecord{{1, 0, 10}, {1, 1, 11}, {1, 0, 12}}, []cut{{milli: 11}, {milli: 12}}},
		"a key leaves in another's instant":  {[]keyedRecord{{1, 0, 10}, {2, 0, 11}, {1, 1, 11}, {2, 1, 12}}, []cut{{milli: 11}, {milli: 12}}},
		"a millisecond has no order":         {[]keyedRecord{{1, 0, 10}, {1, 1, 10}}, nil},
		"what follows such a tie comes last": {[]keyedRecord{{1, 0, 10}, {1, 1, 10}, {1, 1, 11}}, []cut{{milli: 11}}},
	} {
		if got := cutsBetweenMoves(c.keyedRecords); !slices.Equal(got, c.want) {
			t.Errorf("%s: got %v, want %v", name, got, c.want)
		}
	}
}
