package config

import (
	"errors"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"
)

// change sets one option.
type change func(*Table)

// optionValue is text, or else a list from the file.
type optionValue struct {
	text   string
	items  []string
	isList bool
}

// tableOptions has the parser of each option except types and rename. The file and the environment share them.
var tableOptions = map[string]func(optionValue) (change, error){
	"name":    single(parseName, func(t *Table, v string) { t.Name = v }),
	"schema":  single(parseSchema, func(t *Table, v string) { t.Schema = v }),
	"key":     columns(func(t *Table, v []string) { t.Key = v }),
	"include": columns(func(t *Table, v []string) { t.Include = v }),
	// These two add up, so that no later entry reveals a column by naming another.
	"exclude": columns(func(t *Table, v []string) { t.Exclude = addColumns(t.Exclude, v) }),
	"mask":    columns(func(t *Table, v []string) { t.Mask = addColumns(t.Mask, v) }),

	"visible": columns(func(t *Table, v []string) { t.Visible = addColumns(t.Visible, v) }),

	"partition_by": single(parsePartition, setPartition),
	"cluster_by":   columns(func(t *Table, v []string) { t.Layout.Cluster = v }),

	"source_column": single(parseSourceColumn, func(t *Table, v string) { t.SourceColumn = v }),

	"delete_mode":        single(oneOf("hard", "soft"), func(t *Table, v string) { t.SoftDelete = v == "soft" }),
	"write_mode":         single(oneOf(WriteMerge, WriteStream), func(t *Table, v WriteMode) { t.WriteMode = v }),
	"merge_interval":     single(parseInterval, func(t *Table, v time.Duration) { t.MergeInterval = v }),
	"flush_interval":     single(parseInterval, func(t *Table, v time.Duration) { t.FlushInterval = v }),
	"tier":               single(parseTier, func(t *Table, v int) { t.Tier = v }),
	"append":             single(parseSwitch, func(t *Table, v bool) { t.Append = v }),
	"history":            single(oneOf(HistoryOff, HistoryBeside, HistoryOnly), func(t *Table, v History) { t.History = v }),
	"versions":           single(parseSwitch, func(t *Table, v bool) { t.Versions = v }),
	"truncate":           single(oneOf(TruncateApply, TruncateIgnore), func(t *Table, v Truncate) { t.Truncate = v }),
	"out_of_range":       single(oneOf(OutOfRangeDeadLetter, OutOfRangeClamp, OutOfRangeNull), func(t *Table, v OutOfRange) { t.OutOfRange = v }),
	"drop_columns_after": single(parseGrace, func(t *Table, v time.Duration) { t.DropColumnsAfter = v }),
	"absent_columns":     single(oneOf("null", "keep"), func(t *Table, v string) { t.KeepAbsentColumns = v == "keep" }),
	"backfill_defaults":  single(parseSwitch, func(t *Table, v bool) { t.BackfillDefaults = v }),
}

// single makes the parser of an option that takes one value.
func single[T any](parse func(string) (T, error), set func(*Table, T)) func(optionValue) (change, error) {
	return func(value optionValue) (change, error) {
		if value.isList {
			return nil, errors.New("give one value, not a list")
		}
		v, err := parse(value.text)
		return func(t *Table) { set(t, v) }, err
	}
}

// columns makes the parser of an option that takes a list of columns.
func columns(set func(*Table, []string)) func(optionValue) (change, error) {
	return func(value optionValue) (change, error) {
		names := value.items
		if !value.isList {
			for name := range strings.SplitSeq(value.text, ",") {
				name = strings.TrimSpace(name)
				if name != "" {
					names = append(names, name)
				}
			}
		}
		if len(names) == 0 || slices.Contains(names, "") {
			return nil, errors.New("name one or more columns")
		}
		for i, name := range names {
			if slices.Contains(names[:i], name) {
				return nil, fmt.Errorf("column %q is named twice", name)
			}
			if strings.Contains(name, "*") {
				return nil, fmt.Errorf("%q is a pattern; name each column in full", name)
			}
		}
		return func(t *Table) { set(t, slices.Clone(names)) }, nil
	}
}

func addColumns(list, more []string) []string {
	for _, name := range more {
		if !hasColumn(list, name) {
			list = append(list, name)
		}
	}
	return list
}

func oneOf[T ~string](choices ...T) func(string) (T, error) {
	return func(text string) (T, error) {
		for _, choice := range choices {
			if means(text, string(choice)) {
				return choice, nil
			}
		}
		names := make([]string, len(choices))
		for i, choice := range choices {
			names[i] = string(choice)
		}
		return "", errors.New("use " + strings.Join(names, " or "))
	}
}

func parseName(text string) (string, error) {
	if text == "" {
		return "", errors.New("give the table's name")
	}
	return text, TableName(text).check()
}

// sourceColumnPattern matches the names that every warehouse takes as they are.
var sourceColumnPattern = regexp.MustCompile(`^[A-Za-z_][A-Za-z0-9_]{0,49}$`)

func parseSourceColumn(text string) (string, error) {
	switch {
	case means(text, "off"):
		return "", nil
	case means(text, "true"):
		return "", errors.New("give the column's name, such as shard")
	case !sourceColumnPattern.MatchString(text):
		return "", errors.New("use off, or one name of up to 50 letters, digits and underscores that does not begin with a digit")
	case strings.HasPrefix(strings.ToLower(text), "_cdc_"):
		return "", errors.New("names that begin with _cdc_ are kept for the bookkeeping columns; use another, such as shard")
	}
	return text, nil
}

func parseSwitch(text string) (bool, error) {
	choice, err := oneOf("true", "false")(text)
	return choice == "true", err
}

func parseTier(text string) (int, error) {
	tier, err := strconv.Atoi(text)
	if err != nil || tier < 1 || tier > 9 {
		return 0, errors.New("use a whole number from 1 to 9")
	}
	return tier, nil
}

func parseInterval(text string) (time.Duration, error) {
	d, valid := parseDuration(text)
	if !valid || d < time.Millisecond {
		return 0, errors.New("use a duration with its unit, such as 30s, of at least 1ms")
	}
	return d, nil
}

func parseGrace(text string) (time.Duration, error) {
	if means(text, "never") || means(text, "off") {
		return 0, nil
	}
	d, valid := parseDuration(text)
	if !valid || d < 0 {
		return 0, errors.New("use never, or a duration with its unit, such as 12h or 7d")
	}
	return d, nil
}

// columnKinds maps each spelling of a type to the name of its typing.Kind.
var columnKinds = map[string]string{
	"boolean": "boolean", "integer": "integer", "float": "float", "decimal": "decimal", "text": "text", "bytes": "bytes",
	"date": "date", "time": "time", "timestamp": "timestamp", "instant": "instant", "json": "json",
	"bool": "boolean", "int": "integer", "bigint": "integer", "double": "float", "numeric": "decimal",
	"string": "text", "varchar": "text", "timestamptz": "instant",
}

var typePattern = regexp.MustCompile(`^(\w+) *(?:\( *(\d{1,4}) *(?:, *(\d{1,4}) *)?\))?$`)

func parseColumnType(text string) (ColumnType, error) {
	parts := typePattern.FindStringSubmatch(strings.ToLower(text))
	if parts == nil || columnKinds[parts[1]] == "" {
		return ColumnType{}, fmt.Errorf("use boolean, integer, float, decimal(p,s), text, bytes, date, time, timestamp, instant or json; the nearest is %s",
			columnKinds[nearest(text, slices.Sorted(maps.Keys(columnKinds)))])
	}
	t := ColumnType{Kind: columnKinds[parts[1]]}
	if parts[2] == "" {
		return t, nil
	}
	if t.Kind != "decimal" {
		return ColumnType{}, errors.New("only decimal takes a size")
	}
	t.Precision, _ = strconv.Atoi(parts[2])
	if parts[3] != "" {
		t.Scale, _ = strconv.Atoi(parts[3])
	}
	if t.Precision < 1 || t.Precision > 1000 || t.Scale > t.Precision {
		return ColumnType{}, errors.New("a decimal has 1 to 1000 digits, and its scale is at most that")
	}
	return t, nil
}
