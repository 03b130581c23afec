package decode

import (
	"errors"
	"fmt"
	"math"
	"strings"
	"time"

	"tailrace/typing"
)

// integerTimes are the logical types that count a unit from an origin. A value that microseconds
// cannot hold becomes ISO 8601 text, so that its column and the table's options decide what is stored.
var integerTimes = map[string]struct {
	kind typing.Kind
	read reader
}{
	connectName + "Date":            {typing.Date, int32Reader(typing.DebeziumDate)},
	debeziumTime + "Date":           {typing.Date, int32Reader(typing.DebeziumDate)},
	connectName + "Time":            {typing.Time, int32Reader(milliTime)},
	debeziumTime + "Time":           {typing.Time, int32Reader(milliTime)},
	debeziumTime + "MicroTime":      {typing.Time, int64Reader(typing.NewTime)},
	debeziumTime + "NanoTime":       {typing.Time, int64Reader(nanoTime)},
	connectName + "Timestamp":       {typing.Timestamp, int64Reader(milliTimestamp)},
	debeziumTime + "Timestamp":      {typing.Timestamp, int64Reader(milliTimestamp)},
	debeziumTime + "MicroTimestamp": {typing.Timestamp, integerReader(microTimestamp)},
	debeziumTime + "NanoTimestamp":  {typing.Timestamp, int64Reader(nanoTimestamp)},
}

// int32Reader is int64Reader for a type of 32 bits.
func int32Reader(value func(int64) typing.Value) reader {
	return integerReader(func(n int64) (typing.Value, error) {
		if n != int64(int32(n)) {
			return typing.Value{}, mismatch("a 32-bit integer")
		}
		return value(n), nil
	})
}

func milliTime(n int64) typing.Value { return typing.NewTime(n * 1000) }

func nanoTime(n int64) typing.Value {
	if n%1000 == 0 {
		return typing.NewTime(n / 1000)
	}
	sign := ""
	seconds, nanos := n/1e9, n%1e9
	if n < 0 {
		sign = "-"
		seconds, nanos = -seconds, -nanos
	}
	return typing.NewString(sign + typing.NewTime(seconds*1e6).Text() + fraction(nanos*1000))
}

// The JDBC driver's sentinel values for PostgreSQL's infinities. Debezium sends them whatever the unit,
// or divided by 1000, or replaces them with the ends of int64.
const (
	positiveSentinel = 9223372036825200000
	negativeSentinel = -9223372036832400000
)

func infiniteTimestamp(n int64) (typing.Value, bool) {
	if n == positiveSentinel || n == math.MaxInt64 {
		return typing.Infinity(typing.Timestamp, 1), true
	}
	return typing.Infinity(typing.Timestamp, -1), n == negativeSentinel || n == math.MinInt64
}

func microTimestamp(n int64) (typing.Value, error) {
	if v, found := infiniteTimestamp(n); found {
		return v, nil
	}
	if n < negativeSentinel { // PostgreSQL's last years wrap around to here
		return typing.Value{}, errors.New("the timestamp lies past the year 294247 and overflowed in the connector; set its time.precision.mode to isostring")
	}
	return typing.NewTimestamp(n), nil
}

func milliTimestamp(n int64) typing.Value {
	if v, found := infiniteTimestamp(n); found {
		return v
	}
	if n > math.MaxInt64/1000 || n < math.MinInt64/1000 {
		t := time.UnixMilli(n).UTC()
		return typing.NewString(isoYear(int64(t.Year())) + t.Format("-01-02T15:04:05.999"))
	}
	if v, found := infiniteTimestamp(n * 1000); found {
		return v
	}
	return typing.NewTimestamp(n * 1000)
}

func nanoTimestamp(n int64) typing.Value {
	if v, found := infiniteTimestamp(n); found {
		return v
	}
	if n%1000 != 0 {
		return typing.NewString(time.Unix(0, n).UTC().Format("2006-01-02T15:04:05.999999999"))
	}
	return typing.NewTimestamp(n / 1000)
}

func isoYear(year int64) string {
	if year < 0 || year > 9999 {
		return fmt.Sprintf("%+05d", year)
	}
	return fmt.Sprintf("%04d", year)
}

func fraction(picoseconds int64) string {
	return strings.TrimRight(strings.TrimRight(fmt.Sprintf(".%012d", picoseconds), "0"), ".")
}
