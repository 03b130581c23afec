//go:build e2e

package main

import (
	"bytes"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
)

// comparison is of two versions of a module, each in a folder.
type comparison struct {
	apidiff string
	module  string
	oldDir  string
	newDir  string
}

// incompatibleChanges returns a line for each change that could stop a program from compiling.
func (c comparison) incompatibleChanges() ([]string, error) {
	changes, err := c.diff(c.module, c.module, "-m")
	if err != nil {
		return nil, err
	}
	moves := c.findMoves(changes)
	for _, moved := range moves {
		inside, err := c.changesInside(moved)
		if err != nil {
			return nil, err
		}
		changes = append(changes, inside...)
	}
	// apidiff has compared the members of a renamed type already, in the package that defines it.
	renames, err := c.findRenames()
	if err != nil {
		return nil, err
	}
	aliases := slices.Concat(moves, renames)
	return slices.DeleteFunc(changes, func(change string) bool { return differsOnlyByAliases(change, aliases) }), nil
}

// changesInside compares the type's old package with its new one, and keeps the lines about the type and its members.
func (c comparison) changesInside(moved alias) ([]string, error) {
	changes, err := c.diff(moved.old.pkg, moved.target.pkg, "-allow-internal")
	if err != nil {
		return nil, err
	}
	aboutType := regexp.MustCompile(`^(\(\*)?` + moved.old.name + `[:.)]|, method set of \*?` + moved.old.name + `:`)
	var inside []string
	for _, change := range changes {
		if aboutType.MatchString(change) {
			inside = append(inside, moved.target.pkg+"."+change)
		}
	}
	return inside, nil
}

// diff returns apidiff's incompatible changes from an import path in the old folder to one in the new.
func (c comparison) diff(oldPath, newPath, flag string) ([]string, error) {
	scratch, err := os.MkdirTemp("", "apicheck-")
	if err != nil {
		return nil, err
	}
	defer os.RemoveAll(scratch)
	oldAPI := filepath.Join(scratch, "old")
	if _, err := output(c.oldDir, c.apidiff, flag, "-w", oldAPI, oldPath); err != nil {
		return nil, err
	}
	report, err := output(c.newDir, c.apidiff, flag, "-incompatible", oldAPI, newPath)
	if err != nil {
		return nil, err
	}
	var changes []string
	for line := range strings.Lines(report) {
		changes = append(changes, strings.TrimPrefix(strings.TrimSpace(line), "- "))
	}
	return changes, nil
}

func output(dir, program string, args ...string) (string, error) {
	var stderr bytes.Buffer
	cmd := exec.Command(program, args...)
	cmd.Dir = dir
	cmd.Stderr = &stderr
	stdout, err := cmd.Output()
	if err != nil {
		return "", fmt.Errorf("%s in %s: %w\n%s", cmd, dir, err, &stderr)
	}
	return string(stdout), nil
}
