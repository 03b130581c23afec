//go:build e2e

package main

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
)

const (
	statsType    = "type Stats struct{ Applied int }\n"
	statsMethod  = "func (*Stats) Reset() {}\n"
	statsAlias   = "import \"m/a/internal/w\"\ntype Stats = w.Stats\n"
	renamedStats = "type Counts struct{ Applied int }\ntype Stats = Counts\n"
	runFunction  = "func Run() *Stats { return nil }\n"
)

func TestIncompatibleChanges(t *testing.T) {
	apidiff := os.Getenv("APIDIFF")
	if apidiff == "" {
		t.Fatal("APIDIFF does not name the apidiff program; run `make e2e`")
	}
	oldDir := writeModule(t, statsType+statsMethod+runFunction, "")
	for _, test := range []struct {
		name, public, internal string
		want                   []string
	}{
		{"added name", statsType + statsMethod + runFunction + "func Stop() {}", "", nil},
		{"removed name", statsType + statsMethod, "", []string{"./a.Run: removed"}},
		{"renamed type", renamedStats + statsMethod + runFunction, "", nil},
		{"renamed type without a method", renamedStats + runFunction, "", []string{"./a.(*Stats).Reset: removed"}},
		{"moved type", statsAlias + runFunction, statsType + statsMethod, nil},
		{
			"moved type without a field", statsAlias + runFunction, "type Stats struct{}\n" + statsMethod,
			[]string{"m/a/internal/w.Stats.Applied: removed"},
		},
		{
			"moved type without a method", statsAlias + runFunction, statsType,
			[]string{"m/a/internal/w.(*Stats).Reset: removed"},
		},
		{
			"moved type in a changed signature", statsAlias + "func Run(int) *Stats { return nil }", statsType + statsMethod,
			[]string{"./a.Run: changed from func() *Stats to func(int) *Stats"},
		},
	} {
		t.Run(test.name, func(t *testing.T) {
			c := comparison{apidiff: apidiff, module: "m", oldDir: oldDir, newDir: writeModule(t, test.public, test.internal)}
			got, err := c.incompatibleChanges()
			if err != nil {
				t.Fatal(err)
			}
			if diff := cmp.Diff(strings.Join(test.want, "\n"), strings.Join(got, "\n")); diff != "" {
				t.Errorf("-want +got:\n%s", diff)
			}
		})
	}
}

// writeModule returns the folder of a module m, with the packages a and a/internal/w, and b, which uses a.
func writeModule(t *testing.T, public, internal string) string {
	t.Helper()
	dir := t.TempDir()
	current := "Stats"
	if strings.Contains(public, renamedStats) {
		current = "Counts"
	}
	for name, text := range map[string]string{
		"go.mod":            "module m\ngo 1.26\n",
		"a/a.go":            "package a\n" + public,
		"b/b.go":            "package b\nimport \"m/a\"\nvar Totals []a." + current + "\n",
		"a/internal/w/w.go": "package w\n" + internal,
	} {
		path := filepath.Join(dir, name)
		if err := os.MkdirAll(filepath.Dir(path), 0o755); err != nil {
			t.Fatal(err)
		}
		if err := os.WriteFile(path, []byte(text), 0o644); err != nil {
			t.Fatal(err)
		}
	}
	return dir
}
