package schemaevo

import (
	"encoding/json"
	"fmt"
	"maps"
	"slices"

	"tailrace/cdc"
)

// recordFormat versions the record, and with it the bookkeeping columns and the side tables.
const recordFormat = 1

type record struct {
	Format     int      `json:"format"`
	ID         string   `json:"id"`
	Topics     []string `json:"topics"`
	Key        []string `json:"key"`
	KeyMask    string   `json:"key_mask,omitempty"`
	SoftDelete bool     `json:"soft_delete"`
	Log        bool     `json:"log,omitempty"`
	// Columns maps the source's names to the warehouse's.
	Columns  map[string]string     `json:"columns"`
	Revision int64                 `json:"revision,omitempty"`
	Floor    *storedFloor          `json:"floor,omitempty"`
	Lives    map[string]storedLife `json:"lives,omitempty"`

	Provenance Provenance `json:"provenance,omitzero"`
}

type storedFloor struct {
	Position   storedPosition `json:"position"`
	Partition  int32          `json:"partition"`
	Offset     int64          `json:"offset"`
	CommitTime int64          `json:"commit_us"`
}

type storedLife struct {
	Seen        storedPosition `json:"seen,omitzero"`
	Absent      storedPosition `json:"absent,omitzero"`
	AbsentSince int64          `json:"absent_since_us,omitzero"`
	Backfill    *string        `json:"backfill,omitzero"`
	Since       storedPosition `json:"since,omitzero"`
	Withheld    bool           `json:"withheld,omitzero"`
}

type storedPosition cdc.Position

func (p storedPosition) MarshalText() ([]byte, error) { return []byte(cdc.Position(p).String()), nil }

func (p *storedPosition) UnmarshalText(text []byte) error {
	parsed, err := cdc.ParsePosition(string(text))
	*p = storedPosition(parsed)
	return err
}

// Record returns what a destination must store beside the table for Restore.
func (t Table) Record() (string, error) {
	r := record{
		Format: recordFormat, ID: t.ID, Topics: append([]string{}, t.Topics...), Key: t.Key, KeyMask: t.KeyMask, SoftDelete: t.SoftDelete, Log: t.Log,
		Columns: map[string]string{}, Revision: t.Revision, Lives: map[string]storedLife{}, Provenance: t.Provenance,
	}
	for _, c := range t.Columns {
		r.Columns[c.Source] = c.Name
	}
	if f := t.Floor; f != nil {
		r.Floor = &storedFloor{storedPosition(f.Stamp.Position), f.Stamp.Partition, f.Stamp.Offset, f.CommitTime}
	}
	for source, l := range t.lives {
		r.Lives[source] = storedLife{storedPosition(l.seen), storedPosition(l.absent), l.absentSince, l.backfill, storedPosition(l.since), l.withheld}
	}
	text, err := json.Marshal(r)
	return string(text), err
}

func (f *storedFloor) restore() *cdc.Truncate {
	if f == nil {
		return nil
	}
	return &cdc.Truncate{Stamp: cdc.Stamp{Position: cdc.Position(f.Position), Partition: f.Partition, Offset: f.Offset}, CommitTime: f.CommitTime}
}

// waiting reports whether the record holds only a truncate that came before its table's first row.
func (r record) waiting() bool { return r.Format == recordFormat && r.ID == "" && r.Floor != nil }

// Inherit gives a table without an ID, missing or not, the floor that waits for it in the stored
// record. Any other record is left over from a table that was dropped, and changes nothing.
func (t Table) Inherit(stored string) Table {
	var r record
	if t.ID == "" && json.Unmarshal([]byte(stored), &r) == nil && r.waiting() {
		t.Topics, t.Floor, t.Revision, t.Provenance = r.Topics, r.Floor.restore(), r.Revision, r.Provenance
	}
	return t
}

// Restore describes an existing table from the columns in the warehouse's catalog, bookkeeping
// left out, and from its stored record. An empty record means that the table is not adopted yet.
func Restore(name string, catalog []Column, stored string) (Table, error) {
	var r record
	err := json.Unmarshal([]byte(stored), &r)
	switch {
	case stored == "", err == nil && r.waiting():
		return Table{Name: name, Exists: true, Others: catalog}, nil
	case r.Format > recordFormat:
		return Table{}, fmt.Errorf("table %q has format %d, and this Tailrace reads up to %d: upgrade Tailrace", name, r.Format, recordFormat)
	case err != nil || r.Format != recordFormat || r.ID == "" || len(r.Key) == 0:
		return Table{}, fmt.Errorf("the record that Tailrace keeps beside table %q is damaged: %s", name, RebuildAdvice)
	}
	t := Table{
		Name: name, Exists: true, ID: r.ID, Topics: r.Topics, Key: r.Key, KeyMask: r.KeyMask, SoftDelete: r.SoftDelete, Log: r.Log,
		Revision: r.Revision, Floor: r.Floor.restore(), Provenance: r.Provenance,
	}
	for source, l := range r.Lives {
		t.setLife(source, life{cdc.Position(l.Seen), cdc.Position(l.Absent), l.AbsentSince, l.Backfill, cdc.Position(l.Since), l.Withheld})
	}
	sources := make(map[string]string, len(r.Columns))
	for source, column := range r.Columns {
		sources[NormalizeName(column)] = source
	}
	for _, c := range catalog {
		if source, fed := sources[NormalizeName(c.Name)]; fed {
			c.Source = source
			t.Columns = append(t.Columns, c)
			delete(sources, NormalizeName(c.Name))
		} else {
			t.Others = append(t.Others, c)
		}
	}
	t.Dropped = slices.Sorted(maps.Values(sources))
	if lost := slices.Index(t.KeyIndexes(), -1); lost >= 0 {
		return Table{}, fmt.Errorf("table %q has lost its key column %q: restore the column, or %s", name, r.Columns[t.Key[lost]], RebuildAdvice)
	}
	return t, nil
}
