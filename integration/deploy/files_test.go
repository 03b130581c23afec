// Package deploy tests what is shipped beside the code: deploy/, the compose file and the archive.
// The tests that need other programs have the tag e2e.
package deploy

import (
	"os"
	"path/filepath"
	"regexp"
	"testing"

	"go.yaml.in/yaml/v4"
)

const checkout = "../.."

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func read(t *testing.T, path string) string {
	t.Helper()
	text, err := os.ReadFile(filepath.Join(checkout, path))
	must(t, err)
	return string(text)
}

// load reads YAML, and so JSON too.
func load(t *testing.T, path string, into any) {
	t.Helper()
	must(t, yaml.Unmarshal([]byte(read(t, path)), into))
}

// captures returns what the pattern's first group matches, each time.
func captures(pattern, text string) (found []string) {
	for _, match := range regexp.MustCompile(pattern).FindAllStringSubmatch(text, -1) {
		found = append(found, match[1])
	}
	return found
}

type rule struct {
	Alert, Record, Expr string
	Labels, Annotations map[string]string
}

func rules(t *testing.T) (all []rule) {
	t.Helper()
	var file struct{ Groups []struct{ Rules []rule } }
	load(t, "deploy/prometheus/alerts.yml", &file)
	for _, group := range file.Groups {
		all = append(all, group.Rules...)
	}
	if len(all) == 0 {
		t.Fatal("found no rules")
	}
	return all
}

// query is PromQL, and the text in which its result's labels are shown.
type query struct{ where, expr, caption string }

func dashboardQueries(t *testing.T) (all []query) {
	t.Helper()
	var dashboard struct {
		Templating struct {
			List []struct{ Name, Type, Query string }
		}
		Panels []struct {
			Title, Type string
			Targets     []struct {
				Expr   string
				Legend string `yaml:"legendFormat"`
			}
		}
	}
	load(t, "deploy/grafana/dashboards/tailrace.json", &dashboard)
	labelValues := regexp.MustCompile(`^label_values\((.+), (\w+)\)$`)
	for _, variable := range dashboard.Templating.List {
		if variable.Type == "query" {
			all = append(all, query{where: "variable " + variable.Name, expr: labelValues.ReplaceAllString(variable.Query, "count by ($2) ($1)")})
		}
	}
	for _, panel := range dashboard.Panels {
		if panel.Type != "row" && len(panel.Targets) == 0 {
			t.Errorf("panel %q has no query", panel.Title)
		}
		for _, target := range panel.Targets {
			all = append(all, query{"panel " + panel.Title, target.Expr, target.Legend})
		}
	}
	if len(all) == 0 {
		t.Fatal("found no queries")
	}
	return all
}
