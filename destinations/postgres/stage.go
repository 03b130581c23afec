package postgres

import (
	"context"
	"fmt"
	"maps"
	"math/bits"
	"strconv"
	"strings"

	"tailrace/destinations"
	"tailrace/destinations/internal/lifecycle"
	"tailrace/schemaevo"
	"tailrace/typing"
)

const maxColumns = 1600

// stage places a batch's cells in a temporary table. Making one for each write would fill the catalog
// with dead rows, so a connection keeps one for all batches of about the same width. Its columns, the
// slots, are numbered within each wire type, and are added when first needed.
type stage struct {
	table string
	cells []schemaevo.Column
	slots []string
	wires []wire
}

func newStage(cells []schemaevo.Column) stage {
	s := stage{table: fmt.Sprintf("pg_temp.staged%d%s", bits.Len(uint(len(cells)/32)), destinations.MetadataSuffix), cells: cells}
	used := map[wire]int{}
	for _, c := range cells {
		w := wireOf(c.Type)
		used[w]++
		s.slots = append(s.slots, w.short+"_"+strconv.Itoa(used[w]))
		s.wires = append(s.wires, w)
	}
	return s
}

// provision returns the statements, if any, after which a table with the given slots has all that are
// needed, and the slots that it then has.
func (s stage) provision(has map[string]bool) (statements []string, after map[string]bool) {
	var missing []string
	for i, slot := range s.slots {
		if !has[slot] {
			missing = append(missing, slot+" "+s.wires[i].native)
		}
	}
	switch {
	case len(missing) == 0:
		return nil, has
	case len(has)+len(missing) > maxColumns:
		statements, after = s.provision(nil)
		return append([]string{"DROP TABLE " + s.table}, statements...), after
	case len(has) == 0: // which, unlike TRUNCATE, leaves the catalog alone
		statements = []string{lifecycle.CreateTable(s.table, missing) + " ON COMMIT DELETE ROWS"}
	default:
		statements = addColumns(s.table, missing)
	}
	after = map[string]bool{}
	maps.Copy(after, has)
	for _, slot := range s.slots {
		after[slot] = true
	}
	return statements, after
}

func (s stage) copyStatement() string {
	return "COPY " + s.table + " (" + strings.Join(s.slots, ", ") + ") FROM STDIN (FORMAT binary)"
}

// load begins a transaction, at whose end the rows are gone.
func (s stage) load(ctx context.Context, on session, rows int, appendCells func([]typing.Value, int) []typing.Value) error {
	remembered := on.PgConn().CustomData()
	has, _ := remembered[s.table].(map[string]bool)
	statements, after := s.provision(has)
	if statements != nil {
		if err := on.Exec(ctx, statements...); err != nil {
			return err
		}
		remembered[s.table] = after
	}
	stream := &copyStream{rows: rows, appendCells: appendCells}
	for _, w := range s.wires {
		stream.oids = append(stream.oids, w.oid)
	}
	_, err := on.PgConn().CopyFrom(ctx, stream, on.begin()+";\n"+s.copyStatement())
	return err
}

// query gives the cells under their own names and in their own types.
func (s stage) query() string {
	columns := make([]string, len(s.cells))
	for i, c := range s.cells {
		columns[i] = converted(s.slots[i], c)
		if strings.HasPrefix(c.Name, "pos") {
			columns[i] += byBytes
		}
		columns[i] += " AS " + c.Name
	}
	return "  SELECT " + strings.Join(columns, ",\n    ") + "\n  FROM " + s.table
}
