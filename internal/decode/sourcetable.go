package decode

import (
	"crypto/sha256"
	"fmt"
)

const (
	maxSourceTables     = 4096
	maxSourceTableBytes = 1024
)

// sourceTables builds the qualified names of source tables, and allocates each only once.
type sourceTables struct {
	known map[string]string
	last  string
	name  []byte
	// lastConnector saves an allocation for each event, since a topic has one connector as a rule.
	lastConnector string
}

// connectorOf returns "" for a source that does not name its connector.
func (t *sourceTables) connectorOf(s *source) string {
	if t.lastConnector != string(s.name) {
		t.lastConnector = string(s.name)
	}
	return t.lastConnector
}

// of returns "" for a source that does not name its table.
func (t *sourceTables) of(s *source) string {
	if len(s.table) == 0 {
		return ""
	}
	t.name = t.name[:0]
	for _, part := range [...][]byte{s.db, s.schema} {
		if len(part) > 0 {
			t.name = append(append(t.name, part...), '.')
		}
	}
	t.name = append(t.name, s.table...)
	if len(t.name) > maxSourceTableBytes { // the name is stored, so it must be bounded; no real name is this long
		t.name = fmt.Appendf(nil, "%x", sha256.Sum256(t.name))
	}
	if t.last == string(t.name) {
		return t.last
	}
	t.last = t.known[string(t.name)]
	if t.last == "" {
		if t.known == nil || len(t.known) >= maxSourceTables {
			t.known = map[string]string{}
		}
		t.last = string(t.name)
		t.known[t.last] = t.last
	}
	return t.last
}
