package control

import (
	"encoding/json"
	"fmt"

	"github.com/twmb/franz-go/pkg/kgo"

	"tailrace/internal/kafkaconn"
	"tailrace/internal/naming"
	"tailrace/schemaevo"
)

// recordFormat is that of the state topic's other records too, whose readers pass over these.
const recordFormat = 1

// record is a record of the state topic, and so a stored format. It has a table with one of Paused, Rebuild
// and FinishedRebuild, or a partition with its Report. The topic is compacted, so each is complete in itself.
type record struct {
	Format int    `json:"tailrace"`
	Group  string `json:"group"`

	Table           string   `json:"table,omitempty"`
	Paused          *bool    `json:"paused,omitempty"`
	Rebuild         *Rebuild `json:"rebuild,omitempty"`
	FinishedRebuild int64    `json:"finished_rebuild,omitempty"`

	Topic     string  `json:"topic,omitempty"`
	Partition int32   `json:"partition,omitempty"`
	Report    *Report `json:"report,omitempty"`
}

func (r record) key() string {
	table := schemaevo.NormalizeName(r.Table)
	switch {
	case r.Paused != nil:
		return fmt.Sprint("paused ", table)
	case r.Rebuild != nil:
		return fmt.Sprint("rebuild ", table)
	case r.Report != nil:
		return fmt.Sprint("report ", r.Topic, " ", r.Partition)
	}
	return fmt.Sprint("finished_rebuild ", table)
}

func (r record) encode(topic, group string) *kgo.Record {
	r.Format = recordFormat
	r.Group = group
	value, _ := json.Marshal(r) // plain strings and numbers cannot fail
	return &kgo.Record{Topic: topic, Key: []byte(r.key() + " " + group), Value: value}
}

// state is what the records so far add up to.
type state struct {
	requests map[naming.TableRef]Requests
	reports  map[kafkaconn.TopicPartition]Report
}

func newState() state {
	return state{requests: map[naming.TableRef]Requests{}, reports: map[kafkaconn.TopicPartition]Report{}}
}

// add passes over the records of other groups, of dead letters and of other programs.
func (s state) add(stored *kgo.Record, group string) {
	var r record
	if err := json.Unmarshal(stored.Value, &r); err != nil || r.Format != recordFormat || r.Group != group {
		return
	}
	if r.Report != nil {
		s.reports[kafkaconn.TopicPartition{Topic: r.Topic, Partition: r.Partition}] = *r.Report
		return
	}

	table := naming.RefOf(r.Table)
	requests := s.requests[table]
	requests.Table = r.Table
	switch {
	case r.Paused != nil:
		requests.Paused = *r.Paused
		requests.Serial = stored.Offset + 1
	case r.Rebuild != nil:
		requests.Rebuild = *r.Rebuild
		requests.Serial = stored.Offset + 1
	case r.FinishedRebuild > 0:
		requests.FinishedRebuild = r.FinishedRebuild
	default:
		return
	}
	s.requests[table] = requests
}
