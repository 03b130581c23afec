package postgres

import (
	"crypto/sha256"
	"encoding/binary"
	"fmt"
	"slices"
	"strings"

	"tailrace/config"
	"tailrace/destinations/internal/mergesql"
	"tailrace/destinations/internal/routing"
)

const (
	// maxNameBytes is where the server would cut a name, without an error.
	maxNameBytes = 63
	// markBytes is the room for an underscore and a hash, which keep cut names distinct.
	markBytes = 9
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

// catalogName is the name of a mirror or, with a suffix, of its side table. One that is too long is
// cut, keeps its suffix, and gets a hash that tells it from others that begin alike.
func catalogName(table, suffix string) string {
	if len(table)+len(suffix) <= maxNameBytes {
		return table + suffix
	}
	sum := sha256.Sum256([]byte(table))
	return fmt.Sprintf("%s_%x%s", cut(table, maxNameBytes-markBytes-len(suffix)), sum[:4], suffix)
}

// namespace has the schemas that hold the tables.
type namespace struct{ routing.Schemas }

func newNamespace(cfg config.Postgres) namespace {
	return namespace{routing.New("", cfg.Schema, cfg.Routing)}
}

func (n namespace) qualified(table, suffix string) string {
	return dialect.Table(n.Schemas, table, suffix)
}

func (n namespace) inCatalog(table, suffix string) (schema, name string) {
	return dialect.InCatalog(n.Schemas, table, suffix)
}

func (n namespace) tables(table string) mergesql.Tables {
	return dialect.Tables(n.Schemas, table)
}

// takeWriteLock waits until no other transaction of Tailrace's is changing the table, which need not exist.
// Every version must derive the same number.
func takeWriteLock(names mergesql.Tables) string {
	sum := sha256.Sum256([]byte("tailrace " + names.Mirror))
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
