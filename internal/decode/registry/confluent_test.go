package registry

import (
	"cmp"
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/twmb/franz-go/pkg/kgo"

	"tailrace/config"
)

// entry is the first version of a subject.
type entry struct {
	context, subject string
	id               int
	schema           string
	// refersTo is a subject as its author wrote it.
	refersTo string
}

func (e entry) qualified() string {
	if e.context == "." {
		return e.subject
	}
	return ":" + e.context + ":" + e.subject
}

// contextRegistry looks schemas up by the rules of Confluent's registry.
type contextRegistry struct {
	entries []entry
	// late are entries that are seen only after that many requests.
	late      []entry
	lateAfter int32
	// hidesContexts refuses to list them, and isOld leaves the subject out of its answers.
	hidesContexts, isOld bool
	requests             atomic.Int32
}

var (
	fakeRoute   = regexp.MustCompile(`^(?:/contexts/([^/]+))?/(schemas/ids|schemas/guids|subjects)/([^/]+)(/\w+)?`)
	fakeSubject = regexp.MustCompile(`^(?::(\.[^:]*):)?(.*)$`)
)

// findByID tries the subject in its own context, then an unqualified one in each context, and last the id in the default one.
func findByID(entries []entry, id int, context, name string) int {
	at := slices.IndexFunc(entries, func(e entry) bool { return e.id == id && e.context == context && (name == "" || e.subject == name) })
	if at >= 0 || name == "" || context != "." {
		return at
	}
	at = slices.IndexFunc(entries, func(e entry) bool { return e.id == id && e.subject == name })
	if at >= 0 {
		return at
	}
	return findByID(entries, id, ".", "")
}

func (c *contextRegistry) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	entries := c.entries
	if c.requests.Add(1) > c.lateAfter {
		entries = slices.Concat(entries, c.late)
	}
	status, body := c.answer(entries, r)
	w.WriteHeader(status)
	_ = json.NewEncoder(w).Encode(body)
}

func (c *contextRegistry) answer(entries []entry, r *http.Request) (status int, body any) {
	if r.URL.Path == "/contexts" {
		if c.hidesContexts {
			return http.StatusForbidden, map[string]int{"error_code": 40301}
		}
		contexts := []string{"."}
		for _, e := range entries {
			contexts = append(contexts, e.context)
		}
		slices.Sort(contexts)
		return http.StatusOK, slices.Compact(contexts)
	}
	route := fakeRoute.FindStringSubmatch(r.URL.Path)
	if route == nil {
		return http.StatusNotFound, map[string]int{"error_code": 404}
	}
	urlContext, resource, key, detail := route[1], route[2], route[3], route[4]
	asked := r.URL.Query().Get("subject")
	if resource == "subjects" {
		asked = key
	}
	parts := fakeSubject.FindStringSubmatch(asked)
	context, name := cmp.Or(parts[1], urlContext, "."), parts[2]

	var at int
	switch resource {
	case "subjects":
		at = slices.IndexFunc(entries, func(e entry) bool { return e.context == context && e.subject == name })
	case "schemas/guids": // every GUID names the last entry
		at = len(entries) - 1
	default:
		id, _ := strconv.Atoi(key)
		at = findByID(entries, id, context, name)
	}
	if at < 0 {
		return http.StatusNotFound, map[string]any{"error_code": 40403, "message": "Schema not found"}
	}
	found := entries[at]
	switch detail {
	case "/ids":
		return http.StatusOK, []any{map[string]any{"context": found.context, "id": found.id}}
	case "/subjects":
		return http.StatusOK, []string{found.qualified()}
	}
	schema := map[string]any{"schema": found.schema}
	if asked != "" && !c.isOld {
		schema["subject"] = found.qualified()
		schema["version"] = 1
	}
	if found.refersTo != "" {
		schema["references"] = []any{map[string]any{"name": found.refersTo, "subject": found.refersTo, "version": 1}}
	}
	return http.StatusOK, schema
}

func (c *contextRegistry) at(t *testing.T, path string) config.Registry {
	server := httptest.NewServer(c)
	t.Cleanup(server.Close)
	return config.Registry{URLs: []string{server.URL + path}}
}

func record(name, field, fieldType string) string {
	return fmt.Sprintf(`{"type":"record","name":%q,"fields":[{"name":%q,"type":%q}]}`, name, field, fieldType)
}

// sevens gives the id 7 a different schema in each context.
var sevens = []entry{
	{".", "users-value", 7, record("Row", "of_users", "int"), ""},
	{".a", "orders-value", 7, record("Row", "of_orders", "int"), ""},
	{".b", "orders-key", 7, record("Row", "of_order_keys", "int"), ""},
	{".c", "orders-eu-shop.Row", 7, record("Row", "of_eu", "int"), ""},
	{".d", "shop.Row", 7, record("Row", "by_record_name", "int"), ""},
}

func TestOneIDInManyContexts(t *testing.T) {
	r := impatient((&contextRegistry{entries: sevens}).at(t, ""))
	for range 2 { // the second time from the cache
		expect(t, outcomeOn(t, r, "users", Value, seven), "of_users")
		expect(t, outcomeOn(t, r, "orders", Value, seven), "of_orders")
		expect(t, outcomeOn(t, r, "orders", Key, seven), "of_order_keys")
		expect(t, outcomeOn(t, r, "orders-eu", Value, seven), "of_eu")
		expect(t, outcomeOn(t, r, "items", Value, seven), "bad event", `"items-value"`, "/contexts/.name")
		expect(t, outcomeOn(t, r, "", Value, seven), "setup", "different schemas")
		expect(t, outcome(t, r, "\x00\x00\x00\x00\x08"), "bad event", "does not have it")
	}
}

func TestAContextInTheURLServesEveryNamingStrategy(t *testing.T) {
	for path, want := range map[string]string{"/contexts/.d": "by_record_name", "/contexts/:.:": "of_users", "/contexts/.": "of_users"} {
		expect(t, outcome(t, impatient((&contextRegistry{entries: sevens}).at(t, path)), seven), want)
	}
}

func TestWithoutAListOfContextsTheSubjectIsSent(t *testing.T) {
	r := impatient((&contextRegistry{entries: sevens, hidesContexts: true}).at(t, ""))
	expect(t, outcomeOn(t, r, "orders", Value, seven), "of_orders")
	expect(t, outcomeOn(t, r, "orders", Key, seven), "of_order_keys")
}

func TestARegistryThatDoesNotLookBeyondTheSubject(t *testing.T) {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.URL.String() != "/schemas/ids/7" {
			http.Error(w, `{"error_code":40403}`, http.StatusNotFound)
			return
		}
		fmt.Fprint(w, `{"schema":"\"int\""}`)
	}))
	defer server.Close()
	expect(t, outcome(t, impatient(config.Registry{URLs: []string{server.URL}}), seven), "int32")
}

func TestOneSubjectInTwoContexts(t *testing.T) {
	twin := sevens[1]
	twin.context = ".copy"
	expect(t, outcome(t, impatient((&contextRegistry{entries: []entry{sevens[1], twin}}).at(t, "")), seven), "of_orders")
	twin.schema = record("Row", "other", "int")
	expect(t, outcome(t, impatient((&contextRegistry{entries: []entry{sevens[1], twin}}).at(t, "")), seven), "setup", `".a" and ".copy"`)
}

var referring = []entry{
	{".", "Outer", 1, record("Outer", "wrong", "int"), ""},
	{".a", "Inner", 1, record("Inner", "wrong", "int"), ""},
	{".b", "Inner", 1, record("Inner", "right", "int"), ""},
	{".b", "Middle", 2, record("Middle", "inner", "Inner"), "Inner"},
	{".a", "Outer", 2, record("Outer", "middle", "Middle"), ":.b:Middle"},
	{".a", "orders-value", 7, record("Row", "outer", "Outer"), "Outer"},
}

func TestReferencesAreInTheContextOfWhatRefersToThem(t *testing.T) {
	byGUID := kgo.RecordHeader{Key: "__value_schema_id", Value: []byte("\x01" + strings.Repeat("g", 16))}
	for _, isOld := range []bool{false, true} {
		for _, path := range []string{"", "/contexts/.a"} {
			r := impatient((&contextRegistry{entries: referring, isOld: isOld}).at(t, path))
			expect(t, outcome(t, r, seven), `"right"`)
			expect(t, outcome(t, r, "", byGUID), `"right"`)
		}
	}
}

// Asked by subject, this replica would at first answer with the default context's schema.
func TestAReplicaThatLagsInAContext(t *testing.T) {
	replica := &contextRegistry{entries: []entry{sevens[0], {".a", "orders-value", 6, `"int"`, ""}}, late: sevens[1:2], lateAfter: 3}
	expect(t, outcome(t, New(replica.at(t, "")), seven), "of_orders")
}
