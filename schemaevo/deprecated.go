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
