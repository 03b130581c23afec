package schemaevo

import (
	"crypto/sha256"
	"fmt"
	"strings"

	"tailrace/typing"
)

// BookkeepingPrefix begins the name of every column that Tailrace adds for itself.
const BookkeepingPrefix = "_cdc_"

// A log table's own columns, as Column.Source, all of them text. Their names in the warehouse lack the
// leading NUL, which no source database allows in a name.
const (
	EventID = "\x00_cdc_event_id"
	EventOp = "\x00_cdc_op"
	// EventUnchanged is added once it arrives among the fields.
	EventUnchanged = "\x00_cdc_unchanged"
)

// IsOwn reports whether source is one of a log table's own columns.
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
	// Retype, if set, returns the statements that give a column another stored type, in the table whose
	// name is the mirror's with the suffix. Callers use Repair.
	Retype func(table Table, suffix string, c Column, to typing.Type) []string
	// RetypeSpellsAsCast says that those statements turn a value into the text that a cast gives.
	RetypeSpellsAsCast bool
}

// NormalizeName returns the form in which two names are equal if a warehouse might confuse them.
func NormalizeName(name string) string { return strings.ToLower(name) }

// ownName is the name of a source column that no other resembles. It depends on nothing else.
func (r Rules) ownName(source string) string {
	if IsOwn(source) {
		return r.Spell(source[1:])
	}
	name := r.Spell(source)
	if NormalizeName(name) != NormalizeName(source) || strings.HasPrefix(NormalizeName(name), BookkeepingPrefix) {
		return r.markedName(source)
	}
	return name
}

// markedName is a name that only this source column gets.
func (r Rules) markedName(source string) string {
	stem := source
	if strings.HasPrefix(NormalizeName(r.Spell(stem)), BookkeepingPrefix) {
		stem = "src" + stem
	}
	sum := sha256.Sum256([]byte(source))
	return fmt.Sprintf("%s_%x", r.Spell(stem), sum[:4])
}

// namer names columns as a function of the set of source columns, never of their order: of those
// that differ only by case, the lower-case one keeps its name and the others are marked.
type namer struct {
	rules     Rules
	spellings map[string]map[string]bool
}

func (n namer) note(source string) {
	folded := NormalizeName(source)
	if n.spellings[folded] == nil {
		n.spellings[folded] = map[string]bool{}
	}
	n.spellings[folded][source] = true
}

func (n namer) mustYield(source string) bool {
	return len(n.spellings[NormalizeName(source)]) > 1 && source != NormalizeName(source)
}

func (n namer) name(source string) string {
	if n.mustYield(source) {
		return n.rules.markedName(source)
	}
	return n.rules.ownName(source)
}
