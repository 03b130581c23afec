package applier

import "testing"

func TestExcludedTopicsAreNeitherReadNorWaitedFor(t *testing.T) {
	const backup = "shop.public.orders_bak"
	for name, choice := range map[string][]string{
		"list":    {"KAFKA_TOPICS=" + orders + "," + backup},
		"pattern": {"KAFKA_TOPICS=", `KAFKA_TOPICS_REGEX=shop\..*`},
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t, 1, backup)
			w.produce(to(backup, 0, inserts(1, 2))...)
			w.produce(inserts(1, 2)...)

			// "orders" is only a part of a name, so it excludes nothing.
			must(t, w.catchUp(append(choice, "KAFKA_TOPICS_EXCLUDE=.*_bak|orders")...))

			w.expect("SELECT table_name FROM duckdb_tables() WHERE NOT contains(table_name, '__')", "orders")
			if committed := w.committed(backup); committed > 0 {
				t.Errorf("the excluded topic is committed up to %d", committed)
			}
		})
	}
}
