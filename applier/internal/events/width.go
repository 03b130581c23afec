package events

import (
	"errors"
	"math"
	"sync/atomic"

	"tailrace/internal/decode"
	"tailrace/schemaevo"
)

// ErrTooWide says that a batch's rows have more than its MaxColumns. Nothing of the batches has been written.
var ErrTooWide = errors.New("the rows have more columns than there is memory for")

// widthMeter counts the columns that the rows of one write will have: the table's, and those that the events add.
// A record's size does not tell, since even a tombstone becomes a row with a value for each column.
type widthMeter struct {
	columns, limit int
	// mostFields counts the fields of the widest event as it was decoded. Fields that the options leave out
	// take memory only in their own event, so they do not add up.
	mostFields int
	names      map[string]bool
	shapes     map[*decode.Shape]bool
	lastShape  *decode.Shape
}

// newWidthMeter starts at the given number of columns, which include the table's.
func newWidthMeter(batches []*Batch, table schemaevo.Table, columns int) *widthMeter {
	m := &widthMeter{columns: columns, limit: math.MaxInt, names: map[string]bool{}, shapes: map[*decode.Shape]bool{}}
	for _, c := range table.Columns {
		m.names[c.Source] = true
	}
	for _, b := range batches {
		if b.MaxColumns > 0 {
			m.limit = min(m.limit, b.MaxColumns)
		}
	}
	return m
}

func (m *widthMeter) add(e *Event) {
	shape := e.Row.Shape
	if shape == nil || shape == m.lastShape {
		return
	}
	m.lastShape = shape
	if m.shapes[shape] {
		return
	}
	m.shapes[shape] = true
	m.mostFields = max(m.mostFields, len(e.SourceShape.Fields))
	for _, field := range shape.Fields {
		if !m.names[field.Name] {
			m.names[field.Name] = true
			m.columns++
		}
	}
}

func (m *widthMeter) width() int { return max(m.columns, m.mostFields) }

func (m *widthMeter) isOverLimit() bool { return m.width() > m.limit }

// widths are what a Reader knows of how many columns its rows have. Only the Reader changes them.
type widths struct {
	// described counts the columns of the widest table that the events go to.
	described atomic.Int32
	// recent counts the columns of the latest writes' rows.
	recent atomic.Int32
}

// noteWrite lets the recent width rise at once and fall slowly. A stray record with many fields must not count
// for ever, and records that are fetched again should still be counted as wide. If not, they are fetched once more.
func (w *widths) noteWrite(m *widthMeter) {
	w.recent.Store(max(int32(m.width()), w.recent.Load()*7/8))
}

// ExpectWidth gives the number of columns of the widest table that the events go to.
func (r *Reader) ExpectWidth(columns int) { r.widths.described.Store(int32(columns)) }

// Width is the number of columns for which to count a record, or 0 if that is not known. It is safe for concurrent use.
func (r *Reader) Width() int { return int(max(r.widths.described.Load(), r.widths.recent.Load())) }
