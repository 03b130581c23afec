package applier

import "testing"

func TestRebuildBackfillsByTheNewOptions(t *testing.T) {
	const (
		backfill = "BACKFILL_DEFAULTS=true"
		masked   = "757622e6eee9952f6db1d0a7a383f7ea02a37c9c4a0625ac36c9dc6f293d990f"
	)
	for name, c := range map[string]struct {
		before, after []string
		want          string
	}{
		"unchanged":    {[]string{backfill}, []string{backfill}, "new set"},
		"masked":       {[]string{backfill}, []string{backfill, "MASK_COLUMNS=orders=status", "MASK_KEY=0123456789abcdef"}, masked + " " + masked},
		"excluded":     {[]string{backfill}, []string{backfill, "EXCLUDE_COLUMNS=orders=status"}, "<null> <null>"},
		"switched off": {[]string{backfill}, nil, "<null> set"},
		"switched on":  {[]string{"WRITE_MODE=stream"}, []string{backfill, "BATCH_ROWS=1", "WRITE_MODE=stream"}, "new set"},
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t, 1)
			value := `"status":"set"`
			if name == "masked" {
				value = `"status":"new"`
			}
			w.produce(described(change("c", 1, 1, "")), described(change("c", 2, 5, value), withDefault("new")))
			must(t, w.catchUp(c.before...))
			in := w.serve(c.after...)
			in.control("rebuild")
			in.awaitRebuilt()
			must(t, in.stop())
			must(t, w.catchUp(c.after...))
			w.expect("SELECT status FROM orders ORDER BY id", c.want)
		})
	}
}

func TestBackfillThatIsSwitchedOnAfterARebuildOverwritesNothing(t *testing.T) {
	w := newWorld(t, 1)
	w.produce(described(change("c", 1, 1, `"status":"set"`), withDefault("new")))
	must(t, w.catchUp())
	in := w.serve()
	in.control("rebuild")
	in.awaitRebuilt()
	must(t, in.stop())
	w.produce(described(change("c", 2, 2, `"status":"later"`), withDefault("new")))
	must(t, w.catchUp("BACKFILL_DEFAULTS=true"))
	w.expect("SELECT status FROM orders ORDER BY id", "set later")
}

func TestRebuildDropsATableWhoseNumbersAreMaskedNow(t *testing.T) {
	w := newWorld(t, 1)
	w.produce(inserts(1, 2)...)
	must(t, w.catchUp())
	in := w.serve("MASK_COLUMNS=orders=n", "MASK_KEY=0123456789abcdef")
	wantWarning(t, in.control("rebuild"), `its column "n" is masked now`)
	in.awaitRebuilt()
	w.expect("SELECT length(n) FROM orders", "64 64")
}
