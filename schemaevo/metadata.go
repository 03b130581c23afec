package schemaevo

import (
	"encoding/json"
	"fmt"
	"maps"
	"slices"

	"tailrace/cdc"
	"tailrace/internal/remedy"
)

// metadataFormat is the version of the table metadata, and with it of the bookkeeping columns and the side tables.
const metadataFormat = 1

// streamedFormat is metadataFormat with changes that wait beside the table. It keeps a release without
// stream mode from writing past them.
const streamedFormat = 2

// shardedFormat has a source column, in either write mode. It keeps a release that knows of none from
// writing rows without it.
const shardedFormat = 3

// metadata is the table metadata as it is stored. Its JSON names are fixed, since existing tables have them.
type metadata struct {
	Format     int       `json:"format"`
	ID         string    `json:"id"`
	Topics     []string  `json:"topics"`
	Key        []string  `json:"key"`
	KeyMask    string    `json:"key_mask,omitempty"`
	SoftDelete bool      `json:"soft_delete"`
	AppendOnly bool      `json:"log,omitempty"`
	Streaming  Streaming `json:"stream,omitempty"`
	// Columns maps the source's names to the warehouse's.
	Columns        map[string]string            `json:"columns"`
	Revision       int64                        `json:"revision,omitempty"`
	LatestTruncate *storedTruncate              `json:"floor,omitempty"`
	ColumnStates   map[string]storedColumnState `json:"lives,omitempty"`
	Lineage        json.RawMessage              `json:"lineage,omitempty"`

	Provenance  Provenance            `json:"provenance,omitzero"`
	TopicStarts map[string]TopicStart `json:"starts,omitempty"`

	SourceColumn string        `json:"source_column,omitempty"`
	Shards       []storedShard `json:"shards,omitempty"`

	UnsignedKey []string `json:"unsigned_key,omitempty"`
}

type storedTruncate struct {
	Position   storedPosition `json:"position"`
	Partition  int32          `json:"partition"`
	Offset     int64          `json:"offset"`
	CommitTime int64          `json:"commit_us"`
}

type storedColumnState struct {
	PresentAt   storedPosition `json:"seen,omitzero"`
	AbsentAt    storedPosition `json:"absent,omitzero"`
	AbsentSince int64          `json:"absent_since_us,omitzero"`
	Backfill    *string        `json:"backfill,omitzero"`
	BackfillAt  storedPosition `json:"since,omitzero"`
	Withheld    bool           `json:"withheld,omitzero"`
	Emptied     bool           `json:"emptied,omitzero"`
}

type storedPosition cdc.Position

func (p storedPosition) MarshalText() ([]byte, error) { return []byte(cdc.Position(p).String()), nil }

func (p *storedPosition) UnmarshalText(text []byte) error {
	parsed, err := cdc.ParsePosition(string(text))
	*p = storedPosition(parsed)
	return err
}

// Metadata returns the table metadata as JSON. A destination stores it beside the table, and passes it to Restore.
func (t Table) Metadata() (string, error) {
	m := metadata{
		Streaming:      t.Streaming,
		ID:             t.ID,
		Topics:         append([]string{}, t.Topics...), // never null
		Key:            t.Key,
		UnsignedKey:    t.UnsignedKey,
		KeyMask:        t.KeyMask,
		SoftDelete:     t.SoftDelete,
		AppendOnly:     t.Log,
		Columns:        map[string]string{},
		Revision:       t.Revision,
		LatestTruncate: storeTruncate(t.Floor),
		ColumnStates:   map[string]storedColumnState{},
		Lineage:        json.RawMessage(t.Lineage),
		Provenance:     t.Provenance,
		TopicStarts:    t.TopicStarts,
		SourceColumn:   t.SourceColumn,
		Shards:         storeShards(t.Shards),
	}
	m.Format = m.neededFormat()
	for _, c := range t.Columns {
		m.Columns[c.Source] = c.Name
	}
	for source, state := range t.columnStates {
		m.ColumnStates[source] = storeColumnState(state)
	}
	text, err := json.Marshal(m)
	return string(text), err
}

// neededFormat is the lowest format that covers what the metadata holds.
func (m metadata) neededFormat() int {
	switch {
	case m.SourceColumn != "":
		return shardedFormat
	case m.Streaming == Streamed:
		return streamedFormat
	}
	return metadataFormat
}

func storeTruncate(t *cdc.Truncate) *storedTruncate {
	if t == nil {
		return nil
	}
	return &storedTruncate{
		Position:   storedPosition(t.Stamp.Position),
		Partition:  t.Stamp.Partition,
		Offset:     t.Stamp.Offset,
		CommitTime: t.CommitTime,
	}
}

func (s *storedTruncate) restore() *cdc.Truncate {
	if s == nil {
		return nil
	}
	stamp := cdc.Stamp{Position: cdc.Position(s.Position), Partition: s.Partition, Offset: s.Offset}
	return &cdc.Truncate{Stamp: stamp, CommitTime: s.CommitTime}
}

func storeColumnState(s columnState) storedColumnState {
	return storedColumnState{
		PresentAt:   storedPosition(s.presentAt),
		AbsentAt:    storedPosition(s.absentAt),
		AbsentSince: s.absentSince,
		Backfill:    s.backfill,
		BackfillAt:  storedPosition(s.backfillAt),
		Withheld:    s.withheld,
		Emptied:     s.emptied,
	}
}

func (s storedColumnState) restore() columnState {
	return columnState{
		presentAt:   cdc.Position(s.PresentAt),
		absentAt:    cdc.Position(s.AbsentAt),
		absentSince: s.AbsentSince,
		backfill:    s.Backfill,
		backfillAt:  cdc.Position(s.BackfillAt),
		withheld:    s.Withheld,
		emptied:     s.Emptied,
	}
}

// holdsOnlyTruncate reports whether the metadata was stored for a truncate that came before the table's first row.
func (m metadata) holdsOnlyTruncate() bool {
	return m.Format == m.neededFormat() && m.ID == "" && (m.LatestTruncate != nil || len(m.Shards) > 0)
}

// Inherit gives a table without an ID, whether it exists or not, the truncate that was stored before its
// first row. Any other stored metadata is left over from a table that was dropped, and changes nothing.
func (t Table) Inherit(stored string) Table {
	if t.ID != "" {
		return t
	}
	var m metadata
	if err := json.Unmarshal([]byte(stored), &m); err != nil || !m.holdsOnlyTruncate() {
		return t
	}
	t.Topics = m.Topics
	t.Floor = m.LatestTruncate.restore()
	t.SourceColumn = m.SourceColumn
	t.Shards = restoreShards(m.Shards)
	t.Revision = m.Revision
	t.Provenance = m.Provenance
	return t
}

// Restore describes an existing table from its stored metadata, and from its columns in the warehouse's
// catalog without the bookkeeping columns. Empty metadata means that the table is not adopted yet.
func Restore(name string, catalog []Column, stored string) (Table, error) {
	var m metadata
	err := json.Unmarshal([]byte(stored), &m)
	notAdopted := stored == "" || err == nil && m.holdsOnlyTruncate()
	damaged := err != nil || m.Format != m.neededFormat() || m.ID == "" || len(m.Key) == 0
	switch {
	case notAdopted:
		return Table{Name: name, Exists: true, Others: catalog}, nil
	case m.Format > shardedFormat:
		return Table{}, fmt.Errorf("table %q has format %d, and this Tailrace reads up to %d: upgrade Tailrace", name, m.Format, shardedFormat)
	case damaged:
		return Table{}, fmt.Errorf("the metadata that Tailrace keeps beside table %q is damaged: %s", name, remedy.DropAndRebuild)
	}
	t := Table{
		Name:        name,
		Exists:      true,
		ID:          m.ID,
		Topics:      m.Topics,
		Key:         m.Key,
		UnsignedKey: m.UnsignedKey,
		KeyMask:     m.KeyMask,
		SoftDelete:  m.SoftDelete,
		Log:         m.AppendOnly,
		Streaming:   m.Streaming,
		Revision:    m.Revision,
		Floor:       m.LatestTruncate.restore(),
		Provenance:  m.Provenance,
		TopicStarts: m.TopicStarts,
	}
	t.Lineage = string(m.Lineage)
	t.SourceColumn = m.SourceColumn
	t.Shards = restoreShards(m.Shards)
	for source, state := range m.ColumnStates {
		t.setColumnState(source, state.restore())
	}
	t.Columns, t.Others, t.Dropped = m.matchCatalog(catalog)
	if lost := slices.Index(t.KeyIndexes(), -1); lost >= 0 {
		return Table{}, fmt.Errorf("table %q has lost its key column %q: restore the column, or %s", name, m.Columns[t.Key[lost]], remedy.DropAndRebuild)
	}
	return t, nil
}

// matchCatalog splits the catalog into the columns that the source feeds and the user's own. It also
// returns the source columns that the metadata lists and the catalog lacks.
func (m metadata) matchCatalog(catalog []Column) (fed, others []Column, dropped []string) {
	unmatched := make(map[string]string, len(m.Columns))
	for source, name := range m.Columns {
		unmatched[NormalizeName(name)] = source
	}
	for _, c := range catalog {
		name := NormalizeName(c.Name)
		source, listed := unmatched[name]
		if !listed {
			others = append(others, c)
			continue
		}
		c.Source = source
		fed = append(fed, c)
		delete(unmatched, name)
	}
	return fed, others, slices.Sorted(maps.Values(unmatched))
}
