package barrier

import (
	"math"
	"slices"
	"testing"
)

func TestGateOpensWhenAllPartitionsHaveReachedTheBarrier(t *testing.T) {
	gate := NewGate([]Offsets{{2, 0, 0}, {10, 0, 0}, {20, 5, 0}}, Offsets{4, 0, 0})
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
		passed := gate.Advance(step.partition, step.offset)
		awaited, _ := gate.Awaited()
		limits := Offsets{gate.Limit(0), gate.Limit(1), gate.Limit(2)}
		if passed != step.passed || awaited != step.awaited || !slices.Equal(limits, step.limits) {
			t.Fatalf("step %d: passed is %v, partition %d is awaited, and the limits are %v", i, passed, awaited, limits)
		}
	}
}

func TestBarriersNeverCross(t *testing.T) {
	gate := NewGate([]Offsets{{12, 3}, {10, 6}}, Offsets{0, 0})
	if got := gate.Limit(0); got != 10 {
		t.Errorf("the first barrier is at %d, beyond the second", got)
	}
}

func TestCutsBetweenMoves(t *testing.T) {
	for name, c := range map[string]struct {
		sightings []sighting
		want      []cut
	}{
		"no key moves":                       {[]sighting{{1, 0, 10}, {2, 1, 11}, {1, 0, 12}}, nil},
		"one cut divides several keys":       {[]sighting{{1, 1, 13}, {2, 0, 14}, {1, 0, 10}, {2, 1, 11}}, []cut{{milli: 13}}},
		"a key moves twice":                  {[]sighting{{1, 0, 10}, {1, 1, 11}, {1, 0, 12}}, []cut{{milli: 11}, {milli: 12}}},
		"a key leaves in another's instant":  {[]sighting{{1, 0, 10}, {2, 0, 11}, {1, 1, 11}, {2, 1, 12}}, []cut{{milli: 11}, {milli: 12}}},
		"a millisecond has no order":         {[]sighting{{1, 0, 10}, {1, 1, 10}}, nil},
		"what follows such a tie comes last": {[]sighting{{1, 0, 10}, {1, 1, 10}, {1, 1, 11}}, []cut{{milli: 11}}},
	} {
		if got := cutsBetweenMoves(c.sightings); !slices.Equal(got, c.want) {
			t.Errorf("%s: got %v, want %v", name, got, c.want)
		}
	}
}
