//go:build e2e

package integration

import (
	"bytes"
	"context"
	"errors"
	"slices"
	"testing"

	"github.com/twmb/franz-go/pkg/kgo"
)

// Debezium reads a chunk, and then closes the chunk's window with a row in the signal table. The triggers
// change rows just before and just after that row, so the test does not depend on timing. The snapshot has
// six chunks of 20 rows, and the last is left alone.
const accountsSQL = `
	CREATE TABLE chunked.debezium_signal (id varchar(42) PRIMARY KEY, type varchar(32) NOT NULL, data varchar(2048));
	CREATE TABLE chunked.accounts (id integer PRIMARY KEY, balance integer);
	INSERT INTO chunked.accounts SELECT n, n FROM generate_series(1, 120) AS n;

	CREATE FUNCTION chunked.change_accounts() RETURNS trigger LANGUAGE plpgsql AS $$
	DECLARE
		chunk integer := (SELECT count(*) FROM chunked.debezium_signal WHERE type = 'snapshot-window-open');
		base integer := 20 * (chunk - 1) + TG_ARGV[0]::integer;
	BEGIN
		IF chunk <= 5 THEN
			UPDATE chunked.accounts SET balance = balance + 1000 WHERE id IN (base + 1, base - 18, base + 23);
			DELETE FROM chunked.accounts WHERE id IN (base + 4, base + 5);
			INSERT INTO chunked.accounts VALUES (base + 5, 0);
			UPDATE chunked.accounts SET id = -id WHERE id = base + 6;
		END IF;
		RETURN NEW;
	END $$;
	CREATE TRIGGER within_window BEFORE INSERT ON chunked.debezium_signal
		FOR EACH ROW WHEN (NEW.type = 'snapshot-window-close') EXECUTE FUNCTION chunked.change_accounts(0);
	CREATE TRIGGER after_window AFTER INSERT ON chunked.debezium_signal
		FOR EACH ROW WHEN (NEW.type = 'snapshot-window-close') EXECUTE FUNCTION chunked.change_accounts(10)`

// incrementalSnapshot has no initial snapshot, so a row that never changes reaches the mirror only by the incremental one.
func incrementalSnapshot(t *testing.T, s *sources) scenario {
	topic := s.streamSchema(t, "chunked", 3, map[string]string{
		"snapshot.mode":                   "no_data",
		"signal.data.collection":          "chunked.debezium_signal",
		"incremental.snapshot.chunk.size": "20",
	}) + "accounts"
	s.inPostgres(t, accountsSQL)

	change := func(t *testing.T) {
		s.inPostgres(t, `
			UPDATE chunked.accounts SET balance = -balance WHERE id % 9 = 0;
			INSERT INTO chunked.debezium_signal VALUES ('start', 'execute-snapshot', '{"type": "incremental", "data-collections": ["chunked.accounts"]}')`)
		must(t, s.connect.Await(t.Context(), "the incremental snapshot to end", func(ctx context.Context) error {
			records, err := kafka.ReadAll(ctx, topic)
			if err == nil && !slices.ContainsFunc(records, isLastAccount) {
				return errors.New("its last row has not come")
			}
			return err
		}))
	}
	return scenario{change, func(t *testing.T) {
		records, err := kafka.ReadAll(t.Context(), topic)
		must(t, err)
		var reads int
		for _, record := range records {
			if bytes.Contains(record.Value, []byte(`"snapshot":"incremental"`)) {
				reads++
			}
		}
		// Debezium drops the read of a row that changes within its window: four rows in each of five chunks.
		if want := 120 - 4*5; reads != want {
			t.Errorf("the topic has %d incremental reads, want %d", reads, want)
		}

		mirror := newDuckDBMirror(t, topic)
		mirror.catchUp(t)
		mirror.wantNoDeadLetters(t)
		s.wantTable(t, mirror, "SELECT * FROM accounts", byID("chunked", "accounts", compared("balance", asIs)))
		mirror.wantVerified(t, 1)
	}}
}

func isLastAccount(r *kgo.Record) bool {
	return bytes.Contains(r.Key, []byte(`{"id":120}`))
}
