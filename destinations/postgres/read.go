package postgres

import (
	"context"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/jackc/pgx/v5/pgtype"

	"tailrace/destinations"
	"tailrace/destinations/internal/mergesql"
	"tailrace/schemaevo"
	"tailrace/typing"
)

const pageRows = 5000

var inBinary = []int16{pgtype.BinaryFormatCode}

func (d *destination) Read(ctx context.Context, table schemaevo.Table, which destinations.Selection, visit func(destinations.StoredRow) error) error {
	var stopped error // the caller's own, which must not be classified
	readings, err := mergesql.NewReadings(table, which, func(row destinations.StoredRow) error {
		stopped = visit(row)
		return stopped
	})
	for i := 0; i < len(readings) && err == nil; i++ {
		err = d.withSession(ctx, d.cfg.LockTimeout, func(s session) error {
			err := read(ctx, s, d.schema.tables(table.Name), readings[i])
			if err == nil {
				err = s.Exec(ctx, "CLOSE selected", fmt.Sprint("SET statement_timeout = ", d.cfg.StatementTimeout.Milliseconds()))
			}
			if err != nil {
				_ = s.Close(ctx) // and with it the cursor
			}
			return err
		})
	}
	if stopped != nil {
		return stopped
	}
	return classify(ctx, err)
}

// declareCursor has the server set the result aside and release its locks, so that a slow reader
// holds up no change to the table. The parameters are an array for each column of the key.
func declareCursor(names mergesql.Tables, r mergesql.Reading) string {
	var typed, arrays, aliases []string
	for i, c := range r.StagedKey() {
		typed = append(typed, dialect.Convert(c.Name, c)+" AS "+c.Name)
		aliases = append(aliases, c.Name)
		arrays = append(arrays, fmt.Sprintf("CAST($%d AS %s[])", i+1, wireOf(c.Type).native))
	}
	keys := fmt.Sprintf("  SELECT %s FROM unnest(%s) k (%s)", strings.Join(typed, ", "), strings.Join(arrays, ", "), strings.Join(aliases, ", "))
	return "DECLARE selected NO SCROLL CURSOR WITH HOLD FOR\n" + r.SelectFrom(dialect, names, keys)
}

func read(ctx context.Context, s session, names mergesql.Tables, r mergesql.Reading) error {
	var arrays [][]byte
	if r.Keys != nil {
		key := r.StagedKey()
		// No row can have a key that the server would refuse.
		storable := slices.DeleteFunc(slices.Clone(r.Keys), func(values []typing.Value) bool { return checkRow(key, values) != nil })
		for i, c := range key {
			arrays = append(arrays, array(storable, i, wireOf(c.Type).oid))
		}
	}
	// The plan is for the whole result, and the pace is the visitor's.
	if err := s.Exec(ctx, "SET cursor_tuple_fraction = 1", "SET statement_timeout = 0"); err != nil {
		return err
	}
	if _, err := s.PgConn().ExecParams(ctx, declareCursor(names, r), arrays, nil, inBinary, nil).Close(); err != nil {
		return err
	}
	for {
		rows, err := s.stream(ctx, fmt.Sprintf("FETCH %d FROM selected", pageRows), r)
		if err != nil || rows < pageRows {
			return err
		}
	}
}

// stream runs one statement, and hands over each row as it arrives. After an error from out, the
// connection can only be closed.
func (s session) stream(ctx context.Context, statement string, out destinations.RowWriter) (rows int, err error) {
	prepared, err := s.PgConn().Prepare(ctx, "", statement, nil)
	if err != nil {
		return 0, err
	}
	fields := prepared.Fields
	names := make([]string, len(fields))
	formats := make([]int16, len(fields))
	values := make([]typing.Value, len(fields))
	for i, field := range fields {
		names[i] = field.Name
		if binaryResults[field.DataTypeOID] != nil {
			formats[i] = pgtype.BinaryFormatCode
		}
	}
	if len(fields) > 0 {
		if err := out.Columns(names); err != nil {
			return 0, err
		}
	}
	result := s.PgConn().ExecPrepared(ctx, "", nil, nil, formats)
	for ; result.NextRow(); rows++ {
		for i, cell := range result.Values() {
			values[i] = readCell(cell, fields[i].DataTypeOID)
		}
		if err := out.Row(values); err != nil {
			_ = s.PgConn().Conn().Close() // or Close would read the rest
			_, _ = result.Close()
			return rows, err
		}
	}
	_, err = result.Close()
	return rows, err
}

// clientCopy would wait for input for ever, or print nothing.
var clientCopy = regexp.MustCompile(`(?is)^\s*COPY\b.*\b(FROM|TO)\s+STD(IN|OUT)\b`)

// Query finds unqualified names in the mirrors' schema. Its errors are the server's own, values and all.
func (d *destination) Query(ctx context.Context, statement string, out destinations.RowWriter) error {
	if clientCopy.MatchString(statement) {
		return errors.New("COPY from STDIN or to STDOUT needs a client such as psql")
	}
	conn, err := d.acquire(ctx)
	if err != nil {
		return classify(ctx, err)
	}
	defer conn.Release()
	s := session{Conn: conn.Conn()}
	defer s.Close(ctx) // since the statement may change the session
	err = s.Exec(ctx, "SET statement_timeout = 0",
		"SELECT set_config('search_path', "+literal(quote(d.cfg.Schema)+", ")+" || current_setting('search_path'), false)")
	if err == nil {
		_, err = s.stream(ctx, statement, out)
	}
	return err
}
