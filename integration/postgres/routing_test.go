//go:build e2e

package postgres

import (
	"fmt"
	"strings"
	"sync"
	"testing"

	"tailrace/destinations"
	"tailrace/internal/conformance"
	"tailrace/schemaevo"
	"tailrace/typing"
)

func TestRouting(t *testing.T) {
	a := newAccount(t)
	exec(t, "GRANT CREATE ON DATABASE postgres TO %s", a)
	conformance.RunRouting(t, func(settings ...string) conformance.Subject { return subject(a.open(t, settings...), string(a), 1) })
}

func createRouted(t *testing.T, dest destinations.Destination, name string) error {
	table, err := dest.Describe(t.Context(), name)
	if err != nil {
		return err
	}
	fields := []typing.Field{{Name: "id", Type: typing.Type{Kind: typing.Int}}}
	plan, err := schemaevo.Evolve(table, schemaevo.Arrival{NewID: "id", Key: []string{"id"}, Fields: fields}, dest.Rules())
	if err != nil {
		return err
	}
	return dest.Evolve(t.Context(), plan)
}

func TestTablesMakeTheirSchemasAtOnce(t *testing.T) {
	a := newAccount(t)
	exec(t, "GRANT CREATE ON DATABASE postgres TO %s", a)
	dest := a.open(t, fmt.Sprintf("TAILRACE_SIDE_SCHEMA=%s_side", a))
	var tables sync.WaitGroup
	for i := range 8 {
		tables.Go(func() {
			if err := createRouted(t, dest, fmt.Sprintf("%s_sales.t%d", a, i)); err != nil {
				t.Error(err)
			}
		})
	}
	tables.Wait()
	if made := ask(t, "SELECT count(*) FROM pg_tables WHERE schemaname = '%s_sales'", a); made != "8" {
		t.Errorf("the schema has %s tables", made)
	}
}

func TestAMissingSchemaComesWithItsStatement(t *testing.T) {
	a := newAccount(t)
	dest := a.open(t, "TAILRACE_TARGET_SCHEMA={schema}")
	name := string(a) + "_sales.orders"
	_, probed := dest.(destinations.Prober).ProbeTable(t.Context(), name)
	created := createRouted(t, dest, name)
	for _, err := range []error{probed, created} {
		if err == nil || !strings.Contains(err.Error(), "run CREATE SCHEMA") {
			t.Fatalf("got %v", err)
		}
	}
	_, statement, _ := strings.Cut(created.Error(), "run ")
	exec(t, "%s", statement)
	must(t, createRouted(t, dest, name))
	_, err := dest.(destinations.Prober).ProbeTable(t.Context(), name)
	must(t, err)
}
