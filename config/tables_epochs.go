package config

import (
	"fmt"
	"path"
	"regexp"
	"strconv"
)

// epochStart raises the epoch from an offset of one partition, or for all of the matching topics.
type epochStart struct {
	topic string
	// wholeTopic says that topic is a pattern, and that partition and offset do not apply.
	wholeTopic bool
	partition  int32
	offset     int64
	epoch      uint32
}

func (s epochStart) covers(topic string, partition int32, offset int64) bool {
	if s.wholeTopic {
		matched, _ := path.Match(s.topic, topic)
		return matched
	}
	return partition == s.partition && offset >= s.offset && topic == s.topic
}

// Epoch returns the highest epoch that TAILRACE_EPOCHS gives a Kafka record, or 0. It does not allocate.
func (t Tables) Epoch(topic string, partition int32, offset int64) (epoch uint32) {
	for _, start := range t.epochs {
		if start.epoch > epoch && start.covers(topic, partition, offset) {
			epoch = start.epoch
		}
	}
	return epoch
}

// epochPattern matches pattern=epoch (groups 1 and 5) or topic:partition:offset=epoch (groups 2 to 5).
var epochPattern = regexp.MustCompile(`^(?:([\w.*-]+)|([\w.-]+):(\d{1,9}):(\d{1,18})) *= *([1-9]\d{0,8})$`)

func (env *environment) epochs(name string) (starts []epochStart) {
	var entries []string
	for _, entry := range env.list(name) {
		parts := epochPattern.FindStringSubmatch(entry)
		if parts == nil {
			env.reject(name, entry, "use topic:partition:offset=epoch, or topic=epoch for every offset (only there may the topic hold a *), with an epoch of at least 1")
			continue
		}
		number := func(part int) int64 {
			n, _ := strconv.ParseInt(parts[part], 10, 64)
			return n
		}
		starts = append(starts, epochStart{
			topic:      parts[1] + parts[2],
			wholeTopic: parts[1] != "",
			partition:  int32(number(3)),
			offset:     number(4),
			epoch:      uint32(number(5)),
		})
		entries = append(entries, entry)
	}
	for i, start := range starts {
		for j, other := range starts {
			overridden := other.epoch >= start.epoch && other.covers(start.topic, start.partition, start.offset)
			if i != j && !start.wholeTopic && overridden {
				env.reject(name, entries[i], fmt.Sprintf("it would change nothing, because of %q; epochs must rise with the offsets", entries[j]))
			}
		}
	}
	return starts
}
