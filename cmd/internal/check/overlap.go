package check

import (
	"fmt"

	"tailrace/cdc"
	"tailrace/destinations"
)

// sampledKeys has, for each topic, the keys whose rows its sample leaves in the mirror. A deleted key does
// not count, since a row that moves between partitions of a source table is deleted from one topic.
type sampledKeys map[string]map[string]bool

func (s sampledKeys) add(topic string, batch destinations.Batch) {
	if batch.Table.Log {
		return // an append-only table keeps the events of every topic
	}
	if s[topic] == nil {
		s[topic] = map[string]bool{}
	}
	keyIndexes := batch.Table.KeyIndexes()
	for _, row := range batch.Rows {
		var key []byte
		for _, column := range keyIndexes {
			key = row.Values[column].AppendKey(key)
		}
		if row.Op == cdc.Upsert {
			s[topic][string(key)] = true
		} else {
			delete(s[topic], string(key))
		}
	}
}

func (s sampledKeys) countCommon(topic, other string) (count int) {
	for key := range s[topic] {
		if s[other][key] {
			count++
		}
	}
	return count
}

// checkKeyOverlap fails each topic of a shared table that has keys in common with an earlier one.
func (k *kafka) checkKeyOverlap(subject string, topics []string, keys sampledKeys) {
	for i, topic := range topics {
		for _, earlier := range topics[:i] {
			count := keys.countCommon(earlier, topic)
			if count == 0 {
				continue
			}
			k.fail(subject, fmt.Errorf("topics %q and %q have %d sampled key(s) in common, and the table keeps one row for each key, so rows would be lost: "+
				"give the topics tables of their own with TAILRACE_TABLE_NAME={topic}, keep them apart with TAILRACE_SOURCE_COLUMN, "+
				"or add a column that tells them apart to TAILRACE_KEY_COLUMNS",
				earlier, topic, count))
			break
		}
	}
}
