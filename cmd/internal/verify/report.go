package verify

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"unicode"
)

// outcome is what became of a key. docs/verify.md explains each.
type outcome uint8

const (
	matching outcome = iota
	movedOn
	unverifiableRows
	unverifiableValues
	unwritten
	missing
	extra
	different
	duplicate
	incomplete
	overlapping
)

// findingKinds has the outcomes whose keys the report names.
var findingKinds = map[outcome]string{
	unwritten: "unwritten", missing: "missing", extra: "extra", different: "different", duplicate: "duplicate",
	incomplete: "incomplete", overlapping: "overlapping",
}

// Table is the result for one table. docs/verify.md explains the counts, which are of keys.
type Table struct {
	Name string `json:"table"`
	// OK says that nothing was found to be wrong.
	OK bool `json:"ok"`
	// FullyChecked says that every row and value could be compared, and that no event was excused.
	FullyChecked bool `json:"fully_checked"`
	// Rows is how many the table held.
	Rows               int64 `json:"rows"`
	Matching           int64 `json:"matching"`
	MovedOn            int64 `json:"moved_on"`
	Missing            int64 `json:"missing"`
	Extra              int64 `json:"extra"`
	Different          int64 `json:"different"`
	Duplicate          int64 `json:"duplicate"`
	UnverifiableRows   int64 `json:"unverifiable_rows"`
	UnverifiableValues int64 `json:"unverifiable_values"`
	Unwritten          int64 `json:"unwritten"`
	Incomplete         int64 `json:"incomplete"`
	Overlapping        int64 `json:"overlapping"`

	DeadLetters DeadLetters `json:"dead_letters"`
	Findings    []Finding   `json:"findings"`
	// Faults concern the whole table, and fail it.
	Faults []string `json:"faults,omitempty"`
	// Notes say what could not be checked. A table with a note is not fully checked, but can be OK.
	Notes []string `json:"notes,omitempty"`
	// Repair is nil unless one was asked for. All other fields then describe the table after it.
	Repair *Repair `json:"repair,omitempty"`
}

// Repair says what a repair did to a table.
type Repair struct {
	// Written counts the rows that were inserted, replaced or removed.
	Written int64  `json:"written"`
	Left    []Left `json:"left"`
}

// Left counts the keys that a repair did not change, for one reason.
type Left struct {
	Keys   int64  `json:"keys"`
	Reason string `json:"reason"`
}

// addFault fails the table. The text should name the cause and the remedy.
func (t *Table) addFault(format string, args ...any) {
	t.Faults = append(t.Faults, fmt.Sprintf(format, args...))
}

// addNote marks the table as not fully checked. The text should say what is unknown, and why.
func (t *Table) addNote(format string, args ...any) {
	t.Notes = append(t.Notes, fmt.Sprintf(format, args...))
}

// DeadLetters counts those of a table's topics.
type DeadLetters struct {
	Pending      int64 `json:"pending"`
	Discarded    int64 `json:"discarded"`
	Replayed     int64 `json:"replayed"`
	NeedSnapshot int64 `json:"need_snapshot"`
}

// unapplied counts the dead letters whose events the table may lack.
func (d DeadLetters) unapplied() int64 { return d.Pending + d.Discarded + d.NeedSnapshot }

// Finding names a key.
type Finding struct {
	Kind    string   `json:"kind"`
	Key     string   `json:"key"`
	Columns []string `json:"columns,omitempty"`
	// NeedsSnapshot says that the row is incomplete, or that one of the key's dead letters is in that state.
	NeedsSnapshot bool `json:"needs_snapshot,omitempty"`
	// BadEvent says that an event of the key does not fit the table and has no dead letter.
	BadEvent bool `json:"bad_event,omitempty"`
}

func (t *Table) counter(o outcome) *int64 {
	return [...]*int64{
		matching: &t.Matching, movedOn: &t.MovedOn, unverifiableRows: &t.UnverifiableRows, unverifiableValues: &t.UnverifiableValues,
		unwritten: &t.Unwritten, missing: &t.Missing, extra: &t.Extra, different: &t.Different, duplicate: &t.Duplicate,
		incomplete: &t.Incomplete, overlapping: &t.Overlapping,
	}[o]
}

// finish decides whether the table is OK and fully checked, and puts its findings in order.
func (t *Table) finish(adopted bool) {
	if adopted {
		t.Findings = slices.DeleteFunc(t.Findings, func(f Finding) bool { return f.Kind == findingKinds[unwritten] })
	} else if t.Unwritten > 0 {
		t.addFault("some rows were written by no event: delete them, or pass --adopted if the table had them before Tailrace")
	}
	t.OK = t.Missing+t.Extra+t.Different+t.Duplicate+t.Overlapping == 0 && len(t.Faults) == 0
	// Incomplete rows are no fault of run's, but whoever asks for a repair must learn that they remain.
	if t.Repair != nil && len(t.Repair.Left) > 0 {
		t.OK = false
	}
	uncheckedKeys := t.UnverifiableRows + t.UnverifiableValues + t.Unwritten + t.Incomplete
	t.FullyChecked = uncheckedKeys == 0 && t.DeadLetters.unapplied() == 0 && len(t.Notes) == 0 && len(t.Faults) == 0
	slices.SortFunc(t.Findings, func(a, b Finding) int {
		return cmp.Or(cmp.Compare(a.Kind, b.Kind), cmp.Compare(len(a.Key), len(b.Key)), cmp.Compare(a.Key, b.Key))
	})
}

func (t *Table) verdict() string {
	switch {
	case !t.OK:
		return "FAIL"
	case !t.FullyChecked:
		return "WARN"
	}
	return "ok"
}

// String is the report for people.
func (t *Table) String() string {
	lines := []string{fmt.Sprintf("%-4s  %s: %d row(s), %d matching", t.verdict(), t.Name, t.Rows, t.Matching)}
	count := func(n int64, what string) {
		if n > 0 {
			lines[0] += fmt.Sprintf(", %d %s", n, what)
		}
	}
	count(t.MovedOn, "moved on")
	count(t.Missing, "missing")
	count(t.Extra, "extra")
	count(t.Different, "different")
	count(t.Duplicate, "duplicate")
	count(t.Overlapping, "overlapping")
	count(t.Incomplete, "incomplete")
	count(t.UnverifiableRows, "unverifiable")
	count(t.UnverifiableValues, "with unverifiable values")
	count(t.Unwritten, "that no event wrote")
	if t.OK && !t.FullyChecked {
		lines[0] += "; not fully checked"
	}
	if t.Repair != nil && t.Repair.Written > 0 {
		lines = append(lines, fmt.Sprintf("      repaired   %d row(s)", t.Repair.Written))
	}
	for _, f := range t.Findings {
		line := fmt.Sprintf("      %-9s  %s", f.Kind, f.Key)
		if len(f.Columns) > 0 {
			line += ": " + strings.Join(f.Columns, ", ")
		}
		if f.BadEvent {
			line += " (a bad event of this key has no dead letter)"
		}
		if f.NeedsSnapshot && f.Kind != findingKinds[incomplete] {
			line += " (a dead letter of this key needs a snapshot)"
		}
		lines = append(lines, line)
	}
	if t.Repair != nil {
		for _, left := range t.Repair.Left {
			lines = append(lines, fmt.Sprintf("      left       %d key(s): %s", left.Keys, left.Reason))
		}
	}
	for _, fault := range t.Faults {
		lines = append(lines, "      fault      "+fault)
	}
	if d := t.DeadLetters; d.unapplied() > 0 {
		lines = append(lines, fmt.Sprintf("      lacks      dead letters: %d pending, %d discarded, %d in need of a snapshot", d.Pending, d.Discarded, d.NeedSnapshot))
	}
	for _, note := range t.Notes {
		lines = append(lines, "      note       "+note)
	}
	for i, line := range lines {
		if strings.ContainsFunc(line, unicode.IsControl) { // a name or a key must not move the cursor
			lines[i] = strconv.Quote(line)
		}
	}
	return strings.Join(lines, "\n")
}
