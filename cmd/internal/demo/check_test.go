package demo

import (
	"testing"

	"tailrace/typing"
)

func TestComparisonNoticesEachKindOfDifference(t *testing.T) {
	orders := &table{
		columns: []column{{"id", integer}, {"coupon", text}},
		rows:    map[int64]row{1: {"id": 1, "coupon": "a"}, 2: {"id": 2, "coupon": "a"}, 3: {"id": 3}, 4: {"id": 4}},
	}
	c := comparison{table: orders, seen: map[int64]bool{}}
	for _, id := range []int64{1, 1, 2, 3, 9} {
		coupon := map[int64]string{1: "a", 2: "b"}[id]
		if err := c.Row([]typing.Value{typing.NewInt(id), typing.NewString(coupon)}); err != nil {
			t.Fatal(err)
		}
	}
	if len(c.seen) != 3 || c.extra != 2 || c.different != 2 {
		t.Errorf("%d seen, %d extra, %d different; want 3, 2 and 2", len(c.seen), c.extra, c.different)
	}
}
