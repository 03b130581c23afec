package dlq

import (
	"encoding/json"
	"fmt"

	"github.com/twmb/franz-go/pkg/kgo"
)

const noteFormat = 1

// note is a record of the state topic, and so a stored format. It has one of Mark, Job and Tally.
// The topic is compacted, so each note is complete in itself.
type note struct {
	Format int    `json:"tailrace"`
	Group  string `json:"group"`
	Mark   *mark  `json:"mark,omitempty"`
	// Job is written after the marks that start its replays.
	Job   *jobNote `json:"job,omitempty"`
	Tally *tally   `json:"tally,omitempty"`
}

// place is where a letter lies in the dead-letter topic. Time, in Unix milliseconds, tells it from
// a letter at the same offset of an earlier topic of that name.
type place struct {
	Partition int32 `json:"partition"`
	Offset    int64 `json:"offset"`
	Time      int64 `json:"time"`
}

// mark is an entry's state. It holds for one letter only: an event that is dead-lettered again, as
// after a rebuild, is pending again.
type mark struct {
	ID     string `json:"id"`
	Letter place  `json:"letter"`
	State  State  `json:"state"`
	Job    string `json:"job,omitempty"`
	// Reason and Error, if set, replace the letter's.
	Reason Reason `json:"reason,omitempty"`
	Error  string `json:"error,omitempty"`
}

type jobNote struct {
	ID      string `json:"id"`
	Matched int    `json:"matched"`
}

// tally is what became of one claim of a job. Part is the id of its first entry, so that a claim
// that is done again after a crash counts once.
type tally struct {
	Job  string `json:"job"`
	Part string `json:"part"`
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

func (n note) record(topic, group string) *kgo.Record {
	n.Format, n.Group = noteFormat, group
	var key string
	switch {
	case n.Mark != nil:
		key = "mark " + n.Mark.ID
	case n.Job != nil:
		key = "job " + n.Job.ID
	default:
		key = "tally " + n.Tally.Job + " " + n.Tally.Part
	}
	value, _ := json.Marshal(n) // plain strings and numbers cannot fail
	return &kgo.Record{Topic: topic, Key: []byte(key + " " + group), Value: value}
}

// parseNote gives the zero note for a record that some other program wrote.
func parseNote(record *kgo.Record) (note, error) {
	var n note
	err := json.Unmarshal(record.Value, &n)
	if n.Format > noteFormat {
		return note{}, tooNew(record, fmt.Sprint(n.Format))
	}
	if err != nil || n.Format != noteFormat {
		return note{}, nil
	}
	return n, nil
}

func tooNew(record *kgo.Record, format string) error {
	return fmt.Errorf("offset %d of topic %q has format %.10q, which this Tailrace cannot read: upgrade Tailrace", record.Offset, record.Topic, format)
}
