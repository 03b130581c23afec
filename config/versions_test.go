package config

import (
	"strings"
	"testing"
)

func TestVersionsVariableSparesAppendTablesAndYieldsToTheFile(t *testing.T) {
	cfg := mustLoadTables(t, "tables:\n  lines:\n    versions: false\n", "VERSIONS=true", "HISTORY=beside", "APPEND_TOPICS=clicks")
	for table, want := range map[string]bool{"orders": true, "lines": false, "clicks": false} {
		if got := cfg.TableFor("shop.public." + table).Versions; got != want {
			t.Errorf("versions of %s is %t, want %t", table, got, want)
		}
	}
}

func TestVersionsNeedAHistory(t *testing.T) {
	for _, c := range []struct {
		options  string
		settings []string
		want     string
	}{
		{"tier: 2", []string{"VERSIONS=true"}, "TAILRACE_VERSIONS: versions are read from the history table"},
		{"versions: true", nil, "set history to beside or only"},
		{"history: off", []string{"VERSIONS=true", "HISTORY=beside"}, "set history to beside or only"},
		{"versions: true", []string{"APPEND_TOPICS=orders"}, "append and versions do not go together"},
		{"tier: 2", []string{"VERSIONS=perhaps"}, "TAILRACE_VERSIONS"},
	} {
		_, err := loadTables(t, "tables:\n  orders:\n    "+c.options+"\n", c.settings...)
		if err == nil || !strings.Contains(err.Error(), c.want) {
			t.Errorf("%s with %v: got %v, want %q", c.options, c.settings, err, c.want)
		}
	}
}
