package barrier

import (
	"context"
	"maps"
	"slices"
	"time"
)

const (
	// windowRecords is how far each partition is searched, back from a new partition's first record, for keys that moved.
	windowRecords = 1000
	// maxMoveCuts bounds the writes that a window costs if the producer does not partition by key.
	maxMoveCuts = 16
	// firstWithSeveralOlder is the first partition whose arrival can move keys between the older ones.
	firstWithSeveralOlder = 2
)

// Finder finds the barriers of one topic. It is not safe for concurrent use.
type Finder interface {
	// Look takes the topic's number of partitions, and returns new Limits if the barriers have changed.
	// It asks Kafka nothing while that number stays the same and no partition is empty. With relist it
	// lists the offsets of known barriers anew, which late records and retention can change.
	Look(ctx context.Context, partitions int32, relist bool) (limits Limits, changed bool, err error)
}

// kafkaFinder takes the first record of every partition but 0 for the time when it was added, which Kafka does not tell.
type kafkaFinder struct {
	kafka Kafka
	topic string

	partitions int32
	// empty has the partitions whose first record is still to come.
	empty []int32
	// cuts are those that the group had not passed at the last look, the earliest first.
	cuts []cut
}

// NewFinder returns a Finder that has not looked at the topic yet.
func (k Kafka) NewFinder(topic string) Finder {
	return &kafkaFinder{kafka: k, topic: topic, partitions: 1}
}

func (f *kafkaFinder) Look(ctx context.Context, partitions int32, relist bool) (limits Limits, changed bool, err error) {
	grew := partitions > f.partitions
	for ; f.partitions < partitions; f.partitions++ {
		f.empty = append(f.empty, f.partitions)
	}
	growths, err := f.newFirstRecords(ctx)
	if err != nil {
		return Limits{}, false, err
	}
	// Keys may have moved between the older partitions although no record has reached the new one.
	if grew && len(f.empty) > 0 && slices.Max(f.empty) >= firstWithSeveralOlder {
		growths = append(growths, cut{milli: time.Now().UnixMilli() + 1})
	}
	if len(growths) == 0 && !grew && !relist {
		return Limits{}, false, nil
	}

	written, err := f.kafka.written(ctx, f.topic, f.partitions)
	if err != nil {
		return Limits{}, false, err
	}
	if err := f.addCuts(ctx, growths, written); err != nil {
		return Limits{}, false, err
	}
	var barriers []Offsets
	f.cuts, barriers, err = f.notPassed(ctx, f.cuts, written)
	return NewLimits(barriers, written), true, err
}

// newFirstRecords returns a cut for each partition that is no longer empty.
func (f *kafkaFinder) newFirstRecords(ctx context.Context) (cuts []cut, err error) {
	if len(f.empty) == 0 {
		return nil, nil
	}
	times, err := f.kafka.firstTimes(ctx, f.topic, f.empty)
	if err != nil {
		return nil, err
	}
	for partition, milli := range times {
		cuts = append(cuts, cut{milli: milli, newPartition: partition})
		f.empty = slices.DeleteFunc(f.empty, func(p int32) bool { return p == partition })
	}
	return cuts, nil
}

// notPassed returns the cuts that some partition has yet to reach, earliest first, and their offsets.
func (f *kafkaFinder) notPassed(ctx context.Context, cuts []cut, written Offsets) (ahead []cut, barriers []Offsets, err error) {
	cuts = slices.Compact(slices.SortedFunc(slices.Values(cuts), cut.compare))
	for _, c := range slices.Backward(cuts) {
		barrier, err := f.kafka.offsetsAt(ctx, f.topic, f.partitions, c)
		if err != nil {
			return nil, nil, err
		}
		if _, waits := written.firstShortOf(barrier); !waits {
			break // the earlier ones are passed too
		}
		ahead = append(ahead, c)
		barriers = append(barriers, barrier)
	}
	slices.Reverse(ahead)
	slices.Reverse(barriers)
	return ahead, barriers, nil
}

// addCuts adds each growth that is not passed, and the cuts that the records just before it need.
func (f *kafkaFinder) addCuts(ctx context.Context, growths []cut, written Offsets) error {
	growths, barriers, err := f.notPassed(ctx, growths, written)
	if err != nil {
		return err
	}
	// ordered is how far the records are written, or behind an earlier barrier.
	ordered := slices.Clone(written)
	needless, err := f.countNeedless(ctx, written, barriers)
	if err != nil {
		return err
	}
	f.cuts = append(f.cuts, growths[needless:]...)
	if needless > 0 {
		ordered.raiseTo(barriers[needless])
		barriers = barriers[needless+1:]
	}
	for _, barrier := range barriers {
		cuts, err := f.cutsInWindow(ctx, ordered, barrier)
		if err != nil {
			return err
		}
		f.cuts = append(f.cuts, cuts...)
		ordered.raiseTo(barrier)
	}
	return nil
}

// countNeedless returns how many of the first barriers the next one can replace, because no unwritten key
// before it is in two partitions. A topic that always had many partitions would otherwise cost a read
// and a write for each.
func (f *kafkaFinder) countNeedless(ctx context.Context, written Offsets, barriers []Offsets) (int, error) {
	inWindow := 0
	for inWindow < len(barriers) && written.isWithin(windowRecords, barriers[inWindow]) {
		inWindow++
	}
	if inWindow < 2 {
		return 0, nil
	}
	last := inWindow - 1
	keyedRecords, err := f.kafka.readKeys(ctx, f.topic, written, barriers[last])
	if err != nil || hasMovedKey(keyedRecords) {
		return 0, err
	}
	return last, nil
}

// cutsInWindow is for keys that moved between older partitions before the new one got its first record.
// If such a key's earlier record is in the window, the move shows. If not, a cut at the window's start
// divides the two.
func (f *kafkaFinder) cutsInWindow(ctx context.Context, ordered, barrier Offsets) ([]cut, error) {
	from := make(Offsets, len(barrier))
	withRecords := 0
	for partition, end := range barrier {
		from[partition] = max(ordered[partition], end-windowRecords)
		if from[partition] < end {
			withRecords++
		}
	}
	if withRecords < 2 {
		return nil, nil
	}
	keyedRecords, err := f.kafka.readKeys(ctx, f.topic, from, barrier)
	if err != nil {
		return nil, err
	}

	// The window starts where it is complete for every partition.
	starts := map[int32]int64{}
	for _, s := range keyedRecords {
		_, seen := starts[s.partition]
		hasEarlierRecords := from[s.partition] > ordered[s.partition]
		if !seen && hasEarlierRecords {
			starts[s.partition] = s.milli + 1
		}
	}
	cuts := cutsBetweenMoves(keyedRecords)
	cuts = cuts[:min(len(cuts), maxMoveCuts)]
	if len(starts) > 0 {
		cuts = append(cuts, cut{milli: slices.Max(slices.Collect(maps.Values(starts)))})
	}
	return cuts, nil
}
