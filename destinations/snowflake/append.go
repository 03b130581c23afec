package snowflake

import (
	"context"
	"iter"
	"strings"
	"time"

	"tailrace/destinations"
	"tailrace/destinations/internal/mergesql"
	"tailrace/destinations/snowflake/internal/snowpipe"
	"tailrace/internal/stream"
	"tailrace/typing"
)

// CheckStreaming implements stream.Checker.
func (d *destination) CheckStreaming() error { return snowpipe.CheckLogin(d.cfg) }

// Append implements stream.Streamer. It sends no SQL, so the warehouse may sleep.
func (d *destination) Append(ctx context.Context, batch stream.Batch) (result destinations.Result, err error) {
	if err := d.CheckStreaming(); err != nil {
		return result, err
	}
	// A column's default cannot give the time, since it is fixed when Snowflake compiles the pipe.
	rows, err := changeRows(batch, time.Now())
	if err != nil {
		return result, err
	}
	schema, name := dialect.InCatalog(d.schema.Schemas, batch.Table.Name, destinations.ChangesSuffix)
	changes := snowpipe.Table{Database: d.schema.Database, Schema: schema, Name: name}
	result.Requests, err = d.pipe.Append(ctx, changes, rows)
	if err != nil {
		return result, err
	}
	result.Applied = int64(len(batch.Changes))
	return result, nil
}

// changeRows gives each change as a JSON object with a member for each column of the changes table.
// A row is valid only until the next is asked for.
func changeRows(batch stream.Batch, appendedAt time.Time) (iter.Seq[[]byte], error) {
	encoder, err := mergesql.NewChangeEncoder(dialect, batch.Table)
	if err != nil {
		return nil, err
	}
	var members []string
	for _, c := range mergesql.ChangeColumns() {
		members = append(members, `"`+strings.ToUpper(c.Name)+`":`)
	}
	instant := typing.NewString(typing.NewInstant(appendedAt.UnixMicro()).Text())
	return func(yield func([]byte) bool) {
		var values []typing.Value
		var row []byte
		for i := range batch.Changes {
			values = append(encoder.AppendRow(values[:0], &batch.Changes[i]), instant)
			row = appendObject(row[:0], members, values)
			if !yield(row) {
				return
			}
		}
	}, nil
}

func appendObject(b []byte, members []string, values []typing.Value) []byte {
	b = append(b, '{')
	for i, v := range values {
		if i > 0 {
			b = append(b, ',')
		}
		b = append(b, members[i]...)
		switch {
		case !v.IsSet():
			b = append(b, "null"...)
		case v.Kind() == typing.String:
			b = mergesql.AppendJSONString(b, v.Raw())
		case v.Kind() == typing.JSON: // in quotes, it would stay a string in the VARIANT
			b = append(b, v.Raw()...)
		default:
			b = v.AppendText(b)
		}
	}
	return append(b, '}')
}
