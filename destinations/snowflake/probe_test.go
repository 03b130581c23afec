package snowflake

import (
	"cmp"
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"go.uber.org/zap"

	"tailrace/config"
	"tailrace/destinations"
)

// textResult is Snowflake's reply with columns and rows, whose cells are separated by commas.
func textResult(header string, rows ...string) string {
	var columns []map[string]string
	for name := range strings.SplitSeq(header, ",") {
		columns = append(columns, map[string]string{"name": name, "type": "text"})
	}
	var cells [][]string
	for _, row := range rows {
		cells = append(cells, strings.Split(row, ","))
	}
	reply, _ := json.Marshal(map[string]any{"success": true, "data": map[string]any{"queryResultFormat": "json", "rowtype": columns, "rowset": cells}})
	return string(reply)
}

func TestProbe(t *testing.T) {
	t.Setenv(probingSwitch, "true")
	grants := func(rows ...string) string { return textResult("privilege,granted_to,grantee_name", rows...) }
	for name, c := range map[string]struct{ session, schema, table, record, mode, fault, warning string }{
		"all granted":     {},
		"no tables yet":   {table: missingTable},
		"owns the schema": {schema: grants("CREATE TABLE,ROLE,OTHER", "OWNERSHIP,ROLE,MINE")},
		"no warehouse":    {session: ",PUBLIC", fault: "TAILRACE_SNOWFLAKE_WAREHOUSE"},
		"no schema":       {session: "SMALL,", fault: "has no schema"},
		"no create":       {schema: grants("USAGE,ROLE,MINE", "OWNERSHIP,ROLE,OTHER"), fault: `lacks CREATE TABLE on SCHEMA "RAW"."PUBLIC"`},
		"database role":   {schema: grants("CREATE TABLE,DATABASE_ROLE,WRITER"), warning: "cannot tell"},
		"another's table": {table: grants("SELECT,ROLE,MINE", "OWNERSHIP,ROLE,OTHER"), fault: `lacks OWNERSHIP on TABLE "RAW"."PUBLIC"."ORDERS__DELETES"`},
		"session reads":   {mode: textResult("key,value", "READ_CONSISTENCY_MODE,SESSION"), warning: "READ_CONSISTENCY_MODE is not GLOBAL"},
		"hidden mode":     {mode: textResult("key,value"), warning: "cannot tell the account's READ_CONSISTENCY_MODE"},
		"half renamed":    {record: textResult("RECORD,TABLE_ID,RENAMING", "{},id,[{}]"), fault: "half renamed"},
	} {
		t.Run(name, func(t *testing.T) {
			server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
				var request struct{ SQLText string }
				_ = json.NewDecoder(r.Body).Decode(&request)
				reply := acceptedLogin
				switch sql := request.SQLText; {
				case strings.HasPrefix(sql, "SELECT CURRENT_"):
					reply = textResult("WAREHOUSE_NAME,SCHEMA_NAME", cmp.Or(c.session, "SMALL,PUBLIC"))
				case strings.HasPrefix(sql, "SHOW GRANTS ON SCHEMA"):
					reply = cmp.Or(c.schema, grants("CREATE TABLE,ROLE,MINE"))
				case strings.HasPrefix(sql, "SHOW GRANTS ON TABLE"):
					reply = cmp.Or(c.table, grants("OWNERSHIP,ROLE,MINE"))
				case strings.HasPrefix(sql, "SHOW PARAMETERS"):
					reply = cmp.Or(c.mode, textResult("key,value", "READ_CONSISTENCY_MODE,GLOBAL"))
				case strings.Contains(sql, "IS_ROLE_IN_SESSION('MINE')"):
					reply = textResult("HELD", "yes")
				case strings.Contains(sql, "IS_ROLE_IN_SESSION("):
					reply = textResult("HELD", "")
				case strings.HasPrefix(sql, "SELECT RECORD"):
					reply = cmp.Or(c.record, missingTable)
				case strings.HasPrefix(sql, "DESCRIBE TABLE"):
					reply = missingTable
				case sql != "":
					t.Errorf("the probe ran %s", sql)
				}
				fmt.Fprint(w, reply)
			}))
			defer server.Close()
			environ := []string{"TAILRACE_DESTINATION=snowflake"}
			for _, setting := range []string{"ENDPOINT=" + server.URL, "ACCOUNT=a", "USER=u", "WAREHOUSE=small", "DATABASE=raw", "TOKEN=" + secret} {
				environ = append(environ, "TAILRACE_SNOWFLAKE_"+setting)
			}
			cfg, _, err := config.Load(environ)
			if err != nil {
				t.Fatal(err)
			}
			dest, err := Open(t.Context(), cfg.Snowflake, zap.NewNop())
			if err != nil {
				t.Fatal(err)
			}
			defer dest.Close()
			prober := dest.(destinations.Prober)
			warnings, err := prober.Probe(t.Context())
			if err == nil && warnings == nil {
				warnings, err = prober.ProbeTable(t.Context(), "orders")
			}
			if !strings.Contains(fmt.Sprint(err), cmp.Or(c.fault, "<nil>")) || !strings.Contains(fmt.Sprint(warnings), cmp.Or(c.warning, "[]")) {
				t.Errorf("got %q, %v", warnings, err)
			}
		})
	}
}
