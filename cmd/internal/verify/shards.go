package verify

import (
	"slices"
	"strings"

	"tailrace/cdc"
	"tailrace/typing"
)

// shard has the keys whose positions and offsets can be compared: those of one topic if the mirror has a
// source column, and otherwise all.
type shard struct {
	topic      string
	partitions partitions
	truncates  truncates
	// possibleTruncates has each truncate that may have been the latest while the rows were read.
	// The first is the latest committed one, or nil.
	possibleTruncates []*cdc.Truncate
}

func (c *collector) hasShards() bool { return c.table.SourceColumn != "" && !c.table.Log }

// shardOfTopic returns an index into c.shards, to which it adds the shard if that is new.
func (c *collector) shardOfTopic(topic string) uint32 {
	if !c.hasShards() {
		topic = ""
	}
	index, isKnown := c.shardIndexes[topic]
	if !isKnown {
		topic = strings.Clone(topic) // a row's text is valid only during its visit
		index = uint32(len(c.shards))
		c.shardIndexes[topic] = index
		c.shards = append(c.shards, &shard{topic: topic, truncates: truncates{storedBeforeRows: c.beforeRows.TruncateOf(topic)}})
	}
	return index
}

func (c *collector) shardOfRow(values []typing.Value) uint32 {
	if !c.hasShards() {
		return c.shardOfTopic("")
	}
	return c.shardOfTopic(values[c.columnOf[c.table.SourceColumn]].Text())
}

// finishShards comes once, after all rows and events have been added.
func (c *collector) finishShards() {
	for _, s := range c.shards {
		isOfAnother := func(p *partition) bool { return c.hasShards() && p.Topic != s.topic }
		s.partitions = slices.DeleteFunc(slices.Clone(c.partitions), isOfAnother)
		s.possibleTruncates = s.truncates.possible(c.table.TruncateOf(s.topic), s.partitions)
	}
}
