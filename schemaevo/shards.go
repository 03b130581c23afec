package schemaevo

import (
	"fmt"
	"slices"

	"tailrace/cdc"
	"tailrace/internal/remedy"
	"tailrace/typing"
)

// Shard is what a mirror with a source column knows of one of its topics. Positions and offsets of
// different shards cannot be compared.
type Shard struct {
	Topic string
	// Truncate is the shard's latest truncate, or nil.
	Truncate *cdc.Truncate
	// SourceTable and OtherSourceTable are as in Provenance, for this topic alone.
	SourceTable, OtherSourceTable string
}

func (s Shard) isTruncated() bool { return s.Truncate != nil }

func (t Table) shardIndex(topic string) int {
	return slices.IndexFunc(t.Shards, func(s Shard) bool { return s.Topic == topic })
}

// TruncateOf returns the latest truncate that applies to the topic's rows, or nil.
func (t Table) TruncateOf(topic string) *cdc.Truncate {
	if t.SourceColumn == "" {
		return t.Floor
	}
	if i := t.shardIndex(topic); i >= 0 {
		return t.Shards[i].Truncate
	}
	return nil
}

// WithTruncate returns the table with another result of TruncateOf for the topic.
func (t Table) WithTruncate(topic string, truncate *cdc.Truncate) Table {
	if t.SourceColumn == "" {
		t.Floor = truncate
		return t
	}
	t.Shards = slices.Clone(t.Shards)
	t.editShard(topic).Truncate = truncate
	return t
}

// HasTruncate reports whether the table, or any of its shards, has a latest truncate.
func (t Table) HasTruncate() bool {
	return t.Floor != nil || slices.ContainsFunc(t.Shards, Shard.isTruncated)
}

// editShard adds the shard if it is new. The table must have its own copy of Shards.
func (t *Table) editShard(topic string) *Shard {
	if t.shardIndex(topic) < 0 {
		t.Shards = append(t.Shards, Shard{Topic: topic})
	}
	return &t.Shards[t.shardIndex(topic)]
}

// TruncatedShards returns the shards that have a later truncate in To than in From. If the table is
// created or adopted, that is all that have one.
func (p Plan) TruncatedShards() (truncated []Shard) {
	createdOrAdopted := p.From.ID == "" && p.To.ID != ""
	for _, shard := range p.To.Shards {
		if shard.isTruncated() && (createdOrAdopted || shard.Truncate != p.From.TruncateOf(shard.Topic)) {
			truncated = append(truncated, shard)
		}
	}
	return truncated
}

// withSourceField adds the source column to the fields, since not every event has a key that holds it.
func (a Arrival) withSourceField() Arrival {
	isListed := slices.ContainsFunc(a.Fields, func(f typing.Field) bool { return f.Name == a.SourceColumn })
	if a.SourceColumn != "" && !isListed {
		a.Fields = append(slices.Clone(a.Fields), typing.Field{Name: a.SourceColumn, Type: typing.Type{Kind: typing.String}})
	}
	return a
}

// planShards finds each shard's latest truncate. It refuses one in a topic that has several source tables.
func (p *Plan) planShards(arriving []Shard) error {
	to := &p.To
	if to.Log {
		to.Shards = nil
		return nil
	}
	for _, next := range arriving {
		shard := to.editShard(next.Topic)
		keepFirstTwo(&shard.SourceTable, &shard.OtherSourceTable, next.SourceTable)
		if !next.isTruncated() {
			continue
		}
		latest, err := shard.Truncate.Latest(*next.Truncate)
		if err != nil {
			return fmt.Errorf("table %q, topic %q: %w", to.Name, next.Topic, err)
		}
		shard.Truncate = latest
	}
	isRouted := slices.ContainsFunc(to.Key, cdc.IsRouterColumn)
	for _, shard := range to.Shards {
		if shard.isTruncated() && (isRouted || shard.OtherSourceTable != "") {
			return fmt.Errorf("topic %q of table %q carries several source tables, and a truncate of one would take the others' rows too: "+
				"give each a topic of its own or switch truncates off, and if a truncate has been applied, %s", shard.Topic, to.Name, remedy.Rebuild)
		}
	}
	return nil
}

// checkSourceColumn returns an error if the table's rows or truncates were stored under another source column.
func (t Table) checkSourceColumn(wanted string) error {
	if t.ID == "" {
		gainsOrLosesIt := (t.SourceColumn == "") != (wanted == "")
		if t.HasTruncate() && gainsOrLosesIt {
			return fmt.Errorf("a truncate of table %q was stored with %s, and the options now give it %s: "+
				"restore source_column and TAILRACE_SHARED_TABLES, or drop the table that holds its metadata, and %s",
				t.Name, describeSourceColumn(t.SourceColumn), describeSourceColumn(wanted), remedy.Rebuild)
		}
		return nil
	}
	if t.SourceColumn == wanted {
		return nil
	}
	return fmt.Errorf("table %q was built with %s, and the options now give it %s: restore source_column and TAILRACE_SHARED_TABLES, or %s",
		t.Name, describeSourceColumn(t.SourceColumn), describeSourceColumn(wanted), remedy.Rebuild)
}

func describeSourceColumn(name string) string {
	if name == "" {
		return "no source column"
	}
	return fmt.Sprintf("the source column %q", name)
}

// storedShard is a Shard in the table metadata, where the live view reads it too.
type storedShard struct {
	Topic            string          `json:"topic"`
	LatestTruncate   *storedTruncate `json:"floor,omitempty"`
	SourceTable      string          `json:"source_table,omitempty"`
	OtherSourceTable string          `json:"other_source_table,omitempty"`
}

func storeShards(shards []Shard) (stored []storedShard) {
	for _, s := range shards {
		stored = append(stored, storedShard{s.Topic, storeTruncate(s.Truncate), s.SourceTable, s.OtherSourceTable})
	}
	return stored
}

func restoreShards(stored []storedShard) (shards []Shard) {
	for _, s := range stored {
		shards = append(shards, Shard{s.Topic, s.LatestTruncate.restore(), s.SourceTable, s.OtherSourceTable})
	}
	return shards
}
