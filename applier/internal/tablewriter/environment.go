package tablewriter

import (
	"maps"
	"slices"
	"sync"
	"sync/atomic"

	"go.uber.org/zap"

	"tailrace/config"
	"tailrace/destinations"
	"tailrace/internal/decode"
	"tailrace/internal/metrics"
	"tailrace/internal/naming"
	"tailrace/schemaevo"
)

// Environment is what all Writers of one applier share. It is safe for concurrent use.
type Environment struct {
	Config      *config.Config
	Destination destinations.Destination
	Decoders    *decode.Factory
	Monitor     *metrics.Monitor
	Log         *zap.Logger
	// OnSnapshotEnd, unless nil, must not block. Set it before any Writer is used.
	OnSnapshotEnd func(SnapshotEnd)

	// descriptions maps a table's name to its Description.
	descriptions sync.Map
	// starts maps a topic to its schemaevo.TopicStart, and locks a lockID to the channel of withLock.
	starts, locks sync.Map
	// everStreamed has the names of the tables that were described as streamed, or as formerly streamed.
	everStreamed sync.Map
	// switchedAt maps a table's name to when this instance switched its write mode, if it has since it last gained a partition.
	switchedAt sync.Map
	// comparedLayouts maps a table's name to the text of the layout that it was last compared with.
	comparedLayouts sync.Map
	// lastStatement holds the time.Time of LastStatement.
	lastStatement atomic.Value
}

// Description is a table as some Writer last read it.
type Description struct {
	Table   schemaevo.Table
	Options config.Table
}

// LastDescription returns the latest Description of the table with that name in its options. It does no I/O.
func (env *Environment) LastDescription(name string) (description Description, found bool) {
	stored, _ := env.descriptions.Load(name)
	description, found = stored.(Description)
	return description, found
}

// OptionsFor returns the options of a topic whose records go to the named table, or to their own if the
// name is empty. What the options hide under that table's name is hidden too.
func (env *Environment) OptionsFor(topic, table string) config.Table {
	options := env.Config.TableFor(topic)
	if table == "" {
		return options
	}
	own := naming.RefOf(options.Name)
	options = env.Config.Renamed(options, table)
	if naming.RefOf(options.Name) == own {
		return options
	}
	byName := env.Config.TableFor(options.Name)
	if byName.SourceColumn != "" {
		options.SourceColumn = byName.SourceColumn
	}
	// A mask under the table's name must follow the renames there.
	if len(byName.Rename) > 0 {
		maps.Copy(byName.Rename, options.Rename)
		options.Rename = byName.Rename
	}
	combine := func(a, b []string) []string {
		columns := slices.Concat(a, b)
		for i, source := range columns {
			columns[i] = options.ColumnFor(source)
		}
		return union(columns, nil)
	}
	options.Mask = combine(options.Mask, byName.Mask)
	options.Exclude = combine(options.Exclude, byName.Exclude)
	options.Visible = combine(options.Visible, byName.Visible)
	return options
}

func union(a, b []string) []string {
	return slices.Compact(slices.Sorted(slices.Values(slices.Concat(a, b))))
}

// Pool has one Writer for each table. It is safe for concurrent use.
type Pool struct {
	env    *Environment
	policy BadEventPolicy

	mu      sync.Mutex
	writers map[naming.TableRef]*Writer
}

// NewPool returns an empty Pool.
func (env *Environment) NewPool(policy BadEventPolicy) *Pool {
	return &Pool{env: env, policy: policy, writers: map[naming.TableRef]*Writer{}}
}

// Renew replaces the Writer of the table that the options name.
func (p *Pool) Renew(options config.Table) *Writer {
	p.mu.Lock()
	defer p.mu.Unlock()
	writer := p.env.NewWriter(options, p.policy)
	p.writers[naming.RefOf(options.Name)] = writer
	return writer
}

// Writer returns the Writer of the table that the options name. The first options for a table stand.
func (p *Pool) Writer(options config.Table) *Writer {
	p.mu.Lock()
	defer p.mu.Unlock()
	ref := naming.RefOf(options.Name)
	if p.writers[ref] == nil {
		p.writers[ref] = p.env.NewWriter(options, p.policy)
	}
	return p.writers[ref]
}
