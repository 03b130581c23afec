package postgres

import (
	"context"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"tailrace/cdc"
	"tailrace/destinations"
	"tailrace/destinations/internal/mergesql"
	"tailrace/schemaevo"
	"tailrace/typing"
)

// maxStamps leaves most of a page to a staged row's values.
const maxStamps = 100

func (d *destination) Write(ctx context.Context, batch destinations.Batch) (result destinations.Result, err error) {
	staging, stamps := mergesql.NewStaging(batch).SharingStamps(batch.Rows)
	staged := newStage(staging.Columns())
	tooWide := len(staged.cells) > maxColumns
	if len(batch.Rows) > 1 && (tooWide || stamps > maxStamps) {
		return d.writeHalves(ctx, batch)
	}
	if tooWide {
		return result, fmt.Errorf("%w: it needs %d columns when staged, and PostgreSQL allows %d; exclude some",
			destinations.ErrRejected, len(staged.cells), maxColumns)
	}
	script := newScript(d.schema.tables(batch.Table.Name), staging, staged, batch.Rows)
	err = d.onTable(ctx, batch.Table.Name, func(ctx context.Context, s session) error {
		result.Requests++
		err := staged.load(ctx, s, len(batch.Rows), func(cells []typing.Value, i int) []typing.Value {
			return staging.AppendCells(cells, &batch.Rows[i])
		})
		if err != nil {
			return err
		}
		result.Requests++
		outcomes, err := s.PgConn().Exec(ctx, strings.Join(script.statements, ";\n")).ReadAll()
		if err != nil {
			return err
		}
		for _, i := range script.counted {
			result.Applied += outcomes[i].CommandTag.RowsAffected()
		}
		if script.incomplete == noStatement {
			return nil
		}
		result.Incomplete, err = strconv.ParseInt(string(outcomes[script.incomplete].Rows[0][0]), 10, 64)
		return err
	})
	return result, classifyWrite(ctx, err)
}

// writeHalves is for rows that leave so many different sets of columns unchanged that they cannot be staged together.
func (d *destination) writeHalves(ctx context.Context, batch destinations.Batch) (total destinations.Result, err error) {
	for rows := range slices.Chunk(batch.Rows, (len(batch.Rows)+1)/2) {
		part := batch
		part.Rows = rows
		half, err := d.Write(ctx, part)
		total.Applied += half.Applied
		total.Incomplete += half.Incomplete
		total.Requests += half.Requests
		if err != nil {
			return total, err
		}
	}
	return total, nil
}

// script is a write from its COPY on. Each statement sees all that was committed before the write lock was taken.
type script struct {
	statements []string
	// counted has the places of the statements whose row counts add up to the rows that won.
	counted []int
	// incomplete is the place of the query for Result.Incomplete, or noStatement.
	incomplete int
}

const noStatement = -1

// lookUpByIndex is needed because temporary tables have no statistics, and the mirror's lag behind it.
// Looking each key up costs the same for each row, whatever the sizes of the batch and the table.
var lookUpByIndex = []string{"SET LOCAL enable_hashjoin = off", "SET LOCAL enable_mergejoin = off", "SET LOCAL enable_seqscan = off"}

func newScript(names mergesql.Tables, staging mergesql.Staging, staged stage, rows []cdc.Row) script {
	s := script{statements: []string{takeWriteLock(names), "LOCK TABLE " + names.Mirror + " IN ROW EXCLUSIVE MODE", guard(names, staging.Table)}}
	s.statements = append(s.statements, lookUpByIndex...)
	count := func(statement string) {
		s.counted = append(s.counted, len(s.statements))
		s.statements = append(s.statements, statement)
	}
	all := mergesql.Merge{Staging: staging, Mirror: names.Mirror, Deletes: names.Deletes, Source: staged.query(), Dialect: dialect}
	s.incomplete = noStatement
	if query := all.CountIncomplete(rows); query != "" {
		s.incomplete = len(s.statements)
		s.statements = append(s.statements, query)
	}
	hasDeletes := slices.ContainsFunc(rows, func(row cdc.Row) bool { return row.Op != cdc.Upsert })
	if staging.Table.KeepsDeletes() && hasDeletes {
		// MERGE reports one count, so deletes go apart: a winning one is always remembered, but may find no row.
		deleted := staged.slots[slices.IndexFunc(staged.cells, func(c schemaevo.Column) bool { return c.Name == "deleted" })]
		deletes := all
		deletes.Source += " WHERE " + deleted
		count(all.RememberDeletes())
		s.statements = append(s.statements, deletes.Apply())
		all.Source += " WHERE NOT " + deleted
	}
	count(all.Apply())
	s.statements = append(s.statements, "COMMIT")
	return s
}

// guard fails unless the table is as it was described. That includes its types, since the server would
// round a value into a column that the user has narrowed.
func guard(names mergesql.Tables, table schemaevo.Table) string {
	columns := make([]string, len(table.Columns))
	for i, c := range table.Columns {
		columns[i] = literal(c.Name + " " + nativeType(c))
	}
	return "DO " + literal(fmt.Sprintf(`BEGIN
IF NOT EXISTS (SELECT FROM %s WHERE id = %s AND revision = %d)
  OR NOT ARRAY(SELECT attname || ' ' || format_type(atttypid, atttypmod) FROM pg_attribute WHERE attrelid = CAST(%s AS regclass))
    @> ARRAY[%s]
THEN RAISE 'it is not as it was described' USING ERRCODE = '%s';
END IF;
END`, names.Metadata, literal(table.ID), table.Revision, literal(names.Mirror), strings.Join(columns, ", "), notAsDescribed))
}

func forgetDeletes(names mergesql.Tables, before time.Time) []string {
	return []string{
		takeWriteLock(names),
		"DELETE FROM " + names.Deletes + " WHERE _cdc_written_at < " + literal(typing.NewInstant(before.UnixMicro()).Text()),
		"COMMIT",
	}
}

func (d *destination) ForgetDeletes(ctx context.Context, table schemaevo.Table, before time.Time) error {
	if !table.KeepsDeletes() {
		return nil
	}
	return classify(ctx, d.onTable(ctx, table.Name, func(ctx context.Context, s session) error {
		return s.Exec(ctx, append([]string{s.begin()}, forgetDeletes(d.schema.tables(table.Name), before)...)...)
	}))
}
