package conformance

import (
	"crypto/rand"
	"strings"
	"testing"

	"tailrace/destinations"
	"tailrace/internal/sqlname"
)

// RunRouting writes to two tables of one name in two new schemas, one in each write mode, while the side schema changes.
// open gives a new instance on the same warehouse, with more settings. The schemas are left behind.
func RunRouting(t *testing.T, open func(settings ...string) Subject) {
	unique := strings.ToLower(rand.Text()[:8])
	merged := &mirror{t: t, name: "east_" + unique + ".orders"}
	streamed := &mirror{t: t, name: "west_" + unique + ".orders"}
	restart := func(sideSchema string) {
		s := open("TAILRACE_TARGET_SCHEMA={schema}", "TAILRACE_SIDE_SCHEMA="+sideSchema)
		namer := s.Destination.(sqlname.Namer)
		s.Table = func(name string) string {
			table, suffix, hasSuffix := strings.Cut(name, "__")
			if hasSuffix {
				suffix = "__" + suffix
			}
			return namer.SQLName(table, suffix)
		}
		merged.Subject = s
		s.streams = true
		streamed.Subject = s
	}

	side := "side_" + unique
	restart(side)
	merged.evolve(1, idAndText...)
	streamed.evolve(1, idAndText...)
	merged.write(merged.note(1, 1, "east"), merged.deletion(5, 2))
	streamed.write(streamed.note(1, 2, "west"), streamed.deletion(5, 1))
	deletes := strings.ToLower(merged.Table(merged.name + destinations.DeletesSuffix))
	if !strings.Contains(deletes, side) || !strings.Contains(deletes, "east_"+unique+"__orders__deletes") {
		t.Errorf("the remembered deletes are in %s", deletes)
	}

	for _, sideSchema := range []string{"other_" + unique, ""} {
		restart(sideSchema)
		for _, m := range []*mirror{merged, streamed} {
			if found := m.describe(); !found.Equal(m.table) {
				t.Fatalf("with side schema %q, table %+v is taken for %+v", sideSchema, m.table, found)
			}
		}
	}
	merged.write(merged.note(3, 2, "from before its delete"))
	merged.expect(row("id", "note"), row("1", "east"))
	streamed.merge()
	streamed.write(streamed.note(3, 1, "from before its delete"))
	streamed.expect(row("id", "note"), row("2", "west"))

	merged.query("DROP TABLE " + merged.Table(merged.name+destinations.MetadataSuffix))
	if table, err := merged.Destination.Describe(t.Context(), merged.name); err == nil || !strings.Contains(err.Error(), "is gone") {
		t.Errorf("without its metadata, the table is described as %+v, with error %v", table, err)
	}
}
