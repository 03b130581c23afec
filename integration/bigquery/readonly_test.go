//go:build e2e

package bigquery

import (
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"go.uber.org/zap/zaptest"

	"tailrace/config"
	"tailrace/destinations"
	product "tailrace/destinations/bigquery"
)

func TestReadOnlyReportsAHalfDoneRename(t *testing.T) {
	t.Parallel()
	dataset := newDataset(t)
	writer := newInstance(t, dataset).evolve("Note")
	writer.write(writer.upsert(1, 1, "Note", "upper"))

	watched := newProxy(t, dataset.url)
	watched.inject(func(c call) *httptest.ResponseRecorder {
		changesMetadata := c.method != http.MethodGet && strings.Contains(c.path, "/datasets")
		changesRows := c.query != nil && !strings.HasPrefix(c.sql(), "SELECT")
		if changesMetadata || changesRows {
			t.Errorf("the reader sent %s %s %s", c.method, c.path, c.sql())
		}
		return c.forward()
	})
	cfg, _, err := config.Load(Settings(watched.url, dataset.name))
	must(t, err)
	reader, err := product.OpenReadOnly(t.Context(), cfg.BigQuery, zaptest.NewLogger(t))
	must(t, err)
	defer func() { must(t, reader.Close()) }()

	table, err := reader.Describe(t.Context(), "orders")
	must(t, err)
	rows := 0
	must(t, reader.Read(t.Context(), table, destinations.Selection{}, func(destinations.StoredRow) error {
		rows++
		return nil
	}))
	if rows != 1 {
		t.Errorf("it read %d rows", rows)
	}

	crashing := newInstance(t, dataset)
	plan := crashing.plan("Note", "note")
	if reader.Evolve(t.Context(), plan) == nil {
		t.Error("the reader took a plan")
	}
	crashing.inject(func(c call) *httptest.ResponseRecorder {
		if strings.Contains(c.sql(), "RENAME COLUMN") {
			return refusal(http.StatusForbidden, "accessDenied", "not today")
		}
		return c.forward()
	})
	if crashing.Evolve(t.Context(), plan) == nil {
		t.Fatal("the rename was not interrupted")
	}
	if _, err := reader.Describe(t.Context(), "orders"); err == nil || !strings.Contains(err.Error(), "half renamed") {
		t.Errorf("Describe returned %v", err)
	}
	writer.expect("Note", "upper")

	newInstance(t, dataset).plan()
	_, err = reader.Describe(t.Context(), "orders")
	must(t, err)
}
