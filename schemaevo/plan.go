package schemaevo

import (
	"fmt"
	"maps"
	"slices"

	"tailrace/cdc"
	"tailrace/internal/remedy"
	"tailrace/internal/tablelayout"
	"tailrace/typing"
)

// Arrival describes a batch of events by what it needs of its table.
type Arrival struct {
	// NewID becomes the table's ID if it has none.
	NewID      string
	Topics     []string
	Provenance Provenance
	// TopicStarts are stored for those of the topics that did not feed the table before.
	TopicStarts map[string]TopicStart
	// Shared allows more than one topic to feed the table.
	Shared     bool
	SoftDelete bool
	// Log asks for an append-only table. Evolve then adds the columns EventID, which is the key, and
	// EventOp. It ignores Key, SoftDelete and Truncates.
	Log bool
	// Stream makes a table that is created or adopted a Streamed one. Plans from Table.Switch change any other.
	Stream bool
	// Key becomes the table's key if it has none. Without either, only Truncates are stored.
	Key []string
	// UnsignedKey becomes the table's if it is created or adopted.
	UnsignedKey []string
	// KeyMask is a fingerprint of how the key is masked: the table's key if it has one, or else Key.
	KeyMask string
	// Fields has each source column once. One of kind Unknown is not added until a value shows its type.
	Fields []typing.Field
	// Truncates are the batch's, in offset order for each partition.
	Truncates []cdc.Truncate
	// SourceColumn becomes the table's if it is created or adopted. A mirror's Key must then have it, and Shards
	// take the place of Truncates: an entry for each truncate, and for each source table of each topic.
	SourceColumn string
	Shards       []Shard
	// Widen has source columns, with a type whose values they cannot take. Those for which
	// Rules.Widening finds no way stay as they are, unless the type has only another scale and Rules.Rescales.
	Widen []typing.Field
	// Sightings say which columns the events had, at which positions. They cover every event that Fields
	// came from. Give them even while Dropping is nil: a column is dropped only if the table metadata has
	// a position at which the source had it.
	Sightings []ColumnSet
	// Dropping is nil if no column may be dropped.
	Dropping *Dropping
	// Backfill has, by source column, the default in the earliest event with that column, or NULL if it
	// gives none. Existing rows get it if the column is new.
	Backfill map[string]typing.Value
	// Withheld are source columns that the user excludes. One that is included later is not backfilled.
	Withheld []string
	// Lineage, unless it is empty, replaces the table's.
	Lineage string
	// Layout names source columns, which are never dropped. A new table gets it.
	Layout tablelayout.Layout
}

// Rename moves a column out of the way of one that differs from it only by case.
type Rename struct{ From, To string }

// Plan is how a table must change.
type Plan struct {
	// From is the table as it was described, and To the table as it is to be. If From does not
	// exist, it is created; if it has no ID, it is adopted. If To has no ID either, only its metadata
	// is stored, for Table.Inherit.
	From, To Table
	// Rename comes before the rest.
	Rename []Rename
	Add    []Column
	Widen  []Widening
	Drop   []Column
	// Fill must be atomic with storing the table metadata. So must the removal of rows, if the plan Truncates.
	Fill []Fill
	// Misfilled are columns that were backfilled with one default, before an earlier event showed another.
	// Only the table metadata changes.
	Misfilled []Column
	// Layout is for a table that is created, and has the warehouse's names. An adopted table keeps its own.
	Layout tablelayout.Layout
}

// Empty reports whether the table can take the batch as it is.
func (p Plan) Empty() bool {
	from, to := p.From, p.To
	sameColumns := len(from.Columns) == len(to.Columns) && len(p.Rename) == 0
	sameMetadata := from.ID == to.ID && from.Revision == to.Revision && len(from.Topics) == len(to.Topics) &&
		maps.Equal(from.columnStates, to.columnStates) && from.Lineage == to.Lineage && from.Streaming == to.Streaming
	return sameColumns && sameMetadata
}

// Truncates reports whether the rows from before the latest truncate, To.Floor, are to be removed, or
// else those of TruncatedShards.
func (p Plan) Truncates() bool {
	if p.To.ID == "" || !p.To.HasTruncate() {
		return false
	}
	if p.To.SourceColumn != "" {
		return len(p.TruncatedShards()) > 0
	}
	createdOrAdopted := p.From.ID == ""
	return createdOrAdopted || p.From.Floor != p.To.Floor
}

// StartsStreaming reports whether the table needs a changes table, which it may not have yet.
func (p Plan) StartsStreaming() bool {
	return p.To.Streaming == Streamed && p.From.Streaming != Streamed
}

// Switch plans the change of a table that has an ID to Streamed or to FormerlyStreamed.
func (t Table) Switch(to Streaming) Plan {
	p := Plan{From: t, To: t}
	p.To.Streaming = to
	// A release without stream mode must find out before its next write. An instance in stream mode may go on.
	if p.StartsStreaming() {
		p.To.Revision++
	}
	return p
}

// Renamed returns the table as it is after Rename alone.
func (p Plan) Renamed() Table {
	table := p.From
	table.Columns = slices.Clone(table.Columns)
	for _, rename := range p.Rename {
		i := slices.IndexFunc(table.Columns, func(c Column) bool { return c.Name == rename.From })
		table.Columns[i].Name = rename.To
	}
	return table
}

// Evolve plans the smallest change after which the table can take the batch.
func Evolve(table Table, arrival Arrival, rules Rules) (Plan, error) {
	if arrival.Log {
		arrival = arrival.forAppendOnlyTable()
	}
	arrival = arrival.withSourceField()
	hasTruncate := len(arrival.Truncates) > 0 || slices.ContainsFunc(arrival.Shards, Shard.isTruncated)
	nothingToStore := table.ID == "" && len(arrival.Key) == 0 && !hasTruncate
	if nothingToStore {
		return Plan{From: table, To: table}, nil
	}
	if err := table.Admits(arrival); err != nil {
		return Plan{}, err
	}

	p := Plan{From: table, To: table.editableCopy()}
	if table.ID == "" && len(arrival.Key) > 0 {
		p.createOrAdopt(arrival)
	}
	p.To.SourceColumn = arrival.SourceColumn
	p.addSources(arrival)
	p.addTopicStarts(arrival)
	err := p.planTruncates(arrival.Truncates)
	if err == nil {
		err = p.planShards(arrival.Shards)
	}
	if err == nil && len(p.To.Key) > 0 {
		err = p.planColumns(arrival, rules)
	}
	if p.needsNewRevision() {
		p.To.Revision++
	}
	return p, err
}

// forAppendOnlyTable puts EventID and EventOp first among the fields, and clears what only a mirror has.
func (a Arrival) forAppendOnlyTable() Arrival {
	text := typing.Type{Kind: typing.String}
	own := []typing.Field{{Name: EventID, Type: text}, {Name: EventOp, Type: text}}
	rest := slices.DeleteFunc(slices.Clone(a.Fields), func(f typing.Field) bool { return f.Name == EventID || f.Name == EventOp })
	a.Fields = slices.Concat(own, rest)
	a.Key = []string{EventID}
	a.SoftDelete = false
	a.Truncates = nil
	return a
}

// editableCopy copies the slices and the map that a plan changes in place.
func (t Table) editableCopy() Table {
	t.Topics = slices.Clone(t.Topics)
	t.Shards = slices.Clone(t.Shards)
	t.Columns = slices.Clone(t.Columns)
	t.Others = slices.Clone(t.Others)
	t.columnStates = maps.Clone(t.columnStates)
	return t
}

// createOrAdopt sets what is fixed for as long as the table exists.
func (p *Plan) createOrAdopt(arrival Arrival) {
	p.To.Exists = true
	p.To.ID = arrival.NewID
	p.To.Key = arrival.Key
	p.To.UnsignedKey = arrival.UnsignedKey
	p.To.KeyMask = arrival.KeyMask
	p.To.SoftDelete = arrival.SoftDelete
	p.To.Log = arrival.Log
	if arrival.Stream {
		p.To.Streaming = Streamed
	}
}

// addSources notes the topics and source tables that the batch came from.
func (p *Plan) addSources(arrival Arrival) {
	for _, topic := range arrival.Topics {
		if !slices.Contains(p.To.Topics, topic) {
			p.To.Topics = append(p.To.Topics, topic)
		}
	}
	p.To.Provenance.merge(arrival.Provenance)
}

// needsNewRevision reports whether a writer that still has p.From could write wrong rows after the plan.
func (p *Plan) needsNewRevision() bool {
	truncated := p.To.Floor != p.From.Floor
	columnsAltered := len(p.Widen)+len(p.Drop)+len(p.Fill)+len(p.Misfilled) > 0
	shardsChanged := !slices.Equal(p.From.Shards, p.To.Shards)
	hadMetadata := p.From.ID != "" || p.From.HasTruncate()
	provenanceChanged := hadMetadata && p.To.Provenance != p.From.Provenance
	return truncated || shardsChanged || columnsAltered || provenanceChanged
}

// planTruncates finds the table's latest truncate. It refuses one in a table that has several sources.
func (p *Plan) planTruncates(truncates []cdc.Truncate) (err error) {
	to := &p.To
	if to.Log {
		to.Floor = nil
	}
	for _, truncate := range truncates {
		to.Floor, err = to.Floor.Latest(truncate)
		if err != nil {
			return fmt.Errorf("table %q: %w", to.Name, err)
		}
	}
	if to.Floor == nil || !to.hasSeveralSources() {
		return nil
	}
	var examples string
	if to.Provenance.OtherSourceTable != "" {
		examples = fmt.Sprintf(" (%q and %q)", to.Provenance.SourceTable, to.Provenance.OtherSourceTable)
	}
	return fmt.Errorf("table %q is fed by several source tables%s, and a truncate of one would take the others' rows too: "+
		"give each a table of its own, give topics that share it a source_column, or switch truncates off, and if a truncate has been applied, %s", to.Name, examples, remedy.Rebuild)
}

func (p *Plan) planColumns(arrival Arrival, rules Rules) error {
	inBatch, newestSchema := columnPresence(arrival)
	fields := p.From.withoutDropped(arrival.Fields, inBatch)
	names := newNamer(rules, p.To.Columns, fields)
	p.planRenames(names)
	p.planAdditions(fields, names, rules)
	if err := p.checkColumns(); err != nil {
		return err
	}
	if err := p.planLayout(arrival.Layout, rules); err != nil {
		return err
	}
	p.planDrops(arrival, inBatch, newestSchema)
	p.To.noteWithheld(arrival.Withheld)
	if arrival.Lineage != "" {
		p.To.Lineage = arrival.Lineage
	}
	p.planWidenings(arrival.Widen, rules)
	return p.planBackfill(arrival, inBatch, rules)
}

// Admits returns an error if the table was set up for other topics or another mode.
func (t Table) Admits(arrival Arrival) error {
	switch {
	case t.ID == "":
	case t.Log && !arrival.Log:
		return fmt.Errorf("table %q was built as an append-only table and cannot become a mirror: "+
			"keep its topic in append mode, give the mirror another name, or %s", t.Name, remedy.Rebuild)
	case !t.Log && arrival.Log:
		return fmt.Errorf("table %q was built as a mirror and cannot become an append-only table: "+
			"take its topic out of append mode, give the append-only table another name, or %s", t.Name, remedy.Rebuild)
	case t.KeyMask != arrival.KeyMask:
		return fmt.Errorf("the key of table %q is not masked as it was when the table was built, so events would miss their rows: "+
			"restore the earlier mask options and TAILRACE_MASK_KEY, or %s", t.Name, remedy.Rebuild)
	case !t.Log && t.SoftDelete != arrival.SoftDelete:
		mode := "hard"
		if t.SoftDelete {
			mode = "soft"
		}
		return fmt.Errorf("table %q was built with %s deletes: set TAILRACE_DELETE_MODE=%[2]s, or %s", t.Name, mode, remedy.Rebuild)
	}
	if err := t.checkSourceColumn(arrival.SourceColumn); err != nil {
		return err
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

// planRenames gives a hashed name to each existing column that has lost a conflict of case.
func (p *Plan) planRenames(names namer) {
	for i, c := range p.To.Columns {
		if !names.losesCaseConflict(c.Source) {
			continue
		}
		name := names.name(c.Source)
		if NormalizeName(name) != NormalizeName(c.Name) {
			p.Rename = append(p.Rename, Rename{From: c.Name, To: name})
			p.To.Columns[i].Name = name
		}
	}
}

// planAdditions finds a column for each new field: one that the warehouse has under that name, or a new one.
func (p *Plan) planAdditions(fields []typing.Field, names namer, rules Rules) {
	to := &p.To
	known := make(map[string]bool, len(to.Columns))
	for _, c := range to.Columns {
		known[c.Source] = true
	}
	for _, field := range fields {
		if known[field.Name] {
			continue
		}
		name := names.name(field.Name)
		i := slices.IndexFunc(to.Others, func(c Column) bool { return NormalizeName(c.Name) == NormalizeName(name) })
		if i >= 0 {
			existing := to.Others[i]
			existing.Source = field.Name
			to.Columns = append(to.Columns, existing)
			to.Others = slices.Delete(to.Others, i, i+1)
		} else if field.Type.Kind != typing.Unknown {
			added := Column{Name: name, Source: field.Name, Type: rules.Store(field.Type)}
			to.Columns = append(to.Columns, added)
			p.Add = append(p.Add, added)
		}
	}
}

// checkColumns refuses two columns of one name, and a column of a type that Tailrace cannot write.
func (p *Plan) checkColumns() error {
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
