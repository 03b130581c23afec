package eventfile

import "bytes"

// splitter finds where each event starts and ends, whatever the layout. It does not validate: a
// broken event is handed on whole, and must not take the next with it.
type splitter struct {
	// text is the unfinished event, and open the brackets that it has yet to close.
	text, open []byte
	// first and indent are the number and the indentation of its first line.
	first, indent int
	// pretty is set if that line holds only its opening brace.
	pretty bool
	// inList is set inside an array of events, as `jq -s` writes.
	inList, inComment bool
	done              []piece
}

// piece is an event's text with the number of its first line.
type piece struct {
	number int
	text   []byte
}

// line returns the events that the line completes. The slice is good until the next call.
func (s *splitter) line(number int, line []byte) []piece {
	s.done = s.done[:0]
	// Joined files have a byte order mark at the start of each part.
	line = bytes.TrimPrefix(line, []byte("\ufeff"))
	rest := bytes.TrimLeft(line, " \t")
	indent := len(line) - len(rest)
	if rest = bytes.TrimSpace(rest); len(rest) > 0 && len(s.open) > 0 && !s.continues(rest[0], indent) {
		s.finish()
	}
	for len(rest) > 0 {
		if len(s.open) == 0 {
			s.first, s.indent, s.pretty = number, indent, len(rest) == 1
			rest = s.between(rest)
		} else {
			rest = s.inside(rest)
		}
		rest = bytes.TrimSpace(rest)
	}
	return s.done
}

// end returns the event that the input left unfinished.
func (s *splitter) end() []piece {
	if s.done = s.done[:0]; len(s.open) > 0 {
		s.finish()
	}
	return s.done
}

func (s *splitter) finish() {
	s.done = append(s.done, piece{s.first, s.text})
	s.text, s.open = nil, s.open[:0]
}

// continues tells the next line of an event from the line after one that was cut short.
func (s *splitter) continues(first byte, indent int) bool {
	inArray := s.open[len(s.open)-1] == '['
	return bytes.IndexByte([]byte(`"}],`), first) >= 0 || s.pretty && inArray || indent > s.indent && (s.pretty || inArray || first != '{')
}

// between reads what lies outside events.
func (s *splitter) between(text []byte) (rest []byte) {
	switch next := bytes.TrimSpace(text[1:]); {
	case s.inComment, bytes.HasPrefix(text, []byte("/*")):
		var closed bool
		_, rest, closed = bytes.Cut(text, []byte("*/"))
		s.inComment = !closed
		return rest
	case text[0] == '{':
		return s.inside(text)
	case !s.inList && text[0] == '[' && (len(next) == 0 || next[0] == '{' || next[0] == ']'):
		s.inList = true
		return next
	case s.inList && text[0] == ']':
		s.inList = false
		return next
	case text[0] == ',':
		return next
	case s.inList && bytes.HasPrefix(text, []byte("null")):
		text, rest = text[:len("null")], text[len("null"):]
	}
	s.text = bytes.Clone(text)
	s.finish()
	return rest
}

// inside reads to the end of the event or of the line, where any string ends too.
func (s *splitter) inside(text []byte) (rest []byte) {
	if len(s.text) > 0 {
		s.text = append(s.text, '\n')
	}
	inString := false
	for i := 0; i < len(text); i++ {
		switch c := text[i]; {
		case c == '"':
			inString = !inString
		case inString && c == '\\':
			i++
		case inString:
		case c == '{' || c == '[':
			s.open = append(s.open, c)
		case c == '}' || c == ']':
			if s.open = s.open[:len(s.open)-1]; len(s.open) > 0 {
				continue
			}
			// An event that is followed by something other than the next one has closed too early.
			if rest = bytes.TrimSpace(text[i+1:]); s.startsNext(rest) {
				text = text[:i+1]
			} else {
				rest = nil
			}
			s.text = append(s.text, text...)
			s.finish()
			return rest
		}
	}
	s.text = append(s.text, text...)
	return nil
}

func (s *splitter) startsNext(rest []byte) bool {
	rest = bytes.TrimSpace(bytes.TrimPrefix(rest, []byte(",")))
	return len(rest) == 0 || rest[0] == '{' || s.inList && (rest[0] == ']' || rest[0] == 'n')
}
