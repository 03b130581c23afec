package admin

import (
	"maps"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"go.yaml.in/yaml/v4"

	"tailrace/dlq"
	"tailrace/internal/metrics"
)

type apiDocument struct {
	Paths map[string]map[string]struct {
		Security   []any
		Parameters []struct{ Name, In string }
	}
	Components struct {
		Schemas map[string]struct {
			Properties map[string]any
			AllOf      []any `yaml:"allOf"`
			Enum       []dlq.Reason
		}
	}
}

func TestOpenAPIHasEveryRouteAndNoOther(t *testing.T) {
	s := startService(t)
	var document apiDocument
	check(t, yaml.Unmarshal([]byte(s.expect("GET /v1/openapi.yaml", "", "", 200)), &document))
	served, described := map[string]bool{}, map[string]bool{}
	for _, route := range s.routes() {
		served[strings.TrimSuffix(route.pattern, "{$}")] = route.access == needsToken
	}
	for path, methods := range document.Paths {
		for method, operation := range methods {
			described[strings.ToUpper(method)+" "+path] = len(operation.Security) > 0
		}
	}
	if diff := cmp.Diff(served, described); diff != "" {
		t.Errorf("routes, and whether they need the token (-served +described):\n%s", diff)
	}
	for _, parameter := range document.Paths["/v1/dlq"]["get"].Parameters {
		if _, err := readListing(parameter.Name + "=1"); err != nil && strings.Contains(err.Error(), "not a parameter") {
			t.Error(err)
		}
	}
}

func jsonNames(t reflect.Type) (names []string) {
	for _, field := range reflect.VisibleFields(t) {
		if name, _, _ := strings.Cut(field.Tag.Get("json"), ","); name != "" && name != "-" {
			names = append(names, name)
		}
	}
	return slices.Sorted(slices.Values(names))
}

func TestOpenAPIHasEveryField(t *testing.T) {
	var document apiDocument
	check(t, yaml.Unmarshal(openAPI, &document))
	schemas := document.Components.Schemas
	for name, value := range map[string]any{
		"Failure": failure{}, "Entry": dlq.Entry{}, "Page": page{}, "Detail": Detail{}, "Header": Header{}, "Request": Request{},
		"HeldFile": heldFile{}, "SQLRequest": sqlRequest{}, "SQLAnswer": sqlAnswer{}, "DescribeRequest": describeRequest{},
		"TableDescription": tableDescription{}, "VerifyRequest": verifyRequest{}, "VerifyLine": verifyLine{},
		"Replay": Replay{}, "Discard": Discard{}, "Rows": rows{}, "Status": metrics.Status{}, "Table": metrics.Table{},
		"Events": metrics.Events{}, "Replays": metrics.Replays{}, "Partition": metrics.Partition{}, "Heartbeat": metrics.Heartbeat{},
		"Stream": metrics.Stream{}, "Progress": metrics.Progress{}, "Plots": plots{}, "Trace": trace{},
	} {
		described := slices.Collect(maps.Keys(schemas[name].Properties))
		if len(schemas[name].AllOf) > 0 {
			described = slices.AppendSeq(described, maps.Keys(schemas["Entry"].Properties))
		}
		if diff := cmp.Diff(jsonNames(reflect.TypeOf(value)), slices.Sorted(slices.Values(described))); diff != "" {
			t.Errorf("%s (-sent +described):\n%s", name, diff)
		}
	}
	if !slices.Equal(schemas["Reason"].Enum, dlq.Reasons()) {
		t.Errorf("the reasons are %q, and %q are described", dlq.Reasons(), schemas["Reason"].Enum)
	}
}
