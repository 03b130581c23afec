package config

import (
	"math/big"
	"regexp"
	"slices"
	"strings"
	"time"
)

// synonyms are groups of words that name the same choice, as bareWord writes them.
var synonyms = [][]string{
	{"true", "yes", "on", "1", "enabled"},
	{"false", "no", "off", "0", "disabled", "none"},
	{"postgres", "postgresql", "pg"},
	{"bigquery", "bq"},
	{"warn", "warning"},
	{"text", "console"},
	{"deadletter", "dlq"},
	{"stream", "streaming"},
	{"oauthbearer", "oauth"},
	{"awsmskiam", "mskiam", "iam"},
}

var withoutSeparators = strings.NewReplacer("-", "", "_", "", " ", "")

func bareWord(text string) string {
	if strings.HasPrefix(text, "-") { // -1 is not 1
		return text
	}
	return withoutSeparators.Replace(strings.ToLower(text))
}

// means reports whether text spells the choice: in any case, with any separators, or by a synonym.
func means(text, choice string) bool {
	given := bareWord(text)
	wanted := bareWord(choice)
	hasBoth := func(group []string) bool { return slices.Contains(group, given) && slices.Contains(group, wanted) }
	return given == wanted || slices.ContainsFunc(synonyms, hasBoth)
}

// A number may have an exponent, because Helm renders 2000000 as 2e+06.
const numberSyntax = `(?:\d+(?:\.\d+)?|\.\d+)(?:[eE]\+?\d{1,2})?`

var (
	numberPattern = regexp.MustCompile(`^[+-]?` + numberSyntax + `$`)
	sizePattern   = regexp.MustCompile(`^(` + numberSyntax + `) *([A-Za-z]*)$`)
	// sizeUnits are without their final B, which Kubernetes leaves out.
	sizeUnits = map[string]int64{
		"": 1, "k": 1e3, "m": 1e6, "g": 1e9, "t": 1e12,
		"ki": 1 << 10, "mi": 1 << 20, "gi": 1 << 30, "ti": 1 << 40,
	}
	// In much of the world, 20.000 is twenty thousand.
	dottedThousands = regexp.MustCompile(`^[1-9]\d{0,2}\.000$`)
)

// parseWhole reads a whole number.
func parseWhole(text string) (n int64, valid bool) {
	if !numberPattern.MatchString(text) || dottedThousands.MatchString(text) {
		return 0, false
	}
	number, valid := new(big.Rat).SetString(text)
	if !valid || !number.IsInt() {
		return 0, false
	}
	return number.Num().Int64(), number.Num().IsInt64()
}

// parseSize reads a number of bytes with an optional unit, such as 40MiB, 256Mi or 1.5GB. It rounds down to a whole byte.
func parseSize(text string) (size int64, valid bool) {
	parts := sizePattern.FindStringSubmatch(text)
	if parts == nil {
		return 0, false
	}
	unit, known := sizeUnits[strings.TrimSuffix(strings.ToLower(parts[2]), "b")]
	if unit == 1 { // 1.5 has lost its unit
		return parseWhole(parts[1])
	}
	number, valid := new(big.Rat).SetString(parts[1])
	if !known || !valid {
		return 0, false
	}
	bytes := new(big.Int).Mul(number.Num(), big.NewInt(unit))
	bytes.Quo(bytes, number.Denom())
	return bytes.Int64(), bytes.IsInt64()
}

const day = 24 * time.Hour

var (
	durationTerm  = regexp.MustCompile(`^(\d+(?:\.\d*)?|\.\d+) *(\pL+) *`)
	durationUnits = map[string]time.Duration{
		"ns": time.Nanosecond, "us": time.Microsecond, "µs": time.Microsecond, "μs": time.Microsecond,
		"ms": time.Millisecond, "millisecond": time.Millisecond, "milliseconds": time.Millisecond,
		"s": time.Second, "sec": time.Second, "secs": time.Second, "second": time.Second, "seconds": time.Second,
		"m": time.Minute, "min": time.Minute, "mins": time.Minute, "minute": time.Minute, "minutes": time.Minute,
		"h": time.Hour, "hr": time.Hour, "hrs": time.Hour, "hour": time.Hour, "hours": time.Hour,
		"d": day, "day": day, "days": day,
	}
)

// parseDuration reads what Go does, and also days, spaces and units in words, as in 7d or "5 min".
func parseDuration(text string) (d time.Duration, valid bool) {
	if d, err := time.ParseDuration(text); err == nil {
		return d, true
	}
	total := new(big.Rat)
	for rest := text; rest != ""; {
		term := durationTerm.FindStringSubmatch(rest)
		if term == nil || term[2] == "M" { // which may be meant as months
			return 0, false
		}
		unit, known := durationUnits[strings.ToLower(term[2])]
		number, valid := new(big.Rat).SetString(term[1])
		if !known || !valid {
			return 0, false
		}
		total.Add(total, number.Mul(number, big.NewRat(int64(unit), 1)))
		rest = rest[len(term[0]):]
	}
	nanoseconds := new(big.Int).Quo(total.Num(), total.Denom())
	return time.Duration(nanoseconds.Int64()), text != "" && nanoseconds.IsInt64()
}

const (
	quotes      = "\"'“”‘’"
	quotesCause = "Docker's --env-file and the lists under Compose's `environment` pass quotes on, where a shell would remove them"
)

var commentPattern = regexp.MustCompile(`\s+#`)

// isQuoted looks only at the start, since an env file passes on a comment after the closing quote too.
func isQuoted(value string) bool { return strings.IndexAny(value, quotes) == 0 }
