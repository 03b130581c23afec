package config

import (
	"encoding/binary"
	"fmt"
	"os"
	"path/filepath"
	"reflect"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"
	"unicode/utf16"
)

const testMaskKey = "MASK_KEY=0123456789abcdef"

func loadTables(t *testing.T, file string, settings ...string) (Config, error) {
	t.Helper()
	path := filepath.Join(t.TempDir(), "tables.yaml")
	if err := os.WriteFile(path, []byte(file), 0o600); err != nil {
		t.Fatal(err)
	}
	environ := []string{prefix + "TABLES_FILE=" + path}
	for _, setting := range settings {
		environ = append(environ, prefix+setting)
	}
	cfg, _, err := Load(environ)
	return cfg, err
}

func mustLoadTables(t *testing.T, file string, settings ...string) Config {
	t.Helper()
	cfg, err := loadTables(t, file, settings...)
	if err != nil {
		t.Fatal(err)
	}
	return cfg
}

func wantTable(t *testing.T, got, want Table) {
	t.Helper()
	if got.MaskKey = (Secret{}); !reflect.DeepEqual(got, want) {
		t.Errorf("got  %+v\nwant %+v", got, want)
	}
}

func TestTableDefaults(t *testing.T) {
	wantTable(t, mustLoadTables(t, "# nothing yet\n").TableFor("shop.public.orders"), Table{
		Name: "orders", WriteMode: WriteMerge, MergeInterval: time.Minute,
		FlushInterval: time.Second, Tier: 1, History: HistoryOff, Truncate: TruncateApply, OutOfRange: OutOfRangeDeadLetter,
	})
}

func TestSourceColumnIsOnePlainName(t *testing.T) {
	cfg := mustLoadTables(t, "tables:\n  users: {source_column: off}", "SOURCE_COLUMN=Shard_1")
	if orders, users := cfg.TableFor("orders").SourceColumn, cfg.TableFor("users").SourceColumn; orders != "Shard_1" || users != "" {
		t.Errorf("the source columns are %q and %q", orders, users)
	}
	for _, name := range []string{"true", "a,b", "1st", `a"b`, "_CDC_topic", strings.Repeat("a", 51)} {
		if _, _, err := Load([]string{"TAILRACE_SOURCE_COLUMN=" + name}); err == nil || !strings.Contains(err.Error(), "TAILRACE_SOURCE_COLUMN") {
			t.Errorf("%q gave %v", name, err)
		}
	}
}

func TestTheEnvironmentAloneSetsTableOptions(t *testing.T) {
	cfg := mustLoadTables(t, "tables:", testMaskKey, "APPEND_TOPICS=outbox.*, clicks", "KEY_COLUMNS=orders=id; public.lines = order_id, line;",
		"TRUNCATE=Ignore", "HISTORY=beside", "OUT_OF_RANGE=null", "TABLE_TIERS=l*=2", "DROP_COLUMNS_AFTER=7d", "BACKFILL_DEFAULTS=true",
		"EXCLUDE_COLUMNS=lines=note", "MASK_COLUMNS=*=email", "DELETE_MODE=soft", "FLUSH_INTERVAL=3s")
	wantTable(t, cfg.TableFor("shop.public.lines"), Table{
		Name: "lines", Key: []string{"order_id", "line"}, Exclude: []string{"note"}, Mask: []string{"email"}, SoftDelete: true,
		WriteMode: WriteMerge, MergeInterval: time.Minute,
		FlushInterval: 3 * time.Second, Tier: 2, History: HistoryBeside, Truncate: TruncateIgnore, OutOfRange: OutOfRangeNull,
		DropColumnsAfter: 7 * 24 * time.Hour, BackfillDefaults: true,
	})
	if got := cfg.TableFor("outbox.event.Order"); !got.Append || got.History != HistoryOff || got.Tier != 1 || got.Key != nil {
		t.Errorf("got %+v", got)
	}
}

const layeredFile = `tables:
  "*":
    tier: 3
    mask: [émail]
    out_of_range: null
    types: {a: text, b: json}
  customers: # the name that the next entry gives
    exclude: password, salt
  shop.public.USERS:
    name: customers
    tier: 2
    history: off
    delete_mode: hard
    mask:
      - phone
    types:
      B: Numeric(20, 4)
  shop.other.users:
    tier: 9
`

func TestLaterEntriesWinAndMasksAddUpInEveryEncoding(t *testing.T) {
	windows := strings.ReplaceAll(layeredFile, "\n", "\r\n")
	inUTF16 := func(order binary.AppendByteOrder, text string) string {
		var b []byte
		for _, unit := range utf16.Encode([]rune(text)) {
			b = order.AppendUint16(b, unit)
		}
		return string(b)
	}
	for name, file := range map[string]string{
		"plain": layeredFile, "BOM": "\ufeff" + layeredFile, "CRLF": windows, "CR": strings.ReplaceAll(layeredFile, "\n", "\r"),
		"UTF-16LE": inUTF16(binary.LittleEndian, "\ufeff"+windows), "UTF-16BE": inUTF16(binary.BigEndian, "\ufeff"+windows),
		"UTF-16LE unmarked": inUTF16(binary.LittleEndian, windows), "UTF-16BE unmarked": inUTF16(binary.BigEndian, windows),
		"two documents": strings.Replace(layeredFile, "  customers:", "---\ntables:\n  customers:", 1),
	} {
		t.Run(name, func(t *testing.T) {
			cfg := mustLoadTables(t, file, testMaskKey, "DELETE_MODE=soft", "HISTORY=only", "TABLE_TIERS=users=5")
			wantTable(t, cfg.TableFor("shop.public.users"), Table{
				Name: "customers", Exclude: []string{"password", "salt"}, Mask: []string{"émail", "phone"},
				Types:     map[string]ColumnType{"a": {Kind: "text"}, "b": {"decimal", 20, 4}},
				WriteMode: WriteMerge, MergeInterval: time.Minute,
				FlushInterval: time.Second, Tier: 2, History: HistoryOff, Truncate: TruncateApply, OutOfRange: OutOfRangeNull,
			})
			unused := cfg.UnusedTableOptions([]string{"shop.public.users"})
			if len(unused) != 1 || !strings.Contains(unused[0], `"shop.other.users" matches no topic`) {
				t.Errorf("got %q", unused)
			}
		})
	}
}

func TestEveryFaultInTheFileHasItsLine(t *testing.T) {
	lines := [][2]string{
		{"tables:", ""},
		{"  orders:", `key column "id" is left out`},
		{"    key: [id]", ""},
		{"    exclude: [ID]", ""},
		{"    include: [id]", "both include and exclude"},
		{"    masks: [a]", "the nearest is mask"},
		{"    tier: 0", "from 1 to 9"},
		{"    tier: 2", "already on line 7"},
		{"    flush_interval: 5", "with its unit"},
		{"    history: true", "use off or beside or only"},
		{"    name: [a]", "not a list"},
		{"    mask:", "name one or more columns"},
		{"    types:", ""},
		{"      a: decimal(2,3)", "scale"},
		{"      b: timestmp", "the nearest is timestamp"},
		{"      c: text(5)", "only decimal"},
		{"  outbox:", "append and history"},
		{"    append: true", ""},
		{"    history: beside", ""},
		{"    types: {a: decimal(5,2)}", "needs quotes"},
		{"  users:", "TAILRACE_MASK_KEY"},
		{"    mask: [a]", ""},
		{"    exclude: [secret_*]", "in full"},
		{"  cards: {mask: [a], types: {A: integer}}", "makes it text"},
		{`  shop\..*: {tier: 2}`, "regular expressions"},
		{"  empty:", "has no options"},
		{"  mask: [a]", "is taken as a table"},
		{"table: {}", `unknown key "table"`},
	}
	var file strings.Builder
	for _, line := range lines {
		file.WriteString(line[0] + "\r\n")
	}
	_, err := loadTables(t, file.String())
	if err == nil {
		t.Fatal("the file was accepted")
	}
	for i, line := range lines {
		reported := regexp.MustCompile(fmt.Sprintf(`tables\.yaml:%d: .*%s`, i+1, regexp.QuoteMeta(line[1]))).MatchString(err.Error())
		if reported != (line[1] != "") {
			t.Errorf("line %d: want %q in:\n%v", i+1, line[1], err)
		}
	}
}

func TestFilesOfAnotherForm(t *testing.T) {
	for file, want := range map[string]string{
		"tables:\n  *:\n    tier: 2\n": ":2: this is not YAML",
		"tables:\n\torders: {}\n":      ":2: this is not YAML",
		"tables:\n  - orders\n":        ":2: below tables",
		"\n":                           "the file is empty",
		"- orders\n":                   ":1: the file must begin",
		"tables:\n  '*': {history: only}\n  outbox: {append: true}\n": `:3: "outbox": append and history`,
	} {
		if _, err := loadTables(t, file); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%q: got %v, want %s", file, err, want)
		}
	}
}

func TestWrongTableSettings(t *testing.T) {
	for _, setting := range []string{
		"KEY_COLUMNS=id", "KEY_COLUMNS=a=id,b=id", "KEY_COLUMNS=a=", "APPEND_TOPICS=(a|b)", "TABLE_TIERS=a=x", "TRUNCATE=off",
		"DROP_COLUMNS_AFTER=7", "MASK_COLUMNS=a=b", "TABLES_FILE=/nowhere/tables.yaml",
		"EPOCHS=a:0=1", "EPOCHS=a*:0:5=1", "EPOCHS=a=0", "EPOCHS=a:0:5=2,a:0:9=1", "EPOCHS=*=1,a:0:9=1",
		"EPOCHS=a@2026-03-01T09:30:00=1", "EPOCHS=a@2026-03-01=1", "EPOCHS=a@2026-03-02T00:00:00Z/2026-03-01T00:00:00Z/ff=1",
		"EPOCHS=a@2026-03-01T00:00:00Z=1,a@2026-03-02T00:00:00Z=1",
	} {
		name, _, _ := strings.Cut(setting, "=")
		if _, _, err := Load([]string{prefix + setting}); err == nil || !strings.HasPrefix(err.Error(), prefix+name) {
			t.Errorf("%s: got %v", setting, err)
		}
	}
}

func TestColumnsAreMatchedWithoutCaseExceptKeys(t *testing.T) {
	table := mustLoadTables(t, "tables:\n  t: {key: ID, exclude: [SSN], mask: [emial, Phone], types: {Total: float}}", testMaskKey).TableFor("t")
	if _, typed := table.TypeOf("TOTAL"); table.Keeps("ssn") || !table.Keeps("phone") || !table.Masks("PHONE") || table.Masks("email") || !typed {
		t.Errorf("got %+v", table)
	}
	got := table.Missing([]string{"id", "ssn", "email", "phone", "total"})
	if !slices.Equal(got, []MissingColumn{{"key", "ID", "id"}, {"mask", "emial", "email"}}) || got[0].Hides() || !got[1].Hides() {
		t.Errorf("got %v", got)
	}
	if table.Check([]string{"phone"}) != nil || table.Check([]string{"ssn"}) == nil {
		t.Error("a key column may be masked, and may not be excluded")
	}
}

func TestEpochs(t *testing.T) {
	tables := mustLoadTables(t, "tables:", "EPOCHS=a.b:0:100=1, a.b:0:200=2, a.b:1:7=1, new.*=3, new.x:0:5=4").Tables
	for _, c := range []struct {
		topic     string
		partition int32
		offset    int64
		want      uint32
	}{
		{"a.b", 0, 99, 0}, {"a.b", 0, 100, 1}, {"a.b", 0, 199, 1}, {"a.b", 0, 200, 2}, {"a.b", 1, 500, 1}, {"a.b", 2, 500, 0},
		{"a.c", 0, 500, 0}, {"new.y.z", 9, 0, 3}, {"new.x", 0, 4, 3}, {"new.x", 0, 5, 4},
	} {
		if got := tables.Epoch(c.topic, c.partition, c.offset); got != c.want {
			t.Errorf("%+v: got %d", c, got)
		}
	}
	if testing.AllocsPerRun(10, func() { tables.Epoch("new.x", 0, 5) }) != 0 {
		t.Error("Epoch allocates")
	}
}

func TestEpochsByTime(t *testing.T) {
	const second = 1_000_000
	tables := mustLoadTables(t, "tables:",
		"EPOCHS=shop@1970-01-01T00:00:10Z/1970-01-01T00:00:20Z/10000000000000064=1, crm.db1@1970-01-01T01:00:30+01:00=2, *_all@1970-01-01T00:00:40Z=3").Tables
	for name, c := range map[string]struct {
		event EpochFacts
		want  uint32
	}{
		"last old":             {EpochFacts{Topic: "shop.s.t", Time: 10 * second, A: 1}, 0},
		"low in the window":    {EpochFacts{Topic: "shop.s.t", Time: 11 * second, AHigh: 1, A: 100}, 1},
		"high in the window":   {EpochFacts{Topic: "shop.s.t", Time: 11 * second, AHigh: 1, A: 101}, 0},
		"no position":          {EpochFacts{Topic: "shop.s.t", Time: 19 * second}, 0},
		"first new":            {EpochFacts{Topic: "shop.s.t", Time: 20 * second, AHigh: 9}, 1},
		"no time":              {EpochFacts{Topic: "shop.s.t", A: 1}, 0},
		"routed":               {EpochFacts{Topic: "t", Connector: "shop", Time: 20 * second}, 1},
		"longer prefix":        {EpochFacts{Topic: "shopping.s.t", Time: 20 * second}, 0},
		"connector with a dot": {EpochFacts{Topic: "shop.eu.s.t", Connector: "shop.eu", Time: 20 * second}, 0},
		"one database":         {EpochFacts{Topic: "crm.db1.s.t", Connector: "crm", Time: 30 * second}, 2},
		"before a single time": {EpochFacts{Topic: "crm.db1.s.t", Connector: "crm", Time: 30*second - 1, A: 1}, 0},
		"another database":     {EpochFacts{Topic: "crm.db2.s.t", Connector: "crm", Time: 30 * second}, 0},
		"a pattern of topics":  {EpochFacts{Topic: "t_all", Connector: "crm", Time: 40 * second}, 3},
	} {
		if got := tables.EpochOf(c.event); got != c.want {
			t.Errorf("%s: got %d, want %d", name, got, c.want)
		}
	}
}
