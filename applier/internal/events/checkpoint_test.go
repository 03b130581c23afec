package events

import (
	"strings"
	"testing"
)

func TestCheckpointFormat(t *testing.T) {
	const stored = `{"tailrace":1,"destination":"DuckDB file a","table":"t","table_id":"X","bad_run":2,"deleted":[18446744073709551615]}`
	if c, err := ParseCheckpoint(stored); err != nil || c.Metadata() != stored {
		t.Errorf("it came back as %s, %v", c.Metadata(), err)
	}
	for _, foreign := range []string{"", "kgo-member-id", `{"table_id":"X"}`} {
		if c, err := ParseCheckpoint(foreign); err != nil || c.TableID != "" {
			t.Errorf("%q was read as %+v, %v", foreign, c, err)
		}
	}
	_, err := ParseCheckpoint(strings.Replace(stored, ":1,", ":2,", 1))
	if err == nil || !strings.Contains(err.Error(), "upgrade") {
		t.Errorf("a later format gave %v", err)
	}
}
