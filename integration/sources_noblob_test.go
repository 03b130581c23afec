//go:build e2e

package integration

import (
	"bytes"
	"encoding/base64"
	"slices"
	"testing"

	"github.com/twmb/franz-go/pkg/kgo"
)

const documentsSQL = `USE docs;
	CREATE TABLE documents (id int PRIMARY KEY, version int, body text, scan blob, tags json);
	INSERT INTO documents SELECT n, 1, concat('né ', n), concat(0x00ff, n), json_array(n) FROM numbers.seq WHERE n <= 20;`

// With NOBLOB, the binlog lacks each TEXT and BLOB column that a statement does not set. MySQL's JSON is always there.
const documentChangesSQL = `USE docs;
	SET SESSION binlog_row_image = NOBLOB;
	INSERT INTO documents SELECT n, 1, concat('new ', n), concat(0xfe, n), json_array(n) FROM numbers.seq WHERE n BETWEEN 21 AND 30;
	INSERT INTO documents (id, version) VALUES (31, 1);
	UPDATE documents SET version = 2;
	UPDATE documents SET body = 'rewritten' WHERE id % 2 = 0;
	FLUSH BINARY LOGS;
	UPDATE documents SET scan = 0xfbff WHERE id % 3 = 0;
	UPDATE documents SET tags = json_object('id', id) WHERE id % 4 = 0;
	UPDATE documents SET body = NULL, scan = NULL, tags = NULL WHERE id % 5 = 0;
	DELETE FROM documents WHERE id % 7 = 0;
	UPDATE documents SET id = id + 100 WHERE id % 10 = 2;
	UPDATE documents SET version = 3 WHERE id % 2 = 1;`

func unloggedBlobs(t *testing.T, s *sources) scenario {
	type mode struct {
		name, topic string
		mirror      *tailrace
	}
	var modes []mode
	for _, name := range []string{"bytes", "base64"} {
		topic := s.streamDatabase(t, s.mySQL, "docs", 1, map[string]string{"binary.handling.mode": name}) + "documents"
		modes = append(modes, mode{name, topic, newDuckDBMirror(t, topic)})
	}
	// The connector reads the global setting when it starts. With FULL, it fails at the first partial row.
	s.mySQL.run(t, "SET GLOBAL binlog_row_image = NOBLOB")
	s.mySQL.run(t, documentsSQL)
	documents := byID("docs", "documents", compared("version", asIs), compared("body", asIs), compared("scan", asIs), compared("tags", asJSON))

	change := func(t *testing.T) {
		// The snapshot's values must then be kept in the table, and those of later inserts within a batch.
		for _, mode := range modes {
			mode.mirror.catchUp(t)
		}
		s.mySQL.run(t, documentChangesSQL)
	}
	return scenario{change, func(t *testing.T) {
		want := s.mySQL.rows(t, "SELECT json_object('id', id, 'version', version, 'body', body, 'scan', to_base64(scan), 'tags', tags) FROM docs.documents")
		for _, mode := range modes {
			t.Run(mode.name, func(t *testing.T) {
				records, err := kafka.ReadAll(t.Context(), mode.topic)
				must(t, err)
				if !slices.ContainsFunc(records, hasPlaceholderForScan) {
					t.Error("no event has a placeholder for the BLOB")
				}
				mode.mirror.catchUp(t)
				mode.mirror.wantNoDeadLetters(t)
				wantSameRows(t, documents, want, mode.mirror.query(t, "SELECT * FROM documents"))
				mode.mirror.wantVerified(t, 1)
			})
		}
	}}
}

// hasPlaceholderForScan serves both modes, since JSON carries bytes as base64.
func hasPlaceholderForScan(r *kgo.Record) bool {
	placeholder := base64.StdEncoding.EncodeToString([]byte("__debezium_unavailable_value"))
	return bytes.Contains(r.Value, []byte(`"scan":"`+placeholder+`"`))
}
