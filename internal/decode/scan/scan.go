// Package scan reads JSON that is in memory, one value at a time. It accepts what encoding/json
// does but half a character, and like it leaves UTF-8 to the caller. No error quotes the input.
//
// It is written here because go-faster/jx, which also serves streams, spends more on each
// token, allocates for every string that has an escape, and quotes bytes in its errors.
package scan

import "fmt"

// Type is the type of a value, as its first byte tells it.
type Type uint8

// Invalid stands for the end of the input too.
const (
	Invalid Type = iota
	Null
	Bool
	Number
	String
	Array
	Object
	space
)

var types = [256]Type{
	'n': Null, 't': Bool, 'f': Bool, '"': String, '[': Array, '{': Object, ' ': space, '\t': space, '\r': space, '\n': space,
	'-': Number, '0': Number, '1': Number, '2': Number, '3': Number, '4': Number, '5': Number, '6': Number, '7': Number, '8': Number, '9': Number,
}

// maxDepth bounds the stack.
const maxDepth = 10_000

// Scanner is a cursor in JSON text. What it returns shares the text's memory or its Arena's, and
// outlives a Reset. After an error it must be reset.
type Scanner struct {
	Arena
	in        []byte
	at, depth int
	// allowsHalves is set only during RawWithHalves.
	allowsHalves bool
}

// New returns a Scanner at the start of text.
func New(text []byte) *Scanner { return &Scanner{in: text} }

// Reset moves to the start of another text.
func (s *Scanner) Reset(text []byte) {
	s.in = text
	s.at = 0
	s.depth = 0
}

// Valid reports whether text is one value.
func Valid(text []byte) bool {
	s := Scanner{in: text}
	return s.Skip() == nil && s.AtEnd()
}

// Trim takes JSON's white space off both ends.
func Trim(text []byte) []byte {
	for len(text) > 0 && types[text[0]] == space {
		text = text[1:]
	}
	for len(text) > 0 && types[text[len(text)-1]] == space {
		text = text[:len(text)-1]
	}
	return text
}

func (s *Scanner) expected(what string) error {
	if s.at >= len(s.in) {
		return fmt.Errorf("the JSON ends where %s is expected", what)
	}
	return fmt.Errorf("the JSON is malformed at byte %d, where %s is expected", s.at, what)
}

// peek skips white space, and gives 0 at the end.
func (s *Scanner) peek() byte {
	for ; s.at < len(s.in); s.at++ {
		if c := s.in[s.at]; c > ' ' || types[c] != space {
			return c
		}
	}
	return 0
}

// Next skips white space, and returns the type of the value that follows.
func (s *Scanner) Next() Type { return types[s.peek()] }

// AtEnd reports whether only white space is left.
func (s *Scanner) AtEnd() bool { return s.peek() == 0 && s.at == len(s.in) }

// LookAhead calls read, and then returns to the same place, even from an error.
func (s *Scanner) LookAhead(read func()) {
	at, depth := s.at, s.depth
	read()
	s.at, s.depth = at, depth
}

func (s *Scanner) word(word string) bool {
	end := s.at + len(word)
	if end > len(s.in) || string(s.in[s.at:end]) != word {
		return false
	}
	s.at = end
	return true
}

// Null reads null.
func (s *Scanner) Null() error {
	s.peek()
	if !s.word("null") {
		return s.expected("null")
	}
	return nil
}

// Bool reads true or false.
func (s *Scanner) Bool() (bool, error) {
	s.peek()
	if s.word("true") {
		return true, nil
	}
	if s.word("false") {
		return false, nil
	}
	return false, s.expected("true or false")
}

// Skip checks a value and moves past it.
func (s *Scanner) Skip() (err error) {
	switch s.Next() {
	case String:
		_, err = s.skipString()
	case Number:
		err = s.skipNumber()
	case Null:
		err = s.Null()
	case Bool:
		_, err = s.Bool()
	case Object:
		_, err = s.Object(nil)
	case Array:
		err = s.Array(nil)
	default:
		err = s.expected("a value")
	}
	return err
}

// Raw checks a value and returns its text, without the white space around it.
func (s *Scanner) Raw() ([]byte, error) {
	s.peek()
	start := s.at
	if err := s.Skip(); err != nil {
		return nil, err
	}
	return s.in[start:s.at], nil
}

// RawWithHalves is Raw for a value that may never be read. Half a character in it fails only that reading.
func (s *Scanner) RawWithHalves() ([]byte, error) {
	s.allowsHalves = true
	raw, err := s.Raw()
	s.allowsHalves = false
	return raw, err
}

var errTooDeep = fmt.Errorf("the JSON is nested more than %d levels deep", maxDepth)

// enter consumes an opening bracket, and the closing one too if nothing is between them.
func (s *Scanner) enter(opening, closing byte, what string) (empty bool, err error) {
	if s.peek() != opening {
		return false, s.expected(what)
	}
	if s.depth == maxDepth {
		return false, errTooDeep
	}
	s.at++
	if s.peek() == closing {
		s.at++
		return true, nil
	}
	s.depth++
	return false, nil
}

// leave consumes the closing bracket, since no comma has followed a value.
func (s *Scanner) leave(closing byte) error {
	if s.peek() != closing {
		return s.expected("a comma or " + string(rune(closing)))
	}
	s.at++
	s.depth--
	return nil
}

// Object calls member to read the value of each member, or skips them if it is nil. With an error
// from member, it returns that member's name.
func (s *Scanner) Object(member func(s *Scanner, name []byte) error) (failed []byte, err error) {
	if empty, err := s.enter('{', '}', "an object"); empty || err != nil {
		return nil, err
	}
	for {
		name, plain := s.plainName()
		if !plain {
			if name, err = s.Text(); err != nil {
				return nil, err
			}
			if s.peek() != ':' {
				return nil, s.expected("a colon")
			}
			s.at++
		}
		if member == nil {
			if err := s.Skip(); err != nil {
				return nil, err
			}
		} else if err := member(s, name); err != nil {
			return name, err
		}
		if s.peek() != ',' {
			return nil, s.leave('}')
		}
		s.at++
	}
}

// Array calls item to read each item, or skips them if it is nil.
func (s *Scanner) Array(item func(s *Scanner) error) (err error) {
	if empty, err := s.enter('[', ']', "an array"); empty || err != nil {
		return err
	}
	for {
		if item == nil {
			err = s.Skip()
		} else {
			err = item(s)
		}
		if err != nil {
			return err
		}
		if s.peek() != ',' {
			return s.leave(']')
		}
		s.at++
	}
}
