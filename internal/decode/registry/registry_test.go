package registry

import (
	"crypto/x509"
	"errors"
	"fmt"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"tailrace/config"
)

// mock answers each path with its body, which can begin with a status, and any other as a web server does.
type mock struct {
	bodies   map[string]string
	requests atomic.Int32
}

func (m *mock) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	m.requests.Add(1)
	body, found := m.bodies[r.URL.Path]
	if !found {
		body = "404 no such page"
	}
	if status, err := strconv.Atoi(body[:min(3, len(body))]); err == nil {
		w.WriteHeader(status)
		body = body[3:]
	}
	_, _ = io.WriteString(w, body)
}

func serve(t *testing.T, m *mock, path, ids string) *Registry {
	server := httptest.NewServer(m)
	t.Cleanup(server.Close)
	return impatient(config.Registry{URLs: []string{server.URL + path}, IDs: ids})
}

// impatient gives a registry that does not wait for a replica.
func impatient(cfg config.Registry) *Registry {
	r := New(cfg)
	r.lag.budget = time.Nanosecond
	return r
}

// outcome is the Connect schema, or the error after its class.
func outcome(t *testing.T, r *Registry, message string, headers ...kgo.RecordHeader) string {
	return outcomeOn(t, r, "orders", Value, message, headers...)
}

func outcomeOn(t *testing.T, r *Registry, topic string, part *Part, message string, headers ...kgo.RecordHeader) string {
	id, _, err := part.Unframe(topic, []byte(message), headers)
	if err == nil {
		schema, fetchErr := r.Schema(t.Context(), id)
		if err = fetchErr; err == nil {
			return string(schema.Connect)
		}
	}
	return describe(err)
}

func describe(err error) string {
	switch {
	case errors.Is(err, ErrUnreachable):
		return "away: " + err.Error()
	case errors.Is(err, ErrSetup):
		return "setup: " + err.Error()
	}
	return "bad event: " + err.Error()
}

func expect(t *testing.T, got string, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if !strings.Contains(got, part) || strings.Contains(got, "private") && !strings.Contains(got, "private authority") {
			t.Errorf("got %s, want %q", got, part)
		}
	}
}

const (
	seven     = "\x00\x00\x00\x00\x07"
	longSeven = "\x00\x00\x00\x00\x00\x00\x00\x00\x07"
	inner     = `{"type":"record","name":"Inner","fields":[{"name":"deep","type":"int"}]}`
)

func TestConfluentReferencesAreFetchedOnce(t *testing.T) {
	m := &mock{bodies: map[string]string{
		"/schemas/ids/7":         `{"schema":"\"Outer\"","references":[{"subject":"o","version":2},{"subject":"i","version":1}]}`,
		"/subjects/o/versions/2": fmt.Sprintf(`{"schema":%q,"references":[{"subject":"i","version":1}]}`, `{"type":"record","name":"Outer","fields":[{"name":"a","type":"Inner"}]}`),
		"/subjects/i/versions/1": fmt.Sprintf(`{"schema":%q}`, inner),
		"/schemas/guids/30313233-3435-3637-3839-616263646566": `{"schema":"\"long\""}`,
	}}
	r := serve(t, m, "", "auto")
	expect(t, outcome(t, r, seven), `"deep"`)
	expect(t, outcome(t, r, "x", kgo.RecordHeader{Key: "__value_schema_id", Value: []byte(seven)}), `"deep"`)
	if n := m.requests.Load(); n != 4 {
		t.Errorf("the list of contexts and three schemas took %d requests", n)
	}
	expect(t, outcome(t, r, seven, kgo.RecordHeader{Key: "__value_schema_id", Value: []byte("\x010123456789abcdef")}), "int64")
	expect(t, outcome(t, r, "x", kgo.RecordHeader{Key: "__value_schema_id", Value: []byte("x")}), "bad event")
	expect(t, outcome(t, r, longSeven), "setup", "/apis/registry/v2")
}

func TestWhoseFault(t *testing.T) {
	for body, want := range map[string]string{
		"503 private": "away", "429": "away", "401 private": "setup", "403": "TAILRACE_SCHEMA_REGISTRY_USER",
		`404 {"error_code":40403}`: "bad event", `404 {"error_code":404,"message":"HTTP 404 Not Found"}`: "setup", "<html>": "setup", "{}": "setup",
		`{"schema":"syntax","schemaType":"PROTOBUF"}`: "setup", `{"schema":"\"Missing\""}`: "bad event",
	} {
		expect(t, outcome(t, serve(t, &mock{bodies: map[string]string{"/schemas/ids/7": body}}, "", "auto"), seven), want)
	}
}

func TestAFailureIsNotRemembered(t *testing.T) {
	var up atomic.Bool
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		if !up.Swap(true) {
			panic(http.ErrAbortHandler)
		}
		_, _ = io.WriteString(w, `{"schema":"\"int\""}`)
	}))
	defer server.Close()
	r := New(config.Registry{URLs: []string{server.URL}})
	expect(t, outcome(t, r, seven), "away")
	expect(t, outcome(t, r, seven), "int32")
}

func TestApicuriosTwoSeries(t *testing.T) {
	const v3, missing = "/apis/registry/v3", `404 {"error_code":404,"name":"ContentNotFoundException"}`
	m := &mock{bodies: map[string]string{
		v3 + "/ids/contentIds/7": `"Inner"`, v3 + "/ids/contentIds/7/references": `[{"groupId":null,"artifactId":"i","version":"1"}]`,
		v3 + "/groups/default/artifacts/i/versions/1/content": inner, v3 + "/groups/default/artifacts/i/versions/1/references": "[]",
		v3 + "/ids/globalIds/7": `"long"`, v3 + "/ids/globalIds/7/references": "[]",
		v3 + "/ids/contentIds/8": missing, v3 + "/ids/globalIds/8": `"int"`, v3 + "/ids/globalIds/8/references": "[]",
		"/apis/ccompat/v7/schemas/ids/7":    `{"schema":"\"float\""}`,
		"/apis/registry/v2/ids/globalIds/7": `"double"`, "/apis/registry/v2/ids/globalIds/7/references": "[]",
	}}
	auto, compatible := serve(t, m, v3, "auto"), serve(t, m, "/apis/ccompat/v7", "auto")
	globalSeven := kgo.RecordHeader{Key: "apicurio.value.globalId", Value: []byte(longSeven[1:])}
	expect(t, outcome(t, auto, seven), "setup", "TAILRACE_SCHEMA_REGISTRY_IDS")
	expect(t, outcome(t, auto, "\x00\x00\x00\x00\x08"), "int32")
	expect(t, outcome(t, auto, "", globalSeven), "int64")
	expect(t, outcome(t, auto, "", kgo.RecordHeader{Key: "apicurio.value.contentId", Value: globalSeven.Value}), `"deep"`)
	expect(t, outcome(t, serve(t, m, v3, "content"), seven), `"deep"`)
	expect(t, outcome(t, serve(t, m, v3, "global"), longSeven), "int64")
	expect(t, outcome(t, compatible, seven), "float")
	expect(t, outcome(t, compatible, "", globalSeven), "double")
}

func TestPingOverTLSWithAPassword(t *testing.T) {
	server := httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if user, password, _ := r.BasicAuth(); user != "ada" || password != "private" {
			w.WriteHeader(http.StatusUnauthorized)
		}
		_, _ = io.WriteString(w, `["AVRO"]`)
	}))
	server.Config.ErrorLog = log.New(io.Discard, "", 0)
	server.StartTLS()
	defer server.Close()
	cfg := config.Registry{URLs: []string{server.URL}, User: "eve", Password: config.NewSecret("private")}
	ping := func() string { return fmt.Sprint(New(cfg).Ping(t.Context())) }
	expect(t, ping(), "TAILRACE_SCHEMA_REGISTRY_TLS_CA_FILE")
	cfg.Roots = x509.NewCertPool()
	cfg.Roots.AddCert(server.Certificate())
	expect(t, ping(), "TAILRACE_SCHEMA_REGISTRY_PASSWORD")
	cfg.User = "ada"
	expect(t, ping(), "<nil>")
}

func TestPasswordIsRotatedOnTheRegistryFirst(t *testing.T) {
	var active atomic.Value
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if _, password, _ := r.BasicAuth(); password != active.Load() {
			w.WriteHeader(http.StatusUnauthorized)
		}
		_, _ = io.WriteString(w, `{"schema": "\"long\""}`)
	}))
	defer server.Close()
	path := filepath.Join(t.TempDir(), "password")
	write := func(password string) {
		if err := os.WriteFile(path, []byte(password), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	write("first")
	cfg, _, err := config.Load([]string{
		"TAILRACE_SCHEMA_REGISTRY_URL=" + server.URL, "TAILRACE_SCHEMA_REGISTRY_USER=ada", "TAILRACE_SCHEMA_REGISTRY_PASSWORD_FILE=" + path,
	})
	if err != nil {
		t.Fatal(err)
	}
	registry := New(cfg.Decoding.Registry)
	for i, step := range []struct {
		server, file string
		want         error
	}{{"other", "first", ErrSetup}, {"first", "first", nil}, {"second", "first", ErrUnreachable}, {"second", "second", nil}} {
		active.Store(step.server)
		write(step.file)
		if _, err := registry.Schema(t.Context(), ID{kind: short, number: uint64(i)}); !errors.Is(err, step.want) {
			t.Errorf("with %s on the server and %s in the file: got %v, want %v", step.server, step.file, err, step.want)
		}
	}
}
