package snowpipe

import (
	"crypto/rand"
	"crypto/rsa"
	"errors"
	"net/http"
	"net/http/httptest"
	"net/url"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"tailrace/config"
	"tailrace/destinations"
	fake "tailrace/internal/snowpipetest"
)

const (
	accessToken = "secret-access-token"
	badRow      = `{"bad":true}`
)

var orders = Table{"DB", "S", "ORDERS"}

var testKey = sync.OnceValue(func() *rsa.PrivateKey {
	key, err := rsa.GenerateKey(rand.Reader, 2048)
	if err != nil {
		panic(err)
	}
	return key
})

// fixture is a fake service that keeps the rows it commits, and skips badRow.
type fixture struct {
	*fake.Service
	t   *testing.T
	cfg config.Snowflake

	mu   sync.Mutex
	rows map[Table][]string
}

func newFixture(t *testing.T, changes ...func(*fake.Service)) *fixture {
	t.Helper()
	f := &fixture{t: t, rows: map[Table][]string{}}
	f.Service = &fake.Service{Commit: f.commit, Token: accessToken, Subject: "MY_ORG-ACCT.TAILRACE", Role: "LOADER"}
	for _, change := range changes {
		change(f.Service)
	}
	f.cfg = config.Snowflake{
		Account: "my_org-acct", User: "tailrace", Role: "loader",
		Token: config.NewSecret(accessToken), Endpoint: serve(t, f.Service),
	}
	return f
}

func serve(t *testing.T, handler http.Handler) *url.URL {
	server := httptest.NewServer(handler)
	t.Cleanup(server.Close)
	return &url.URL{Scheme: "http", Host: server.Listener.Addr().String()}
}

func (f *fixture) commit(table fake.Table, rows [][]byte) (skipped int, err error) {
	f.mu.Lock()
	defer f.mu.Unlock()
	for _, row := range rows {
		if string(row) == badRow {
			skipped++
			continue
		}
		f.rows[Table(table)] = append(f.rows[Table(table)], string(row))
	}
	return skipped, nil
}

func (f *fixture) client() *Client {
	f.t.Helper()
	var key func() *rsa.PrivateKey
	if f.cfg.PrivateKey.Reveal() != "" {
		key = testKey
	}
	client, err := New(f.cfg, key)
	must(f.t, err)
	client.timing.firstPoll = time.Millisecond
	client.timing.longestPoll = 20 * time.Millisecond
	f.t.Cleanup(client.Close)
	return client
}

// impatientClient soon gives up on a commit.
func (f *fixture) impatientClient() *Client {
	client := f.client()
	client.timing.commit = 50 * time.Millisecond
	return client
}

func (f *fixture) append(client *Client, rows ...string) error {
	_, err := client.Append(f.t.Context(), orders, lines(rows...))
	return err
}

// lines reuses its slice, as a caller may.
func lines(rows ...string) func(func([]byte) bool) {
	return func(yield func([]byte) bool) {
		var line []byte
		for _, row := range rows {
			line = append(line[:0], row...)
			if !yield(line) {
				return
			}
		}
	}
}

func (f *fixture) wantRows(want ...string) {
	f.t.Helper()
	f.mu.Lock()
	defer f.mu.Unlock()
	if got := f.rows[orders]; !slices.Equal(got, want) {
		f.t.Errorf("the table has %.30q, want %.30q", got, want)
	}
}

func (f *fixture) wantRequests(kind fake.Kind, want int) {
	f.t.Helper()
	if got := len(f.Requests(kind)); got != want {
		f.t.Errorf("%d requests of the kind %s, want %d", got, kind, want)
	}
}

// wantError takes nil as the class of a permanent error.
func wantError(t *testing.T, err, class error, parts ...string) {
	t.Helper()
	if err == nil {
		t.Fatal("got no error")
	}
	for _, known := range []error{destinations.ErrTransient, destinations.ErrRejected} {
		if errors.Is(err, known) != errors.Is(class, known) {
			t.Errorf("got %v, want the class %v", err, class)
		}
	}
	for _, part := range parts {
		if !strings.Contains(err.Error(), part) {
			t.Errorf("got %v, want it to say %q", err, part)
		}
	}
	// Every JWT starts with eyJ.
	for _, private := range []string{accessToken, "eyJ", fake.QuotedValue, badRow} {
		if strings.Contains(err.Error(), private) {
			t.Errorf("%q is printed in: %v", private, err)
		}
	}
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
