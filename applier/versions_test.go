package applier

import (
	"fmt"
	"math/rand/v2"
	"testing"

	"tailrace/applier/internal/tablewriter"
	"tailrace/cdc"
	"tailrace/internal/conformance"
)

func (f *feeder) prune(prune cdc.Truncate) {
	f.t.Helper()
	env := f.applier.env
	writer := env.NewWriter(env.Config.TableFor(orders), tablewriter.BadEventPolicy{})
	_, err := writer.Tables(f.t.Context())
	must(f.t, err)
	must(f.t, writer.Prune(f.t.Context(), "", prune))
	must(f.t, writer.RecordPrune(f.t.Context()))
}

func TestCurrentVersionsEqualTheMirror(t *testing.T) {
	seed := conformance.Seed(t)
	for number := range uint64(2) {
		writeMode := []string{"merge", "stream"}[number]
		deleteMode := []string{"hard", "soft"}[(seed+number)%2]
		t.Run(fmt.Sprint(deleteMode, "/", writeMode), func(t *testing.T) {
			f := newFeeder(t, "HISTORY=beside", "VERSIONS=true", "BACKFILL_DEFAULTS=true", "DELETE_MODE="+deleteMode, "WRITE_MODE="+writeMode)
			mirror := map[string]string{"merge": "orders", "stream": "orders__live"}[writeMode]
			if deleteMode == "soft" {
				mirror += " WHERE NOT _cdc_deleted"
			}
			const sourceColumns = "SELECT COLUMNS(c -> NOT starts_with(c, '_cdc_')) FROM "
			compare := func() {
				f.apply()
				f.expect(sourceColumns+"orders__versions WHERE _cdc_is_current ORDER BY id", f.query(sourceColumns+mirror+" ORDER BY id"))
			}

			random := rand.New(rand.NewPCG(seed, number))
			model := newVersionsModel(random, 60)
			for _, step := range model.steps {
				if step.prune != nil {
					f.apply()
					f.prune(*step.prune)
				}
				for _, record := range step.records {
					must(t, f.feed.Add(t.Context(), record))
				}
				if random.IntN(40) == 0 {
					compare()
				}
			}
			compare()
			f.expectBad()
			f.expect(model.allVersions())
		})
	}
}

func TestVersionsFollowTheColumnsAndCostNothingBetweenChanges(t *testing.T) {
	const (
		small = `"field":"n","type":"int64"`
		wide  = `"field":"n","type":"double"`
		note  = `"field":"note","type":"string"`
		query = "SELECT * EXCLUDE (_cdc_valid_from, _cdc_valid_to) FROM orders__versions ORDER BY n"
	)
	f := newFeeder(t, "HISTORY=beside", "VERSIONS=true", "DROP_COLUMNS_AFTER=1ns")
	f.apply(described(change("c", 1, 1, `"n":1`), small))
	refreshes := f.versionRefreshes.Load()
	_, describes := f.calls()
	f.apply(described(change("u", 1, 2, `"n":2`), small))
	if _, after := f.calls(); after != describes || f.versionRefreshes.Load() != refreshes {
		t.Error("a write that changed no column looked at the tables or the view")
	}

	f.apply(described(change("u", 1, 3, `"n":2.5,"note":"a"`), wide, note))
	f.expect(query, "false,1,1,<null> false,1,2,<null> true,1,2.5,a")
	f.apply(described(change("u", 1, 4, `"n":4`), wide))
	f.apply(described(change("u", 1, 5, `"n":4`), wide))
	f.expect(query, "false,1,1 false,1,2 false,1,2.5 true,1,4")
}

func TestVersionsOfAHistoryWithoutAMirror(t *testing.T) {
	f := newFeeder(t, "HISTORY=only", "VERSIONS=true")
	f.apply(change("c", 1, 1, `"big":"a","n":1`), change("u", 1, 2, `"n":2,"big":`+unchanged), change("c", 2, 3, `"big":"b","n":3`))
	f.apply(change("d", 2, 4, ""))
	f.expect("SELECT id, big, _cdc_is_current FROM orders__versions ORDER BY n", "1,a,false 1,a,true 2,b,false")
}

func TestVersionsKeepShardsApart(t *testing.T) {
	for name, options := range map[string][]string{
		"beside":           {"HISTORY=beside", "WRITE_MODE=stream"},
		"only, with a key": {"HISTORY=only", "KEY_COLUMNS=orders=id"},
	} {
		t.Run(name, func(t *testing.T) {
			f := newFeeder(t, append(options, "VERSIONS=true", sharing, byShard)...)
			f.apply(change("c", 1, 10, `"n":1`), change("c", 2, 11, `"n":2`))
			f.apply(inShard(otherShard, change("c", 1, 20, `"n":3`), truncate(30), change("c", 2, 40, `"n":4`))...)
			f.expect("SELECT substr(shard, 1, 4), id, _cdc_is_current FROM orders__versions ORDER BY n", "shop,1,true shop,2,true west,1,false west,2,true")
		})
	}
}

func TestVersionsOutlastATopicThatWasMadeAgain(t *testing.T) {
	f := newFeeder(t, "HISTORY=beside", "VERSIONS=true")
	f.next = 50
	f.apply(change("c", 1, 1, `"n":1`), change("u", 1, 2, `"n":2`))
	f.restart()
	f.next = 0
	f.apply(at(9, change("r", 1, 9, `"n":3`)))
	f.expect("SELECT n, _cdc_is_current FROM orders__versions ORDER BY n", "1,false 2,false 3,true")
}

func TestVersionsAppearWithoutANewEventAndSpareTheUsersObject(t *testing.T) {
	w := newWorld(t, 1)
	w.produce(change("c", 1, 1, `"n":1`), change("u", 1, 2, `"n":2`))
	must(t, w.catchUp("HISTORY=beside"))

	w.query("CREATE VIEW orders__versions AS SELECT 'mine' AS owner")
	wantError(t, w.catchUp("HISTORY=beside", "VERSIONS=true"), "orders__versions", "rename or drop it")
	w.expect("FROM orders__versions", "mine")

	w.query("DROP VIEW orders__versions")
	must(t, w.catchUp("HISTORY=beside", "VERSIONS=true"))
	w.expect("SELECT n, _cdc_is_current FROM orders__versions ORDER BY n", "1,false 2,true")
}
