package decode

import (
	"bytes"
	"fmt"

	"tailrace/internal/decode/avro"
)

// Each limit lies above what the sources and the warehouses can hold in practice.
const (
	maxRecordBytes = 128 << 20
	maxColumns     = 10_000
	maxDepth       = avro.MaxDepth
)

var (
	errTooWide = fmt.Errorf("%w: it has more than %d columns; leave some out with the connector's column.exclude.list", ErrOverLimit, maxColumns)
	errTooDeep = fmt.Errorf("%w: it is nested more than %d levels deep", ErrOverLimit, maxDepth)
)

// checkDepth looks at each byte only if there are enough brackets to matter.
func checkDepth(text []byte) error {
	if len(text) <= maxDepth || bytes.Count(text, []byte("{"))+bytes.Count(text, []byte("[")) <= maxDepth {
		return nil
	}
	depth := 0
	inString := false
	for i := 0; i < len(text); i++ {
		switch c := text[i]; {
		case c == '"':
			inString = !inString
		case inString && c == '\\':
			i++
		case inString:
		case c == '{' || c == '[':
			depth++
			if depth > maxDepth {
				return errTooDeep
			}
		case c == '}' || c == ']':
			depth--
		}
	}
	return nil
}
