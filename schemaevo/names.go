package schemaevo

import (
	"crypto/sha256"
	"fmt"
	"strings"

	"tailrace/internal/tablelayout"
	"tailrace/typing"
)

// BookkeepingPrefix begins the name of every column that Tailrace adds for itself.
const BookkeepingPrefix = "_cdc_"

// The columns that Tailrace adds to an append-only table, as Column.Source. All are text. The leading
// NUL, which no source database allows in a name, is left out of their names in the warehouse.
const (
	EventID = "\x00_cdc_event_id"
	EventOp = "\x00_cdc_op"
	// EventUnchanged is added only once Arrival.Fields has it.
	EventUnchanged = "\x00_cdc_unchanged"
)

// IsOwn reports whether source is one of the columns that Tailrace adds to an append-only table.
func IsOwn(source string) bool {
	return source == EventID || source == EventOp || source == EventUnchanged
}

// Rules are a warehouse's limits on columns and values.
type Rules struct {
	// Spell returns name with whatever the warehouse forbids replaced, short enough to leave
	// room for a suffix of nine characters.
	Spell func(name string) string
	// Store returns the type of a new column that is to hold values of the given type.
	Store func(typing.Type) typing.Type
	// Limits are the ranges of its dates and times. Values are cast with Limits.Cast.
	Limits typing.Limits
	// Check, if set, refuses a row of cast values that is beyond the warehouse's limits. Its error
	// must not quote a value.
	Check func(columns []Column, values []typing.Value) error
	// Widen, if set, reports whether the warehouse can alter a column in place to a stored type that holds
	// all of its values. It returns that type, or a wider one that it prefers. Callers use Widening.
	Widen func(from Column, to typing.Type) (typing.Type, bool)
	// Rescales says that the warehouse can change a decimal column's scale and keep its precision. See Widening.Rescales.
	Rescales bool
	// Retype, if set, returns the statements that give a column another stored type, in the table whose
	// name is the mirror's with the suffix. Callers use Repair.
	Retype func(table Table, suffix string, c Column, to typing.Type) []string
	// RetypeSpellsAsCast says that Retype's statements convert a value to the same text as typing.Cast.
	RetypeSpellsAsCast bool
	// Layout says how a table can be partitioned and clustered.
	Layout tablelayout.Rules
}

// NormalizeName returns the form in which two names are equal if a warehouse might confuse them.
func NormalizeName(name string) string { return strings.ToLower(name) }

// plainName returns the warehouse's name for a source column that differs from every other by more than
// case. It does not depend on the table's other columns.
func (r Rules) plainName(source string) string {
	if IsOwn(source) {
		return r.Spell(source[1:])
	}
	name := r.Spell(source)
	respelled := NormalizeName(name) != NormalizeName(source)
	if respelled || looksLikeBookkeeping(name) {
		return r.hashedName(source)
	}
	return name
}

// hashedName returns a name that ends in a hash of the source column's, so that no other column gets it.
func (r Rules) hashedName(source string) string {
	stem := source
	if looksLikeBookkeeping(r.Spell(stem)) {
		stem = "src" + stem
	}
	sum := sha256.Sum256([]byte(source))
	return fmt.Sprintf("%s_%x", r.Spell(stem), sum[:4])
}

func looksLikeBookkeeping(name string) bool {
	return strings.HasPrefix(NormalizeName(name), BookkeepingPrefix)
}

// namer names columns by the set of source columns, never by the order in which they arrive. Of those
// that differ only by case, the lower-case one keeps its name and the others get hashed names.
type namer struct {
	rules Rules
	// spellings has the set of source columns for each normalized name.
	spellings map[string]map[string]bool
}

func newNamer(rules Rules, existing []Column, arriving []typing.Field) namer {
	n := namer{rules: rules, spellings: map[string]map[string]bool{}}
	for _, c := range existing {
		n.add(c.Source)
	}
	for _, field := range arriving {
		n.add(field.Name)
	}
	return n
}

func (n namer) add(source string) {
	normalized := NormalizeName(source)
	if n.spellings[normalized] == nil {
		n.spellings[normalized] = map[string]bool{}
	}
	n.spellings[normalized][source] = true
}

// losesCaseConflict reports whether another column differs from this one only by case, and this one is
// not the lower-case spelling.
func (n namer) losesCaseConflict(source string) bool {
	normalized := NormalizeName(source)
	return len(n.spellings[normalized]) > 1 && source != normalized
}

func (n namer) name(source string) string {
	if n.losesCaseConflict(source) {
		return n.rules.hashedName(source)
	}
	return n.rules.plainName(source)
}
