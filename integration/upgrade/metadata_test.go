//go:build e2e

package upgrade

import (
	"slices"
	"testing"
)

// metadata holds JSON objects by what they describe, such as "the commit of orders".
type metadata map[string]map[string]any

// advancingMembers change as events are applied. The events in continueToday show that they were understood.
var advancingMembers = []string{"bad_run", "deleted", "peak", "record_ms", "revision"}

func readMetadata(source *shop, reader tailrace) metadata {
	all := metadata{}
	for _, table := range sourceTables {
		all["the commit of "+table] = source.commitMetadata(table)
		all["the table metadata of "+table] = reader.tableMetadata(table)
	}
	return all
}

// wantMetadataKept wants today's binary to keep all that the release stored. It may add members, at any depth.
func wantMetadataKept(t *testing.T, before, after metadata) {
	t.Helper()
	for what, object := range before {
		wantMembersKept(t, what, object, after[what])
	}
}

func wantMembersKept(t *testing.T, path string, before, after map[string]any) {
	t.Helper()
	for name, was := range before {
		if slices.Contains(advancingMembers, name) {
			continue
		}
		oldObject, wasObject := was.(map[string]any)
		newObject, isObject := after[name].(map[string]any)
		if wasObject && isObject {
			wantMembersKept(t, path+"/"+name, oldObject, newObject)
			continue
		}
		wantEqual(t, path+"/"+name, was, after[name])
	}
}
