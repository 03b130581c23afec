//go:build cgo

package duckdb

import (
	"context"
	"database/sql"
	"encoding/json"
	"fmt"
	"math/big"
	"regexp"
	"strconv"
	"strings"
	"time"

	duckdbgo "github.com/duckdb/duckdb-go/v2"

	"tailrace/destinations"
	"tailrace/typing"
)

func (d *destination) Query(ctx context.Context, statement string, out destinations.RowWriter) error {
	d.checkpointLock.RLock()
	defer d.checkpointLock.RUnlock()
	exact, natives := exactSelect(ctx, d.db, statement)
	isSelect := exact != ""
	if !isSelect {
		defer d.forgetAnnotations()
	}
	return runQuery(ctx, d.db, statement, exact, natives, out)
}

// querier is a pool of connections, or one of them.
type querier interface {
	QueryContext(ctx context.Context, query string, args ...any) (*sql.Rows, error)
}

// runQuery takes a statement with what exactSelect returned for it.
func runQuery(ctx context.Context, db querier, statement, exact string, natives []string, out destinations.RowWriter) error {
	var args []any
	if exact != "" {
		args = []any{statement}
		statement = exact
	}
	rows, err := db.QueryContext(ctx, statement, args...)
	if err != nil {
		return err
	}
	defer func() { _ = rows.Close() }()
	columns, err := rows.ColumnTypes()
	if err != nil {
		return err
	}
	names := make([]string, len(columns))
	for i, column := range columns {
		names[i] = column.Name()
		if exact == "" {
			natives = append(natives, column.DatabaseTypeName())
		}
	}
	more := rows.Next()
	// DuckDB answers DDL with an empty table of this one column.
	statusOnly := len(names) == 1 && (names[0] == "Count" || names[0] == "Success")
	if !more && exact == "" && statusOnly {
		return rows.Err()
	}
	if err := out.Columns(names); err != nil {
		return err
	}
	cells, targets := scanTargets(len(names))
	values := make([]typing.Value, len(names))
	for ; more; more = rows.Next() {
		if err := rows.Scan(targets...); err != nil {
			return err
		}
		for i, cell := range cells {
			values[i] = resultValue(cell, natives[i], exact != "")
		}
		if err := out.Row(values); err != nil {
			return err
		}
	}
	return rows.Err()
}

// scanTargets returns room for a row's cells, and the pointers to them that Scan takes.
func scanTargets(columns int) (cells, targets []any) {
	cells = make([]any, columns)
	for i := range cells {
		targets = append(targets, &cells[i])
	}
	return cells, targets
}

// exactSelect wraps a SELECT so that DuckDB itself prints what the driver would distort: it reads
// numbers in JSON as floats, 24:00 as 00:00 and infinity as a far year. The statement becomes the
// wrapper's one parameter. For any other statement, or a faulty one, the wrapper is empty.
func exactSelect(ctx context.Context, db querier, statement string) (wrapper string, natives []string) {
	rows, err := db.QueryContext(ctx, "SELECT column_name, column_type FROM (DESCRIBE FROM query(?))", statement)
	if err != nil {
		return "", nil
	}
	defer func() { _ = rows.Close() }()
	var projection []string
	for rows.Next() {
		var name, native string
		if rows.Scan(&name, &native) != nil {
			return "", nil
		}
		column := "#" + strconv.Itoa(len(projection)+1)
		kind := parseType(native).Kind
		switch {
		case nested(native):
			column = "CAST(to_json(" + column + ") AS VARCHAR)"
			native = "JSON"
		case kind != typing.Bool && kind != typing.Int && kind != typing.Float && kind != typing.Bytes:
			column = "CAST(" + column + " AS VARCHAR)"
		}
		projection = append(projection, column+" AS "+quote(name))
		natives = append(natives, native)
	}
	if rows.Err() != nil {
		return "", nil
	}
	return "SELECT " + strings.Join(projection, ", ") + " FROM query(?)", natives
}

func nested(native string) bool {
	return strings.HasSuffix(native, "]") || strings.HasPrefix(native, "STRUCT(") || strings.HasPrefix(native, "MAP(")
}

func resultValue(cell any, native string, printed bool) typing.Value {
	if cell == nil {
		return typing.Value{}
	}
	text, isText := cell.(string)
	if !isText || native == "JSON" && !printed {
		return driverValue(cell, native)
	}
	if strings.HasSuffix(native, "INT") { // the integers wider than 64 signed bits
		return typing.NewJSON(text)
	}
	to := parseType(native)
	v, replaced, err := limits.Cast(typing.NewString(respell(text, to.Kind)), to, typing.Refuse)
	if err == nil && !replaced {
		return v
	}
	return typing.NewString(text)
}

var printedDate = regexp.MustCompile(`^(\d+)(-\d\d-\d\d)( \(BC\))?(.*)$`)

// respell gives the usual spelling of what DuckDB prints its own way: a decimal without whole digits,
// and the years that ISO 8601 writes with a sign.
func respell(text string, kind typing.Kind) string {
	whole, fraction, found := strings.Cut(text, ".")
	if kind == typing.Decimal && found && strings.TrimPrefix(whole, "-") == "" {
		return whole + "0." + fraction
	}
	hasYear := kind == typing.Date || kind == typing.Timestamp || kind == typing.Instant
	plainYear := len(text) > 4 && text[4] == '-' && !strings.Contains(text, "(")
	if !hasYear || plainYear {
		return text
	}
	parts := printedDate.FindStringSubmatch(text)
	if parts == nil {
		return text
	}
	year, _ := strconv.Atoi(parts[1])
	if parts[3] != "" {
		year = 1 - year
	}
	if year == 0 {
		return "0000" + parts[2] + parts[4]
	}
	return fmt.Sprintf("%+05d%s%s", year, parts[2], parts[4])
}

func driverValue(cell any, native string) typing.Value {
	if native == "JSON" || nested(native) {
		if text, err := json.Marshal(cell); err == nil {
			return typing.NewJSON(string(text))
		}
	}
	switch v := cell.(type) {
	case bool:
		return typing.NewBool(v)
	case int64:
		return typing.NewInt(v)
	case int8, int16, int32, uint8, uint16, uint32, uint64, *big.Int:
		return typing.NewJSON(fmt.Sprint(v))
	case float32:
		shortest, _ := strconv.ParseFloat(fmt.Sprint(v), 64)
		return typing.NewFloat(shortest)
	case float64:
		return typing.NewFloat(v)
	case duckdbgo.Decimal:
		return typing.NewString(v.String())
	case []byte:
		if native == "UUID" {
			return typing.NewString(fmt.Sprintf("%x-%x-%x-%x-%x", v[:4], v[4:6], v[6:8], v[8:10], v[10:]))
		}
		return typing.NewBytes(string(v))
	case time.Time:
		switch native {
		case "DATE":
			days := v.Unix() / 86_400
			if days < limits.FirstDay || days > limits.LastDay {
				return typing.Infinity(typing.Date, int(days))
			}
			return typing.NewDate(days)
		case "TIME":
			return typing.NewTime(v.Sub(time.Time{}).Microseconds())
		case "TIMESTAMPTZ":
			return typing.NewInstant(v.UnixMicro())
		}
		return typing.NewTimestamp(v.UnixMicro())
	}
	return typing.NewString(fmt.Sprint(cell))
}
