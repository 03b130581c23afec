//go:build e2e

package main

import (
	"go/ast"
	"go/parser"
	"go/token"
	"regexp"
	"strings"
)

type typeName struct {
	pkg  string
	name string
}

func (n typeName) pattern() string {
	return regexp.QuoteMeta(n.pkg+"."+n.name) + `\b`
}

// alias says that a type's old name stands for another in the new version.
type alias struct {
	old    typeName
	target typeName
}

// movedType matches a line such as "./applier.Stats: changed from Stats to tailrace/applier/internal/tablewriter.Stats".
var movedType = regexp.MustCompile(`^\./(\S+)\.(\w+): changed from (\w+) to ([\w/]+/internal/[\w/]+)\.(\w+)$`)

// findMoves returns the types that moved to an internal package and kept their names.
func (c comparison) findMoves(changes []string) []alias {
	var moves []alias
	for _, change := range changes {
		parts := movedType.FindStringSubmatch(change)
		if parts == nil {
			continue
		}
		old := typeName{pkg: c.module + "/" + parts[1], name: parts[2]}
		target := typeName{pkg: parts[4], name: parts[5]}
		keptItsName := parts[3] == old.name && target.name == old.name
		if keptItsName {
			moves = append(moves, alias{old: old, target: target})
		}
	}
	return moves
}

// findRenames returns each declaration `type Old = New` of the new version's public packages.
func (c comparison) findRenames() ([]alias, error) {
	const lineForEachFile = `{{range .GoFiles}}{{$.ImportPath}} {{$.Dir}}/{{.}}{{"\n"}}{{end}}`
	files, err := output(c.newDir, "go", "list", "-f", lineForEachFile, "./...")
	if err != nil {
		return nil, err
	}
	var renames []alias
	for line := range strings.Lines(files) {
		pkg, path, _ := strings.Cut(strings.TrimSpace(line), " ")
		if strings.Contains(pkg+"/", "/internal/") {
			continue
		}
		file, err := parser.ParseFile(token.NewFileSet(), path, nil, parser.SkipObjectResolution)
		if err != nil {
			return nil, err
		}
		for node := range ast.Preorder(file) {
			spec, isType := node.(*ast.TypeSpec)
			if !isType || !spec.Assign.IsValid() {
				continue
			}
			if target, ok := spec.Type.(*ast.Ident); ok {
				renames = append(renames, alias{old: typeName{pkg, spec.Name.Name}, target: typeName{pkg, target.Name}})
			}
		}
	}
	return renames, nil
}

// differsOnlyByAliases reports whether the two sides of "changed from A to B" are one type under two names.
func differsOnlyByAliases(change string, aliases []alias) bool {
	_, sides, found := strings.Cut(change, ": changed from ")
	if !found {
		return false
	}
	mentionsAlias := false
	for _, a := range aliases {
		// apidiff leaves out the package where it is the one being compared, so the bare name is the common spelling.
		qualified := regexp.MustCompile(a.old.pattern() + "|" + a.target.pattern())
		sides = qualified.ReplaceAllLiteralString(sides, a.old.name)
		if regexp.MustCompile(`\b` + a.old.name + `\b`).MatchString(sides) {
			mentionsAlias = true
		}
	}
	before, after, _ := strings.Cut(sides, " to ")
	return mentionsAlias && before == after
}
