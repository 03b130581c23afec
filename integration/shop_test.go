//go:build e2e

package integration

import (
	_ "embed"
	"testing"

	"github.com/jackc/pgx/v5/pgxpool"
)

const (
	envelopedSchema = "public" // streamed with the schema envelope
	bareSchema      = "plain"  // streamed without it
	seededRows      = 200
)

var (
	//go:embed testdata/generators.sql
	generatorsSQL string
	//go:embed testdata/edge_rows.sql
	edgeRowsSQL string
)

// shop is the source database. The generators that its columns call are in testdata/generators.sql.
type shop struct {
	typed, orderLines, documents, contracts, products, stock *table
}

func (s *shop) tables() []*table {
	return []*table{s.typed, s.orderLines, s.documents, s.contracts, s.products, s.stock}
}

// createShop makes the tables and the rows that the snapshot will find.
func createShop(t *testing.T, source *pgxpool.Pool) *shop {
	t.Helper()
	s := &shop{typedTable(), orderLinesTable(), documentsTable(), contractsTable(), productsTable(), stockTable()}
	execute(t, source, generatorsSQL)
	execute(t, source, "CREATE SCHEMA "+bareSchema)
	for _, tb := range s.tables() {
		execute(t, source, tb.createSQL())
		execute(t, source, tb.insertSQL(1, seededRows))
	}
	insertEdgeRows(t, source, -100)
	return s
}

// insertEdgeRows uses keys from firstID up, which must be negative so that the workload leaves them alone.
func insertEdgeRows(t *testing.T, source *pgxpool.Pool, firstID int) {
	t.Helper()
	execute(t, source, edgeRowsSQL, firstID)
}

func execute(t *testing.T, source *pgxpool.Pool, sql string, args ...any) {
	t.Helper()
	if _, err := source.Exec(t.Context(), sql, args...); err != nil {
		t.Fatalf("%v\n%s", err, sql)
	}
}

func typedTable() *table {
	return &table{
		schema: envelopedSchema, name: "typed",
		key: []column{{"id", "bigint", asIs, "n"}},
		values: []column{
			{"c_smallint", "smallint", asIs, "maybe(whole(-32768, 32767))"},
			{"c_integer", "integer", asIs, "maybe(whole(-2147483648, 2147483647))"},
			{"c_bigint", "bigint", asIs, "maybe(whole(-2147483647, 2147483647) * whole(1, 4294967295))"},
			{"c_money", "numeric(12, 2)", asDecimal, "maybe(whole(-999999999999, 999999999999) * 0.01)"},
			{"c_wide", "numeric(38, 10)", asDecimal, "maybe(whole(-1e12, 1e12) * 1e15 + whole(0, 1e14) * 1e-10)"},
			{"c_unscaled", "numeric", asDecimal, "maybe(round(whole(-1e12, 1e12) * 1.000000000000000001 / 7, whole(0, 18)::int))"},
			{"c_real", "real", asDouble, "maybe(whole(-999999, 999999) * 0.001)"},
			{"c_double", "double precision", asDouble, "maybe((random() - 0.5) * 10 ^ whole(-20, 20))"},
			{"c_boolean", "boolean", asIs, "maybe(random() < 0.5)"},
			{"c_text", "text", asIs, "maybe(phrase())"},
			{"c_varchar", "varchar(60)", asIs, "maybe(phrase())"},
			{"c_char", "char(8)", asIs, "maybe(left(phrase(), whole(0, 8)::int))"},
			{"c_bytea", "bytea", asBase64, "maybe(noise(whole(0, 40)))"},
			{"c_date", "date", asIs, "maybe(moment()::date)"},
			{"c_time", "time", asIs, "maybe(moment()::time)"},
			{"c_timestamp", "timestamp", asIs, "maybe(moment())"},
			{"c_timestamp3", "timestamp(3)", asIs, "maybe(moment())"},
			{"c_timestamptz", "timestamptz", asInstant, "maybe(moment() AT TIME ZONE 'UTC')"},
			{"c_uuid", "uuid", asIs, "maybe(gen_random_uuid())"},
			{"c_json", "json", asJSON, "maybe(json_build_object('z', phrase(), 'a', whole(-1e15, 1e15)))"},
			{"c_jsonb", "jsonb", asJSON, "maybe(jsonb_build_array(maybe(phrase()), whole(0, 9999) * 0.01, random() < 0.5))"},
			{"c_enum", "mood", asIs, "maybe((enum_range(NULL::mood))[whole(1, 3)])"},
			{"c_interval", "interval", asDurationMicros, "maybe(make_interval(0, whole(-30, 30)::int, 0, whole(-40, 40)::int, secs => whole(0, 1e6) * 0.25))"},
			{"c_ints", "integer[]", asJSON, "maybe(ARRAY[whole(-99, 99), maybe(whole(0, 1e9))])"},
			{"c_texts", "text[]", asJSON, "maybe(ARRAY[phrase(), maybe(phrase())])"},
		},
	}
}

func orderLinesTable() *table {
	return &table{
		schema: envelopedSchema, name: "order_lines",
		key: []column{
			{"order_id", "integer", asIs, "n / 4"},
			{"sku", "text", asIs, `'größe "' || n % 4`},
		},
		values: []column{
			{"select", "text", asIs, "maybe(phrase())"},
			{"Order Total", "numeric(10, 2) NOT NULL", asDecimal, "whole(0, 1e6) * 0.01"},
			{`say "hi"`, "text", asIs, "maybe(phrase())"},
			{"status", "text DEFAULT 'new'", asIs, "maybe(phrase())"},
			{"quantity", "integer DEFAULT 7", asIs, "maybe(whole(0, 9))"},
		},
	}
}

// toastedColumns are too large and too random to stay in their row.
func toastedColumns() []column {
	return []column{
		{"revision", "integer NOT NULL", asIs, "whole(0, 1e9)"},
		{"title", "text", asIs, "maybe(phrase())"},
		{"body", "text", asIs, "maybe(encode(noise(large()), 'base64'))"},
		{"scan", "bytea", asBase64, "maybe(noise(large()))"},
		{"meta", "jsonb", asJSON, "maybe(jsonb_build_object('blob', encode(noise(large()), 'base64')))"},
	}
}

// An event for a new key cannot have its unchanged TOAST value filled in unless the source's log has the old row.
func documentsTable() *table {
	return &table{
		schema: envelopedSchema, name: "documents", fixedKeys: true,
		key:    []column{{"id", "integer", asIs, "n"}},
		values: toastedColumns(),
	}
}

func contractsTable() *table {
	return &table{
		schema: envelopedSchema, name: "contracts", fullIdentity: true,
		key:    []column{{"id", "uuid", asIs, "md5(n::text)::uuid"}},
		values: toastedColumns(),
	}
}

// Without schemas, dates, decimals and bytes stay what Debezium sent.
func productsTable() *table {
	return &table{
		schema: bareSchema, name: "products", fixedKeys: true,
		key: []column{{"id", "integer", asIs, "n"}},
		values: []column{
			{"name", "text", asIs, "maybe(phrase())"},
			{"price", "numeric(10, 2)", asText, "maybe(whole(0, 1e6) * 0.01)"},
			{"barcode", "bigint", asIs, "maybe(9223372036854775807 - whole(0, 1e6))"},
			{"weight", "double precision", asDouble, "maybe(whole(0, 40) * 0.25)"},
			{"in_stock", "boolean", asIs, "maybe(random() < 0.5)"},
			{"launched", "date", asEpochDays, "maybe(moment()::date)"},
			{"updated", "timestamp", asEpochMicros, "maybe(moment())"},
			{"manual", "text", asIs, "maybe(encode(noise(large()), 'base64'))"},
			{"photo", "bytea", asBase64, "maybe(noise(large()))"},
			{"never_set", "text", absent, "NULL"},
		},
	}
}

func stockTable() *table {
	return &table{
		schema: bareSchema, name: "stock",
		key: []column{
			{"depot", "text", asIs, "'depot ' || n % 3"},
			{"product_id", "integer", asIs, "n / 3"},
		},
		values: []column{{"quantity", "integer DEFAULT 7", asIs, "maybe(whole(0, 500))"}},
	}
}
