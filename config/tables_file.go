package config

import (
	"bytes"
	"errors"
	"fmt"
	"maps"
	"os"
	"slices"
	"strings"

	"go.yaml.in/yaml/v4"
)

// tablesFile gathers the rules of one YAML file, and reports what is wrong by its line.
type tablesFile struct {
	env  *environment
	path string
}

func (env *environment) tablesFile(name string) []rule {
	path := env.text(name, "")
	if path == "" {
		return nil
	}
	contents, err := os.ReadFile(path)
	if err != nil {
		env.reject(name, path, "name a file that can be read ("+errors.Unwrap(err).Error()+")")
		return nil
	}
	// A failed template can leave the file empty. Accepting that would unmask every column.
	if len(bytes.TrimSpace(contents)) == 0 {
		env.reject(name, path, "the file is empty; write `tables:` in it if that is meant")
	}
	return tablesFile{env, path}.rules(contents)
}

func (f tablesFile) at(line int) string { return fmt.Sprintf("%s:%d", f.path, line) }

func (f tablesFile) reject(line int, format string, args ...any) {
	f.env.problems = append(f.env.problems, fmt.Errorf("%s: %s", f.at(line), fmt.Sprintf(format, args...)))
}

// withByteOrderMark adds a byte order mark to UTF-16 that lacks one, since the parser needs it to detect UTF-16.
func withByteOrderMark(contents []byte) []byte {
	switch bytes.IndexByte(contents[:min(2, len(contents))], 0) {
	case 0:
		return append([]byte{0xfe, 0xff}, contents...)
	case 1:
		return append([]byte{0xff, 0xfe}, contents...)
	}
	return contents
}

func (f tablesFile) rules(contents []byte) (rules []rule) {
	var documents []yaml.Node
	if err := yaml.Load(withByteOrderMark(contents), &documents, yaml.WithAllDocuments()); err != nil {
		line := 1
		message := err.Error()
		if syntax, ok := errors.AsType[*yaml.LoadError](err); ok {
			line = max(syntax.Mark.Line, 1)
			message = syntax.Message
		}
		f.reject(line, "this is not YAML (%s); save it as UTF-8, indent with spaces, and put quotes around a pattern that begins with *", message)
		return nil
	}
	for _, document := range documents {
		for _, root := range document.Content {
			for _, top := range f.pairs(root, "the file must begin with `tables:`") {
				if top.key != "tables" {
					f.reject(top.line, "unknown key %q; the file has one key, tables, with the tables indented below it", top.key)
					continue
				}
				for _, entry := range f.pairs(top.value, "below tables, write each topic, table or pattern as a key, without a dash") {
					rules = append(rules, f.rule(entry))
				}
			}
		}
	}
	return rules
}

type pair struct {
	key   string
	line  int
	value *yaml.Node
}

func followAlias(node *yaml.Node) *yaml.Node {
	if node.Kind == yaml.AliasNode {
		return node.Alias
	}
	return node
}

// isAbsent reports whether the node is the value of a key with nothing after it.
func isAbsent(node *yaml.Node) bool { return node.Kind == yaml.ScalarNode && node.Value == "" }

// pairs lists a mapping in the file's order. An absent value counts as an empty mapping.
func (f tablesFile) pairs(node *yaml.Node, advice string) (pairs []pair) {
	if node.Kind != yaml.MappingNode {
		if !isAbsent(node) {
			f.reject(node.Line, "%s", advice)
		}
		return nil
	}
	lines := map[string]int{}
	for both := range slices.Chunk(node.Content, 2) {
		p := pair{key: strings.TrimSpace(followAlias(both[0]).Value), line: both[0].Line, value: followAlias(both[1])}
		if first, repeated := lines[strings.ToLower(p.key)]; repeated {
			f.reject(p.line, "%q is already on line %d; keep one", p.key, first)
		}
		lines[strings.ToLower(p.key)] = p.line
		pairs = append(pairs, p)
	}
	return pairs
}

func (f tablesFile) rule(entry pair) rule {
	r := rule{origin: f.at(entry.line), pattern: entry.key}
	if err := checkPattern(entry.key); err != nil {
		f.reject(entry.line, "%q: %v", entry.key, err)
	}
	if isAbsent(entry.value) {
		f.reject(entry.line, "%q has no options; indent them below it", entry.key)
	}
	lines := map[string]int{}
	for _, option := range f.pairs(entry.value, fmt.Sprintf("%q is taken as a table, so it needs options indented below it, such as `tier: 2`", entry.key)) {
		lines[option.key] = option.line
		r.changes = append(r.changes, f.changes(option)...)
	}
	if lines["include"] != 0 && lines["exclude"] != 0 {
		f.reject(max(lines["include"], lines["exclude"]), "%q has both include and exclude; keep one", entry.key)
	}
	return r
}

func (f tablesFile) changes(option pair) []change {
	if option.key == "types" {
		return f.types(option.value)
	}
	if option.key == "rename" {
		return f.renames(option.value)
	}
	parse, known := tableOptions[option.key]
	if !known {
		options := append(slices.Sorted(maps.Keys(tableOptions)), "types", "rename")
		f.reject(option.line, "unknown key %q; the nearest is %s", option.key, nearest(option.key, options))
		return nil
	}
	value := optionValue{text: strings.TrimSpace(option.value.Value), isList: option.value.Kind == yaml.SequenceNode}
	if value.isList {
		for _, item := range option.value.Content {
			value.items = append(value.items, followAlias(item).Value)
		}
	}
	set, err := parse(value)
	if err != nil {
		f.reject(option.line, "%s: %v", strings.TrimSpace(option.key+" "+quotedUnlessEmpty(value.text)), err)
		return nil
	}
	return []change{set}
}

func quotedUnlessEmpty(text string) string {
	if text == "" {
		return ""
	}
	return fmt.Sprintf("%q", text)
}

func (f tablesFile) types(node *yaml.Node) (changes []change) {
	for _, column := range f.pairs(node, "below types, write each column and its type, as in `price: decimal(12,2)`") {
		override, err := parseColumnType(strings.TrimSpace(column.value.Value))
		if err != nil {
			if node.Style == yaml.FlowStyle && strings.Contains(column.value.Value, "(") {
				err = errors.New("between braces, a type with a comma needs quotes")
			}
			f.reject(column.line, "type %q of column %q: %v", column.value.Value, column.key, err)
			continue
		}
		changes = append(changes, func(t *Table) {
			if t.Types == nil {
				t.Types = map[string]ColumnType{}
			}
			t.Types[strings.ToLower(column.key)] = override
		})
	}
	return changes
}
