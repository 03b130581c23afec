package mergesql

import (
	"encoding/json"
	"math"
	"reflect"
	"testing"
	"unicode/utf8"

	"tailrace/cdc"
	"tailrace/typing"
)

func FuzzLinesDecodeToCanonicalTexts(f *testing.F) {
	const day = 86_400_000_000
	var ascii []byte
	for c := range byte(128) {
		ascii = append(ascii, c)
	}
	for _, edge := range []int64{0, -719_162, 2_932_897, -719_162 * day, 2_932_897 * day, 1_750_000_000_120_000, math.MinInt64 + 1, math.MaxInt64 - 1} {
		for n := range int64(3) {
			f.Add([]string{"", string(ascii), "größe\u2028🎉"}[n], edge+n-1)
		}
	}
	f.Fuzz(func(t *testing.T, text string, n int64) {
		cells := []typing.Value{
			{}, typing.Unchanged(), typing.NewBytes(text), typing.NewInt(n), typing.NewFloat(math.Float64frombits(uint64(n))),
			typing.NewDate(n), typing.NewTime(n), typing.NewTimestamp(n), typing.NewInstant(n),
		}
		if utf8.ValidString(text) { // the destinations refuse other text
			cells = append(cells, typing.NewString(text), typing.NewJSON(text))
		}
		var got, want []any
		for _, v := range cells {
			want = append(want, nil)
			if v.IsSet() {
				want[len(want)-1] = v.Text()
			}
		}
		line := AppendJSON(nil, cells)
		if err := json.Unmarshal(line, &got); err != nil || !reflect.DeepEqual(got, want) {
			t.Errorf("got %s, want %q: %v", line, want, err)
		}
		var unquoted string
		if err := json.Unmarshal(AppendQuotedJSON(nil, cells), &unquoted); err != nil || unquoted != string(line) {
			t.Errorf("the quoted form holds %s, want %s: %v", unquoted, line, err)
		}
		rows := []cdc.Row{{Change: cdc.Change{Values: []typing.Value{typing.NewString(text)}}}}
		staged := AppendJSON(nil, Staging{Partial: []bool{false}}.AppendCells(nil, &rows[0]))
		if least := LeastJSONSize(rows); least > len(staged) {
			t.Errorf("%s is shorter than the least, %d", staged, least)
		}
	})
}
