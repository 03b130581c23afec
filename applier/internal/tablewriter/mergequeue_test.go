package tablewriter

import (
	"errors"
	"testing"
	"testing/synctest"
	"time"

	"tailrace/internal/stream"
)

func TestMergesAreScheduledOnTicks(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		const hour = time.Hour
		start := time.Now() // which is on a tick
		var q mergeQueue
		expect := func(when string, want MergeSchedule) {
			t.Helper()
			got := q.schedule(time.Now(), hour)
			if !got.Due.Equal(want.Due) || !got.OldestWaiting.Equal(want.OldestWaiting) || got.Pause != want.Pause {
				t.Errorf("%s, the schedule is %+v, want %+v", when, got, want)
			}
		}
		merge := func(result stream.MergeResult, err error) {
			q.beginMerge()
			q.endMerge(result, err)
		}
		expect("at first", MergeSchedule{})

		q.add(waitingChanges{unknown: true})
		merge(stream.MergeResult{}, errors.New("failed"))
		expect("while nothing is known", MergeSchedule{Due: start})

		old := start.Add(-5 * hour)
		merge(stream.MergeResult{OldestWaiting: old, Pause: hour + time.Minute}, nil)
		expect("after the budget put a merge off", MergeSchedule{Due: start.Add(2 * hour), OldestWaiting: old, Pause: 6*hour + time.Minute})

		time.Sleep(2 * hour)
		q.beginMerge()
		meanwhile := time.Now().Add(time.Second)
		q.add(waitingChanges{oldest: meanwhile})
		q.endMerge(stream.MergeResult{Merged: 1}, nil)
		expect("after an append during a merge", MergeSchedule{Due: start.Add(3 * hour), OldestWaiting: meanwhile})
	})
}

func TestMergeThatAnotherInstanceWonStillTellsWhatIsMerged(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		began := time.Now()
		ago := func(minutes int) time.Time { return began.Add(-time.Duration(minutes) * time.Minute) }
		for name, c := range map[string]struct {
			result stream.MergeResult
			err    error
			want   time.Time
		}{
			"won":    {result: stream.MergeResult{Merged: 1}, want: began},
			"late":   {result: stream.MergeResult{OldestWaiting: ago(2)}, want: ago(3)},
			"raced":  {result: stream.MergeResult{OldestWaiting: ago(2), OldestContested: ago(9)}, want: ago(10)},
			"failed": {err: errors.New("failed")},
		} {
			q := mergeQueue{clockMargin: time.Minute}
			q.beginMerge()
			q.endMerge(c.result, c.err)
			if got := q.schedule(began, time.Hour).MergedBefore; !got.Equal(c.want) {
				t.Errorf("%s: all is merged before %s, want %s", name, got, c.want)
			}
		}
	})
}
