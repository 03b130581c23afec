package schemaevo

import (
	"fmt"
	"maps"
	"slices"

	"tailrace/cdc"
	"tailrace/typing"
)

// Arrival is what a batch asks of its table.
type Arrival struct {
	// NewID becomes the table's ID if it has none.
	NewID      string
	Topics     []string
	Provenance Provenance
	// Shared allows more than one topic to feed the table.
	Shared     bool
	SoftDelete bool
	// Log asks for a log table. Evolve then supplies EventID, as the key, and EventOp, and ignores
	// Key, SoftDelete and Truncates.
	Log bool
	// Key becomes the table's key if it has none. Without either, only Truncates are stored.
	Key []string
	// KeyMask is the fingerprint for that key, or for the table's if it has one.
	KeyMask string
	// Fields has each source column once. One of kind Unknown waits for a value.
	Fields []typing.Field
	// Truncates are the batch's, in offset order for each partition.
	Truncates []cdc.Truncate
	// Widen has source columns, with a type whose values they cannot take. Those for which
	// Rules.Widening finds no way stay as they are.
	Widen []typing.Field
	// Sightings cover every event that Fields came from. Give them even while Dropping is nil: a column
	// is dropped only if the record has a position at which the source had it.
	Sightings []Sighting
	Dropping  *Dropping
	// Backfill has, by source column, the default in the earliest event with that column, or NULL if it
	// gives none. Existing rows get it if the column is new.
	Backfill map[string]typing.Value
	// Withheld are source columns that the user leaves out. If one comes in later, it is not new.
	Withheld []string
}

// Rename moves a column out of the way of one that differs from it only by case.
type Rename struct{ From, To string }

// Plan is how a table must change.
type Plan struct {
	// From is the table as it was described, and To the table as it is to be. If From does not
	// exist, it is created; if it has no ID, it is adopted. If To has no ID either, only its record
	// is stored, for Table.Inherit.
	From, To Table
	// Rename comes before the rest.
	Rename []Rename
	Add    []Column
	Widen  []Widening
	Drop   []Column
	// Fill, and the removal of rows if the plan Truncates, are atomic with storing the record.
	Fill []Fill
	// Misfilled are columns for which an earlier event shows another default than their backfill took.
	// Only the record changes.
	Misfilled []Column
}

// Empty reports whether the table can take the batch as it is.
func (p Plan) Empty() bool {
	return p.From.ID == p.To.ID && len(p.From.Topics) == len(p.To.Topics) && p.From.Revision == p.To.Revision &&
		len(p.From.Columns) == len(p.To.Columns) && len(p.Rename) == 0 && maps.Equal(p.From.lives, p.To.lives)
}

// Truncates reports whether the rows from before To.Floor are to be removed.
func (p Plan) Truncates() bool {
	return p.To.ID != "" && p.To.Floor != nil && (p.From.ID == "" || p.From.Floor != p.To.Floor)
}

// Renamed returns the table as it is after Rename alone.
func (p Plan) Renamed() Table {
	table := p.From
	table.Columns = slices.Clone(table.Columns)
	for _, rename := range p.Rename {
		table.Columns[slices.IndexFunc(table.Columns, func(c Column) bool { return c.Name == rename.From })].Name = rename.To
	}
	return table
}

// Evolve plans the least change after which the table can take what arrives.
func Evolve(table Table, arrival Arrival, rules Rules) (Plan, error) {
	if text := (typing.Type{Kind: typing.String}); arrival.Log {
		arrival.Key, arrival.SoftDelete, arrival.Truncates = []string{EventID}, false, nil
		arrival.Fields = slices.Concat([]typing.Field{{Name: EventID, Type: text}, {Name: EventOp, Type: text}},
			slices.DeleteFunc(slices.Clone(arrival.Fields), func(f typing.Field) bool { return f.Name == EventID || f.Name == EventOp }))
	}
	p := Plan{From: table, To: table}
	if table.ID == "" && len(arrival.Key)+len(arrival.Truncates) == 0 {
		return p, nil
	}
	if err := table.Admits(arrival); err != nil {
		return Plan{}, err
	}
	to := &p.To
	to.Topics, to.Columns, to.Others, to.lives = slices.Clone(to.Topics), slices.Clone(to.Columns), slices.Clone(to.Others), maps.Clone(to.lives)
	if to.ID == "" && len(arrival.Key) > 0 {
		to.Exists, to.ID, to.Key, to.SoftDelete, to.Log = true, arrival.NewID, arrival.Key, arrival.SoftDelete, arrival.Log
		to.KeyMask = arrival.KeyMask
	}
	for _, topic := range arrival.Topics {
		if !slices.Contains(to.Topics, topic) {
			to.Topics = append(to.Topics, topic)
		}
	}
	to.Provenance.merge(arrival.Provenance)
	err := p.raiseFloor(arrival.Truncates)
	if err == nil && len(to.Key) > 0 {
		err = p.changeColumns(arrival, rules)
	}
	recorded := table.ID != "" || table.Floor != nil
	if to.Floor != table.Floor || len(p.Widen)+len(p.Drop)+len(p.Fill)+len(p.Misfilled) > 0 || recorded && to.Provenance != table.Provenance {
		to.Revision++
	}
	return p, err
}

func (p *Plan) raiseFloor(truncates []cdc.Truncate) (err error) {
	to := &p.To
	if to.Log {
		to.Floor = nil
	}
	for _, truncate := range truncates {
		if to.Floor, err = to.Floor.Latest(truncate); err != nil {
			return fmt.Errorf("table %q: %w", to.Name, err)
		}
	}
	var examples string
	if from := to.Provenance; from.OtherSourceTable != "" {
		examples = fmt.Sprintf(" (%q and %q)", from.SourceTable, from.OtherSourceTable)
	}
	if to.Floor != nil && to.hasSeveralSources() {
		return fmt.Errorf("table %q is fed by several source tables%s, and a truncate of one would take the others' rows too: "+
			"give each a table of its own or switch truncates off, and if a truncate has been applied, %s", to.Name, examples, RebuildAdvice)
	}
	return nil
}

func (p *Plan) changeColumns(arrival Arrival, rules Rules) error {
	seen, newest := survey(arrival)
	p.placeColumns(p.From.withoutDeparted(arrival.Fields, seen), rules)
	if err := p.check(); err != nil {
		return err
	}
	p.followLives(arrival.Dropping, seen, newest)
	p.To.withhold(arrival.Withheld)
	p.widen(arrival.Widen, rules)
	return p.backfill(arrival.Backfill, seen, rules)
}

// Admits returns an error if the table was set up for other topics or another mode.
func (t Table) Admits(arrival Arrival) error {
	switch {
	case t.ID == "":
	case t.Log && !arrival.Log:
		return fmt.Errorf("table %q was built as a log of events and cannot become a mirror: "+
			"keep its topic in append mode, give the mirror another name, or %s", t.Name, RebuildAdvice)
	case !t.Log && arrival.Log:
		return fmt.Errorf("table %q was built as a mirror and cannot become a log of events: "+
			"take its topic out of append mode, give the log another name, or %s", t.Name, RebuildAdvice)
	case t.KeyMask != arrival.KeyMask:
		return fmt.Errorf("the key of table %q is not masked as it was when the table was built, so events would miss their rows: "+
			"restore the earlier mask options and TAILRACE_MASK_KEY, or %s", t.Name, RebuildAdvice)
	case !t.Log && t.SoftDelete != arrival.SoftDelete:
		mode := "hard"
		if t.SoftDelete {
			mode = "soft"
		}
		return fmt.Errorf("table %q was built with %s deletes: set TAILRACE_DELETE_MODE=%[2]s, or %s", t.Name, mode, RebuildAdvice)
	}
	if arrival.Shared {
		return nil
	}
	feeding := t.Topics
	for _, topic := range arrival.Topics {
		if len(feeding) == 0 {
			feeding = []string{topic}
		}
		if !slices.Contains(feeding, topic) {
			return fmt.Errorf("topics %q and %q meet in table %q: give them tables of their own, for example with "+
				"TAILRACE_TABLE_NAME={schema}_{table} or {topic}, or list the table in TAILRACE_SHARED_TABLES if that is meant",
				feeding[0], topic, t.Name)
		}
	}
	return nil
}

func (p *Plan) placeColumns(fields []typing.Field, rules Rules) {
	to := &p.To
	names := namer{rules, map[string]map[string]bool{}}
	for _, field := range fields {
		names.note(field.Name)
	}
	known := make(map[string]bool, len(to.Columns))
	for _, c := range to.Columns {
		names.note(c.Source)
		known[c.Source] = true
	}
	for i, c := range to.Columns {
		if !names.mustYield(c.Source) {
			continue
		}
		if name := names.name(c.Source); NormalizeName(name) != NormalizeName(c.Name) {
			p.Rename = append(p.Rename, Rename{c.Name, name})
			to.Columns[i].Name = name
		}
	}
	for _, field := range fields {
		if known[field.Name] {
			continue
		}
		name := names.name(field.Name)
		if i := slices.IndexFunc(to.Others, func(c Column) bool { return NormalizeName(c.Name) == NormalizeName(name) }); i >= 0 {
			claimed := to.Others[i]
			claimed.Source = field.Name
			to.Columns, to.Others = append(to.Columns, claimed), slices.Delete(to.Others, i, i+1)
		} else if field.Type.Kind != typing.Unknown {
			added := Column{Name: name, Source: field.Name, Type: rules.Store(field.Type)}
			to.Columns, p.Add = append(to.Columns, added), append(p.Add, added)
		}
	}
}

func (p *Plan) check() error {
	sources := make(map[string]string, len(p.To.Columns))
	for _, c := range p.To.Columns {
		if other, taken := sources[NormalizeName(c.Name)]; taken {
			return fmt.Errorf("source columns %q and %q both need the name %q in table %q: rename or exclude one at the source",
				other, c.Source, c.Name, p.To.Name)
		}
		sources[NormalizeName(c.Name)] = c.Source
		if c.Type.Kind == typing.Unknown {
			return fmt.Errorf("column %q of table %q has type %s, which Tailrace cannot write exactly: alter it to a type in docs/types.md",
				c.Name, p.To.Name, c.Native)
		}
	}
	return nil
}
