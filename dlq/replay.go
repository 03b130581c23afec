package dlq

import (
	"cmp"
	"context"
	"crypto/rand"
	"fmt"
	"strings"

	"tailrace/internal/kafkaconn"
)

// statesPerWrite bounds the memory that it takes to change the state of any number of entries.
const statesPerWrite = 2000

// Job is the progress of one request to replay.
type Job struct {
	// ID is empty if nothing was started.
	ID      string `json:"id,omitempty"`
	Matched int    `json:"matched"`
	Outcomes
	// Done says that no entry waits for this job any more.
	Done bool `json:"done"`
}

// Replay asks the owners of the entries' partitions to replay them, by default the pending ones.
func (s *Store) Replay(ctx context.Context, filter Filter, dryRun bool) (Job, error) {
	id := strings.ToLower(rand.Text())
	matched, err := s.setStates(ctx, filter, replayScope, dryRun, Replaying, id)
	if err != nil || dryRun || matched == 0 {
		return Job{Matched: matched, Done: true}, err
	}
	err = s.write(ctx, []stateRecord{{Job: &jobStart{ID: id, Matched: matched}}})
	return Job{ID: id, Matched: matched}, err
}

// Discard closes entries without applying them, by default the pending ones, and counts them.
func (s *Store) Discard(ctx context.Context, filter Filter, dryRun bool) (int, error) {
	return s.setStates(ctx, filter, discardScope, dryRun, Discarded, "")
}

// setStates puts the entries that the filter chooses in a state, and counts them.
func (s *Store) setStates(ctx context.Context, filter Filter, in scope, dryRun bool, state State, job string) (matched int, err error) {
	m, err := filter.compile(in)
	if err != nil {
		return 0, err
	}
	if err := s.Sync(ctx); err != nil {
		return 0, err
	}
	if !dryRun {
		if err := s.Prepare(ctx); err != nil {
			return 0, err
		}
	}

	var last eventID
	for {
		entries, next := s.page(m, last, statesPerWrite)
		records := make([]stateRecord, len(entries))
		for i, e := range entries {
			records[i] = e.inState(state, job)
			last = newEventID(e.Topic, e.Partition, e.Offset)
		}
		matched += len(entries)
		if !dryRun && len(records) > 0 {
			err = s.write(ctx, records)
		}
		if err != nil || next == "" {
			return matched, err
		}
	}
}

// inState returns the record that puts the entry in a state.
func (e Entry) inState(state State, job string) stateRecord {
	stored := &entryState{ID: e.ID, Letter: e.location, State: state, Job: job}
	if e.failedAgain {
		stored.Reason = e.Reason
		stored.Error = e.Error
	}
	return stateRecord{Entry: stored}
}

// Job returns the progress of one of the latest thousand jobs.
func (s *Store) Job(ctx context.Context, id string) (Job, error) {
	if err := s.Sync(ctx); err != nil {
		return Job{}, err
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	stored := s.index.jobs[id]
	if stored == nil || stored.matched < 0 {
		return Job{}, fmt.Errorf("%w: no replay has the id %.100q", ErrNotFound, id)
	}
	job := Job{ID: id, Matched: stored.matched, Done: true}
	for _, outcomes := range stored.claims {
		job.Applied += outcomes.Applied
		job.Stale += outcomes.Stale
		job.Failed += outcomes.Failed
		job.NeedSnapshot += outcomes.NeedSnapshot
	}
	for _, e := range s.index.all() {
		if e.state() == Replaying && e.stored.Job == id {
			job.Done = false
			break
		}
	}
	return job, nil
}

// Requested receives when there may be something to claim.
func (s *Store) Requested() <-chan struct{} { return s.requested }

// Nudge makes Requested receive.
func (s *Store) Nudge() {
	select {
	case s.requested <- struct{}{}:
	default:
	}
}

// Claim is entries of one partition and one job that are to be replayed, in order of offset.
// Nothing is locked: a claim that is never settled is there again for the partition's next owner.
type Claim struct {
	Entries []Entry
	Job     string
}

// Claim returns the next entries of a partition that owns accepts, within the limits, or none.
func (s *Store) Claim(ctx context.Context, owns func(topic string, partition int32) bool, maxEntries int, maxBytes int64) (Claim, error) {
	first := s.claim(owns, 1, maxBytes)
	if len(first.Entries) == 0 {
		return Claim{}, nil
	}
	// A state that has not been read yet may say that the entry has been dealt with.
	if err := s.Sync(ctx); err != nil {
		return Claim{}, err
	}
	return s.claim(owns, maxEntries, maxBytes), nil
}

func (s *Store) claim(owns func(string, int32) bool, maxEntries int, maxBytes int64) Claim {
	s.mu.Lock()
	defer s.mu.Unlock()
	var claim Claim
	var partition kafkaconn.TopicPartition
	var bytes int64
	for id, e := range s.index.all() {
		if e.state() != Replaying || !owns(id.Topic, id.Partition) {
			continue
		}
		bytes += int64(e.bytes)
		belongs := id.TopicPartition == partition && e.stored.Job == claim.Job
		full := len(claim.Entries) == maxEntries || bytes > maxBytes
		// The first entry is always taken, however large it is.
		if len(claim.Entries) > 0 && (!belongs || full) {
			break
		}
		partition = id.TopicPartition
		claim.Job = e.stored.Job
		claim.Entries = append(claim.Entries, e.export(id))
	}
	return claim
}

// Verdict is what became of one entry of a claim. The zero Verdict says that it was applied or stale.
type Verdict struct {
	// Cause, if set, quotes none of the event's values. The entry then stays open.
	Cause error
	// Reason, if set, replaces the entry's.
	Reason       Reason
	NeedSnapshot bool
}

// Settle stores a verdict for each of the claim's entries, of which the given number changed a row.
func (s *Store) Settle(ctx context.Context, claim Claim, verdicts []Verdict, applied int) (Outcomes, error) {
	result := &claimResult{Job: claim.Job, FirstEntry: claim.Entries[0].ID}
	// The result is written first, so that a job that is done has all its counts.
	records := []stateRecord{{Claim: result}}
	for i, e := range claim.Entries {
		verdict := verdicts[i]
		if verdict.Cause == nil {
			records = append(records, e.inState(Replayed, ""))
			continue
		}
		e.failedAgain = true
		e.Error = errorText(verdict.Cause)
		e.Reason = cmp.Or(verdict.Reason, e.Reason)
		if verdict.NeedSnapshot {
			result.NeedSnapshot++
			records = append(records, e.inState(NeedsSnapshot, ""))
		} else {
			result.Failed++
			records = append(records, e.inState(Pending, ""))
		}
	}
	succeeded := len(claim.Entries) - result.Failed
	result.Applied = min(applied, succeeded)
	result.Stale = succeeded - result.Applied
	return result.Outcomes, s.write(ctx, records)
}
