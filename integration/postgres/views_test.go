//go:build e2e

package postgres

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kgo"
	"go.uber.org/zap"
	"go.uber.org/zap/zaptest/observer"

	"tailrace/applier"
	"tailrace/config"
	"tailrace/destinations"
	"tailrace/dlq"
	"tailrace/schemaevo"
)

const ordersTopic = "shop.public.orders"

// pipeline is a topic in this process, and the settings that mirror it into an account.
type pipeline struct {
	account
	t        *testing.T
	dest     destinations.Destination
	producer *kgo.Client
	settings []string
	log      *zap.Logger
	logs     *observer.ObservedLogs
	lsn      int
}

func newPipeline(t *testing.T, settings ...string) *pipeline {
	t.Parallel()
	cluster, err := kfake.NewCluster(kfake.NumBrokers(1), kfake.SeedTopics(1, ordersTopic))
	must(t, err)
	t.Cleanup(cluster.Close)
	producer, err := kgo.NewClient(kgo.SeedBrokers(cluster.ListenAddrs()...))
	must(t, err)
	t.Cleanup(producer.Close)
	core, logs := observer.New(zap.WarnLevel)
	p := &pipeline{account: newAccount(t), t: t, producer: producer, log: zap.New(core), logs: logs}
	p.dest = p.open(t)
	p.settings = append(settings, "TAILRACE_KAFKA_BROKERS="+cluster.ListenAddrs()[0], "TAILRACE_KAFKA_TOPICS="+ordersTopic, "TAILRACE_FLUSH_INTERVAL=20ms",
		"TAILRACE_WATERMARK_MARGIN=10ms")
	return p
}

// insert takes JSON values.
func (p *pipeline) insert(id, amount string) {
	p.lsn++
	must(p.t, p.producer.ProduceSync(p.t.Context(), &kgo.Record{
		Topic: ordersTopic,
		Key:   fmt.Appendf(nil, `{"id":%s}`, id),
		Value: fmt.Appendf(nil, `{"op":"c","before":null,"after":{"id":%s,"amount":%s,"note":"n"},"source":{"lsn":%d}}`, id, amount, p.lsn),
	}).FirstErr())
}

func (p *pipeline) newApplier(more ...string) *applier.Applier {
	cfg, _, err := config.Load(slices.Concat(p.settings, more))
	must(p.t, err)
	return applier.New(cfg, p.dest, p.log)
}

func (p *pipeline) catchUp(more ...string) error {
	return p.newApplier(more...).Run(p.t.Context(), applier.RunOptions{UntilCaughtUp: true})
}

// withDeadLetters runs an instance for as long as use needs its dead letters.
func (p *pipeline) withDeadLetters(use func(context.Context, *dlq.Store)) {
	ctx, cancel := context.WithTimeout(p.t.Context(), time.Minute)
	instance := p.newApplier()
	ended := make(chan error, 1)
	go func() { ended <- instance.Run(ctx, applier.RunOptions{}) }()
	defer func() {
		cancel()
		must(p.t, <-ended)
	}()
	for instance.DeadLetters() == nil {
		must(p.t, ctx.Err())
		time.Sleep(10 * time.Millisecond)
	}
	use(ctx, instance.DeadLetters())
}

func (p *pipeline) firstDeadLetter() (message string) {
	p.withDeadLetters(func(ctx context.Context, store *dlq.Store) {
		entry, _, err := store.Get(ctx, ordersTopic+":0:1")
		must(p.t, err)
		message = entry.Error
	})
	return message
}

// replayUntil replays the dead letters, and waits until the query, which takes the account, gives the answer.
func (p *pipeline) replayUntil(query, want string) {
	p.withDeadLetters(func(ctx context.Context, store *dlq.Store) {
		_, err := store.Replay(ctx, dlq.Filter{}, false)
		must(p.t, err)
		await(p.t, "SELECT CAST(("+query+") AS text) = '"+want+"'", p.account)
	})
}

// sql runs statements as the superuser. $s in them stands for the account.
func (p *pipeline) sql(statements string) {
	exec(p.t, "%s", strings.ReplaceAll(statements, "$s", string(p.account)))
}

// runPrinted runs all of a message from its BEGIN on, after checking that it names the given objects before that.
func (p *pipeline) runPrinted(message string, names ...string) {
	p.t.Helper()
	start := strings.Index(message, "BEGIN; ")
	if start < 0 || strings.Contains(message, "\n") {
		p.t.Fatalf("there is no transaction on one line in: %s", message)
	}
	for _, name := range names {
		if !strings.Contains(message[:start], strings.ReplaceAll(name, "$s", string(p.account))) {
			p.t.Errorf("%s is not named in: %s", name, message[:start])
		}
	}
	exec(p.t, "%s", message[start:])
}

// views describes all that a repair must keep of the views in the account's schemas.
func (p *pipeline) views() []string {
	return strings.Split(ask(p.t, `SELECT string_agg(concat_ws(' | ', CAST(c.oid AS regclass), relkind, CAST(relowner AS regrole), reloptions, relispopulated,
  (SELECT array_agg(item ORDER BY item) FROM unnest(CAST(COALESCE(relacl, acldefault('r', relowner)) AS text[])) item),
  obj_description(c.oid, 'pg_class'), pg_get_indexdef(c.oid), CASE WHEN relname NOT LIKE '%%live' THEN pg_get_viewdef(c.oid) END,
  (SELECT array_agg(concat_ws(' ', attname, attacl, col_description(c.oid, attnum), atthasdef) ORDER BY attnum) FROM pg_attribute WHERE attrelid = c.oid AND attnum > 0),
  (SELECT array_agg(concat(pg_get_triggerdef(oid), obj_description(oid, 'pg_trigger'))) FROM pg_trigger WHERE tgrelid = c.oid),
  (SELECT array_agg(rulename ORDER BY rulename) FROM pg_rewrite WHERE ev_class = c.oid)), E'\n' ORDER BY relname)
FROM pg_class c JOIN pg_namespace n ON n.oid = relnamespace WHERE starts_with(nspname, '%s') AND relkind IN ('v', 'm', 'i')`, p.account), "\n")
}

func (p *pipeline) repairAndCompare(message string, names ...string) {
	p.t.Helper()
	before := p.views()
	p.runPrinted(message, names...)
	if diff := cmp.Diff(before, p.views()); diff != "" {
		p.t.Errorf("the repair changed the views (-before +after):\n%s", diff)
	}
}

func TestPrintedRepairKeepsEverythingOfTheViews(t *testing.T) {
	p := newPipeline(t, "TAILRACE_HISTORY=beside")
	p.insert("1", "1")
	must(t, p.catchUp())
	p.sql(`CREATE ROLE $s_dbt; CREATE ROLE "$s reader"; CREATE SCHEMA "$s Marts" AUTHORIZATION $s_dbt;
GRANT USAGE ON SCHEMA $s TO $s_dbt; GRANT SELECT ON $s.orders TO $s_dbt;
CREATE VIEW $s.staging WITH (security_barrier) AS SELECT id, amount, E'it''s\n  \\ 100%' AS "two  words" FROM $s.orders WITH LOCAL CHECK OPTION;
CREATE VIEW "$s Marts".ids AS SELECT id FROM $s.staging;
CREATE MATERIALIZED VIEW "$s Marts"."Total" WITH (fillfactor = 70) AS SELECT sum(amount) AS total FROM $s.staging JOIN "$s Marts".ids USING (id);
CREATE MATERIALIZED VIEW $s.unfilled AS SELECT total FROM "$s Marts"."Total" WITH NO DATA;
CREATE MATERIALIZED VIEW $s.whole_rows AS SELECT o FROM $s.orders o;
CREATE VIEW $s.audit AS SELECT amount FROM $s.orders__history;
CREATE VIEW $s.unaffected AS SELECT note FROM $s.orders;
CREATE UNIQUE INDEX by_total ON "$s Marts"."Total" (total);
CREATE FUNCTION $s.nothing() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN RETURN NULL; END';
CREATE TRIGGER refuse INSTEAD OF INSERT ON $s.audit FOR EACH ROW EXECUTE FUNCTION $s.nothing();
CREATE RULE keep AS ON DELETE TO $s.audit DO INSTEAD NOTHING;
ALTER VIEW $s.audit ALTER amount SET DEFAULT 0;
ALTER VIEW $s.staging OWNER TO $s_dbt; ALTER VIEW "$s Marts".ids OWNER TO $s_dbt; ALTER MATERIALIZED VIEW "$s Marts"."Total" OWNER TO $s_dbt;
GRANT SELECT ON $s.staging TO "$s reader" WITH GRANT OPTION; GRANT UPDATE (amount) ON $s.staging TO PUBLIC; REVOKE DELETE ON $s.staging FROM $s_dbt;
COMMENT ON VIEW $s.staging IS E'First line;\n-- it''s \\ the second'; COMMENT ON COLUMN $s.staging."two  words" IS 'a  column';
COMMENT ON MATERIALIZED VIEW "$s Marts"."Total" IS 'sum'; COMMENT ON INDEX "$s Marts".by_total IS 'index'; COMMENT ON TRIGGER refuse ON $s.audit IS 'trigger';
ALTER DEFAULT PRIVILEGES IN SCHEMA $s GRANT SELECT ON TABLES TO "$s reader"`)
	p.insert("2", "2.5")
	p.insert("3", "3.5")
	must(t, p.catchUp())

	message := p.firstDeadLetter()
	logged := p.logs.FilterMessageSnippet("BEGIN; ").All()
	if len(logged) != 1 || !strings.HasSuffix(logged[0].Message, message[strings.Index(message, "The column cannot"):]) {
		t.Errorf("the log should have the dead letter's advice once: %v", p.logs.All())
	}
	if strings.Contains(message, "unaffected") {
		t.Errorf("a view of another column is touched: %s", message)
	}
	p.repairAndCompare(message, "view $s.staging", `view "$s Marts".ids`, `materialized view "$s Marts"."Total"`, "$s.unfilled", "$s.whole_rows", "$s.audit")
	p.replayUntil("SELECT (SELECT sum(amount) FROM %s.staging) = 7 AND (SELECT sum(amount) FROM %[1]s.audit) = 7", "true")
}

func TestEachWayInWhichAViewStopsTheProcessPrintsItsRepair(t *testing.T) {
	for name, c := range map[string]struct {
		mode, limit string
		relation    string
		id, amount  string
	}{
		"dead letters in a row": {"merge", "DLQ_MAX_CONSECUTIVE=1", "orders", "2", "2.5"},
		"halt":                  {"merge", "ON_BAD_EVENT=halt", "orders", "2", "2.5"},
		"only the history":      {"merge", "ON_BAD_EVENT=halt", "orders__history", "2", "2.5"},
		"a key and its deletes": {"merge", "ON_BAD_EVENT=halt", "orders__deletes", `"two"`, "2"},
		"the live view":         {"stream", "DLQ_MAX_CONSECUTIVE=1", "orders__live", "2", "2.5"},
		"a key in stream mode":  {"stream", "ON_BAD_EVENT=halt", "orders__live", `"two"`, "2"},
		"beside the live view":  {"stream", "ON_BAD_EVENT=halt", "orders", "2", "2.5"},
	} {
		t.Run(name, func(t *testing.T) {
			p := newPipeline(t, "TAILRACE_WRITE_MODE="+c.mode, "TAILRACE_HISTORY=beside")
			p.insert("1", "1")
			must(t, p.catchUp())
			p.sql("CREATE VIEW $s.staging AS SELECT * FROM $s." + c.relation + "; GRANT SELECT ON ALL TABLES IN SCHEMA $s TO PUBLIC")
			p.insert(c.id, c.amount)
			p.insert(c.id, c.amount)
			stopped := p.catchUp("TAILRACE_" + c.limit)
			if stopped == nil {
				t.Fatal("the process did not stop")
			}
			if _, command, mustMerge := strings.Cut(stopped.Error(), "merge the waiting changes with `"); mustMerge {
				variables, _, _ := strings.Cut(command, "tailrace run")
				must(t, p.catchUp(append([]string{"TAILRACE_" + c.limit}, strings.Fields(variables)...)...))
			}
			p.repairAndCompare(stopped.Error(), "view $s.staging")
			reader := map[string]string{"merge": "orders", "stream": "orders__live"}[c.mode]
			p.replayUntil("SELECT sum(amount) - 1 = "+c.amount+" AND (SELECT count(*) FROM %s.orders__history) = 3 FROM %[1]s."+reader, "true")
		})
	}
}

func TestDeletesFollowAnAlteredKeyUnderAView(t *testing.T) {
	p := newPipeline(t)
	p.insert("1", "1")
	must(t, p.catchUp())
	p.sql("CREATE VIEW $s.gone AS SELECT id FROM $s.orders__deletes; ALTER TABLE $s.orders ALTER id TYPE varchar(9)")
	p.insert(`"two"`, "2")
	stopped := p.catchUp()
	wantError(t, stopped, nil, "deletes must follow")
	p.repairAndCompare(stopped.Error(), "view $s.gone")
	must(t, p.catchUp("TAILRACE_ON_BAD_EVENT=halt"))
}

func TestRepairNamesWhatItCannotCreateAgain(t *testing.T) {
	p := newPipeline(t, "TAILRACE_ON_BAD_EVENT=halt")
	p.insert("1", "1")
	must(t, p.catchUp())
	p.sql(`CREATE VIEW $s.staging AS SELECT amount FROM $s.orders; CREATE POLICY small ON $s.orders USING (amount < 9);
CREATE FUNCTION $s.all_rows() RETURNS SETOF $s.staging LANGUAGE sql AS 'SELECT * FROM $s.staging'`)
	p.insert("2", "2.5")
	stopped := p.catchUp()
	wantError(t, stopped, nil, "yourself")
	p.sql("DROP POLICY small ON $s.orders; DROP FUNCTION $s.all_rows")
	p.runPrinted(stopped.Error(), "policy small on table $s.orders", "function $s.all_rows()")
	must(t, p.catchUp())
}

func TestViewIsNamedWhenAValueIsReplaced(t *testing.T) {
	p := newPipeline(t, "TAILRACE_OUT_OF_RANGE=clamp", "TAILRACE_ON_BAD_EVENT=halt")
	p.sql("CREATE TABLE $s.orders (id bigint, amount smallint); ALTER TABLE $s.orders OWNER TO $s; CREATE VIEW $s.staging AS SELECT amount FROM $s.orders")
	p.insert("1", "100000")
	must(t, p.catchUp())
	logged := p.logs.FilterMessageSnippet("out_of_range has replaced").All()
	if len(logged) != 1 {
		t.Fatalf("the log has %v", p.logs.All())
	}
	p.runPrinted(logged[0].Message, "view $s.staging")
	p.insert("1", "100000")
	must(t, p.catchUp())
	if got := ask(t, "SELECT amount FROM %s.staging", p.account); got != "100000" {
		t.Errorf("the amount is %s", got)
	}
}

func TestViewThatKeepsAnOldSideTableIsNamed(t *testing.T) {
	a := newAccount(t)
	m := newMirror(t, a.open(t), "orders", idAndNote...)
	exec(t, "CREATE VIEW %s.gone AS SELECT id FROM %[1]s.orders__deletes; DROP TABLE %[1]s.orders", a)
	wantError(t, m.evolve(t.Context(), schemaevo.Arrival{}), nil, "view gone depends on")
}
