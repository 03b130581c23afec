package schemaevo

// Fold is the earlier name of NormalizeName.
//
// Deprecated: Use NormalizeName.
func Fold(name string) string { return NormalizeName(name) }

// Record is the earlier name of Metadata.
//
// Deprecated: Use Metadata.
func (t Table) Record() (string, error) { return t.Metadata() }

// Sighting is the earlier name of ColumnSet.
//
// Deprecated: Use ColumnSet.
type Sighting = ColumnSet

// RebuildAdvice ends the messages of errors that only a rebuild fixes.
//
// Deprecated: the messages now name `tailrace table rebuild`.
const RebuildAdvice = "rebuild the mirror: drop the table if it exists, run with a new TAILRACE_KAFKA_GROUP, " +
	"and take a Debezium snapshot if the topic no longer holds every row"
