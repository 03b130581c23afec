//go:build e2e

package main

import (
	"context"
	"crypto/md5"
	"errors"
	"fmt"
	"math/rand/v2"
	"path/filepath"
	"syscall"
	"time"

	"tailrace/cdc"
	"tailrace/config"
	"tailrace/destinations"
	"tailrace/destinations/duckdb"
	"tailrace/schemaevo"
	"tailrace/typing"
)

const (
	smallerTable, largerTable = 1_000_000, 10_000_000
	batchRows, batchesPerRun  = 1000, 10
	// recentRows is how many of a table's last rows count as recent.
	recentRows   = 100_000
	valueColumns = 17
	grownName    = "orders"
)

// keyKind gives the key of the row with a given number, in SQL and in Go.
type keyKind struct {
	name  string
	kind  typing.Kind
	sql   string
	value func(number int) typing.Value
}

var keyKinds = []keyKind{
	{"Ascending integer keys", typing.Int, "range", func(number int) typing.Value { return typing.NewInt(int64(number)) }},
	{"Random text keys", typing.String, "md5(CAST(range AS VARCHAR))", func(number int) typing.Value {
		return typing.NewString(fmt.Sprintf("%x", md5.Sum(fmt.Append(nil, number))))
	}},
}

// batchKinds pick the number of each row of a batch.
var batchKinds = []struct {
	name string
	pick func(*grownTable) int
}{
	{"Inserts", (*grownTable).newRow},
	{"Recent updates", (*grownTable).recentRow},
	{"Scattered updates", (*grownTable).anyRow},
}

// duckDBGrowth compares the CPU of like batches into a smaller and a larger table. It calls the destination
// in this process, since the start of the binary would outweigh the batches.
func (b *bench) duckDBGrowth(ctx context.Context) error {
	fmt.Printf("%d batches of %d rows and a checkpoint, into DuckDB tables of %d and %d rows; median of %d\n",
		batchesPerRun, batchRows, smallerTable/b.shrink, largerTable/b.shrink, b.runs)
	for _, key := range keyKinds {
		smaller, err := b.measureBatches(ctx, key, smallerTable/b.shrink)
		if err != nil {
			return err
		}
		larger, err := b.measureBatches(ctx, key, largerTable/b.shrink)
		if err != nil {
			return err
		}
		for i, kind := range batchKinds {
			fmt.Printf("  %s, %s: %.2f and %.2f CPU-s\n", key.name, kind.name, smaller[i].Seconds(), larger[i].Seconds())
			atMost("The larger table, times the CPU", larger[i].Seconds()/smaller[i].Seconds(), 2)
		}
	}
	return nil
}

// measureBatches returns the CPU time of each of batchKinds.
func (b *bench) measureBatches(ctx context.Context, key keyKind, rows int) (times []time.Duration, err error) {
	dir, err := b.servers.Dir(b.name("grown"))
	if err != nil {
		return nil, err
	}
	dest, err := duckdb.Open(config.DuckDB{Path: filepath.Join(dir, "mirror.duckdb")})
	if err != nil {
		return nil, err
	}
	defer func() { err = errors.Join(err, dest.Close()) }()
	g := &grownTable{dest: dest, key: key, rows: rows, offset: int64(rows), random: rand.New(rand.NewPCG(1, 1)), written: map[int]int64{}}
	if err := g.create(ctx); err != nil {
		return nil, err
	}
	for _, kind := range batchKinds {
		c, err := median(b.runs, func() (cost, error) { return g.writeBatches(ctx, kind.pick) })
		if err != nil {
			return nil, err
		}
		times = append(times, c.cpu)
	}
	return times, g.check(ctx)
}

// grownTable is a mirror whose value columns all hold the offset of the row's last event. The rows that it
// starts with have their number as their offset.
type grownTable struct {
	dest   destinations.Destination
	table  schemaevo.Table
	key    keyKind
	rows   int
	offset int64
	random *rand.Rand
	// written has the last offset of each row that a batch has had.
	written map[int]int64
}

func (g *grownTable) newRow() int {
	g.rows++
	return g.rows - 1
}

func (g *grownTable) recentRow() int { return g.rows - 1 - g.random.IntN(min(recentRows, g.rows)) }

func (g *grownTable) anyRow() int { return g.random.IntN(g.rows) }

// create fills the table in SQL, which takes a fraction of the time that events would.
func (g *grownTable) create(ctx context.Context) error {
	fields := []typing.Field{{Name: "id", Type: typing.Type{Kind: g.key.kind}}}
	values := g.key.sql
	for i := range valueColumns {
		fields = append(fields, typing.Field{Name: fmt.Sprint("c", i), Type: typing.Type{Kind: typing.Int}})
		values += ", range"
	}
	arrival := schemaevo.Arrival{NewID: "grown", Key: []string{"id"}, Fields: fields}
	plan, err := schemaevo.Evolve(schemaevo.Table{Name: grownName}, arrival, g.dest.Rules())
	if err != nil {
		return err
	}
	if err := g.dest.Evolve(ctx, plan); err != nil {
		return err
	}
	g.table, err = g.dest.Describe(ctx, grownName)
	if err != nil {
		return err
	}
	const bookkeeping = "printf('00000000-%024x-%016x', range, 0), 0, range, false, now(), now()"
	if err := g.execute(ctx, fmt.Sprintf("INSERT INTO %s SELECT %s, %s FROM range(%d)", grownName, values, bookkeeping, g.rows)); err != nil {
		return err
	}
	return g.execute(ctx, "CHECKPOINT")
}

func (g *grownTable) execute(ctx context.Context, statement string) error {
	return g.dest.Query(ctx, statement, eachRow(func([]typing.Value) error { return nil }))
}

func (g *grownTable) writeBatches(ctx context.Context, pick func(*grownTable) int) (cost, error) {
	var batches []destinations.Batch
	for range batchesPerRun {
		batches = append(batches, g.nextBatch(pick))
	}
	before := ownCPU()
	for _, batch := range batches {
		if _, err := g.dest.Write(ctx, batch); err != nil {
			return cost{}, err
		}
	}
	err := g.execute(ctx, "CHECKPOINT")
	return cost{cpu: ownCPU() - before}, err
}

func (g *grownTable) nextBatch(pick func(*grownTable) int) destinations.Batch {
	batch := destinations.Batch{Table: g.table}
	picked := map[int]bool{}
	for len(batch.Rows) < batchRows {
		number := pick(g)
		if picked[number] {
			continue
		}
		picked[number] = true
		g.offset++
		g.written[number] = g.offset
		values := []typing.Value{g.key.value(number)}
		for range valueColumns {
			values = append(values, typing.NewInt(g.offset))
		}
		stamp := cdc.Stamp{Position: cdc.Position{A: uint64(g.offset)}, Offset: g.offset}
		batch.Rows = append(batch.Rows, cdc.Row{Change: cdc.Change{Stamp: stamp, Values: values}})
	}
	return batch
}

// check finds the rows that are not as create would make them, and compares them with those that were written.
func (g *grownTable) check(ctx context.Context) error {
	want := map[string]int64{}
	for number, offset := range g.written {
		want[g.key.value(number).Text()] = offset
	}
	values := "c0"
	for i := 1; i < valueColumns; i++ {
		values += fmt.Sprint(", c", i)
	}
	differing := fmt.Sprintf(`SELECT coalesce(id, key), coalesce(least(%[1]s), -1), coalesce(greatest(%[1]s), -1)
FROM %[2]s FULL JOIN (SELECT %[3]s AS key, range FROM range(%[4]d)) ON id = key
WHERE least(%[1]s) IS DISTINCT FROM range OR greatest(%[1]s) IS DISTINCT FROM range`, values, grownName, g.key.sql, g.rows)
	err := g.dest.Query(ctx, differing, eachRow(func(row []typing.Value) error {
		key := row[0].Text()
		offset, wasWritten := want[key]
		if !wasWritten || row[1].Int() != offset || row[2].Int() != offset {
			return fmt.Errorf("the row with key %s is missing, repeated or wrong: its values go from %d to %d", key, row[1].Int(), row[2].Int())
		}
		delete(want, key)
		return nil
	}))
	if err != nil {
		return err
	}
	if len(want) > 0 {
		return fmt.Errorf("%d rows lack their last write", len(want))
	}
	return g.dest.Query(ctx, "SELECT count(*) FROM "+grownName, eachRow(func(row []typing.Value) error {
		if row[0].Int() != int64(g.rows) {
			return fmt.Errorf("the mirror has %d rows, and the source %d", row[0].Int(), g.rows)
		}
		return nil
	}))
}

// eachRow is a destinations.RowWriter.
type eachRow func([]typing.Value) error

func (eachRow) Columns([]string) error             { return nil }
func (visit eachRow) Row(row []typing.Value) error { return visit(row) }

func ownCPU() time.Duration {
	var usage syscall.Rusage
	_ = syscall.Getrusage(syscall.RUSAGE_SELF, &usage) // it fails only for a bad argument
	return time.Duration(usage.Utime.Nano() + usage.Stime.Nano())
}
