//go:build e2e

// Command apicheck fails if the module in the working directory breaks the Go API of a release. Run it with `make apidiff`.
//
// The comparison is apidiff's. This command adds an exit code, and follows two kinds of alias that apidiff
// takes for changes: a type that moved to an internal package, and a renamed type that another package uses.
package main

import (
	"fmt"
	"os"
	"path/filepath"
)

func main() {
	if len(os.Args) < 3 {
		fmt.Fprintln(os.Stderr, "usage: apicheck APIDIFF RELEASE_SOURCE...")
		os.Exit(2)
	}
	if err := run(os.Args[1], os.Args[2:]); err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
}

func run(apidiff string, releases []string) error {
	apidiff, err := filepath.Abs(apidiff)
	if err != nil {
		return err
	}
	for _, release := range releases {
		c := comparison{apidiff: apidiff, module: "tailrace", oldDir: release, newDir: "."}
		changes, err := c.incompatibleChanges()
		if err != nil {
			return err
		}
		for _, change := range changes {
			fmt.Println(change)
		}
		if len(changes) > 0 {
			return fmt.Errorf("these changes break programs built on the release in %s: "+
				"keep each old name as an alias or a wrapper, as docs/development.md shows", release)
		}
	}
	return nil
}
