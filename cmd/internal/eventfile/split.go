package eventfile

import "bytes"

// splitter finds where each event starts and ends, whatever the layout. It does not validate: a
// broken event is handed on whole, and must not take the next with it.
type splitter struct {
	// text is the unfinished event.
	text []byte
	// open holds the brackets that the event has yet to close.
	open []byte
	// firstLine and indent are the number and the indentation of the event's first line.
	firstLine, indent int
	// pretty is set if that line holds only its opening brace.
	pretty bool
	// inList is set inside an array of events, as `jq -s` writes.
	inList bool
	// inComment is set inside a /* comment */ between events, which may be in such an array.
	inComment bool
	done      []piece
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
	rest = bytes.TrimSpace(rest)
	previousWasCutShort := len(rest) > 0 && len(s.open) > 0 && !s.continues(rest[0], indent)
	if previousWasCutShort {
		s.finish()
	}
	for len(rest) > 0 {
		if len(s.open) == 0 {
			s.firstLine = number
			s.indent = indent
			s.pretty = len(rest) == 1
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
	s.done = s.done[:0]
	if len(s.open) > 0 {
		s.finish()
	}
	return s.done
}

func (s *splitter) finish() {
	s.done = append(s.done, piece{s.firstLine, s.text})
	s.text = nil
	s.open = s.open[:0]
}

// continues reports whether a line with this first byte and indentation belongs to the unfinished
// event. If not, that event was cut short, and the line starts another.
func (s *splitter) continues(first byte, indent int) bool {
	cannotStartEvent := bytes.IndexByte([]byte(`"}],`), first) >= 0
	inArray := s.open[len(s.open)-1] == '['
	if cannotStartEvent || s.pretty && inArray {
		return true
	}
	isIndented := indent > s.indent
	mayBeNested := s.pretty || inArray || first != '{'
	return isIndented && mayBeNested
}

// between reads what lies outside events.
func (s *splitter) between(text []byte) (rest []byte) {
	next := bytes.TrimSpace(text[1:])
	opensList := text[0] == '[' && (len(next) == 0 || next[0] == '{' || next[0] == ']')
	switch {
	case s.inComment, bytes.HasPrefix(text, []byte("/*")):
		var closed bool
		_, rest, closed = bytes.Cut(text, []byte("*/"))
		s.inComment = !closed
		return rest
	case text[0] == '{':
		return s.inside(text)
	case !s.inList && opensList:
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
			s.open = s.open[:len(s.open)-1]
			if len(s.open) > 0 {
				continue
			}
			// If anything but another event follows, this one closed too early. The rest of the line
			// then stays with it, so that it is reported as one bad event.
			rest = bytes.TrimSpace(text[i+1:])
			if s.startsNext(rest) {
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
	if len(rest) == 0 || rest[0] == '{' {
		return true
	}
	return s.inList && (rest[0] == ']' || rest[0] == 'n') // the list's end, or a null
}
