package applier

import (
	"fmt"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kgo"
)

const lineageKey = "MASK_KEY=sixteen bytes or more"

// withText returns an insert with text columns, given as name=value, and with their schema if asked for.
func withText(schema bool, id, lsn int, columns ...string) *kgo.Record {
	var members, fields []string
	for _, column := range columns {
		name, value, _ := strings.Cut(column, "=")
		members = append(members, fmt.Sprintf("%q:%q", name, value))
		fields = append(fields, fmt.Sprintf(`"field":%q,"type":"string"`, name))
	}
	record := change("c", id, lsn, strings.Join(members, ","))
	if schema {
		return described(record, fields...)
	}
	return record
}

func (f *feeder) expectNoSecret() {
	f.t.Helper()
	for table := range strings.FieldsSeq(f.query("SELECT table_name FROM duckdb_tables() WHERE NOT temporary")) {
		if rows := f.query("FROM " + table); strings.Contains(rows, "secret") {
			f.t.Fatalf("%s holds %s", table, rows)
		}
	}
	f.expectBad()
}

// forEachHiding runs a test for each option, kind of table and record format.
func forEachHiding(t *testing.T, test func(t *testing.T, variable, kind string, schema bool)) {
	for _, variable := range []string{"MASK_COLUMNS", "EXCLUDE_COLUMNS"} {
		for _, kind := range []string{"HISTORY=beside", "HISTORY=only", "APPEND_TOPICS=orders"} {
			for _, schema := range []bool{false, true} {
				t.Run(fmt.Sprint(variable, " ", kind, " ", schema), func(t *testing.T) { test(t, variable, kind, schema) })
			}
		}
	}
}

func TestMisspeltHiddenColumnStopsBeforeAnyWrite(t *testing.T) {
	forEachHiding(t, func(t *testing.T, variable, kind string, schema bool) {
		f := newFeeder(t, lineageKey, kind, variable+"=orders=emial")
		f.apply(withText(schema, 1, 1, "city=Rome"))
		err := f.try(garbage(), withText(schema, 2, 2, "city=Oslo", "Email=secret"))
		wantError(t, err, `"emial"`, `"orders=Email" to TAILRACE_`+variable, `"orders=Email" to TAILRACE_VISIBLE_COLUMNS`)
		f.expectNoSecret()
	})
}

func TestRenamedHiddenColumnStopsAtEveryStartUntilItIsHidden(t *testing.T) {
	forEachHiding(t, func(t *testing.T, variable, kind string, schema bool) {
		f := newFeeder(t, lineageKey, kind, variable+"=*=email")
		f.apply(withText(schema, 1, 10, "email=secret"))
		for range 2 {
			f.restart()
			wantError(t, f.try(withText(schema, 2, 20, "contact=secret")), "may have been renamed", `"orders=contact" to TAILRACE_`+variable)
		}
		f.restart(variable + "=*=email;orders=contact")
		f.apply(withText(schema, 2, 20, "contact=secret"))
		f.apply(on(1, withText(schema, 3, 15, "email=secret")))
		f.apply(withText(schema, 4, 30, "contact=secret", "city=Rome"))
		f.expectNoSecret()
	})
}

func TestColumnThatIsDeclaredVisiblePasses(t *testing.T) {
	f := newFeeder(t, lineageKey, tableFile(t, "mask: [email]"))
	wantError(t, f.try(withText(true, 1, 10, "email=secret"), withText(true, 2, 20, "city=Rome")), `"city" to the table's visible option`)
	f.restart(tableFile(t, "mask: [email], visible: [city, email]"))
	f.apply(withText(true, 1, 10, "email=secret"))
	f.apply(withText(true, 2, 20, "city=Rome"))
	f.apply(on(1, withText(true, 3, 15, "email=secret")))
	f.expect("SELECT city FROM orders WHERE id = 2", "Rome")
	f.expectNoSecret()
	f.expectWarning("snapshot", 0)
}

func TestRenameIsSeenByAnInstanceThatNeverSawTheHiddenColumn(t *testing.T) {
	f := newFeeder(t, "EXCLUDE_COLUMNS=*=email")
	f.apply(withText(false, 1, 10, "city=Rome"))
	first := f.feed
	f.restart()
	f.apply(on(1, withText(false, 2, 20, "city=Rome", "email=secret")))
	f.feed = first
	wantError(t, f.try(withText(false, 3, 30, "city=Rome", "contact=secret")), "may have been renamed")
	f.expectNoSecret()
}

func TestRenameIsSeenInATableWithoutALineage(t *testing.T) {
	f := newFeeder(t)
	f.apply(change("c", 1, 10, `"email":"a"`))
	f.restart(lineageKey, "MASK_COLUMNS=*=email")
	wantError(t, f.try(change("c", 2, 20, `"contact":null`)), "may have been renamed")
}

func TestRenameOfAnExcludedColumnIsSeenInATableWithoutALineage(t *testing.T) {
	f := newFeeder(t)
	f.apply(withText(false, 1, 10, "city=Rome")) // all that the first release kept of a row with an excluded column
	f.restart("EXCLUDE_COLUMNS=orders=email")
	wantError(t, f.try(withText(false, 2, 20, "city=Rome", "contact=secret")), "may have been renamed")
	f.expectNoSecret()
}

func TestRenameIsSeenInAnyTopicOfASharedTableWithoutALineage(t *testing.T) {
	f := newFeeder(t, "SHARED_TABLES=orders")
	f.apply(withText(false, 1, 10, "email=a"))
	f.apply(to("shop.west.orders", 0, []*kgo.Record{withText(false, 2, 20, "email=b")})...)
	f.restart(lineageKey, "MASK_COLUMNS=orders=email")
	wantError(t, f.try(to("shop.west.orders", 0, []*kgo.Record{withText(false, 3, 30, "contact=secret")})...), "may have been renamed")
	f.expectNoSecret()
}

func TestRenameToTheNameOfADroppedColumnStops(t *testing.T) {
	f := newFeeder(t, lineageKey, "MASK_COLUMNS=orders=email")
	f.apply(withText(true, 1, 10, "email=secret", "contact=none"))
	f.apply(withText(true, 2, 20, "email=secret"))
	wantError(t, f.try(withText(true, 3, 30, "contact=secret")), "may have been renamed")
	f.expectNoSecret()
}

func TestOlderEventWithADroppedColumnIsNoRename(t *testing.T) {
	f := newFeeder(t, lineageKey, "MASK_COLUMNS=orders=email")
	f.apply(withText(true, 1, 10, "contact=none"))
	f.apply(withText(true, 2, 20, "email=secret"))
	f.apply(on(1, withText(true, 3, 15, "contact=none")))
	f.expectNoSecret()
}

func TestRenameIsSeenIfTheNewNameIsReadFirst(t *testing.T) {
	forEachHiding(t, func(t *testing.T, variable, kind string, schema bool) {
		f := newFeeder(t, lineageKey, kind, variable+"=orders=email")
		f.apply(withText(schema, 1, 20, "contact=secret"))
		for range 2 {
			f.restart()
			wantError(t, f.try(on(1, withText(schema, 2, 10, "email=secret"))), "may have been renamed", "rebuild the table")
		}
		f.restart("VISIBLE_COLUMNS=orders=contact")
		f.apply(on(1, withText(schema, 2, 10, "email=secret")))
	})
}

func TestOrdinaryChangesOfColumnsDoNotStop(t *testing.T) {
	f := newFeeder(t, lineageKey, "MASK_COLUMNS=orders=email;*=citi")
	f.apply(change("c", 1, 10, `"email":"secret","email_verified":true,"city":"Rome","never":null`), change("d", 1, 11, ""), tombstone(1))
	f.apply(change("c", 2, 20, `"email":"secret","added":1,"never":null`))
	f.apply(change("c", 3, 30, `"added":1,"never":null`))
	f.apply(change("c", 4, 40, `"later":1`))
	f.expect("SELECT count(*) FROM orders", "3")
}

func TestSparseDocumentsStopOnlyAtASimilarName(t *testing.T) {
	document := func(id int, fields string) *kgo.Record {
		after := fmt.Sprintf(`{"_id":%d,%s}`, id, fields)
		return &kgo.Record{Topic: orders, Key: fmt.Appendf(nil, `{"id":"%d"}`, id), Value: fmt.Appendf(nil, `{"op":"c","after":%q,"source":{"connector":"mongodb"}}`, after)}
	}
	f := newFeeder(t, lineageKey, "MASK_COLUMNS=orders=email")
	f.apply(document(1, `"email_verified":false`))
	f.apply(document(2, `"email":"secret"`))
	f.apply(document(3, `"nickname":"Ada"`))
	wantError(t, f.try(document(4, `"emailAddress":"secret"`)), "may have been renamed")
	f.expectNoSecret()
}

func TestTopicsOfASharedTableMayHaveOtherColumns(t *testing.T) {
	f := newFeeder(t, "SHARED_TABLES=orders", "EXCLUDE_COLUMNS=orders=email")
	f.apply(withText(true, 1, 10, "email=secret"))
	f.apply(to("eu.public.orders", 0, []*kgo.Record{withText(true, 2, 20, "city=Rome")})...)
	wantError(t, f.try(withText(true, 3, 30, "city=secret")), "may have been renamed")
}

func TestTranslatorRefusesATableThatHoldsARenamedColumnInClear(t *testing.T) {
	records := []*kgo.Record{withText(false, 1, 10, "email=secret"), withText(false, 2, 20, "contact=secret")}
	f := newFeeder(t)
	f.apply(records...)
	translate := func(more ...string) error {
		f.restart(more...)
		translator := f.applier.NewTranslator(f.applier.env.Config.TableFor(orders))
		_, err := translator.Tables(t.Context())
		must(t, err)
		return translator.Translate(t.Context(), records, func(Translation) {})
	}
	wantError(t, translate("EXCLUDE_COLUMNS=*=email"), "may hold hidden values in clear", `"contact"`)
	must(t, translate("VISIBLE_COLUMNS=orders=contact"))
}

func TestColumnReplacedByAConvertedCopyDrawsAWarning(t *testing.T) {
	const cents, tmp, euros = `"field":"price","type":"int64"`, `"field":"tmp","type":"double"`, `"field":"price","type":"double"`
	original := func() *kgo.Record { return described(change("c", 1, 10, `"price":150`), cents) }
	copied := func() *kgo.Record { return described(change("u", 1, 20, `"price":150,"tmp":1.5`), cents, tmp) }
	dropped := func() *kgo.Record { return described(change("c", 2, 30, `"tmp":2.5`), tmp) }
	renamed := func() *kgo.Record { return described(change("c", 3, 40, `"price":3.5`), euros) }
	for name, c := range map[string]struct {
		batches  [][]*kgo.Record
		warnings int
	}{
		"in one batch":             {[][]*kgo.Record{{original(), copied(), renamed()}}, 1},
		"with restarts":            {[][]*kgo.Record{{original()}, {copied()}, {renamed()}, {copied(), renamed()}}, 1},
		"with an event in between": {[][]*kgo.Record{{original(), copied()}, {dropped()}, {renamed()}}, 1},
		"on a lagging partition":   {[][]*kgo.Record{{original()}, {renamed()}, {on(1, copied())}}, 1},
		"only a new type":          {[][]*kgo.Record{{original()}, {renamed()}}, 0},
		"only a drop":              {[][]*kgo.Record{{original(), copied()}, {dropped()}}, 0},
	} {
		t.Run(name, func(t *testing.T) {
			f := newFeeder(t)
			for _, batch := range c.batches {
				f.apply(batch...)
				f.restart()
			}
			f.expectWarning("the converted ones: take a snapshot", c.warnings)
		})
	}
}

func TestColumnsHiddenByNameApplyToATableThatTheFeedChooses(t *testing.T) {
	f := newFeeder(t, lineageKey, "MASK_COLUMNS=people=email")
	f.feed = f.applier.NewFeed(FeedOptions{Table: "people", OnBad: f.feed.options.OnBad})
	f.apply(withText(false, 1, 10, "email=secret"))
	f.expect("SELECT length(email) FROM people", "64")
}
