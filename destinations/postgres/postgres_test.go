package postgres

import (
	"crypto/x509"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/jackc/pgx/v5/pgconn"

	"tailrace/cdc"
	"tailrace/config"
	"tailrace/destinations"
	"tailrace/destinations/internal/mergesql"
	"tailrace/internal/conformance"
	"tailrace/internal/golden"
	"tailrace/internal/retry"
	"tailrace/schemaevo"
	"tailrace/typing"
)

var shop = newNamespace(config.Postgres{Schema: "shop"})

func writeStatements(table schemaevo.Table, replay bool, ops ...cdc.Op) []string {
	batch := destinations.Batch{Table: table, Replay: replay}
	for _, op := range ops {
		values := make([]typing.Value, len(table.Columns))
		values[len(values)-1] = typing.Unchanged()
		batch.Rows = append(batch.Rows, cdc.Row{Change: cdc.Change{Op: op, Values: values}})
	}
	staging, _ := mergesql.NewStaging(batch).SharingStamps(batch.Rows)
	staged := newStage(staging.Columns())
	provision, _ := staged.provision(nil)
	return slices.Concat(provision, []string{session{lockTimeout: slowAfter}.begin(), staged.copyStatement()},
		newScript(shop.tables(table.Name), staging, staged, batch.Rows).statements)
}

func TestStatements(t *testing.T) {
	hard := conformance.Orders(false)
	soft := conformance.Orders(true)
	typed := conformance.Orders(false)
	names := shop.tables("orders")
	warehouse := shop.warehouse()
	for kind := typing.Bool; kind <= typing.JSON; kind++ {
		typed.Columns = append(typed.Columns, schemaevo.Column{Name: `a "` + kind.String() + `"`, Type: typing.Type{Kind: kind}})
	}
	read := func(which destinations.Selection) string {
		readings, err := mergesql.NewReadings(soft, which, nil)
		if err != nil {
			t.Fatal(err)
		}
		return declareCursor(names, readings[0])
	}
	drift := schemaevo.Plan{From: hard, To: hard, Rename: []schemaevo.Rename{{From: "ID", To: "id"}}, Add: typed.Columns[2:4], Drop: hard.Columns[1:]}
	for name, statements := range map[string][]string{
		"session": {sessionSettings(config.Postgres{LockTimeout: time.Second, StatementTimeout: time.Minute, IdleTimeout: 10 * time.Second})},
		"hard":    writeStatements(hard, false, cdc.Upsert, cdc.Delete),
		"soft":    writeStatements(soft, false, cdc.Upsert, cdc.Delete),
		"replay":  writeStatements(typed, true, cdc.Upsert),
		"log":     writeStatements(conformance.Log(), false, cdc.Upsert),
		"create":  append(warehouse.Reshape(schemaevo.Plan{To: typed, Add: typed.Columns}), storeMetadata(names, typed, `{"it's":"\u0000"}`, true)...),
		"adopt":   append(warehouse.Reshape(schemaevo.Plan{From: schemaevo.Table{Exists: true}, To: soft}), findFaultyKeys(names.Mirror, warehouse.QuotedKey(soft))),
		"drift":   slices.Concat(warehouse.Reshape(drift), warehouse.Retype(hard, "", hard.Columns[0], typing.Type{Kind: typing.Decimal}), []string{findInexact(names, hard.Columns[0]), backfill(names, typed.Columns[5])}),
		"truncate": {
			warehouse.Truncation(schemaevo.Plan{To: hard}).Unordered(),
			warehouse.Truncation(schemaevo.Plan{To: hard}).Remove(),
			warehouse.Truncation(schemaevo.Plan{To: soft}).Remove(),
		},
		"read":   {read(destinations.Selection{Keys: [][]typing.Value{{typing.NewInt(1)}}}), read(destinations.Selection{Latest: 20})},
		"view":   append(warehouse.CreateChanges("orders"), warehouse.View(typed, typed.Columns).CreateOrReplace()),
		"fold":   slices.Concat(takeChanges(names.Changes), []string{warehouse.Fold(hard).Unordered()}, foldScript(warehouse.Fold(hard))),
		"forget": forgetDeletes(names, time.Unix(0, 0)),
	} {
		golden.Check(t, name+".sql", strings.Join(statements, ";\n")+";\n")
	}
}

func TestErrorsAreClassified(t *testing.T) {
	classes := []error{destinations.ErrTransient, destinations.ErrRejected, destinations.ErrTableChanged, nil}
	for i, codes := range []string{"08006 40001 40P01 53100 53300 57014 57P01 57P03 25006 25P03 55P03", "21000 22P02 23502 23514 54000", "TR001 42P01 42703", "42501 28P01 3D000 P0001 XX000"} {
		for code := range strings.FieldsSeq(codes) {
			err := classifyWrite(t.Context(), &pgconn.PgError{Code: code, Detail: "private", Where: "private"})
			if got := slices.IndexFunc(classes, func(class error) bool { return class == nil || errors.Is(err, class) }); got != i || strings.Contains(err.Error(), "private") {
				t.Errorf("%s gave %v", code, err)
			}
		}
	}
	if err := classifyWrite(t.Context(), &pgconn.PgError{Code: "57014"}); !errors.Is(err, retry.ErrTimedOut) {
		t.Errorf("a write that ran out of time gave %v", err)
	}
	if err := classify(t.Context(), &pgconn.PgError{Code: "22003", Message: "private"}); errors.Is(err, destinations.ErrRejected) || strings.Contains(err.Error(), "private") {
		t.Errorf("outside a write, a data error gave %v", err)
	}
	for cause, transient := range map[error]bool{io.ErrUnexpectedEOF: true, pgconn.ErrReadOnlyConnection: true, x509.UnknownAuthorityError{}: false} {
		if err := classify(t.Context(), fmt.Errorf("connect: %w", cause)); errors.Is(err, destinations.ErrTransient) != transient {
			t.Errorf("got %v", err)
		}
	}
}

func TestAddressIsNeverPrinted(t *testing.T) {
	for _, address := range []string{
		"postgres://me:hunter2%zz@127.0.0.1/shop", "postgres://me:hunter2/shop", "postgres://127.0.0.1/shop?sslmode=hunter2", "postgres://127.0.0.1/shop?pool_max_conns=hunter2",
	} {
		if _, err := Open(config.Postgres{URL: config.NewSecret(address), Connections: 2}); err == nil || strings.Contains(err.Error(), "hunter2") {
			t.Errorf("%s gave %v", address, err)
		}
	}
	dest, err := Open(config.Postgres{URL: config.NewSecret("postgres://me:hunter2@127.0.0.1:1/shop"), Schema: "s", Connections: 2})
	if err != nil {
		t.Fatal(err)
	}
	defer dest.Close()
	if got := dest.String(); got != "PostgreSQL schema s of 127.0.0.1:1/shop" {
		t.Errorf("its name is %q", got)
	}
}

func TestServerIsChecked(t *testing.T) {
	if checkServer("14.11", "UTF8") == nil || checkServer("15.1", "SQL_ASCII") == nil || checkServer("18beta1 (Debian)", "UTF8") != nil {
		t.Error("only version 15 or later in UTF8 may pass")
	}
}

func TestValuesAreChecked(t *testing.T) {
	for _, c := range []struct {
		native string
		value  typing.Value
		fits   bool
	}{
		{"text", typing.NewString("a\x00"), false},
		{"text", typing.NewString("\xff"), false},
		{"text", typing.NewString(`\u0000`), true},
		{"bytea", typing.NewBytes("\x00\xff"), true},
		{"jsonb", typing.NewJSON(`{"\n\u0000":1}`), false},
		{"jsonb", typing.NewJSON(`"\\\u0000"`), false},
		{"jsonb", typing.NewJSON(`"\\u0000"`), true},
		{"json", typing.NewJSON(`"\u0000"`), true},
		{"character varying(2)", typing.NewString("世界"), true},
		{"character varying(2)", typing.NewString("ab "), false},
	} {
		if err := checkRow([]schemaevo.Column{{Native: c.native}}, []typing.Value{c.value}); (err == nil) != c.fits {
			t.Errorf("%q in %s gave %v", c.value.Raw(), c.native, err)
		}
	}
}

func TestSlowTablesLeaveOneOrTwoConnections(t *testing.T) {
	for connections, want := range map[int]int{2: 1, 4: 3, 8: 6, 22: 20, 100: 98} {
		if got := slowConnections(connections); got != want {
			t.Errorf("slow tables get %d of %d connections, want %d", got, connections, want)
		}
	}
}
