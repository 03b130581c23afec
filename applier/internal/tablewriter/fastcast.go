package tablewriter

import (
	"math"
	"time"

	"tailrace/typing"
)

const microsPerDay = int64(24 * time.Hour / time.Microsecond)

// fitAsItIs is the short way through castValue for the usual value, which is of its column's kind and
// within its range. It returns false for any value that needs a closer look.
func fitAsItIs(v typing.Value, to *typing.Type, limits *typing.Limits) (cast typing.Value, fits bool) {
	if v.Kind() != to.Kind {
		return v, !v.IsSet()
	}
	n := v.Int()
	switch to.Kind {
	case typing.String, typing.Bool:
		return v, true
	case typing.Int: // a negative one may stand for an unsigned one
		return typing.NewInt(n), n >= 0 && (to.Bits == 0 || n>>uint(to.Bits-1) == 0)
	case typing.Float:
		f := v.Float()
		return v, !math.IsNaN(f) && (to.Bits == 0 || float64(float32(f)) == f)
	case typing.Date:
		return v, limits.FirstDay <= n && n <= limits.LastDay && v.Infinite() == 0
	case typing.Timestamp:
		return v, limits.FirstMicro <= n && n <= limits.LastMicro && v.Infinite() == 0
	case typing.Time:
		return v, 0 <= n && n < microsPerDay
	}
	return v, false
}
