package config

import (
	"errors"
	"fmt"
	"path"
	"regexp"
	"slices"
	"strings"
	"sync/atomic"
)

const leastMaskKeyBytes = 16

// Tables holds the options that can differ from table to table. Config.TableFor resolves them.
type Tables struct {
	// rules are in order of precedence, the weakest first. All copies of a Tables share them, for Replace.
	rules    *atomic.Pointer[[]rule]
	history  History
	versions bool
	maskKey  Secret
	epochs   []epochEntry
}

// Replace takes the options of next, here and in every copy of t, which must have come from Load. It is safe for
// concurrent use. The mask key stays as it is, since another would hash the same value differently.
func (t Tables) Replace(next Tables) { t.rules.Store(new(next.currentRules())) }

func (t Tables) currentRules() []rule {
	if t.rules == nil {
		return nil
	}
	return *t.rules.Load()
}

// rule changes the options of the tables that its pattern matches.
type rule struct {
	// origin is the variable, or the file and line.
	origin, pattern string
	changes         []change
}

func (r rule) apply(t *Table) {
	for _, change := range r.changes {
		change(t)
	}
}

func (r rule) matches(names []string) bool {
	return slices.ContainsFunc(names, func(name string) bool {
		matched, _ := path.Match(strings.ToLower(r.pattern), strings.ToLower(name))
		return matched
	})
}

// topicNames lists what a pattern may match: the table, the topic, and its endings after each dot.
func topicNames(topic, table string) []string {
	names := []string{table, topic}
	for i := range len(topic) {
		if topic[i] == '.' {
			names = append(names, topic[i+1:])
		}
	}
	return names
}

var globPattern = regexp.MustCompile(`^[\pL\pN._*-]+$`)

func checkPattern(pattern string) error {
	if !globPattern.MatchString(pattern) {
		return errors.New("name one topic or table, with * for any run of characters; regular expressions are not read here")
	}
	return nil
}

func (env *environment) tables() Tables {
	t := Tables{
		rules:    &atomic.Pointer[[]rule]{},
		history:  History(env.choice("HISTORY", "off", "beside", "only")),
		versions: env.choice("VERSIONS", "false", "true") == "true",
		// Another key gives a value another hash, so a masked key would no longer find its row.
		maskKey: env.secret("MASK_KEY").frozen(),
		epochs:  env.epochs("EPOCHS"),
	}
	rules := slices.Concat(
		env.forAllTables("TARGET_SCHEMA", "schema"),
		env.forAllTables("WRITE_MODE", "write_mode"),
		env.forAllTables("MERGE_INTERVAL", "merge_interval"),
		env.forAllTables("TRUNCATE", "truncate"),
		env.forAllTables("OUT_OF_RANGE", "out_of_range"),
		env.forAllTables("DROP_COLUMNS_AFTER", "drop_columns_after"),
		env.forAllTables("BACKFILL_DEFAULTS", "backfill_defaults"),
		env.forAllTables("ABSENT_COLUMNS", "absent_columns"),
		env.forAllTables("SOURCE_COLUMN", "source_column"),
		env.appendTopics("APPEND_TOPICS"),
		env.byPattern("KEY_COLUMNS", "key", "orders=id;order_lines=order_id,line"),
		env.byPattern("EXCLUDE_COLUMNS", "exclude", "users=password,salt;cards=number"),
		env.byPattern("MASK_COLUMNS", "mask", "users=email,phone;cards=holder"),
		env.byPattern("VISIBLE_COLUMNS", "visible", "users=nickname,city;cards=brand"),
		env.byPattern("TABLE_TIERS", "tier", "audit_*=2;logs=3"),
		env.tablesFile("TABLES_FILE"),
	)
	t.rules.Store(&rules)
	env.checkRules(t)
	return t
}

func (env *environment) rule(name, pattern, option, value string) []rule {
	set, err := tableOptions[option](optionValue{text: value})
	err = errors.Join(checkPattern(pattern), err)
	if err != nil {
		env.reject(name, env.values[name], strings.ReplaceAll(err.Error(), "\n", "; "))
		return nil
	}
	return []rule{{origin: prefix + name, pattern: pattern, changes: []change{set}}}
}

func (env *environment) forAllTables(name, option string) []rule {
	if value := env.text(name, ""); value != "" {
		return env.rule(name, "*", option, value)
	}
	return nil
}

func (env *environment) appendTopics(name string) (rules []rule) {
	for _, pattern := range env.list(name) {
		rules = append(rules, env.rule(name, pattern, "append", "true")...)
	}
	return rules
}

func (env *environment) byPattern(name, option, example string) (rules []rule) {
	for entry := range strings.FieldsFuncSeq(env.text(name, ""), func(r rune) bool { return r == ';' || r == '\n' }) {
		pattern, value, _ := strings.Cut(entry, "=")
		switch {
		case strings.TrimSpace(entry) == "":
		case strings.Count(entry, "=") != 1:
			env.reject(name, entry, "separate the tables with semicolons, as in "+example)
		default:
			rules = append(rules, env.rule(name, strings.TrimSpace(pattern), option, strings.TrimSpace(value))...)
		}
	}
	return rules
}

// checkRules reports options that contradict each other, and masks without a key. It resolves each
// pattern as if it were a topic, so that the options of wider patterns apply too.
func (env *environment) checkRules(t Tables) {
	cfg := Config{TableName: "{table}", Tables: t}
	if others := cfg.TableFor("*"); t.versions && others.Versions && others.History == HistoryOff {
		env.problems = append(env.problems, fmt.Errorf("%sVERSIONS: %s", prefix, versionsNeedHistory))
	}
	reported := map[[2]string]bool{}
	maskOrigin := ""
	for _, r := range slices.Backward(t.currentRules()) {
		table := cfg.TableFor(r.pattern)
		for _, contradiction := range table.contradictions(nil) {
			if id := [2]string{r.pattern, contradiction}; !reported[id] {
				reported[id] = true
				env.problems = append(env.problems, fmt.Errorf("%s: %q: %s", r.origin, r.pattern, contradiction))
			}
		}
		var alone Table
		r.apply(&alone)
		if len(alone.Mask) > 0 {
			maskOrigin = r.origin
		}
	}
	if maskOrigin != "" && len(t.maskKey.Reveal()) < leastMaskKeyBytes {
		env.problems = append(env.problems, fmt.Errorf("%s: masking needs %sMASK_KEY or %[2]sMASK_KEY_FILE, with a secret of at least %d bytes such as `openssl rand -hex 32` prints",
			maskOrigin, prefix, leastMaskKeyBytes))
	}
}
