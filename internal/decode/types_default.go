package decode

import (
	"tailrace/internal/decode/scan"
	"tailrace/typing"
)

// readDefaults returns nil if no column has a default. One that cannot be read counts as none,
// since it is no reason to refuse the rows.
func readDefaults(columns []connectSchema, readers []reader) (defaults []typing.Value) {
	for i, column := range columns {
		if len(column.Default) == 0 {
			continue
		}
		if v, err := readers[i].orNull(scan.New(column.Default)); err == nil && v.IsSet() {
			if defaults == nil {
				defaults = make([]typing.Value, len(columns))
			}
			defaults[i] = v
		}
	}
	return defaults
}

// Default returns the default that the schema gives a column, not yet cast, or NULL. It never
// replaces a NULL in a row. Computed is true for what Debezium reports in place of a function
// such as now(), which the source's rows do not hold.
func (s *Shape) Default(column string) (v typing.Value, computed bool) {
	at, found := s.find(column)
	if !found || s.defaults == nil || !s.defaults[at].IsSet() {
		return typing.Value{}, false
	}
	v = s.defaults[at]
	if s.Fields[at].Type == UnsignedType {
		return Unsigned(v), false
	}
	switch t := s.Fields[at].Type; t.Kind {
	case typing.Date, typing.Time, typing.Timestamp, typing.Instant:
		cast, err := typing.Cast(v, t)
		return v, err == nil && cast.Int() == 0
	}
	return v, v.Raw() == "00000000-0000-0000-0000-000000000000"
}
