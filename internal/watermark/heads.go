package watermark

import "strings"

// Head is the latest commit time, in Unix microseconds, that a log is known to have sent. It is 0 if unknown.
type Head struct {
	Log  Log
	Time int64
}

// Heads is how far each log had come when the group's commits were fetched.
type Heads struct {
	times map[Log]int64
	// sources sum up the partitions of each topic that has shown any.
	sources map[string]Source
	// logs has those that give topics their names, by the shape of these names.
	logs map[nameShape]Log
}

// nameShape tells the topics of the connector "shop" from those of "shop.eu", which have one more part.
type nameShape struct {
	prefix string
	dots   int
}

// HeadsOf takes all the group's commits.
func HeadsOf(commits ByTopic) Heads {
	h := Heads{times: map[Log]int64{}, sources: map[string]Source{}, logs: map[nameShape]Log{}}
	for topic, partitions := range commits {
		for _, p := range partitions {
			h.add(topic, p.Source)
		}
	}
	for topic, source := range h.sources {
		h.logs[nameShape{source.String(), strings.Count(topic, ".")}] = source.Log
	}
	return h
}

func (h Heads) add(topic string, source Source) {
	if source == (Source{}) {
		return
	}
	h.times[source.Log] = max(h.times[source.Log], source.Streamed)

	others := h.sources[topic]
	log, isOne := others.join(source.Log)
	source.Log = log
	source.Unordered = source.Unordered || others.Unordered || !isOne
	source.SnapshotUntil = max(source.SnapshotUntil, others.SnapshotUntil)
	h.sources[topic] = source
}

// IsUnordered reports whether the topic's events keep no one order, so that its watermark stands still.
func (h Heads) IsUnordered(topic string) bool { return h.sources[topic].Unordered }

// IsInSnapshot reports whether the topic's log has yet to pass its latest snapshot.
func (h Heads) IsInSnapshot(topic string) bool {
	return h.For(topic).Time < h.sources[topic].SnapshotUntil
}

// For returns the head of the log that feeds the topic. If no event has named that log, the topic's name decides.
func (h Heads) For(topic string) Head {
	source, isNamed := h.sources[topic]
	switch {
	case source.Unordered:
		return Head{}
	case isNamed:
		return Head{Log: source.Log, Time: h.times[source.Log]}
	}
	dots := strings.Count(topic, ".")
	for end := strings.LastIndexByte(topic, '.'); end > 0; end = strings.LastIndexByte(topic[:end], '.') {
		if log, found := h.logs[nameShape{topic[:end], dots}]; found {
			return Head{Log: log, Time: h.times[log]}
		}
	}
	return Head{}
}
