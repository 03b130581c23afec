package check

import (
	"context"
	"errors"
	"math"
	"slices"
	"time"

	"tailrace/cdc"
	"tailrace/destinations"
	"tailrace/internal/naming"
	"tailrace/internal/stream"
	"tailrace/internal/tablelayout"
	"tailrace/internal/versions"
	"tailrace/schemaevo"
	"tailrace/typing"
)

// dryRun is a destination that describes the real one's tables, keeps their changes in memory and
// discards writes. It does not embed the real one, so that a new method cannot reach it unnoticed.
type dryRun struct {
	*checker
	tables []*draft
	// topic is the one whose sample is being applied.
	topic string
	keys  sampledKeys
	// sawRow says that the sample has an upsert, and so shows the source's columns.
	sawRow bool
}

// unknownRules stand in for those of a destination that could not be opened. They refuse no value, since
// a finding would be a guess.
var unknownRules = schemaevo.Rules{
	Spell: func(name string) string { return name },
	Store: func(t typing.Type) typing.Type { return t },
	Limits: typing.Limits{
		FirstDay: -math.MaxInt32 + 1, LastDay: math.MaxInt32 - 1, FirstMicro: -math.MaxInt64 + 1, LastMicro: math.MaxInt64 - 1,
		InfiniteTimes: true, EndOfDay: true, SpecialDecimals: true,
	},
	Layout: tablelayout.Rules{Partitions: true, Clusters: true},
}

// draft is a table as it is and as it would be.
type draft struct {
	before, after schemaevo.Table
	// undescribed says that the real table could not be described, and is taken to be missing.
	undescribed bool
	// layout is what a new table would get from its options.
	layout tablelayout.Layout
	tally  tally
}

func (d *dryRun) String() string {
	if d.dest == nil {
		return "the destination"
	}
	return d.dest.String()
}

func (d *dryRun) Rules() schemaevo.Rules {
	if d.dest == nil {
		return unknownRules
	}
	return d.dest.Rules()
}

func (d *dryRun) Describe(ctx context.Context, name string) (schemaevo.Table, error) {
	return d.draft(ctx, name).after, nil
}

// draft returns the draft of a table, and starts one from the real table the first time.
func (d *dryRun) draft(ctx context.Context, name string) *draft {
	for _, t := range d.tables {
		if naming.RefOf(t.before.Name) == naming.RefOf(name) {
			return t
		}
	}
	t := &draft{before: schemaevo.Table{Name: name}, undescribed: true}
	if d.passedProbe {
		table, err := d.describeReal(ctx, name)
		if err != nil {
			d.fail("table "+name, err)
		} else {
			t = &draft{before: table}
		}
	}
	t.after = t.before
	d.tables = append(d.tables, t)
	return t
}

func (d *dryRun) describeReal(ctx context.Context, name string) (schemaevo.Table, error) {
	ctx, cancel := context.WithTimeout(ctx, warehouseTimeout)
	defer cancel()
	if prober, ok := d.dest.(destinations.Prober); ok {
		warnings, err := prober.ProbeTable(ctx, name)
		d.warnAll("table "+name, warnings)
		if err != nil {
			return schemaevo.Table{}, err
		}
	}
	return d.dest.Describe(ctx, name)
}

// DescribeLayout is asked only of a table that exists in the real destination.
func (d *dryRun) DescribeLayout(ctx context.Context, name string) (tablelayout.Layout, error) {
	describer, canDescribe := d.dest.(tablelayout.Describer)
	if !canDescribe {
		return tablelayout.Layout{}, errors.New("the destination does not say")
	}
	ctx, cancel := context.WithTimeout(ctx, warehouseTimeout)
	defer cancel()
	return describer.DescribeLayout(ctx, name)
}

func (d *dryRun) Evolve(ctx context.Context, plan schemaevo.Plan) error {
	t := d.draft(ctx, plan.To.Name)
	t.after = plan.To
	if !plan.From.Exists {
		t.layout = plan.Layout
	}
	return nil
}

func (d *dryRun) Write(ctx context.Context, batch destinations.Batch) (destinations.Result, error) {
	draft := d.draft(ctx, batch.Table.Name)
	for _, row := range batch.Rows {
		draft.tally.add(batch.Table, d.topic, row.Change)
	}
	d.keys.add(d.topic, batch)
	d.sawRow = d.sawRow || slices.ContainsFunc(batch.Rows, func(row cdc.Row) bool { return row.Op == cdc.Upsert })
	return destinations.Result{Applied: int64(len(batch.Rows))}, nil
}

// Append looks at the changes as Write does.
func (d *dryRun) Append(ctx context.Context, batch stream.Batch) (destinations.Result, error) {
	rows := make([]cdc.Row, len(batch.Changes))
	for i, change := range batch.Changes {
		rows[i].Change = change.Change
	}
	return d.Write(ctx, destinations.Batch{Table: batch.Table, Rows: rows})
}

func (*dryRun) Merge(context.Context, schemaevo.Table, time.Time) (stream.MergeResult, error) {
	return stream.MergeResult{}, nil
}

func (*dryRun) RefreshView(context.Context, schemaevo.Table) error { return nil }

func (*dryRun) RefreshVersions(context.Context, schemaevo.Table, versions.Shape) (bool, error) {
	return false, nil
}

func (*dryRun) Read(context.Context, schemaevo.Table, destinations.Selection, func(destinations.StoredRow) error) error {
	return nil
}

func (*dryRun) ForgetDeletes(context.Context, schemaevo.Table, time.Time) error { return nil }

func (*dryRun) Query(context.Context, string, destinations.RowWriter) error {
	return errors.New("a check runs no statements")
}

func (*dryRun) Close() error { return nil }
