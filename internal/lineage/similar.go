package lineage

import (
	"slices"
	"strings"
	"unicode"

	"github.com/agnivade/levenshtein"
)

const (
	// shortName is the length up to which one edit often gives another word, as from dob to job.
	shortName = 3
	// longName is the length from which two edits still give a similar name.
	longName = 8
)

// letters returns a name in lower case, without its underscores and other separators.
func letters(name string) []rune {
	isSeparator := func(r rune) bool { return !unicode.IsLetter(r) && !unicode.IsDigit(r) }
	return slices.DeleteFunc([]rune(strings.ToLower(name)), isSeparator)
}

// spelledAlike reports whether one name may be a slip for the other.
func spelledAlike(a, b string) bool {
	x := letters(a)
	y := letters(b)
	if slices.Equal(x, y) || isTransposition(x, y) {
		return true
	}
	edits := levenshtein.ComputeDistance(string(x), string(y))
	longest := max(len(x), len(y))
	switch {
	case longest < shortName:
		return false
	case longest == shortName:
		return edits == 1 && x[0] == y[0]
	case longest < longName:
		return edits == 1
	}
	return edits <= 2
}

// isTransposition reports whether exchanging two letters of x gives y.
func isTransposition(x, y []rune) bool {
	if len(x) != len(y) {
		return false
	}
	var differing []int
	for i := range x {
		if x[i] != y[i] {
			differing = append(differing, i)
		}
	}
	return len(differing) == 2 && x[differing[0]] == y[differing[1]] && x[differing[1]] == y[differing[0]]
}

// related reports whether the names are spelled alike, or one is the other with words before or after it.
func related(a, b string) bool {
	return spelledAlike(a, b) || containsWords(a, b) || containsWords(b, a)
}

// containsWords reports whether some consecutive words of the name spell the part, as in userEmail and e_mail.
func containsWords(name, part string) bool {
	wanted := letters(part)
	if len(wanted) < shortName {
		return false
	}
	all := words(name)
	for from := range all {
		for to := from + 1; to <= len(all); to++ {
			if slices.Equal(letters(strings.Join(all[from:to], "")), wanted) {
				return true
			}
		}
	}
	return false
}

// words splits a name before each separator and digit, and before a capital that follows a small letter.
func words(name string) (all []string) {
	start := 0
	var previous rune
	for i, r := range name {
		if !unicode.IsLetter(r) || unicode.IsUpper(r) && unicode.IsLower(previous) {
			all = append(all, name[start:i])
			start = i
		}
		previous = r
	}
	return append(all, name[start:])
}
