//go:build unix

// Package encodebench is the workload of the benchmarks that encode a batch for a warehouse.
package encodebench

import (
	"fmt"
	"math/rand/v2"
	"syscall"
	"testing"
	"time"

	"tailrace/cdc"
	"tailrace/destinations"
	"tailrace/schemaevo"
	"tailrace/typing"
)

// kinds are those of the 18 columns. The first is the key.
var kinds = []typing.Kind{
	typing.Int, typing.Int, typing.Int, typing.Int, typing.String, typing.String, typing.String, typing.String, typing.String,
	typing.Decimal, typing.Decimal, typing.Float, typing.Bool, typing.Date, typing.Timestamp, typing.Instant, typing.Bytes, typing.JSON,
}

const someTime = 1_750_000_000_000_000

// Batch has random values, so that it compresses no better than real rows. One row in 20 is a delete.
func Batch(b *testing.B, rows int, store func(typing.Type) typing.Type) destinations.Batch {
	b.Helper()
	table := schemaevo.Table{Name: "orders", Exists: true, ID: "id", Key: []string{"c0"}}
	for i, kind := range kinds {
		name := fmt.Sprint("c", i)
		t := typing.Type{Kind: kind}
		if kind == typing.Decimal {
			t.Precision = 12
			t.Scale = 2
		}
		table.Columns = append(table.Columns, schemaevo.Column{Name: name, Source: name, Type: store(t)})
	}
	batch := destinations.Batch{Table: table}
	random := rand.New(rand.NewPCG(1, 1))
	for n := range int64(rows) {
		change := cdc.Change{Values: make([]typing.Value, len(kinds)), CommitTime: someTime + 997*n}
		change.Stamp = cdc.Stamp{Position: cdc.Position{A: uint64(1e9 + 312*n), B: uint64(1e9 + 312*n)}, Offset: 1e6 + n}
		change.Values[0] = typing.NewInt(n)
		if n%20 == 0 {
			change.Op = cdc.Delete
		}
		for i := 1; i < len(kinds) && change.Op == cdc.Upsert; i++ {
			var err error
			if change.Values[i], err = typing.Cast(value(kinds[i], random), table.Columns[i].Type); err != nil {
				b.Fatal(err)
			}
		}
		batch.Rows = append(batch.Rows, cdc.Row{Change: change})
	}
	return batch
}

func value(kind typing.Kind, random *rand.Rand) typing.Value {
	n := random.Int64N(1e6)
	switch kind {
	case typing.Int:
		return typing.NewInt(n)
	case typing.Decimal, typing.Float:
		return typing.NewString(fmt.Sprintf("%d.%02d", n/100, n%100))
	case typing.Bool:
		return typing.NewBool(n%2 == 0)
	case typing.Date:
		return typing.NewDate(19_000 + n%1000)
	case typing.Timestamp:
		return typing.NewTimestamp(someTime + random.Int64N(1e13))
	case typing.Instant:
		return typing.NewInstant(someTime + random.Int64N(1e13))
	case typing.Bytes:
		return typing.NewBytes(fmt.Sprintf("%016x", random.Uint64()))
	case typing.JSON:
		return typing.NewJSON(fmt.Sprintf(`{"channel":"web","coupon":%d}`, n))
	}
	return typing.NewString(fmt.Sprintf("customer-%d@example.com", n))
}

// Run reports rows for each second of the process's CPU time, which other work on the machine barely affects.
func Run(b *testing.B, batch destinations.Batch, encode func() (sent int)) {
	b.Helper()
	b.ReportAllocs()
	start := cpuTime(b)
	sent := 0
	for b.Loop() {
		sent = encode()
	}
	b.ReportMetric(float64(b.N*len(batch.Rows))/(cpuTime(b)-start).Seconds(), "rows/cpu-s")
	b.ReportMetric(float64(sent)/float64(len(batch.Rows)), "sent-B/row")
}

func cpuTime(b *testing.B) time.Duration {
	var usage syscall.Rusage
	if err := syscall.Getrusage(syscall.RUSAGE_SELF, &usage); err != nil {
		b.Fatal(err)
	}
	return time.Duration(usage.Utime.Nano() + usage.Stime.Nano())
}
