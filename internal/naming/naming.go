// Package naming says which destination table a topic feeds. It does no I/O.
package naming

import (
	"strings"

	"tailrace/config"
	"tailrace/schemaevo"
)

// TableRef identifies a destination table. Names that a warehouse might confuse give equal values, so
// a TableRef can be compared and used as a map key. It is not for messages or SQL.
type TableRef struct {
	// Name includes any schema but the default one, as config.Routing explains.
	Name string
}

// RefOf returns the TableRef of a table's name.
func RefOf(name string) TableRef {
	return TableRef{Name: schemaevo.NormalizeName(name)}
}

// TableTopics is a table and the topics that feed it.
type TableTopics struct {
	Ref TableRef
	// Options are those of the first topic. The table's writer refuses a topic with other options.
	Options config.Table
	Topics  []string
}

// GroupByTable groups topics by the table that they feed. Tables and topics keep the order of the input.
func GroupByTable(cfg config.Config, topics []string) []TableTopics {
	var groups []TableTopics
	indexOf := map[TableRef]int{}
	for _, topic := range topics {
		options := cfg.TableFor(topic)
		ref := RefOf(options.Name)
		index, seen := indexOf[ref]
		if !seen {
			index = len(groups)
			indexOf[ref] = index
			groups = append(groups, TableTopics{Ref: ref, Options: options})
		}
		groups[index].Topics = append(groups[index].Topics, topic)
	}
	return groups
}

// ProgressTable is the name, within its schema, of the table that says how far the others are complete.
const ProgressTable = "_tailrace_progress"

// IsProgressTable reports whether a table, in whichever schema, has the progress table's name.
func IsProgressTable(name string) bool {
	withinSchema := name[strings.LastIndexByte(name, '.')+1:]
	return strings.EqualFold(withinSchema, ProgressTable)
}
