package typing

import (
	"encoding/json"
	"strings"
	"testing"

	"github.com/go-faster/jx"
)

const plainDocument = ` {"a": [1, -0.5, true, false, null, {}, []], "b": {"a": "é", "c": 10}, "c": ""} `

// checkPlainJSON holds the quick check against the full reading.
func checkPlainJSON(t *testing.T, text string) {
	t.Helper()
	if !isPlainJSON(text) {
		return
	}
	isValid := json.Valid([]byte(text)) && jx.DecodeStr(text).Validate() == nil
	if !isValid || hasLoneSurrogate(text) || withLastOfEachKey(text) != text {
		t.Errorf("%q is not plain JSON", text)
	}
}

func TestPlainJSONWithAnyByteChanged(t *testing.T) {
	if !isPlainJSON(plainDocument) {
		t.Fatal("the document is not recognised")
	}
	for at := range len(plainDocument) {
		before, after := plainDocument[:at], plainDocument[at+1:]
		checkPlainJSON(t, before)
		checkPlainJSON(t, before+after)
		for c := range 256 {
			other := string([]byte{byte(c)})
			checkPlainJSON(t, before+other+after)
			checkPlainJSON(t, before+other+plainDocument[at:])
		}
	}
}

func FuzzPlainJSON(f *testing.F) {
	for _, seed := range []string{
		plainDocument, `{"a":{"b":1},"a":2}`, `{"a":1,"\u0061":2}`, `"\ud800"`, `1e5`, `[01]`, `[1,]`, ``,
		strings.Repeat("[", 20_000) + strings.Repeat("]", 20_000),
	} {
		f.Add(seed)
	}
	f.Fuzz(checkPlainJSON)
}
