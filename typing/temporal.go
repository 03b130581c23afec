package typing

import (
	"errors"
	"fmt"
	"math"
	"time"
)

const (
	microsPerDay = 86_400_000_000
	// Years 1 to 9999 are what every warehouse holds.
	firstDay = -719_162
	lastDay  = 2_932_896
)

var (
	errYearRange = errors.New("it lies outside the years that the column holds")
	errDayRange  = errors.New("it lies outside the times of day that the column holds")
	errTooFine   = errors.New("it is finer than a microsecond")
	errHasTime   = errors.New("its time of day would be lost")
	errNoUnit    = errors.New("a plain number does not say its unit")
)

// Infinity returns the Date, Timestamp or Instant after all others, or before them if sign is
// negative. Its Int is math.MaxInt64 or the negative of that, and its text infinity or -infinity.
func Infinity(kind Kind, sign int) Value {
	if sign < 0 {
		return Value{tag: tag{kind: kind}, number: -math.MaxInt64}
	}
	return Value{tag: tag{kind: kind}, number: math.MaxInt64}
}

// Infinite returns 1 or -1 for an infinite Date, Timestamp or Instant, and otherwise 0.
func (v Value) Infinite() int {
	switch {
	case !v.kind.dated(), v.scale == inMillis:
		return 0
	case v.number == math.MaxInt64:
		return 1
	case v.number <= -math.MaxInt64:
		return -1
	}
	return 0
}

func (k Kind) dated() bool { return k == Date || k == Timestamp || k == Instant }

// moment is a date and time of any year. One int64 of microseconds would overflow for some.
type moment struct {
	// day counts from 1970-01-01, and micros from that day's midnight.
	day, micros int64
	// tooFine says that digits finer than a microsecond were cut off.
	tooFine bool
	// infinite is 1 or -1 for an infinity, and otherwise 0.
	infinite int
	// written is the kind that the value had, or that its text spelled.
	written Kind
	// hasOffset says that its text had an offset other than zero.
	hasOffset bool
}

func splitMicros(micros int64) (day, rest int64) {
	day = micros / microsPerDay
	rest = micros % microsPerDay
	if rest < 0 {
		return day - 1, rest + microsPerDay
	}
	return day, rest
}

// splitDay is splitMicros for a Timestamp or an Instant.
func (v Value) splitDay() (day, micros int64) {
	if v.scale != inMillis {
		return splitMicros(v.number)
	}
	const millisPerDay = microsPerDay / 1000
	day, micros = splitMicros(v.number % millisPerDay * 1000)
	return day + v.number/millisPerDay, micros
}

func (m moment) isBefore(micros int64) bool {
	day, rest := splitMicros(micros)
	return m.day < day || m.day == day && m.micros < rest
}

func (m moment) isAfter(micros int64) bool {
	day, rest := splitMicros(micros)
	return m.day > day || m.day == day && m.micros > rest
}

// asMoment reads any value that holds a date or a date and time.
func (v Value) asMoment() (moment, error) {
	m := moment{infinite: v.Infinite(), written: v.kind}
	switch v.kind {
	case Timestamp, Instant:
		m.day, m.micros = v.splitDay()
	case Date:
		m.day = v.number
	case String:
		return parseMoment(v.text)
	case Int:
		return m, errNoUnit
	default:
		return m, errNoCast
	}
	return m, nil
}

// castToDated casts to a Date, a Timestamp or an Instant.
func (l Limits) castToDated(v Value, kind Kind) (Value, error) {
	if kind == Date && v.kind == Int && v.untyped {
		v = DebeziumDate(v.number) // Debezium has no other unit for dates
	}
	m, err := v.asMoment()
	if err != nil {
		return Value{}, err
	}
	cast := Value{tag: tag{kind: kind}, number: m.day*microsPerDay + m.micros}
	first, last := l.FirstMicro, l.LastMicro
	tooEarly := m.isBefore(first)
	tooLate := m.isAfter(last)
	if kind == Date {
		cast.number = m.day
		first, last = l.FirstDay, l.LastDay
		tooEarly = m.day < first
		tooLate = m.day > last
	}
	infinite := m.infinite != 0
	if infinite {
		tooEarly = m.infinite < 0
		tooLate = m.infinite > 0
	}
	hasTimeOfDay := !infinite && (m.micros != 0 || m.tooFine)
	switch {
	case infinite && l.InfiniteTimes:
		return Infinity(kind, m.infinite), nil
	case kind == Date && hasTimeOfDay:
		return Value{}, errHasTime
	case tooEarly:
		return Value{}, rangeError{cause: errYearRange, nearest: Value{tag: tag{kind: kind}, number: first}, infinite: infinite}
	case tooLate:
		return Value{}, rangeError{cause: errYearRange, nearest: Value{tag: tag{kind: kind}, number: last}, infinite: infinite}
	case m.tooFine:
		return Value{}, rangeError{cause: errTooFine, nearest: cast}
	}
	return cast, nil
}

func (l Limits) castToTime(v Value) (_ Value, err error) {
	var micros int64
	var tooFine bool
	switch v.kind {
	case Time:
		micros = v.number
	case String:
		micros, tooFine, err = parseClock(v.text)
		if err != nil {
			return Value{}, err
		}
	case Int:
		return Value{}, errNoUnit
	default:
		return Value{}, errNoCast
	}
	last := int64(microsPerDay - 1)
	if l.EndOfDay {
		last++
	}
	switch {
	case micros < 0 || micros > last:
		return Value{}, rangeError{cause: errDayRange, nearest: NewTime(min(max(micros, 0), last))}
	case tooFine:
		return Value{}, rangeError{cause: errTooFine, nearest: NewTime(micros)}
	}
	return NewTime(micros), nil
}

func (v Value) appendTemporal(b []byte) []byte {
	if v.kind == Time {
		if v.number < 0 {
			return appendClock(append(b, '-'), -uint64(v.number))
		}
		return appendClock(b, uint64(v.number))
	}
	m, _ := v.asMoment()
	if m.infinite > 0 {
		return append(b, "infinity"...)
	}
	if m.infinite < 0 {
		return append(b, "-infinity"...)
	}
	if m.day > lastDay {
		b = append(b, '+')
	}
	b = time.Unix(m.day*86_400, 0).UTC().AppendFormat(b, time.DateOnly)
	if v.kind == Date {
		return b
	}
	b = append(b, 'T')
	b = appendClock(b, uint64(m.micros))
	if v.kind == Instant {
		return append(b, 'Z')
	}
	return b
}

func appendClock(b []byte, micros uint64) []byte {
	if micros < microsPerDay {
		return time.UnixMicro(int64(micros)).UTC().AppendFormat(b, "15:04:05.999999")
	}
	const perHour = microsPerDay / 24
	b = fmt.Appendf(b, "%d", micros/perHour) // package time cannot print 24 hours or more
	return time.UnixMicro(int64(micros%perHour)).UTC().AppendFormat(b, ":04:05.999999")
}
