package main

import (
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kfake"
)

// connectWith starts a Kafka Connect that has one running connector, shop, with these members in its configuration.
func connectWith(t *testing.T, settings string) (address string) {
	connect := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		_, _ = io.WriteString(w, `{"shop": {"info": {"config": {`+settings+`}}, "status": {"connector": {"state": "RUNNING"}}}}`)
	}))
	t.Cleanup(connect.Close)
	return connect.URL
}

func TestCheckWarnsOfDroppedFieldsUntilEveryTableKeepsThem(t *testing.T) {
	const warning = "WARN  connector shop: transforms.flat.drop.fields.header.name leaves fields out of rows"
	address := connectWith(t, `"connector.class": "MySqlConnector", "topic.prefix": "shop", "transforms": "flat",
		"transforms.flat.type": "io.debezium.transforms.ExtractNewRecordState", "transforms.flat.drop.fields.header.name": "Unchanged"`)
	s := newSite(t, kfake.SeedTopics(1, "shop.public.orders", "shop.public.items", "shopfloor.public.shelves"))
	s = s.with("KAFKA_TOPICS_REGEX=shop.*")
	withOptions := func(tables string) *site {
		path := filepath.Join(t.TempDir(), "tables.yaml")
		s.must(nil, os.WriteFile(path, []byte("tables:\n"+tables), 0o600))
		return s.with("TABLES_FILE=" + path)
	}
	const orders, items = "  orders: {absent_columns: keep}\n", "  items: {absent_columns: keep}\n"

	wantIn(t, s.check(0, "--connect-url", address), warning)
	wantIn(t, withOptions(orders).check(0, "--connect-url", address), warning)
	for _, keeping := range []*site{withOptions(orders + items), s.with("ABSENT_COLUMNS=keep")} {
		if report := keeping.check(0, "--connect-url", address); strings.Contains(report, warning) {
			t.Errorf("every table of the connector keeps absent columns, and check still warns:\n%s", report)
		}
	}
}

func TestCheckNotesWhatOnlyTheSourceShows(t *testing.T) {
	s := newSite(t, kfake.SeedTopics(1, "shop.public.orders"))
	for class, want := range map[string][]string{
		"PostgresConnector":  {"pubviaroot"},
		"MariaDbConnector":   {"NOBLOB", "1970-01-01"},
		"MySqlConnector":     {"1970-01-01"},
		"SqlServerConnector": nil,
	} {
		report := s.check(0, "--connect-url", connectWith(t, `"connector.class": "`+class+`"`))
		wantIn(t, report, want...)
		if notes := strings.Count(report, "note  connector shop: "); notes != len(want) {
			t.Errorf("%s has %d notes, want %d:\n%s", class, notes, len(want), report)
		}
	}
}
