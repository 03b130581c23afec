package typing

import (
	"errors"
	"strings"
	"time"
)

var (
	errNotISO    = errors.New("it is not in ISO 8601 form")
	errNoSuchDay = errors.New("the calendar has no such day")
)

// scanner reads fixed forms from the front of a text. Once failed is set it stays set, so callers
// check only at the end, with done.
type scanner struct {
	rest   string
	failed bool
}

// take consumes the character, if it is next.
func (s *scanner) take(c byte) bool {
	if s.rest == "" || s.rest[0] != c {
		return false
	}
	s.rest = s.rest[1:]
	return true
}

// expect is take for a character that must be next.
func (s *scanner) expect(c byte) {
	if !s.take(c) {
		s.failed = true
	}
}

func (s *scanner) done() bool { return !s.failed && s.rest == "" }

// number reads from fewest to most digits, whose value must not pass limit.
func (s *scanner) number(fewest, most int, limit int64) (n int64) {
	text := s.rest[:min(most, len(s.rest))]
	digits := 0
	for ; digits < len(text) && '0' <= text[digits] && text[digits] <= '9'; digits++ {
		n = n*10 + int64(text[digits]-'0')
	}
	s.rest = s.rest[digits:]
	if digits < fewest || n > limit {
		s.failed = true
	}
	return n
}

// sign consumes a + or a - and returns 1 or -1. It returns 0 if neither is next.
func (s *scanner) sign() int64 {
	switch {
	case s.take('+'):
		return 1
	case s.take('-'):
		return -1
	}
	return 0
}

// afterHours reads :mm[:ss[.fraction]], and reports whether there were digits beyond microseconds.
func (s *scanner) afterHours(hours int64) (micros int64, tooFine bool) {
	s.expect(':')
	micros = (hours*60 + s.number(2, 2, 59)) * 60e6
	if !s.take(':') {
		return micros, false
	}
	micros += s.number(2, 2, 59) * 1e6
	if !s.take('.') && !s.take(',') {
		return micros, false
	}
	fraction, rest := cutDigits(s.rest)
	s.rest = rest
	if fraction == "" {
		s.failed = true
	}
	unit := int64(1e5)
	for i := range min(len(fraction), 6) {
		micros += int64(fraction[i]-'0') * unit
		unit /= 10
	}
	return micros, len(fraction) > 6 && strings.TrimRight(fraction[6:], "0") != ""
}

// offset reads Z or ±hh[:mm[:ss]] as microseconds. Old dates in PostgreSQL have those seconds.
func (s *scanner) offset() (micros int64, found bool) {
	if s.take('Z') {
		return 0, true
	}
	sign := s.sign()
	if sign == 0 {
		return 0, false
	}
	seconds := s.number(2, 2, 23) * 3600
	hasMinutes := s.take(':') || s.rest != ""
	if hasMinutes {
		seconds += s.number(2, 2, 59) * 60
		if s.take(':') {
			seconds += s.number(2, 2, 59)
		}
	}
	return sign * seconds * 1e6, true
}

// parseMoment reads an ISO 8601 date, or date and time, or an infinity. One without an offset is
// taken as UTC. A year with a sign may have more than four digits, and year 0 is 1 BC.
func parseMoment(text string) (moment, error) {
	if sign := infinitySign(text); sign != 0 {
		return moment{infinite: sign}, nil
	}
	s := scanner{rest: text}
	var year int64
	sign := s.sign()
	if sign != 0 {
		year = sign * s.number(4, 9, 1e9)
	} else {
		year = s.number(4, 4, 1e4)
	}
	s.expect('-')
	month := s.number(2, 2, 12)
	s.expect('-')
	day := s.number(2, 2, 31)

	m := moment{written: Date}
	var clock int64
	if s.take('T') || s.take(' ') {
		m.written = Timestamp
		clock, m.tooFine = s.afterHours(s.number(2, 2, 23))
		offset, found := s.offset()
		if found {
			m.written = Instant
			m.hasOffset = offset != 0
			clock -= offset
		}
	} else {
		s.take('Z')
	}
	if !s.done() {
		return moment{}, errNotISO
	}
	midnight := time.Date(int(year), time.Month(month), int(day), 0, 0, 0, 0, time.UTC)
	if month == 0 || day == 0 { // MySQL allows 0000-00-00
		return moment{}, rangeError{cause: errNoSuchDay}
	}
	if day > 28 && midnight.Day() != int(day) {
		return moment{}, errNoSuchDay
	}
	m.day, m.micros = splitMicros(clock)
	m.day += midnight.Unix() / 86_400
	return m, nil
}

// parseClock reads a time of day or, as MySQL has them, one that is negative or longer than a day.
func parseClock(text string) (micros int64, tooFine bool, err error) {
	s := scanner{rest: text}
	negative := s.take('-')
	micros, tooFine = s.afterHours(s.number(2, 9, 1e9))
	offset, _ := s.offset()
	switch {
	case !s.done():
		return 0, false, errNotISO
	case offset != 0:
		return 0, false, errOffsetLost
	case negative && tooFine: // round down, as for a positive time
		return -micros - 1, true, nil
	case negative:
		return -micros, false, nil
	}
	return micros, tooFine, nil
}
