package postgres

import (
	"crypto/sha256"
	"encoding/binary"
	"fmt"
	"slices"
	"strings"

	"tailrace/destinations"
)

const (
	// maxNameBytes is where the server would cut a name, without an error.
	maxNameBytes = 63
	markBytes    = 9
)

var systemColumns = []string{"tableoid", "xmin", "cmin", "xmax", "cmax", "ctid"}

func spell(name string) string {
	if name == "" || slices.Contains(systemColumns, name) {
		return name + "_"
	}
	return cut(strings.ToValidUTF8(strings.ReplaceAll(name, "\x00", "_"), "_"), maxNameBytes-markBytes)
}

// cut keeps whole characters.
func cut(name string, bytes int) string {
	return strings.ToValidUTF8(name[:min(len(name), bytes)], "")
}

// relation is the name in the catalog of a mirror or, with a suffix, of its side table. One that is too
// long keeps its suffix, and is told from its like by a hash.
func relation(table, suffix string) string {
	if len(table)+len(suffix) <= maxNameBytes {
		return table + suffix
	}
	sum := sha256.Sum256([]byte(table))
	return fmt.Sprintf("%s_%x%s", cut(table, maxNameBytes-markBytes-len(suffix)), sum[:4], suffix)
}

// namespace is the schema that holds the mirrors.
type namespace string

func (n namespace) qualified(table, suffix string) string {
	return dialect.Table(dialect.Schema(string(n)), table, suffix)
}

// tables has the names of a mirror and its side tables, quoted and qualified.
type tables struct{ mirror, deletes, record string }

func (n namespace) tables(table string) tables {
	return tables{n.qualified(table, ""), n.qualified(table, destinations.DeletesSuffix), n.qualified(table, destinations.MetadataSuffix)}
}

// takeTurn waits until no other transaction of Tailrace's is changing the table, which need not exist.
// Every version must derive the same number.
func (t tables) takeTurn() string {
	sum := sha256.Sum256([]byte("tailrace " + t.mirror))
	return fmt.Sprintf("SELECT pg_advisory_xact_lock(%d)", binary.BigEndian.Uint64(sum[:])>>1)
}

// literal means the same under any standard_conforming_strings.
func literal(text string) string {
	text = "'" + strings.ReplaceAll(text, "'", "''") + "'"
	if strings.Contains(text, `\`) {
		return "E" + strings.ReplaceAll(text, `\`, `\\`)
	}
	return text
}
