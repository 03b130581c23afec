package applier

import (
	"encoding/json"
	"fmt"
	"net/http"
	"regexp"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kfake"
	"go.uber.org/zap"

	"tailrace/config"
	"tailrace/destinations"
	"tailrace/destinations/snowflake"
	"tailrace/internal/snowpipetest"
)

// meteredSnowflake serves Snowflake's SQL and streaming APIs on a network in memory. It keeps the catalog
// and the table metadata, counts the waiting changes, and notes every request that carries SQL.
type meteredSnowflake struct {
	t       *testing.T
	network kfake.VirtualNetwork

	mu sync.Mutex
	// columns, records, viewComments and waiting go by the name of the table or view.
	columns      map[string][][]any
	records      map[string][]any
	viewComments map[string]string
	waiting      map[string][]time.Time
	results      map[string]sqlResult
	requests     []sqlRequest
	// largestRow is the most bytes that were billed for one streamed row.
	largestRow int
}

type sqlRequest struct {
	at time.Time
	// action and table are those of the query tag.
	action, table string
	// merged counts the changes that the request removed.
	merged int
}

type sqlResult struct {
	names []string
	rows  [][]any
}

var meteredSettings = []string{
	"DESTINATION=snowflake", "SNOWFLAKE_ENDPOINT=http://127.0.0.1:9070", "SNOWFLAKE_ACCOUNT=a", "SNOWFLAKE_USER=u",
	"SNOWFLAKE_TOKEN=any", "SNOWFLAKE_WAREHOUSE=w", "SNOWFLAKE_DATABASE=d",
}

func startMeteredSnowflake(t *testing.T) *meteredSnowflake {
	m := &meteredSnowflake{
		t: t, columns: map[string][][]any{}, records: map[string][]any{}, viewComments: map[string]string{},
		waiting: map[string][]time.Time{}, results: map[string]sqlResult{},
	}
	routes := http.NewServeMux()
	routes.Handle("/session/v1/login-request", m.route(func(*http.Request) any { return map[string]any{"token": "t", "masterToken": "m"} }))
	routes.Handle("/session", m.route(func(*http.Request) any { return nil }))
	routes.Handle("/queries/v1/query-request", m.route(m.query))
	routes.Handle("/queries/{id}/result", m.route(func(r *http.Request) any { return m.results[r.PathValue("id")].data() }))
	server := &http.Server{Handler: &snowpipetest.Service{Commit: m.commit, CommitDelay: time.Second, Next: routes}}
	listener, err := m.network.Listen("tcp", "127.0.0.1:9070")
	must(t, err)
	go func() { _ = server.Serve(listener) }()
	t.Cleanup(func() {
		must(t, server.Close())
		time.Sleep(time.Hour) // for the replies that nobody waits for
	})
	return m
}

// open returns the real destination. It copies the default transport, so the test cannot be parallel.
func (m *meteredSnowflake) open(cfg config.Config) destinations.Destination {
	standard := http.DefaultTransport
	defer func() { http.DefaultTransport = standard }()
	http.DefaultTransport = &http.Transport{DialContext: m.network.DialContext}
	d, err := snowflake.Open(m.t.Context(), cfg.Snowflake, zap.NewNop())
	must(m.t, err)
	return d
}

// missingObject is the answer about a table that does not exist.
type missingObject struct{}

func (m *meteredSnowflake) route(handle func(*http.Request) (data any)) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		m.mu.Lock()
		data := handle(r)
		m.mu.Unlock()
		time.Sleep(100 * time.Millisecond)
		reply := map[string]any{"success": true, "data": data}
		if _, isMissing := data.(missingObject); isMissing {
			reply = map[string]any{"success": false, "code": "002003", "message": "It does not exist."}
		}
		_ = json.NewEncoder(w).Encode(reply)
	}
}

func (r sqlResult) data() any {
	var columns []any
	for _, name := range r.names {
		columns = append(columns, map[string]any{"name": name, "type": "text", "nullable": true})
	}
	return map[string]any{"queryResultFormat": "json", "rowtype": columns, "rowset": r.rows, "total": len(r.rows), "returned": len(r.rows)}
}

func (m *meteredSnowflake) query(r *http.Request) any {
	var body struct {
		SQLText    string
		Bindings   map[string]struct{ Value any }
		Parameters struct {
			Tag string `json:"QUERY_TAG"`
		}
	}
	if json.NewDecoder(r.Body).Decode(&body) != nil { // the process was killed
		return nil
	}
	var tag struct{ Action, Table string }
	must(m.t, json.Unmarshal([]byte(body.Parameters.Tag), &tag))
	m.requests = append(m.requests, sqlRequest{at: time.Now(), action: tag.Action, table: tag.Table})
	var values []any
	for i := range len(body.Bindings) {
		values = append(values, body.Bindings[fmt.Sprint(i+1)].Value)
	}

	statements := strings.Split(body.SQLText, ";\n")
	var ids, types []string
	for _, sql := range statements {
		result, found := m.execute(sql, values)
		if !found {
			return missingObject{}
		}
		if len(statements) == 1 {
			return result.data()
		}
		values = values[strings.Count(sql, "?"):]
		id := fmt.Sprint(len(m.results))
		m.results[id] = result
		ids = append(ids, id)
		types = append(types, "4096")
	}
	const multiStatement = 0xA000
	return map[string]any{"statementTypeId": multiStatement, "resultIds": strings.Join(ids, ","), "resultTypes": strings.Join(types, ",")}
}

var (
	snowflakeTable  = regexp.MustCompile(`"D"\."PUBLIC"\."(\w+)"`)
	snowflakeColumn = regexp.MustCompile(`\n  "(\w+)" ([A-Z_]+(?:\(\d+,\d+\))?)(?:.*COMMENT '(.*)')?`)
	firstLiteral    = regexp.MustCompile(`'(.*?)'`)
)

// execute returns false if the statement's table does not exist.
func (m *meteredSnowflake) execute(sql string, values []any) (result sqlResult, found bool) {
	is := func(start string) bool { return strings.HasPrefix(sql, start) }
	single := func(name string, value any) sqlResult { return sqlResult{[]string{name}, [][]any{{value}}} }
	table := ""
	if match := snowflakeTable.FindStringSubmatch(sql); match != nil {
		table = match[1]
	}
	switch {
	case is("DESCRIBE TABLE"):
		return sqlResult{[]string{"name", "type", "comment"}, m.columns[table]}, m.columns[table] != nil
	case is("SELECT RECORD"):
		return sqlResult{[]string{"RECORD", "TABLE_ID"}, [][]any{m.records[table]}}, m.records[table] != nil
	case is("SHOW OBJECTS"):
		result.names = []string{"name", "comment"}
		for name, comment := range m.viewComments {
			result.rows = append(result.rows, []any{name, comment})
		}
		return result, true
	case is("WITH"), is("SELECT t."): // no row is stored
		return sqlResult{names: []string{"V0"}}, true
	case is("CREATE OR REPLACE VIEW"):
		m.viewComments[table] = firstLiteral.FindStringSubmatch(sql)[1]
	case is("CREATE TABLE") && strings.HasSuffix(table, "__TAILRACE") && m.records[table] == nil:
		m.records[table] = []any{"", ""}
	case is("CREATE TABLE") && m.columns[table] == nil:
		for _, column := range snowflakeColumn.FindAllStringSubmatch(sql, -1) {
			m.columns[table] = append(m.columns[table], []any{column[1], strings.Replace(column[2], "_TZ", "_TZ(9)", 1), column[3]})
		}
	case is("UPDATE") && strings.Contains(sql, "SET RECORD"):
		m.records[table] = values[:2]
	case is("SELECT DATE_PART") && len(m.waiting[table]) == 0:
		return single("OLDEST", nil), true
	case is("SELECT DATE_PART"):
		return single("OLDEST", fmt.Sprint(m.waiting[table][0].UnixMicro())), true
	case is("DELETE") && strings.HasSuffix(table, "__CHANGES"):
		removed := len(m.waiting[table])
		m.waiting[table] = nil
		m.requests[len(m.requests)-1].merged = removed
		return single("removed", fmt.Sprint(removed)), true
	}
	return single("status", "done"), true
}

// commit bills a row for its values. The names of its columns are free, but not those inside a VARIANT.
func (m *meteredSnowflake) commit(table snowpipetest.Table, rows [][]byte) (skipped int, err error) {
	m.mu.Lock()
	defer m.mu.Unlock()
	for _, row := range rows {
		var values map[string]json.RawMessage
		if err := json.Unmarshal(row, &values); err != nil {
			return 0, err
		}
		billed := 0
		for _, value := range values {
			billed += len(value)
		}
		m.largestRow = max(m.largestRow, billed)
		m.waiting[table.Name] = append(m.waiting[table.Name], time.Now())
	}
	return 0, nil
}
