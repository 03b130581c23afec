//go:build e2e

package integration

import (
	"strings"
	"testing"
)

const shipmentsSQL = `
	CREATE TABLE parted.shipments (id integer, region text, weight integer, label text, PRIMARY KEY (id, region)) PARTITION BY LIST (region);
	ALTER TABLE parted.shipments ALTER label SET STORAGE EXTERNAL;
	CREATE TABLE parted.shipments_east PARTITION OF parted.shipments FOR VALUES IN ('east');
	CREATE TABLE parted.shipments_west PARTITION OF parted.shipments FOR VALUES IN ('west');
	INSERT INTO parted.shipments
		SELECT n, CASE WHEN n <= 10 THEN 'east' ELSE 'west' END, n, repeat(n || ' ', 2000) FROM generate_series(1, 20) AS n;
	CREATE TABLE parted.scans (id integer PRIMARY KEY) PARTITION BY RANGE (id);
	CREATE TABLE parted.scans_all PARTITION OF parted.scans DEFAULT`

// Row 4 moves to another partition and back, and row 12 to a partition that is newer than the snapshot.
const shipmentChangesSQL = `
	UPDATE parted.shipments SET weight = -weight WHERE id % 2 = 0;
	DELETE FROM parted.shipments WHERE id % 5 = 0;
	INSERT INTO parted.shipments_west VALUES (21, 'west', 21, 'straight into a partition');
	UPDATE parted.shipments SET region = 'west' WHERE id IN (3, 4);
	UPDATE parted.shipments SET region = 'east' WHERE id = 4;
	CREATE TABLE parted.shipments_north PARTITION OF parted.shipments FOR VALUES IN ('north');
	UPDATE parted.shipments SET region = 'north' WHERE id = 12`

// partitionedTable relies on publish.via.partition.root in the shipped connector. One connector makes its
// own publication. The other finds one, to which Debezium does not apply the setting, and follows the manual's remedies.
func partitionedTable(t *testing.T, s *sources) scenario {
	// With the shipped interval mode, `check` must find nothing amiss.
	shipped := s.streamSchema(t, "parted", 3, map[string]string{"interval.handling.mode": "string"})
	remedied := s.streamSchema(t, "parted", 3, map[string]string{"publication.name": "older", "table.exclude.list": `parted\.(shipments|scans)_.*`})
	s.inPostgres(t, shipmentsSQL)
	s.inPostgres(t, "CREATE PUBLICATION older FOR ALL TABLES")
	shipments := byID("parted", "shipments", compared("weight", asIs), compared("label", asIs))
	shipments.key = append(shipments.key, compared("region", asIs))

	change := func(t *testing.T) {
		s.inPostgres(t, "INSERT INTO parted.scans VALUES (1)")
		s.inPostgres(t, "ALTER PUBLICATION older SET (publish_via_partition_root = true)")
		s.inPostgres(t, "INSERT INTO parted.scans VALUES (2); TRUNCATE parted.scans_all")
		s.inPostgres(t, shipmentChangesSQL)
	}
	wantMirrored := func(t *testing.T, prefix string) *tailrace {
		mirror := newDuckDBMirror(t, prefix+"shipments,"+prefix+"scans")
		mirror.catchUp(t)
		mirror.wantNoDeadLetters(t)
		s.wantTable(t, mirror, "SELECT * FROM shipments", shipments)
		return mirror
	}
	return scenario{change, func(t *testing.T) {
		t.Run("new publication", func(t *testing.T) {
			mirror := wantMirrored(t, shipped)
			// PostgreSQL does not publish the truncate of a partition.
			wantAnswer(t, mirror, "SELECT id FROM scans ORDER BY id", "1, 2")

			sent, err := produced(t.Context(), []string{shipped + "shipments_east"})
			must(t, err)
			if sent != 10 {
				t.Errorf("a partition's own topic has %d records, want only the 10 of its snapshot", sent)
			}

			connector, _, _ := strings.Cut(shipped, ".")
			report := mirror.output(t, "check", "--connect-url", s.connect.URL())
			if want := "ok    connector " + connector + ":"; !strings.Contains(string(report), want) {
				t.Errorf("%q is missing from:\n%s", want, report)
			}
		})
		t.Run("existing publication", func(t *testing.T) {
			mirror := wantMirrored(t, remedied)
			// Row 1 came before the publication was altered.
			wantAnswer(t, mirror, "SELECT id FROM scans ORDER BY id", "2")

			topics, err := kafka.Admin.ListTopics(t.Context())
			must(t, err)
			if topics.Has(remedied + "shipments_east") {
				t.Error("an excluded partition has a topic")
			}
		})
	}}
}
