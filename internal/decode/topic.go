package decode

import (
	"slices"

	"tailrace/internal/rebuild"
	"tailrace/typing"
)

// TopicFacts is the part of a Decoder's memory of its topic that must outlast a restart, because it
// decides how an ambiguous record is read. It is stored, so the bits' values must never change.
type TopicFacts uint8

const (
	// keyIsOtherColumn: a scalar message key differed from the configured key column.
	keyIsOtherColumn TopicFacts = 1
	// phoenixEvents: a record could only be a Phoenix CDC event.
	phoenixEvents TopicFacts = 2
	// flattenedRows: a record was a row without an envelope.
	flattenedRows TopicFacts = 4
	// unwrappedCells: a row's values were taken out of their cells.
	unwrappedCells TopicFacts = rebuild.UnwrappedCells
	// unflattenableIDs: a document had an id whose text would differ if the event were flattened.
	unflattenableIDs TopicFacts = 32
	// declaredStrings: no column of the table has a type that was guessed from a document's strings.
	declaredStrings TopicFacts = rebuild.DeclaredStrings
	// textIDs: the table has the ids of documents as readIDText spells them.
	textIDs TopicFacts = rebuild.TextIDs

	// documentFacts are fixed when a table gets its first document.
	documentFacts = declaredStrings | textIDs
	// ColumnFacts are true of a table's columns rather than its topic. So every kind of table stores them, and a rebuild keeps them.
	ColumnFacts TopicFacts = rebuild.ColumnHabits
)

// topicContent is what a topic's values are, going by the latest.
type topicContent uint8

const (
	noValueYet topicContent = iota
	// changeEvents are Phoenix's events, and the envelopes of every connector but MongoDB's.
	changeEvents
	mongoEnvelopes
	rowsWithoutEnvelope
)

// topicMemory is what a Decoder has learned from a topic's earlier records. Tombstones depend on it
// most, since they have only a key. Only the methods in this file touch its fields.
type topicMemory struct {
	topicState
	// key has the latest key's columns, with the kinds of their values.
	key []typing.Field
}

// topicState is the part of a topicMemory that == can compare.
type topicState struct {
	content topicContent
	// schema is that of the latest row that had one.
	schema *Shape
	// sendsBeforeImages is set if the latest update had a before image.
	sendsBeforeImages bool
	facts             TopicFacts
	// newTableFacts are the documentFacts that a new table gets if its first event is a document. They are 0 once it exists.
	newTableFacts TopicFacts
}

func (t *topicMemory) clone() topicMemory { return topicMemory{t.topicState, slices.Clone(t.key)} }

func (t *topicMemory) equal(other *topicMemory) bool {
	return t.topicState == other.topicState && t.knowsKey() == other.knowsKey() && slices.Equal(t.key, other.key)
}

// Transitions on what was stored before a restart.

func (t *topicMemory) restoreFacts(facts TopicFacts) { t.facts |= facts }

func (t *topicMemory) setNewTableFacts(facts TopicFacts) { t.newTableFacts = facts }

func (t *topicMemory) forgetCells() { t.facts &^= unwrappedCells }

// expectKey gives way to a key that is already known.
func (t *topicMemory) expectKey(key []typing.Field) {
	if t.key == nil {
		t.key = slices.Clone(key)
	}
}

// assumeKeyFormat has keys read in the given format. It keeps the kinds of a key that has the same columns.
func (t *topicMemory) assumeKeyFormat(format compiledKeyFormat) {
	t.schema = format.schema
	isUnknown := func(column typing.Field) bool {
		return !slices.ContainsFunc(t.key, func(known typing.Field) bool { return known.Name == column.Name })
	}
	if len(t.key) != len(format.columns) || slices.ContainsFunc(format.columns, isUnknown) {
		t.key = format.columns
	}
}

// Transitions on records.

// sawEnvelope takes the schema of the envelope's images, or nil if it has none.
func (t *topicMemory) sawEnvelope(schema *Shape) {
	t.content = changeEvents
	if schema != nil {
		t.schema = schema
	}
}

func (t *topicMemory) sawMongoEnvelope() {
	t.content = mongoEnvelopes
}

// sawPhoenixEvent is for any record that was read as a Phoenix event, even by a guess. It therefore
// does not overrule what other records have shown of the topic's content.
func (t *topicMemory) sawPhoenixEvent() {
	if t.content == noValueYet {
		t.content = changeEvents
	}
}

// sawProofOfPhoenix is for a record that can be nothing but a Phoenix event.
func (t *topicMemory) sawProofOfPhoenix() { t.facts |= phoenixEvents }

// sawFlattenedRow takes the row's layout, or nil.
func (t *topicMemory) sawFlattenedRow(l *layout) {
	t.content = rowsWithoutEnvelope
	t.facts |= flattenedRows
	if l != nil {
		t.schema = l.root
	}
}

func (t *topicMemory) sawCells() { t.facts |= unwrappedCells }

func (t *topicMemory) sawUpdate(hasBeforeImage bool) { t.sendsBeforeImages = hasBeforeImage }

func (t *topicMemory) sawKey(key Tuple) {
	t.key = t.key[:0]
	for i, field := range key.Shape.Fields {
		t.key = append(t.key, typing.Field{Name: field.Name, Type: typing.Type{Kind: key.Values[i].Kind()}})
	}
}

func (t *topicMemory) sawKeyOfOtherColumn() { t.facts |= keyIsOtherColumn }

func (t *topicMemory) sawUnflattenableID() { t.facts |= unflattenableIDs }

// typeKeysBy replaces the row schema. With nil, keys without a schema stay untyped.
func (t *topicMemory) typeKeysBy(rowSchema *Shape) { t.schema = rowSchema }

// Queries.

func (t *topicMemory) factsToStore() TopicFacts { return t.facts }

func (t *topicMemory) columnFacts() TopicFacts { return t.facts&documentFacts | t.newTableFacts }

func (t *topicMemory) storesDocuments() bool { return t.facts&documentFacts != 0 }

func (t *topicMemory) hasUnflattenableIDs() bool { return t.facts&unflattenableIDs != 0 }

func (t *topicMemory) isMongoEnvelopes() bool { return t.content == mongoEnvelopes }

func (t *topicMemory) isFlattened() bool { return t.content == rowsWithoutEnvelope }

func (t *topicMemory) everHadFlattenedRows() bool { return t.facts&flattenedRows != 0 }

func (t *topicMemory) isNoLongerFlattened() bool {
	return t.everHadFlattenedRows() && t.content == changeEvents
}

func (t *topicMemory) everHadPhoenixEvents() bool { return t.facts&phoenixEvents != 0 }

func (t *topicMemory) everHadCells() bool { return t.facts&unwrappedCells != 0 }

func (t *topicMemory) scalarKeyIsOtherColumn() bool { return t.facts&keyIsOtherColumn != 0 }

func (t *topicMemory) updatesHaveBeforeImages() bool { return t.sendsBeforeImages }

// rowSchema gives types to keys that come without a schema. It may be nil.
func (t *topicMemory) rowSchema() *Shape { return t.schema }

func (t *topicMemory) knowsKey() bool { return t.key != nil }

// soleKeyColumn finds nothing if the key is unknown or has several columns.
func (t *topicMemory) soleKeyColumn() (name string, found bool) {
	if len(t.key) != 1 {
		return "", false
	}
	return t.key[0].Name, true
}

// isKeyedOnlyBy reports whether the column is the whole key, apart from what topic routing adds.
func (t *topicMemory) isKeyedOnlyBy(column string) bool {
	at, found := soleOwnColumn(t.key)
	return found && t.key[at].Name == column
}

// appendKeyNames appends the names of the latest key's columns.
func (t *topicMemory) appendKeyNames(names []string) []string {
	for _, field := range t.key {
		names = append(names, field.Name)
	}
	return names
}

// keyKind returns Unknown for a column that is not in the key.
func (t *topicMemory) keyKind(column string) typing.Kind {
	for _, field := range t.key {
		if field.Name == column {
			return field.Type.Kind
		}
	}
	return typing.Unknown
}
