package dlq

import (
	"cmp"
	"encoding/json"
	"fmt"

	"github.com/twmb/franz-go/pkg/kgo"
)

const stateFormat = 1

// stateRecord is a record of the state topic, and so a stored format. It has one of Entry, Job and
// Claim. The topic is compacted, so each record is complete in itself.
type stateRecord struct {
	Format int         `json:"tailrace"`
	Group  string      `json:"group"`
	Entry  *entryState `json:"mark,omitempty"`
	// Job is written after the entry states that start its replays.
	Job   *jobStart    `json:"job,omitempty"`
	Claim *claimResult `json:"tally,omitempty"`
}

// letterLocation is where a dead letter lies in the dead-letter topic. Time, in Unix milliseconds,
// tells it from one at the same offset of an earlier topic of that name.
type letterLocation struct {
	Partition int32 `json:"partition"`
	Offset    int64 `json:"offset"`
	Time      int64 `json:"time"`
}

// replaces reports whether this dead letter is later than one of the same event that was read before it.
func (l letterLocation) replaces(readBefore letterLocation) bool {
	if l.Partition == readBefore.Partition {
		return true
	}
	// Partitions are read in any order, and every instance must choose the same one.
	return cmp.Or(cmp.Compare(l.Time, readBefore.Time), cmp.Compare(l.Partition, readBefore.Partition)) > 0
}

// entryState holds for one dead letter only: an event that is dead-lettered again, as after a
// rebuild, is pending again.
type entryState struct {
	ID     string         `json:"id"`
	Letter letterLocation `json:"letter"`
	State  State          `json:"state"`
	Job    string         `json:"job,omitempty"`
	// Reason and Error, if set, replace the dead letter's.
	Reason Reason `json:"reason,omitempty"`
	Error  string `json:"error,omitempty"`
}

type jobStart struct {
	ID      string `json:"id"`
	Matched int    `json:"matched"`
}

// claimResult is what became of one claim of a job.
type claimResult struct {
	Job string `json:"job"`
	// FirstEntry identifies the claim, so that one that is done again after a crash counts once.
	FirstEntry string `json:"part"`
	Outcomes
}

// Outcomes counts replayed entries.
type Outcomes struct {
	Applied int `json:"applied"`
	Stale   int `json:"stale"`
	Failed  int `json:"failed"`
	// NeedSnapshot counts those of the stale entries that are now in the state NeedsSnapshot.
	NeedSnapshot int `json:"need_snapshot"`
}

func (r stateRecord) encode(topic, group string) *kgo.Record {
	r.Format = stateFormat
	r.Group = group
	var key string
	switch {
	case r.Entry != nil:
		key = "mark " + r.Entry.ID
	case r.Job != nil:
		key = "job " + r.Job.ID
	default:
		key = "tally " + r.Claim.Job + " " + r.Claim.FirstEntry
	}
	value, _ := json.Marshal(r) // plain strings and numbers cannot fail
	return &kgo.Record{Topic: topic, Key: []byte(key + " " + group), Value: value}
}

func (r stateRecord) requestsReplay() bool {
	return r.Job != nil || r.Entry != nil && r.Entry.State == Replaying
}

// parseStateRecord returns the zero value for a record that some other program wrote.
func parseStateRecord(record *kgo.Record) (stateRecord, error) {
	var r stateRecord
	err := json.Unmarshal(record.Value, &r)
	if r.Format > stateFormat {
		return stateRecord{}, tooNew(record, fmt.Sprint(r.Format))
	}
	if err != nil || r.Format != stateFormat {
		return stateRecord{}, nil
	}
	return r, nil
}

func tooNew(record *kgo.Record, format string) error {
	return fmt.Errorf("offset %d of topic %q has format %.10q, which this Tailrace cannot read: upgrade Tailrace", record.Offset, record.Topic, format)
}
