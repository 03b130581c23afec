package conformance

import (
	"testing"

	"tailrace/cdc"
	"tailrace/schemaevo"
	"tailrace/typing"
)

// truncateTouchesOnlyItsShard has equal keys and positions in three shards. Two are truncated, at different
// positions, and one of those before the table's first row. Its topic would end a careless literal.
func truncateTouchesOnlyItsShard(t *testing.T, s Subject) {
	const early, late, untouched = `a.it's\ "t"`, "b.public.t", "c.public.t"
	m := newMirror(t, s, false)
	truncate := func(topic string, position uint64) {
		shard := schemaevo.Shard{Topic: topic, Truncate: &truncateAt(position, 0).Truncates[0]}
		m.arrive(schemaevo.Arrival{SourceColumn: "shard", Shards: []schemaevo.Shard{shard}})
	}
	// write takes the ids for positions too.
	write := func(topic string, ids ...int) {
		var changes []cdc.Change
		for _, id := range ids {
			changes = append(changes, m.change(cdc.Upsert, at(id), cells{"id": typing.NewInt(int64(id)), "shard": typing.NewString(topic)}))
		}
		if !m.streams {
			m.write(changes...)
		} else if _, err := m.tryAppend(topic, changes...); err != nil {
			t.Fatal(err)
		}
	}

	m.table = m.describe()
	truncate(early, 20)
	m.arrive(schemaevo.Arrival{SourceColumn: "shard", Key: row("id", "shard"), Fields: idAndText})
	write(late, 30, 60)
	write(untouched, 30)
	truncate(late, 50)
	write(early, 10, 30)
	write(late, 40)
	write(untouched, 10)
	m.expect(row("shard", "id"), row(early, "30"), row(late, "60"), row(untouched, "10"), row(untouched, "30"))
}
