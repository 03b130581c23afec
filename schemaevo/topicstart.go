package schemaevo

import (
	"maps"
	"slices"
)

// TopicStart says from where a table answers for a topic's events: from where the table began, or from
// where the operator last accepted a gap. It is part of the table metadata, and is never changed in place.
type TopicStart struct {
	// TopicID is Kafka's id of the topic. It is empty if the brokers have none.
	TopicID string `json:"topic_id,omitempty"`
	// Offsets is keyed by partition. One that is missing starts at 0. When a group reads the topic again,
	// they move up to the offsets that the table already has.
	Offsets map[int32]int64 `json:"offsets,omitempty"`
	// Since is the time of that start, in Unix milliseconds. It is 0 if that is not known.
	Since int64 `json:"since_ms,omitempty"`
	// GapAccepted says that the table may lack events from before that start.
	GapAccepted bool `json:"gap_accepted,omitempty"`
	// Generation counts the accepted gaps after which Kafka gave the same offsets to other records, as
	// in a recreated topic. Reused has the last such generation of each partition that it happened to.
	Generation int           `json:"generation,omitempty"`
	Reused     map[int32]int `json:"reused,omitempty"`
}

// addTopicStarts notes the starts of the topics that begin to feed the table with this plan.
func (p *Plan) addTopicStarts(arrival Arrival) {
	for _, topic := range p.To.Topics {
		start, known := arrival.TopicStarts[topic]
		fedBefore := p.From.ID != "" && slices.Contains(p.From.Topics, topic)
		if !known || fedBefore {
			continue
		}
		starts := map[string]TopicStart{}
		maps.Copy(starts, p.To.TopicStarts)
		starts[topic] = start
		p.To.TopicStarts = starts
	}
}
