//go:build e2e

package snowflake

import (
	"slices"
	"strings"
	"testing"

	"go.uber.org/zap/zaptest"

	"tailrace/config"
	"tailrace/destinations"
	product "tailrace/destinations/snowflake"
)

func TestReadOnlyReportsAHalfDoneRename(t *testing.T) {
	t.Parallel()
	schema := newSchema(t)
	writer := newInstance(t, schema).ready(text("Name"))
	must(t, writer.write(writer.upsert(1, 1, "capital")))

	watched := newProxy(t, schema)
	watched.inject(func(c call) {
		onlyReads := strings.HasPrefix(c.sql, "SELECT") || strings.HasPrefix(c.sql, "DESCRIBE")
		if !onlyReads || c.isScript() {
			t.Errorf("the reader sent %s", c.sql)
		}
		c.pass()
	})
	cfg, _, err := config.Load(slices.Concat(schema, []string{watched.setting}))
	must(t, err)
	reader, err := product.OpenReadOnly(t.Context(), cfg.Snowflake, zaptest.NewLogger(t))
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

	plan := writer.plan(text("Name"), text("name"))
	if reader.Evolve(t.Context(), plan) == nil {
		t.Error("the reader took a plan")
	}
	writer.inject(func(c call) {
		if strings.Contains(c.sql, "RENAME COLUMN") {
			c.refuse("003001", "42501", "Insufficient privileges")
			return
		}
		c.pass()
	})
	if writer.Evolve(t.Context(), plan) == nil {
		t.Fatal("the rename was not interrupted")
	}
	if _, err := reader.Describe(t.Context(), "orders"); err == nil || !strings.Contains(err.Error(), "half renamed") {
		t.Errorf("Describe returned %v", err)
	}
	writer.want("name", "capital")

	newInstance(t, schema).plan()
	_, err = reader.Describe(t.Context(), "orders")
	must(t, err)
}
