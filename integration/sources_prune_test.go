//go:build e2e

package integration

import (
	"context"
	"encoding/json"
	"fmt"
	"strings"
	"testing"
	"time"
)

// lostSlot has two connectors. One loses its slot and takes snapshots, while the other's table keeps changing.
func lostSlot(t *testing.T, s *sources) scenario {
	ledger := s.streamSchema(t, "ledger", 2, map[string]string{"signal.data.collection": "ledger.debezium_signal"})
	connector, _, _ := strings.Cut(ledger, ".")
	steady := s.streamSchema(t, "steady", 1, nil)
	s.inPostgres(t, `
		CREATE TABLE ledger.debezium_signal (id varchar(42) PRIMARY KEY, type varchar(32) NOT NULL, data varchar(2048));
		CREATE TABLE ledger.orders (id integer PRIMARY KEY, version integer);
		INSERT INTO ledger.orders SELECT n, 1 FROM generate_series(1, 190) AS n;
		CREATE TABLE steady.ticks (id serial PRIMARY KEY);
		INSERT INTO steady.ticks DEFAULT VALUES`)

	change := func(t *testing.T) {
		s.inPostgres(t, "INSERT INTO ledger.orders SELECT n, 1 FROM generate_series(191, 200) AS n")
	}
	check := func(t *testing.T) {
		into := newPostgresDestination(t)
		mirror := newTailrace(uniqueName("mirror"), into.destination, "TAILRACE_KAFKA_TOPICS="+ledger+"orders,"+steady+"ticks", "TAILRACE_HISTORY=beside")
		o := startOnCall(t, mirror)
		o.awaitRows(into, "orders", 200)
		o.awaitRows(into, "ticks", 1)
		worstLag := keepTicking(t, s, into)

		awaitSnapshot := func(reads, toPrune int) {
			t.Helper()
			o.awaitRows(into, "orders__history WHERE _cdc_op = 'r'", reads)
			// A later change in each partition shows that no read is still on its way.
			s.inPostgres(t, "UPDATE ledger.orders SET version = version + 1 WHERE id BETWEEN 101 AND 120")
			o.awaitRowsToPrune("orders", toPrune)
		}
		wantPruned := func(rows int) {
			t.Helper()
			wantOutput(t, mirror.output(t, "verify"), "WARN", fmt.Sprintf("%d row(s) are older", rows), "tailrace table prune")
			wantOutput(t, mirror.output(t, "table", "prune", "--url", o.url, "--dry-run", "orders"), fmt.Sprintf("%d row(s) that", rows), "would be removed")
			wantOutput(t, mirror.output(t, "table", "prune", "--url", o.url, "orders"), fmt.Sprintf("%d row(s) that", rows), "were removed")
			o.awaitRowsToPrune("orders", 0)
			s.wantTable(t, mirror, "SELECT id, version FROM orders", byID("ledger", "orders", compared("version", asIs)))
			if report := mirror.output(t, "verify"); strings.Contains(string(report), "WARN") {
				t.Errorf("verify after the prune:\n%s", report)
			}
		}

		must(t, s.connect.Stop(t.Context(), connector))
		must(t, o.process.Await(t.Context(), "the slot to be dropped", func(ctx context.Context) error {
			_, err := s.postgres.Pool.Exec(ctx, "SELECT pg_drop_replication_slot($1)", connector)
			return err
		}))
		s.inPostgres(t, "DELETE FROM ledger.orders WHERE id <= 10 OR id > 195; UPDATE ledger.orders SET version = 7 WHERE id = 50")
		must(t, s.connect.StartAfresh(t.Context(), connector))
		awaitSnapshot(190+185, 15)
		o.awaitRows(into, "orders WHERE version = 2", 20)
		wantPruned(15)

		// These deletes are not published, and a blocking snapshot shows them.
		s.inPostgres(t, "ALTER PUBLICATION "+connector+" SET (publish = 'insert, update')")
		s.inPostgres(t, "DELETE FROM ledger.orders WHERE id BETWEEN 11 AND 14 OR id = 101")
		s.inPostgres(t, `INSERT INTO ledger.debezium_signal VALUES (gen_random_uuid(), 'execute-snapshot', '{"type": "blocking", "data-collections": ["ledger.orders"]}')`)
		awaitSnapshot(190+185+180, 5)
		o.awaitRows(into, "orders WHERE version = 3", 19)
		wantPruned(5)

		// An incremental snapshot does not count, so it shows nothing of this delete.
		s.inPostgres(t, "DELETE FROM ledger.orders WHERE id = 15")
		s.inPostgres(t, `INSERT INTO ledger.debezium_signal VALUES (gen_random_uuid(), 'execute-snapshot', '{"type": "incremental", "data-collections": ["ledger.orders"]}')`)
		o.awaitRows(into, "orders__history WHERE _cdc_op = 'r'", 190+185+180+179)
		wantOutput(t, mirror.output(t, "table", "prune", "--url", o.url, "orders"), "0 row(s) that", "180 kept")
		o.awaitRows(into, "orders__history WHERE _cdc_op = 'p'", 2)

		// It takes under a second, unless other tests crowd the machine.
		if lag := worstLag(); lag > 15*time.Second {
			t.Errorf("a change of the other table took %s to reach its mirror", lag)
		}
		mirror.wantNoDeadLetters(t)
	}
	return scenario{change, check}
}

// keepTicking inserts into steady.ticks, and times each row's way to the mirror, until worstLag is called.
func keepTicking(t *testing.T, s *sources, into postgresDestination) (worstLag func() time.Duration) {
	ctx, cancel := context.WithCancel(t.Context())
	var worst time.Duration
	var ticks int
	var err error
	ended := make(chan struct{})
	go func() {
		defer close(ended)
		for err == nil {
			var id int
			err = s.postgres.Pool.QueryRow(ctx, "INSERT INTO steady.ticks DEFAULT VALUES RETURNING id").Scan(&id)
			inserted := time.Now()
			for arrived := false; err == nil && !arrived; {
				time.Sleep(50 * time.Millisecond)
				err = into.pool.QueryRow(ctx, "SELECT EXISTS (SELECT FROM ticks WHERE id = $1)", id).Scan(&arrived)
				worst = max(worst, time.Since(inserted))
			}
			ticks++
		}
	}()
	return func() time.Duration {
		select {
		case <-ended:
			t.Errorf("the other table's writes ended early: %v", err)
		default:
		}
		cancel()
		<-ended
		t.Logf("the slowest of %d changes of the other table took %s", ticks, worst)
		return worst
	}
}

// awaitRows takes a table, which may be followed by a WHERE clause.
func (o *onCall) awaitRows(into postgresDestination, from string, want int) {
	o.t.Helper()
	must(o.t, o.process.Await(o.t.Context(), fmt.Sprintf("%d rows in %s", want, from), func(ctx context.Context) error {
		var got int
		err := into.pool.QueryRow(ctx, "SELECT count(*) FROM "+from).Scan(&got)
		if err == nil && got != want {
			err = fmt.Errorf("it has %d", got)
		}
		return err
	}))
}

func (o *onCall) awaitRowsToPrune(table string, want int) {
	o.t.Helper()
	must(o.t, o.process.Await(o.t.Context(), fmt.Sprintf("%d rows to prune", want), func(ctx context.Context) error {
		text, err := o.get(ctx, "/v1/status")
		if err != nil {
			return err
		}
		var status struct {
			Tables []struct {
				Name        string
				RowsToPrune int `json:"rows_to_prune"`
			}
		}
		if err := json.Unmarshal(text, &status); err != nil {
			return err
		}
		for _, t := range status.Tables {
			if t.Name == table && t.RowsToPrune == want {
				return nil
			}
		}
		return fmt.Errorf("the status has %+v", status.Tables)
	}))
}

func wantOutput(t *testing.T, output []byte, parts ...string) {
	t.Helper()
	t.Logf("%s", output)
	for _, part := range parts {
		if !strings.Contains(string(output), part) {
			t.Fatalf("%q is missing from:\n%s", part, output)
		}
	}
}
