package events

import (
	"hash/fnv"
	"testing"
)

func TestAKeysHashIsFNVWhateverCameBefore(t *testing.T) {
	keys := []string{``, `1`, `"payload":1`, `{"schema":1,`, `{"schema":1,"payload":1}`, `{"schema":1,"payload":2}`, `{"schema":22,"payload":1}`}
	var hasher keyHasher
	for _, first := range keys {
		for _, second := range keys {
			hasher.hash([]byte(first))
			want := fnv.New64a()
			_, _ = want.Write([]byte(second))
			if got := hasher.hash([]byte(second)); got != want.Sum64() {
				t.Errorf("after %q, the hash of %q is %x, want %x", first, second, got, want.Sum64())
			}
		}
	}
}
