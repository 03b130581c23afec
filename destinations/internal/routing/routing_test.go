package routing

import (
	"slices"
	"strings"
	"testing"

	"tailrace/config"
	"tailrace/schemaevo"
)

func TestNoTwoMirrorsShareSideTables(t *testing.T) {
	schemas := New("", "public", config.Routing{Enabled: true, SideSchema: "side"})
	owners := map[Place]string{}
	for _, table := range []string{"c", "a.c", "a__c", "a.b__c", "a__b.c", "a_.c", "a._c", "public__c"} {
		place := schemas.ForNewSideTables(table)
		if other, taken := owners[place]; taken {
			t.Errorf("%q and %q both have %v", table, other, place)
		}
		owners[place] = table
	}
}

func TestLocate(t *testing.T) {
	bookkeeping := []schemaevo.Column{{Name: "_CDC_PARTITION"}}
	for name, c := range map[string]struct {
		setting       string
		mirror        Mirror
		metadataIn    []string
		want, refusal string
	}{
		"new":                    {setting: "side", want: "side"},
		"in the side schema":     {setting: "public"},
		"from before":            {setting: "side", mirror: Mirror{Columns: bookkeeping}, metadataIn: []string{"public"}},
		"setting changed":        {setting: "side", mirror: Mirror{Mark: "old"}, metadataIn: []string{"old", "side"}, want: "old"},
		"setting removed":        {mirror: Mirror{Mark: "old"}, metadataIn: []string{"old"}, want: "old"},
		"mark lost":              {setting: "side", mirror: Mirror{Columns: bookkeeping}, metadataIn: []string{"side"}, want: "side"},
		"mark lost, and changed": {setting: "side", mirror: Mirror{Columns: bookkeeping}, metadataIn: []string{"old"}, refusal: "neither"},
		"metadata gone":          {setting: "side", mirror: Mirror{Mark: "old"}, metadataIn: []string{"side"}, refusal: "is gone"},
		"two sets":               {mirror: Mirror{Mark: "old"}, metadataIn: []string{"old", "public"}, refusal: "exists too"},
	} {
		schemas := New("", "public", config.Routing{Enabled: true, SideSchema: c.setting})
		c.mirror.Name = "orders"
		err := schemas.Locate(c.mirror, func(place Place) (bool, error) { return slices.Contains(c.metadataIn, place.Schema), nil })
		if (err != nil) != (c.refusal != "") || err != nil && !strings.Contains(err.Error(), c.refusal) {
			t.Errorf("%s: got error %v, want %q", name, err, c.refusal)
		}
		if got := schemas.SideOf("orders"); got != c.want {
			t.Errorf("%s: got side schema %q, want %q", name, got, c.want)
		}
	}
}
