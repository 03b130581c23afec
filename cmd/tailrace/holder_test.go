package main

import (
	"bufio"
	"os"
	"os/exec"
	"regexp"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kgo"
)

const runAsInstance = "RUN_TESTS_AS_INSTANCE"

// TestMain lets a test start an instance in another process, since a file's lock keeps out only other processes.
func TestMain(m *testing.M) {
	if os.Getenv(runAsInstance) != "" {
		main()
	}
	os.Exit(m.Run())
}

// startInstance runs the service until the test ends, and returns the address of its admin server.
func (s *site) startInstance() string {
	address, _ := s.startProcess()
	return address
}

func (s *site) startProcess() (string, *os.Process) {
	command := exec.CommandContext(s.t.Context(), os.Args[0], "run")
	command.Env = append([]string{runAsInstance + "=1"}, s.environ...)
	stderr, err := command.StderrPipe()
	s.must(nil, err)
	s.must(nil, command.Start())
	s.t.Cleanup(func() { _ = command.Wait() })
	address := regexp.MustCompile(`http://(127\.0\.0\.1:\d+)`)
	for lines := bufio.NewScanner(stderr); lines.Scan(); {
		if found := address.FindStringSubmatch(lines.Text()); found != nil {
			go func() {
				for lines.Scan() { // so that the instance can go on logging
				}
			}()
			return found[1], command.Process
		}
	}
	s.t.Fatal("the instance did not start")
	return "", nil
}

func TestCommandsWorkThroughTheInstanceThatHoldsTheFile(t *testing.T) {
	s := newSite(t, kfake.SeedTopics(1, "shop.public.orders")).with("ADMIN_TOKEN=sesame")
	s.insert("shop.public.orders", `"note":"tab\there"`, `"note":null`)
	s.run(0, "", "run", "--until-caught-up")
	s.run(0, "", "sql", "UPDATE orders SET note = 'wrong' WHERE id = 1")
	const query = "SELECT *, 1.50 AS price FROM orders ORDER BY id"
	commands := map[int][][]string{
		0: {{"sql", query}, {"sql", "--json", query}},
		1: {{"verify"}, {"verify", "--json", "--sample", "0"}},
		2: {{"verify", "typo"}},
	}
	closed := map[string]outcome{}
	for code, all := range commands {
		for _, args := range all {
			closed[strings.Join(args, " ")] = s.run(code, "", args...)
		}
	}
	const unchanged = "ok    table orders: exists, and the sample needs no change to it"
	wantIn(t, s.run(0, "", "check").stdout, unchanged)

	address := s.startInstance()
	held := s.with("ADMIN_ADDR=" + address)
	for code, all := range commands {
		for _, args := range all {
			if got, want := held.run(code, "", args...), closed[strings.Join(args, " ")]; got != want {
				t.Errorf("%q\ngot  %+v\nwant %+v", args, got, want)
			}
		}
	}
	wantIn(t, held.run(0, "", "check").stdout, unchanged)
	wantIn(t, s.run(0, "", "verify", "--repair", "--url", address).stdout, "ok    orders: 2 row(s), 2 matching\n      repaired   1 row(s)\n")
	held.expect("SELECT note FROM orders WHERE id = 1", `{"note":null}`)
	wantIn(t, held.run(1, "", "sql", "DELETE FROM orders").stderr, "only one SELECT")
	wantIn(t, held.run(1, "", "sql", "SELECT repeat('x', 1000000) FROM range(40)").stderr, "larger than 32 MiB")
	wantIn(t, held.run(1, "", "sql", "SELECT repeat('x', CASE range WHEN 0 THEN 1000000 END), 1 FROM range(40)").stderr, "larger than 32 MiB")

	other := s.with("DUCKDB_PATH="+s.file+"2", "KAFKA_GROUP=other").startInstance()
	for setting, cause := range map[string]string{
		"ADMIN_TOKEN=": "TAILRACE_ADMIN_TOKEN is not set", "ADMIN_TOKEN=guess": "the token is missing or wrong",
		"ADMIN_ADDR=off": "TAILRACE_ADMIN_ADDR is off", "ADMIN_ADDR=" + other: "holds another file",
	} {
		for _, args := range [][]string{{"sql", query}, {"verify", "--repair"}, {"check"}} {
			got := held.with(setting).run(1, "", args...)
			wantIn(t, got.stdout+got.stderr, s.file+" is in use", cause)
		}
	}
}

func TestRepairOfAClosedFile(t *testing.T) {
	s := newSite(t, kfake.SeedTopics(1, "shop.public.orders"))
	s.insert("shop.public.orders", `"n":1`, `"n":2`)
	s.run(0, "", "run", "--until-caught-up")
	s.run(0, "", "sql", "DELETE FROM orders WHERE id = 1; INSERT INTO orders (id) VALUES (9)")
	wantIn(t, s.run(1, "", "verify", "--repair", "--json").stdout, `"missing":0`, `"repair":{"written":1,"left":[{"keys":1,"reason":"no event wrote`)
	s.run(0, "", "verify", "--repair", "--adopted")
}

func TestCheckInventsNothingWithoutItsDestination(t *testing.T) {
	s := newSite(t, kfake.SeedTopics(1, "shop.public.orders")).with("EXCLUDE_COLUMNS=orders=gone")
	const event = `{"schema":{"type":"struct","fields":[{"field":"after","type":"struct","fields":[{"field":"id","type":"int64"},
		{"field":"day","type":"int32","name":"io.debezium.time.Date"},{"field":"at","type":"int64","name":"io.debezium.time.MicroTimestamp"},
		{"field":"zoned","type":"string","name":"io.debezium.time.ZonedTimestamp"}]}]},
		"payload":{"op":"c","after":{"id":1,"day":20000,"at":1700000000000000,"zoned":"2024-05-01T12:00:00Z"}}}`
	record := &kgo.Record{Topic: "shop.public.orders", Key: []byte(`{"id":1}`), Value: []byte(event)}
	s.must(nil, s.client.ProduceSync(t.Context(), record).FirstErr())
	s.must(nil, os.WriteFile(s.file, []byte("not a database"), 0o600))
	report := s.check(1)
	wantIn(t, report, "FAIL  destination: ", "of 1 sampled, 1 would be applied", `column "gone", which the sample lacks`)
	if strings.Count(report, "FAIL  ") != 1 {
		t.Errorf("only the destination should fail:\n%s", report)
	}
}
