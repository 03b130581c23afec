package verify

import (
	"bytes"
	"fmt"
	"io"
	"os"
	"strings"
	"testing"

	"tailrace/typing"
)

func TestLabelsAreUnreadableOnDiskAndLeaveNoFile(t *testing.T) {
	folder := t.TempDir()
	t.Setenv("TMPDIR", folder)
	w := &world{t: t}
	file, err := newScratch()
	w.must(nil, err)
	l, want := newLabels(file), map[int64]string{}
	for i := range 100 {
		text := fmt.Sprint("private ", i, strings.Repeat("é", 2*i))
		at, err := l.add([]byte(text))
		if w.must(nil, err); len(text) > maxLabel {
			text = text[:maxLabel] + "…"
		}
		want[at] = text
	}
	for at, text := range want {
		if got, err := l.get(at); got != text {
			t.Fatalf("got %q, %v, want %q", got, err, text)
		}
	}
	if raw, err := io.ReadAll(io.NewSectionReader(file.file, 0, file.size)); len(raw) == 0 || bytes.Contains(raw, []byte("private")) {
		t.Errorf("the file is empty or readable: %v", err)
	}
	l.close()
	if left, _ := os.ReadDir(folder); len(left) > 0 {
		t.Errorf("left %v", left)
	}
}

func TestOnlyEqualJSONHasOneDigest(t *testing.T) {
	d, seen := newDigester(), map[uint64]int{null: -1}
	for group, spellings := range [][]string{
		{`100`, `1e2`, `100.00`, ` 1.0E+2 `, `0.1e3`}, {`-100`}, {`10`}, {`0.01`, `1e-2`}, {`0`, `-0.0`, `0e5`}, {`"100"`}, {`null`}, {`true`}, {`false`},
		{`9007199254740993`}, {`9007199254740992`}, {`[]`}, {`{}`}, {`[[]]`}, {`[1,2]`}, {`[2,1]`}, {`[[1],2]`},
		{`{"a":1,"b":2}`, `{ "b" : 2.0, "\u0061": 1 }`}, {`{"a":2,"b":1}`}, {`{"a":null}`},
	} {
		first := d.value(typing.NewJSON(spellings[0]))
		if other, taken := seen[first]; taken {
			t.Errorf("%s is taken for group %d", spellings[0], other)
		}
		seen[first] = group
		for _, text := range spellings {
			if d.value(typing.NewJSON(text)) != first {
				t.Errorf("%s differs from %s", text, spellings[0])
			}
		}
	}
}
